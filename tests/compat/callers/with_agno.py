"""Agno's RemoteAgent."""

import uuid

from agno.agent import RemoteAgent
from agno.utils.http import set_default_async_client

from driver import http_client, serve, turn_by_turn


def run(stream, own_session_id=False):
    @turn_by_turn
    async def connect(origin, key):
        set_default_async_client(http_client(key))
        agent = RemoteAgent(base_url=f"{origin}/a2a", agent_id="worker", protocol="a2a", a2a_protocol="json-rpc")
        session_id = str(uuid.uuid4()) if own_session_id else None

        async def send(text):
            nonlocal session_id
            running = agent.arun(text, session_id=session_id, stream=stream)
            output = [event async for event in running][-1] if stream else await running
            session_id = output.session_id
            return output.content

        return send

    return connect


app = serve(blocking=run(stream=False), streaming=run(stream=True), own_session=run(stream=False, own_session_id=True))
