"""ADK's RemoteA2aAgent, alone and as a planner's sub-agent."""

from google.adk.agents import LlmAgent
from google.adk.agents.remote_a2a_agent import RemoteA2aAgent
from google.adk.models.lite_llm import LiteLlm
from google.adk.runners import InMemoryRunner
from google.genai import types

from driver import CARD_PATH, http_client, serve, turn_by_turn


def remote(origin, key):
    return RemoteA2aAgent(name="worker", agent_card=origin + CARD_PATH, httpx_client=http_client(key))


def shown(event):
    parts = event.content.parts if event.content else None
    return "".join(part.text for part in parts or [] if part.text and not part.thought) or event.error_message or ""


async def session_with(agent):
    runner = InMemoryRunner(agent=agent, app_name="app")
    session = await runner.session_service.create_session(app_name="app", user_id="user")

    async def send(text):
        events = runner.run_async(user_id="user", session_id=session.id, new_message=types.UserContent(text))
        # Partial events are a preview. The session keeps only the others.
        kept = [event async for event in events if event.author == "worker" and not event.partial]
        return "".join(shown(event) + asked(event) for event in kept)

    return send


def asked(event):
    """ADK hands a question to its user as a function call."""
    return "".join(str(value) for call in event.get_function_calls() for value in call.args.values())


@turn_by_turn
async def alone(origin, key):
    return await session_with(remote(origin, key))


@turn_by_turn
async def sub_agent(origin, key):
    planner = LlmAgent(name="planner", model=LiteLlm(model="openai/gpt-4o"), sub_agents=[remote(origin, key)])
    return await session_with(planner)


app = serve(alone=alone, sub_agent=sub_agent)
