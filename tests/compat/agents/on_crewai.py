"""A CrewAI flow behind ag-ui-crewai: a tool loop that asks for human feedback before a refund."""

import json

from ag_ui_crewai import CopilotKitState, add_crewai_flow_fastapi_endpoint, copilotkit_stream
from ag_ui_crewai._hitl import agui_feedback_provider
from crewai.flow.flow import Flow, listen, router, start
from crewai.flow.human_feedback import human_feedback
from fastapi import FastAPI
from litellm import acompletion

from tools import get_weather, refund, slow

TOOLS = [
    {"type": "function", "function": {"name": name, "parameters": {"type": "object", "properties": {}}}}
    for name in ["get_weather", "refund", "slow"]
]


class State(CopilotKitState):
    call_id: str = ""
    order: str = ""


class Orders(Flow[State]):
    async def ask_model(self):
        stream = await acompletion(model="openai/gpt-4o", messages=self.state.messages, tools=TOOLS, stream=True)
        message = (await copilotkit_stream(stream)).choices[0].message
        self.state.messages.append(message.model_dump(exclude_none=True))
        return message

    async def report(self, result):
        self.state.messages.append({"role": "tool", "tool_call_id": self.state.call_id, "content": result})
        await self.ask_model()

    @start()
    async def chat(self):
        for call in (await self.ask_model()).tool_calls or []:
            self.state.call_id, arguments = call.id, json.loads(call.function.arguments)
            if call.function.name == "refund":
                self.state.order = arguments["order"]
                return "needs_approval"
            await self.report(await slow(**arguments) if call.function.name == "slow" else get_weather(**arguments))
        return "answered"

    @router(chat)
    def route(self, outcome):
        return outcome

    @listen("needs_approval")
    @human_feedback(message="Go ahead?", provider=agui_feedback_provider)
    def propose(self):
        return f"I will refund {self.state.order}."

    @listen(propose)
    async def act(self, result):
        approved = result.feedback.lower() in {"yes", "approve", "approved"}
        await self.report(refund(self.state.order) if approved else "Left alone")


app = FastAPI()
add_crewai_flow_fastapi_endpoint(app, Orders(), "/")
