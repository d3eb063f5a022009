import contextlib
import itertools
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx

from support import Gate, Response, RpcError, Server, binary, events, free_port, message, reply, state, wait_until
from support.chain import ACTIVATE, PRICE, new_address

LONG = "a long text, which the new format stores once. " * 10


class Load:
    """Conversations of a plain turn and a paused one, each request to the next replica that is in service."""

    def __init__(self, agent, replicas):
        self.agent, self.replicas, self.finished, self.stop = agent, replicas, [], threading.Event()
        self._turns, self._clients = itertools.count(), {}

    def send(self, *parts, **fields):
        params = {"message": message(*parts, **fields)}

        def attempt():
            replicas = self.replicas
            replica = replicas[next(self._turns) % len(replicas)]
            client = self._clients.get(replica) or self._clients.setdefault(replica, replica.client())
            try:
                task = client.call("SendMessage", params)["task"]
            except httpx.TransportError:
                return None
            except RpcError as error:
                assert error.response.status_code == 503, error
                return None
            return state(task) not in ("SUBMITTED", "WORKING") and task

        return wait_until(attempt, "a replica to answer")

    def converse(self):
        while not self.stop.is_set():
            first = self.send(LONG)
            pause = self.agent.pauses(events.question("Which city?"), events.approval("Book it?"))
            second = self.send(pause, context=first)
            self.send("Rome", task=second)
            self.finished.append((first, self.send("yes", task=second)))

    def goes_on(self):
        before = len(self.finished)
        wait_until(lambda: len(self.finished) >= before + 20, "more conversations")


def test_two_replicas_are_upgraded_under_load_beside_an_agent_that_is_not(launch, database, agent, released):
    def start(name, program):
        # A lone replica would wait out its drain for callers whose tasks no other replica starts.
        spec = {"drainTimeout": "5s"} if name == "held" else {}
        return launch(**database.options(spec, name=name), program=program, start=False).keep_port().start()

    def written_format():
        return database.sql("SELECT COALESCE(format, 1) FROM a2a_agents WHERE name LIKE '%/moving'")

    old, held = [start("moving", released) for _ in range(2)], start("held", released)
    loads = moving, staying = Load(agent, list(old)), Load(agent, [held])
    waiting = moving.send(agent.pauses(events.approval("Sure?")))
    with ThreadPoolExecutor(8) as threads:
        conversations = [threads.submit(load.converse) for load in loads for _ in range(4)]
        try:
            for replica in old:
                moving.goes_on()
                moving.replicas = [*moving.replicas, start("moving", None)]
                moving.goes_on()
                assert written_format() == ["1"]
                moving.replicas = moving.replicas[1:]
                assert replica.stop() == 0
            wait_until(lambda: any(each.logs(message="the store is upgraded") for each in moving.replicas), "format 2")
            moving.goes_on()
            staying.goes_on()
            assert held.stop() == 0
            held.start()
            staying.goes_on()
        finally:
            for load in loads:
                load.stop.set()
            for conversation in conversations:
                conversation.result()

    assert written_format() == ["2"]
    assert state(moving.send("yes", task=waiting)) == "COMPLETED"
    for load in loads:
        alice = load.replicas[0].client()
        assert alice.list()["totalSize"] == 2 * len(load.finished) + (load is moving)
        for first, second in load.finished:
            assert reply(alice.get(first)) == f"echo: {LONG}"
            assert json.loads(reply(alice.get(second)))[0] == "Rome"
            [_], [asked, _] = agent.runs_of(first), agent.runs_of(second)
            assert [each["content"] for each in asked.messages[:2]] == [LONG, f"echo: {LONG}"]

    old[0].spawn().wait_listening()
    wait_until(lambda: "run the newer sidecar" in old[0].admin("/readyz").text, "the released sidecar to be kept out")


