"""Buyers who pay for tasks on any replica, under both schemes, on a local chain."""

import contextlib
import json
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import httpx

from support import TIMEOUT, RpcError, message, state, wait_until
from support.chain import ACTIVATE, FUNDS, new_address, paying, told

from .callers import FAIR_REFUSALS, PATIENCE
from .history import TERMINAL, Sales

BUYERS = 2
CHARGES = ["0", "0.004", "0.02"]


class Market:
    """The merchant's side: bob pays, and the other callers do not."""

    def __init__(self, chain):
        self.chain, self.merchant = chain, new_address()

    def spec(self):
        accepts = [self.chain.accept(self.merchant), self.chain.accept(self.merchant, scheme="upto", price="0.02")]
        free = [{"issuer": "keys", "subject": "alice"}]
        return {"payments": self.chain.payments(self.merchant, accepts=accepts, freeFor=free)}


class Buyers:
    def __init__(self, market, sidecars, agent, history, seed):
        self.market, self.sidecars, self.agent, self.history, self.seed = market, sidecars, agent, history, seed
        self.clients = [each.client("bob", headers=ACTIVATE, timeout=3) for each in sidecars]
        self.word = agent.script(self._run)
        self._stop = threading.Event()

    def _run(self, run):
        time.sleep(0.2)
        return [{"type": "CUSTOM", "name": "a2a-operator:charge", "value": run.text.split()[1]}, "done"]

    @contextlib.contextmanager
    def buying(self):
        def repeat(index):
            choices, payer = random.Random(f"{self.seed} buyer {index}"), self.market.chain.payer(10_000 * FUNDS)
            self.market.chain.approve_permit2(payer)
            while not self._stop.wait(choices.uniform(0.2, 0.6)):
                self._buy(choices, payer)

        with ThreadPoolExecutor(BUYERS) as threads:
            running = [threads.submit(repeat, index) for index in range(BUYERS)]
            try:
                yield
            finally:
                self._stop.set()
            for each in running:
                each.result()

    def _buy(self, choices, payer):
        offered = self._send(message(f"{self.word} {choices.choice(CHARGES)}"))
        required = told(offered)["required"]
        payload = self.market.chain.sign(payer, required | {"accepts": [choices.choice(required["accepts"])]})
        self._send(message("Paying.", task=offered, metadata=paying(payload)))
        if choices.random() < 0.2:
            time.sleep(choices.uniform(0, 0.3))
            self._ask(lambda client: client.cancel(offered))

    def _send(self, sent):
        params = {"message": sent, "configuration": {"returnImmediately": True}}
        return self._ask(lambda client: client.call("SendMessage", params)["task"])

    def _ask(self, call):
        """Repeats a call until it is answered. A refusal gives None."""

        def attempt():
            try:
                return [call(random.choice(self.clients))]
            except httpx.TransportError:
                return None
            except RpcError as error:
                if any(each.get("reason") == "UNAVAILABLE" for each in error.data or []):
                    return None
                if error.code not in FAIR_REFUSALS:
                    self.history.errors.append(str(error))
                return [None]

        return wait_until(attempt, "a buyer to be answered", PATIENCE)[0]

    def _tasks(self):
        tasks, token = [], None
        while token != "":
            params = {"pageSize": 100, "includeArtifacts": True, **({"pageToken": token} if token else {})}
            page = self._ask(lambda client, params=params: client.list(**params))
            tasks, token = tasks + page["tasks"], page["nextPageToken"]
        return tasks

    def wind_up(self):
        """Declines the open offers, waits for every task to end, and reads the books."""

        def all_ended():
            unfinished = [task for task in self._tasks() if state(task) not in TERMINAL]
            for task in filter(lambda task: state(task) == "INPUT_REQUIRED", unfinished):
                self._ask(lambda client, task=task: client.cancel(task))
            return not unfinished

        def ledger(*flags):
            result = self.sidecars[0].run("ledger", "--format", "json", *flags, timeout=4 * TIMEOUT)
            assert result.stdout, result.stderr
            return json.loads(result.stdout)

        # The checker reports what is still open.
        with contextlib.suppress(TimeoutError):
            wait_until(all_ended, timeout=PATIENCE)
        tasks = {task["id"]: task for task in self._tasks()}
        runs = [run.a2a["taskId"] for run in self.agent.runs if run.text.startswith(self.word)]
        return Sales(tasks, runs, ledger(), ledger("--check"), self.market.chain.balance(self.market.merchant))
