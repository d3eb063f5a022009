"""Strands' A2AAgent, and the tool that lets a Strands model call an agent."""

from a2a.client import ClientConfig
from strands.agent.a2a_agent import A2AAgent
from strands_tools.a2a_client import A2AClientToolProvider

from driver import http_client, serve, turn_by_turn


@turn_by_turn
async def client(origin, key):
    agent = A2AAgent(origin, client_config=ClientConfig(httpx_client=http_client(key)))

    async def send(text):
        return "".join(block["text"] for block in (await agent.invoke_async(text)).message["content"])

    return send


@turn_by_turn
async def tool(origin, key):
    provider = A2AClientToolProvider(known_agent_urls=[origin], httpx_client_args={"headers": {"X-API-Key": key}})

    async def send(text):
        result = await provider.a2a_send_message(message_text=text, target_agent_url=origin)
        if result["status"] != "success":
            raise RuntimeError(result["error"])
        # The model is given the whole task. These are the places where A2A puts its outcome.
        task = result["response"]["task"]
        holders = [task["status"].get("message", {"parts": []}), *task.get("artifacts", [])]
        return "".join(part.get("text", "") for holder in holders for part in holder["parts"])

    return send


app = serve(client=client, tool=tool)
