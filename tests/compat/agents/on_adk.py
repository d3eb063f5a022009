"""Google ADK behind its own `to_a2a`, and behind ag-ui-adk at /agui."""

from ag_ui_adk import ADKAgent, add_adk_fastapi_endpoint
from fastapi import FastAPI
from google.adk.a2a.utils.agent_to_a2a import to_a2a
from google.adk.agents import LlmAgent
from google.adk.models.lite_llm import LiteLlm
from google.adk.tools.function_tool import FunctionTool

from tools import MODEL_URL, PORT, get_weather, refund, slow


def orders():
    model = LiteLlm(model="openai/gpt-4o", api_base=MODEL_URL)
    tools = [get_weather, FunctionTool(refund, require_confirmation=True), slow]
    return LlmAgent(name="orders", description="Orders", model=model, instruction="Help.", tools=tools)


ag_ui = FastAPI()
add_adk_fastapi_endpoint(ag_ui, ADKAgent(adk_agent=orders(), app_name="orders"), path="/agui")

app = to_a2a(orders(), port=PORT)
app.add_route("/agui", ag_ui)
