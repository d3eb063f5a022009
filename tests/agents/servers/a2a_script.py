"""What the agents on both versions of the official SDK do. A subclass supplies what differs between them."""

import json

from a2a.server.agent_execution import AgentExecutor
from a2a.server.tasks import TaskUpdater

from script import observe, slow_work

SKILL = {"id": "files", "name": "Files", "description": "Deletes files", "tags": ["files"]}
CARD = {
    "name": "SDK agent",
    "description": "Built on the official SDK",
    "version": "9.8.7",
    "capabilities": {"streaming": True},
    "defaultInputModes": ["text/plain"],
    "defaultOutputModes": ["text/plain"],
    "skills": [SKILL],
}


class Scripted(AgentExecutor):
    def __init__(self):
        self.waiting, self.histories = {}, {}

    async def execute(self, context, event_queue):
        task = TaskUpdater(event_queue, context.task_id, context.context_id)
        text = context.get_user_input()
        history = self.histories.setdefault(context.context_id, [])
        history.append(text)

        def says(text):
            return task.new_agent_message([self.text_part(text)])

        async def complete(*parts):
            await task.add_artifact([self.text_part(p) if isinstance(p, str) else p for p in parts], name="answer")
            await task.complete()

        if text == "message":
            await event_queue.enqueue_event(self.message("Just a message."))
            return
        if not context.current_task:
            await event_queue.enqueue_event(self.new_task(context.message))
        await task.start_work()
        match self.waiting.pop(context.task_id, []), text.split():
            case ["ask"], _:
                await complete(f"Done: {text}")
            case ["delete", name], ["yes"]:
                observe(f"DELETED {name}")
                await complete(f"Done: deleted {name}")
            case ["delete", _], _:
                await complete("Done: refused")
            case _, (["ask"] | ["delete", _]) as words:
                self.waiting[context.task_id] = words
                await task.requires_input(says("Which city?" if text == "ask" else f"Really {text}?"))
            case _, ["sign-in", "by", "message"]:
                self.waiting[context.task_id] = ["ask"]
                await task.requires_auth(says("Open https://id.example.com/device"))
            case _, ["sign-in", name]:
                await task.requires_auth(says("Open https://id.example.com/device"))
                await slow_work(name)
                await task.start_work()
                await complete("Signed in.")
            case _, ["slow", name]:
                await complete(await slow_work(name))
            case _, ["chunks"]:
                for index, chunk in enumerate(["one ", "two ", "three"]):
                    parts = [self.text_part(chunk)]
                    await task.add_artifact(parts, artifact_id="story", append=index > 0, last_chunk=index == 2)
                await task.complete()
            case _, ["parts"]:
                await complete(self.data_part({"count": 42}), self.file_part(b"bytes", "out.txt"))
            case _, ["status", "only"]:
                await task.complete(says("All in the status."))
            case _, ["request"]:
                await complete(json.dumps({"message": self.to_json(context.message), "metadata": context.metadata}))
            case _, ["history"]:
                await complete(" | ".join(history))
            case _, ["reject"]:
                await task.reject(says("Not my job."))
            case _, ["fail"]:
                await task.failed(says("gave up, password=not-a-real-secret"))
            case _, ["crash"]:
                raise RuntimeError("tool broke, password=not-a-real-secret")
            case _:
                await complete("Hello there.")

    async def cancel(self, context, event_queue):
        observe(f"cancelled {' '.join(self.waiting.pop(context.task_id, ['a running task']))}")
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()
