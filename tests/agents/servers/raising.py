"""An agent with bugs. On each of them uvicorn closes the connection."""

import asyncio
import json

from fastapi import BackgroundTasks, FastAPI, Response

app = FastAPI()


async def raise_soon():
    await asyncio.sleep(0.02)
    raise ValueError("a bug after the response")


@app.post("/")
async def run(run: dict, background: BackgroundTasks):
    text = run["messages"][-1]["content"]
    print(f"OBSERVED {text}", flush=True)
    if text == "raise now":
        raise ValueError("a bug before the response")
    if text == "raise later":
        background.add_task(raise_soon)
    else:
        await asyncio.sleep(0.03)
    ids = {"threadId": run["threadId"], "runId": run["runId"]}
    said = {"type": "TEXT_MESSAGE_CHUNK", "messageId": run["runId"], "delta": "ok"}
    events = [{"type": "RUN_STARTED", **ids}, said, {"type": "RUN_FINISHED", **ids}]
    return Response("".join(f"data: {json.dumps(event)}\n\n" for event in events), media_type="text/event-stream")
