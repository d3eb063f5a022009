"""An agent on a2a-sdk 1.x. With STREAMING=no its card says that it cannot stream."""

import os

from a2a import helpers
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore
from a2a.types import AgentCard, Part
from google.protobuf.json_format import MessageToDict, ParseDict
from starlette.applications import Starlette

from a2a_script import CARD, Scripted


class Executor(Scripted):
    text_part = staticmethod(helpers.new_text_part)
    data_part = staticmethod(helpers.new_data_part)
    message = staticmethod(helpers.new_text_message)
    new_task = staticmethod(helpers.new_task_from_user_message)
    to_json = staticmethod(MessageToDict)

    def file_part(self, content, name):
        return Part(raw=content, filename=name, media_type="text/plain")


# The card names the agent's old public address, of which only the path still counts.
interface = {"url": "http://127.0.0.1/rpc", "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}
capabilities = {"streaming": os.environ.get("STREAMING") != "no"}
card = ParseDict({**CARD, "supportedInterfaces": [interface], "capabilities": capabilities}, AgentCard())
handler = DefaultRequestHandler(Executor(), InMemoryTaskStore(), card)
app = Starlette(routes=[*create_agent_card_routes(card), *create_jsonrpc_routes(handler, "/rpc")])
