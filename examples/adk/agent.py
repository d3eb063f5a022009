"""A Google ADK agent with a tool that needs the caller's approval."""

import os

from ag_ui_adk import ADKAgent, add_adk_fastapi_endpoint
from fastapi import FastAPI
from google.adk.agents import LlmAgent
from google.adk.tools.function_tool import FunctionTool


def refund(order: str) -> str:
    """Refunds an order."""
    return f"Refunded order {order}."


agent = LlmAgent(
    name="orders",
    model=os.environ.get("MODEL", "gemini-flash-latest"),
    instruction="You help customers with their orders.",
    tools=[FunctionTool(refund, require_confirmation=True)],
)

app = FastAPI()
# With no user_id, each thread is its own ADK user, so callers share no state.
add_adk_fastapi_endpoint(app, ADKAgent(adk_agent=agent, app_name="orders"), path="/")
