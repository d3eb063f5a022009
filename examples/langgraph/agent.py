"""A LangGraph agent with a tool that needs the caller's approval."""

import os

from ag_ui_langgraph import LangGraphAgent, add_langgraph_fastapi_endpoint
from fastapi import FastAPI
from langchain.agents import create_agent
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import MemorySaver
from langgraph.types import interrupt


@tool
def refund(order: str) -> str:
    """Refunds an order."""
    if not interrupt(f"Refund order {order}?"):
        return "The refund was denied."
    return f"Refunded order {order}."


graph = create_agent(
    ChatOpenAI(model=os.environ.get("MODEL", "gpt-4.1-mini")),
    [refund],
    system_prompt="You help customers with their orders.",
    checkpointer=MemorySaver(),
)

app = FastAPI()
add_langgraph_fastapi_endpoint(app, LangGraphAgent(name="orders", graph=graph), "/")
