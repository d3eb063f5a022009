"""A CrewAI agent that delegates over A2A. Its model, in planner.py, sends the turns and reports what it saw."""

import asyncio
import json

from crewai import LLM, Agent, Crew, Task
from crewai.a2a import A2AClientConfig
from crewai.a2a.auth import APIKeyAuth

from driver import CARD_PATH, serve, turn_by_turn


def kick_off(origin, key, turns, **options):
    config = A2AClientConfig(endpoint=origin + CARD_PATH, auth=APIKeyAuth(api_key=key), **options)
    agent = Agent(role="planner", goal="Delegate", backstory="None", llm=LLM(model="openai/gpt-4o"), a2a=config)
    job = json.dumps({"endpoint": origin + CARD_PATH, "turns": turns})
    task = Task(description=f"<job>{job}</job>", expected_output="Text", agent=agent)
    return Crew(agents=[agent], tasks=[task]).kickoff().raw


async def planner(origin, key, turns):
    output = await asyncio.to_thread(kick_off, origin, key, turns)
    # A failure ends the delegation without asking the model.
    return [{"text": text} for text in (json.loads(output) if output.startswith("[") else [output])]


@turn_by_turn
async def trusting(origin, key):
    return lambda text: asyncio.to_thread(kick_off, origin, key, [text], trust_remote_completion_status=True)


app = serve(planner=planner, trusting=trusting)
