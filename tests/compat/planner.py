"""The scripted model of a caller that delegates: it passes each turn to the agent named "worker"."""

import json
import re

from compat import model


def respond(request):
    prompt = "\n".join(text for message in request.json["messages"] for text in model.texts(message))
    if jobs := re.findall(r"<job>(.*?)</job>", prompt):
        return model.say(request, json.dumps(crewai_move(prompt, **json.loads(jobs[-1]))))
    return model.call(request, "transfer_to_agent", {"agent_name": "worker"})


def crewai_move(prompt, endpoint, turns):
    """Sends the next turn. After the last, lists what the prompt shows the worker to have said after each."""
    conversation = re.findall(r"<PREVIOUS_A2A_CONVERSATION>(.*?)</PREVIOUS_A2A_CONVERSATION>", prompt, re.DOTALL)[-1]
    heard = {}
    for message in map(json.loads, re.findall(r"\{\n.*?\n\}", conversation, re.DOTALL)):
        text = "".join(part.get("text") or "".join(part["data"].values()) for part in message["parts"])
        if message["role"] == "user":
            said = heard.setdefault(text, [])
        else:
            said.append(text)
    if len(heard) < len(turns):
        return {"a2a_ids": [endpoint], "message": turns[len(heard)], "is_a2a": True}
    return {"a2a_ids": [], "message": json.dumps(["".join(said) for said in heard.values()]), "is_a2a": False}
