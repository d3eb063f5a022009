"""Callers who send, retry, answer, cancel and subscribe on any replica, and an agent for them to call."""

import contextlib
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import httpx

from support import TIMEOUT, Gate, RpcError, events, message, state, wait_until
from support.errors import TASK_NOT_CANCELABLE, UNSUPPORTED_OPERATION

from .history import STEPS, TERMINAL, Streamed

# A busy context, or a task that has ended or not begun.
FAIR_REFUSALS = {UNSUPPORTED_OPERATION, TASK_NOT_CANCELABLE}
PATIENCE = 90
SENDERS, MEDDLERS, WATCHERS = 6, 2, 3


class Unanswered(Exception):
    """The request may or may not have taken effect."""


class Callers:
    def __init__(self, sidecars, agent, history, seed):
        self.clients = [each.client(timeout=3) for each in sidecars]
        self.history, self.seed = history, seed
        self.word = agent.script(self._run)
        # While this is a Gate, new runs wait at it.
        self.gate = None
        self._recent, self._stop = [], threading.Event()

    def _run(self, run):
        _, kind, message_id = (run.answers[0] if run.resume else run.text).split()
        self.history.runs.append(message_id)
        return self._steps(kind, message_id, self.gate)

    def _steps(self, kind, message_id, gate):
        if isinstance(gate, Gate):
            yield gate
        for step in range(STEPS):
            call = events.new_id()
            yield events.tool_call(call, f"{message_id}-{step}")
            time.sleep(0 if kind == "quick" else 0.1)
            yield events.tool_result(call, "ok")
        yield events.pause(events.question("And then?")) if kind == "ask" else f"done {message_id}"

    @contextlib.contextmanager
    def calling(self):
        roles = [self._converse] * SENDERS + [self._meddle] * MEDDLERS + [self._watch] * WATCHERS

        def repeat(index, role):
            choices = random.Random(f"{self.seed} {index}")
            while not self._stop.wait(choices.uniform(0.05, 0.3)):
                role(choices)

        with ThreadPoolExecutor(len(roles)) as threads:
            running = [threads.submit(repeat, *each) for each in enumerate(roles)]
            try:
                yield
            finally:
                self._stop.set()
            for each in running:
                each.result()

    def _converse(self, choices):
        context = choices.choice(self._recent[-20:]) if self._recent and choices.random() < 0.7 else None
        task = self.deliver(choices, choices.choice(["work", "ask"]), context=context)
        if task and state(task) == "INPUT_REQUIRED" and choices.random() < 0.8:
            self.deliver(choices, "work", task=task)

    def _meddle(self, choices):
        if not self._recent:
            return
        task, move = choices.choice(self._recent[-4:]), choices.choice(["cancel", "get", "message", "message"])
        if move == "message":
            self.deliver(choices, "work", task=task)
            return
        with contextlib.suppress(Unanswered), self._recording():
            self.history.told.append(getattr(choices.choice(self.clients), move)(task))

    def _watch(self, choices):
        if self._recent:
            with contextlib.suppress(Unanswered), self._recording():
                stream = choices.choice(self.clients).subscribe(choices.choice(self._recent[-3:]))
                self._read(stream, choices.choice([3, 100, 100]))

    def deliver(self, choices, kind, **place):
        """Sends one message until it is stored or refused, sometimes to two replicas at once. Returns its task."""
        message_id = events.new_id()
        sent = message(f"{self.word} {kind} {message_id}", messageId=message_id, **place)

        def attempt():
            copies = [(choices.choice(self.clients), choices.choice(["wait", "return", "stream"])) for _ in range(2)]
            with ThreadPoolExecutor(2) as threads:
                tries = [threads.submit(self._send, sent, *each) for each in copies[: choices.choice([1, 1, 2])]]
            return [each.result() for each in tries if not isinstance(each.exception(), Unanswered)]

        return wait_until(attempt, f"an answer to message {message_id}", PATIENCE)[0]

    def _send(self, sent, client, mode):
        def acknowledged(task):
            self.history.acknowledged.append((sent["messageId"], task["id"]))
            self._recent.append(task)
            return task

        with self._recording():
            if mode == "stream":
                stream = client.open("SendStreamingMessage", {"message": sent})
                return self._read(stream, 100, acknowledged)
            params = {"message": sent, "configuration": {"returnImmediately": mode == "return"}}
            self.history.told.append(task := client.call("SendMessage", params)["task"])
            return acknowledged(task)

    def _read(self, stream, most, on_task=lambda task: task):
        """Hangs up after `most` items. Returns the task with the last status seen."""
        with stream:
            task = next(stream)["task"]
            self.history.told.append(task)
            self.history.streams.append(record := Streamed(stream.seen, whole=False))
            on_task(task)
            for item in stream:
                if "statusUpdate" in item:
                    task = {**task, "status": item["statusUpdate"]["status"]}
                    self.history.told.append(task)
                if len(stream.seen) >= most:
                    return task
            record.whole = True
            return task

    @contextlib.contextmanager
    def _recording(self):
        """Swallows a refusal, and raises Unanswered for what a fault explains."""
        try:
            yield
        except httpx.TransportError as error:
            self.history.unanswered.append(type(error).__name__)
            raise Unanswered from error
        except RpcError as error:
            if any(each.get("reason") == "UNAVAILABLE" for each in error.data or []):
                self.history.unanswered.append("503")
                raise Unanswered from error
            if error.code not in FAIR_REFUSALS:
                self.history.errors.append(str(error))

    def _ask(self, call):
        """Retries a read until it is answered."""

        def attempt():
            with contextlib.suppress(Unanswered), self._recording():
                return call(random.choice(self.clients))

        return wait_until(attempt, "a read to be answered", PATIENCE)

    def stored_tasks(self, **filters):
        tasks, token = [], None
        while token != "":
            params = {"pageSize": 100, "includeArtifacts": True, **filters, **({"pageToken": token} if token else {})}
            page = self._ask(lambda client, params=params: client.list(**params))
            tasks, token = tasks + page["tasks"], page["nextPageToken"]
        return tasks

    def wind_up(self):
        """Answers the open questions, waits for every task to end, then gives each context one more."""
        choices = random.Random(self.seed)
        for client in self.clients:
            client.http.timeout = TIMEOUT

        def all_ended():
            unfinished = [task for task in self.stored_tasks(historyLength=0) if state(task) not in TERMINAL]
            for task in unfinished:
                if state(task) == "INPUT_REQUIRED":
                    self.deliver(choices, "quick", task=task)
            return not unfinished

        def all_usable():
            untried = [task for task in contexts.values() if task["contextId"] not in self.history.usable_contexts]
            with ThreadPoolExecutor(3) as threads:
                probes.extend(threads.map(lambda task: self.deliver(choices, "quick", context=task), untried))
            wait_until(all_ended, timeout=PATIENCE)
            ids = {task["id"] for task in probes if task}
            completed = self.stored_tasks(status="TASK_STATE_COMPLETED", historyLength=0)
            self.history.usable_contexts |= {task["contextId"] for task in completed if task["id"] in ids}
            return self.history.usable_contexts >= contexts.keys()

        # The checker reports what is still stuck.
        with contextlib.suppress(TimeoutError):
            wait_until(all_ended, timeout=PATIENCE)
            contexts, probes = {task["contextId"]: task for task in self.stored_tasks(historyLength=0)}, []
            wait_until(all_usable, timeout=PATIENCE)
