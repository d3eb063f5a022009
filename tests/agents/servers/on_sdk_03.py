"""An agent on a2a-sdk 0.3."""

import base64

from a2a import utils
from a2a.server.apps import A2AStarletteApplication
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.tasks import InMemoryTaskStore
from a2a.types import AgentCard, DataPart, FilePart, FileWithBytes, Part, TextPart

from a2a_script import CARD, Scripted


class Executor(Scripted):
    message = staticmethod(utils.new_agent_text_message)
    new_task = staticmethod(utils.new_task)

    def text_part(self, text):
        return Part(TextPart(text=text))

    def data_part(self, data):
        return Part(DataPart(data=data))

    def file_part(self, content, name):
        file = FileWithBytes(bytes=base64.b64encode(content).decode(), name=name, mime_type="text/plain")
        return Part(FilePart(file=file))

    def to_json(self, message):
        return message.model_dump(mode="json", exclude_none=True)


card = AgentCard.model_validate({**CARD, "url": "http://127.0.0.1/rpc"})
app = A2AStarletteApplication(card, DefaultRequestHandler(Executor(), InMemoryTaskStore())).build(rpc_url="/rpc")