def test_a_rollout_can_be_undone_while_a_released_replica_serves(launch, database, agent, released):
    old, new = launch(**database.options(), program=released), launch(**database.options())
    task = new.client().send(f"{agent.pauses(events.question('Which city?'), events.approval('Book it?'))} {LONG}")
    new.client().send("Rome", task=task)
    assert new.stop() == 0
    assert json.loads(reply(old.client().send("yes", task=task)))[0] == "Rome"


def test_withheld_output_is_delivered_after_the_upgrade(launch, database, agent, chain, released):
    gate = Gate()

    def facilitator(request):
        if request.path == "/settle":
            gate.hold(request)
        answer = chain.http.request(request.method, chain.facilitator_url + request.path, content=request.body)
        return Response(answer.json(), answer.status_code)

    with Server(facilitator) as relay:
        merchant = new_address()
        spec = {"payments": chain.payments(merchant, settle="after-work", facilitator={"url": relay.url})}
        stores = [{"spec": spec}, database.options(spec)]
        sidecars = [launch(**store, program=released, start=False).keep_port().start() for store in stores]
        tasks = []
        for sidecar in sidecars:
            alice = sidecar.client(headers=ACTIVATE)
            tasks.append(alice.send("paid for"))
            payment = {"message": chain.payment(chain.payer(), tasks[-1]), "configuration": {"returnImmediately": True}}
            alice.call("SendMessage", payment)
            gate.wait_reached(len(tasks))
            sidecar.kill()
        wait_until(lambda: all(each.abandoned for each in gate.arrivals), "the settlements to be cut off")
        gate.open()
        for sidecar, task in zip(sidecars, tasks, strict=True):
            sidecar.program = binary("a2a-sidecar")
            assert reply(sidecar.start().client().wait(task, "COMPLETED")) == "echo: paid for"
            assert len(agent.runs_of(task)) == 1
        assert chain.balance(merchant) == 2 * PRICE


def test_a_volume_that_the_released_sidecar_filled_recovers(launch, agent, volume, released):
    sidecar = volume.hold(launch({"maxBlockingMs": 1500}, program=released, start=False)).start()
    alice, script, stored = sidecar.client(), agent.does("ok"), []
    for size in (200_000, 100):
        with contextlib.suppress(RpcError):
            while state(task := alice.send(f"{script} {'x' * size}")) == "COMPLETED":
                stored.append(task["id"])
    assert volume.free < 64 * 1024
    sidecar.program = binary("a2a-sidecar")
    sidecar.restart()
    assert all(reply(alice.get({"id": each})) == "ok" for each in stored)

    sidecar.spec["contexts"] = {"retention": "1s"}
    sidecar.write_manifest()
    sidecar.restart()
    wait_until(lambda: sidecar.metrics()["a2a_contexts_expired_total"] >= len(stored), "retention")
    wait_until(lambda: sidecar.admin("/status").json()["store"]["level"] == "ok", "the space to show")
    assert reply(sidecar.client("bob").send("hi")) == "echo: hi"


def test_an_export_that_the_released_sidecar_made_of_an_upgraded_agent_is_refused(launch, database, released):
    launch(**database.options()).client().send(LONG)
    export = launch(**database.options(), program=released, start=False).run("export", check=True).stdout
    done = launch().run("import", input=export)
    assert done.returncode == 1 and "export with the newer one" in done.stderr


def test_a_released_replica_runs_no_task_before_it_is_paid_for(launch, database, agent, chain, released):
    merchant, balances = new_address(), []
    spec = {"payments": chain.payments(merchant), "agent": {"maxConcurrentTurns": 1}}
    launch(**database.options(spec), program=released)
    # Its own agent is away, so the released replica gets the task.
    new = launch(**database.options(spec), agent_port=free_port(), ready=False)
    wait_until(lambda: new.logs(message="the store is open"), "the store")
    alice = new.client(headers=ACTIVATE)
    task = alice.send(agent.script(lambda run: [balances.append(chain.balance(merchant)) or "done"]))
    alice.call("SendMessage", {"message": chain.payment(chain.payer(), task)})
    assert balances == [PRICE]
