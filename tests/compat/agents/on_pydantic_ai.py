"""Pydantic AI behind its AG-UI adapter."""

from fastapi import FastAPI, Request
from pydantic_ai import Agent, DeferredToolRequests, Tool
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.ui.ag_ui import AGUIAdapter

from tools import get_weather, refund, slow

agent = Agent(
    OpenAIChatModel("gpt-4o"),
    tools=[get_weather, Tool(refund, requires_approval=True), slow],
    output_type=[str, DeferredToolRequests],
)
app = FastAPI()


@app.post("/")
async def run(request: Request):
    return await AGUIAdapter.dispatch_request(request, agent=agent)
