"""Strands behind its own A2A server, and behind ag-ui-strands at /agui/."""

from ag_ui_strands import StrandsAgent, StrandsAgentConfig, ToolBehavior, create_strands_app
from strands import Agent, ToolContext, tool
from strands.models.openai import OpenAIModel
from strands.multiagent.a2a import A2AServer
from strands.vended_interventions.hitl import HumanInTheLoop

from tools import MODEL_URL, PORT, get_weather, refund, slow


@tool(context=True)
def wire(tool_context: ToolContext, order: str) -> str:
    """Refunds an order, after an interrupt of its own."""
    answer = tool_context.interrupt("confirm_wire", reason={"order": order})
    approved = answer["response"] if isinstance(answer, dict) else answer
    return refund(order) if approved else "Left alone"


def orders(**options):
    model = OpenAIModel(client_args={"base_url": MODEL_URL}, model_id="gpt-4o")
    tools = [tool(get_weather), tool(refund), tool(slow), wire]
    return Agent(name="orders", description="Orders", callback_handler=None, model=model, tools=tools, **options)


def guarded_orders(_context_id):
    return orders(interventions=[HumanInTheLoop(allowed_tools=["*", "!refund"])])


config = StrandsAgentConfig(tool_behaviors={"refund": ToolBehavior(interrupt_on_call=True)})
app = A2AServer(agent_factory=guarded_orders, port=PORT).to_fastapi_app()
app.mount("/agui", create_strands_app(StrandsAgent(agent=orders(), name="orders", config=config), "/"))
