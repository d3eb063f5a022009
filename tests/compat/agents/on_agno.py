"""Agno's AgentOS, with its AG-UI and A2A interfaces."""

from agno.agent import Agent
from agno.db.sqlite import SqliteDb
from agno.models.openai import OpenAIChat
from agno.os import AgentOS
from agno.os.interfaces.a2a import A2A
from agno.os.interfaces.agui import AGUI
from agno.tools import tool

from tools import MODEL_URL, get_weather, refund, slow

agent = Agent(
    id="orders",
    name="orders",
    model=OpenAIChat(id="gpt-4o", base_url=MODEL_URL),
    db=SqliteDb(db_file="agno.db"),
    add_history_to_context=True,
    tools=[get_weather, tool(requires_confirmation=True)(refund), slow],
    telemetry=False,
)
app = AgentOS(agents=[agent], interfaces=[AGUI(agent=agent), A2A(agents=[agent])], telemetry=False).get_app()
