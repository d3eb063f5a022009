"""Microsoft Agent Framework behind its AG-UI endpoint."""

from agent_framework import Agent, tool
from agent_framework.ag_ui import add_agent_framework_fastapi_endpoint
from agent_framework.openai import OpenAIChatCompletionClient
from fastapi import FastAPI

from tools import MODEL_URL, get_weather, refund, slow

agent = Agent(
    name="orders",
    instructions="Help.",
    client=OpenAIChatCompletionClient(model="gpt-4o", base_url=MODEL_URL, api_key="unused"),
    tools=[tool(get_weather), tool(refund, approval_mode="always_require"), tool(slow)],
)
app = FastAPI()
add_agent_framework_fastapi_endpoint(app, agent, "/", single_user=True)
