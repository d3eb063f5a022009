"""Microsoft Agent Framework's A2AAgent."""

from a2a.client import A2ACardResolver
from agent_framework.a2a import A2AAgent

from driver import http_client, serve, turn_by_turn


def run(stream):
    @turn_by_turn
    async def connect(origin, key):
        http = http_client(key)
        card = await A2ACardResolver(httpx_client=http, base_url=origin).get_agent_card()
        agent = A2AAgent(name="worker", agent_card=card, url=origin, http_client=http)
        session = agent.create_session()

        async def send(text):
            running = agent.run(text, session=session, stream=stream)
            return (await (running.get_final_response() if stream else running)).text

        return send

    return connect


app = serve(blocking=run(stream=False), streaming=run(stream=True))
