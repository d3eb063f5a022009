"""A Pydantic AI agent with a tool that needs the caller's approval."""

import os

from fastapi import FastAPI, Request, Response
from pydantic_ai import Agent, DeferredToolRequests
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.ui.ag_ui import AGUIAdapter

agent = Agent(
    OpenAIChatModel(os.environ.get("MODEL", "gpt-4.1-mini")),
    instructions="You help customers with their orders.",
    output_type=[str, DeferredToolRequests],
)


@agent.tool_plain(requires_approval=True)
def refund(order: str) -> str:
    """Refunds an order."""
    return f"Refunded order {order}."


app = FastAPI()


@app.post("/")
async def run(request: Request) -> Response:
    return await AGUIAdapter.dispatch_request(request, agent=agent)
