"""The scripted model that the agents under test share. The first word of the user's text picks its move."""

import asyncio
import os
import uuid
from pathlib import Path


def observe(text):
    """Tests read these lines to learn what really ran."""
    print(f"OBSERVED {text}", flush=True)


def decide(seen):
    """Maps the history, as (role, text) pairs, to (text chunks, [(id, tool, args)])."""
    role, text = seen[-1] if seen else ("user", "")
    if role == "tool":
        start = max((index for index, (role, _) in enumerate(seen) if role == "user"), default=0)
        if seen[start][1].startswith("again ") and seen[start:].count(("call", "delete_file")) == 1:
            return [], [call("delete_file", name=f"{seen[start][1].split()[1]}-2")]
        return ["Done: ", text], []
    match text.split():
        case ["weather"]:
            return ["Let me check."], [call("get_weather", city="Paris")]
        case ["delete", *names]:
            return [], [call("delete_file", name=name) for name in names]
        case ["both", name]:
            return [], [call("delete_file", name=name), call("ask_user", question="Which city?")]
        case ["again", name]:
            return [], [call("delete_file", name=f"{name}-1")]
        case ["ask"]:
            return [], [call("ask_user", question="Which city?")]
        case ["slow", name]:
            return [], [call("slow", name=name)]
        case ["crash"]:
            return [], [call("crash")]
        case ["model", "crash"]:
            raise RuntimeError("model down, key=not-a-real-secret")
        case ["history"]:
            return [" | ".join(f"{role}:{text}" for role, text in seen)], []
        case ["inner"]:
            return ["INTERNAL NOTE"], []
        case _:
            return ["Hello ", "there."], []


def call(tool, **args):
    return f"call_{uuid.uuid4().hex[:8]}", tool, args


async def slow_work(name):
    """Runs until the file `name` appears in $RELEASE_DIR."""
    observe(f"started {name}")
    try:
        while not Path(os.environ["RELEASE_DIR"], name).exists():
            await asyncio.sleep(0.02)
    except asyncio.CancelledError:
        observe(f"stopped {name}")
        raise
    observe(f"finished {name}")
    return "slept"
