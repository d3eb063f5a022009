"""LangGraph behind ag-ui-langgraph, with LangChain's middleware for approvals."""

from ag_ui_langgraph import LangGraphAgent, add_langgraph_fastapi_endpoint
from fastapi import FastAPI
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import MemorySaver

from tools import get_weather, refund, slow

graph = create_agent(
    ChatOpenAI(model="gpt-4o"),
    [get_weather, refund, slow],
    middleware=[HumanInTheLoopMiddleware(interrupt_on={"refund": True})],
    checkpointer=MemorySaver(),
)
app = FastAPI()
add_langgraph_fastapi_endpoint(app, LangGraphAgent(name="orders", graph=graph), "/")
