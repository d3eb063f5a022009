"""What becomes of a turn whose replica dies, freezes or loses the database."""

import signal

import pytest

from support import events, reply, state, wait_until
from support.process import SERVERS, AgentProcess, unique_name
from support.proxy import Proxy


def running_turn(sidecar, agent):
    text, gate = agent.holds()
    task = sidecar.client().start(text)
    gate.wait_reached()
    return task, gate


def test_another_replica_fails_a_lost_turn_without_waiting_for_a_caller(replicas, database, agent):
    dead, alive = replicas(2)
    alice = alive.client()
    waiting = dead.client().send(agent.pauses(events.question("Which?")))
    task, _ = running_turn(dead, agent)
    dead.kill()
    database.expire_lease(dead)
    wait_until(lambda: alive.logs(code="TURN_LOST", task_id=task["id"]), "the turn to be found lost")
    assert state(alice.get(task)) == "FAILED" and len(agent.runs_of(task)) == 1
    assert alive.metrics()["a2a_turns_lost_total"] == 1
    assert reply(alice.send("next", context=task)) == "echo: next"
    assert reply(alice.send("Rome", task=waiting)) == '["Rome"]'


def test_on_turn_lost_retry_runs_it_on_another_replica(replicas, database, agent):
    dead, alive = replicas(2, {"agent": {"onTurnLost": "retry"}})
    task, gate = running_turn(dead, agent)
    dead.kill()
    database.expire_lease(dead)
    gate.wait_reached(2)
    gate.open()
    assert reply(alive.client().wait(task, "COMPLETED")) == "released"


def test_a_turn_that_keeps_killing_its_replica_is_given_up(replicas, agent):
    [sidecar] = replicas(1, {"agent": {"onTurnLost": "retry"}})
    task, gate = running_turn(sidecar, agent)
    for run in range(1, 5):
        gate.wait_reached(run)
        sidecar.restart()
    assert sidecar.failure(sidecar.client().wait(task, "FAILED"))["code"] == "TURN_LOST"
    assert len(gate.arrivals) == 4


def test_a_replica_that_wakes_after_its_lease_changes_nothing_and_rejoins(replicas, database, agent):
    frozen, alive = replicas(2)
    task, gate = running_turn(frozen, agent)
    frozen.process.send_signal(signal.SIGSTOP)
    gate.open()
    database.expire_lease(frozen)
    failed = alive.client().wait(task, "FAILED")
    frozen.process.send_signal(signal.SIGCONT)
    wait_until(lambda: frozen.logs(message="took a new lease"), "a new lease")
    assert reply(frozen.wait_ready().client().send("hi")) == "echo: hi"
    assert frozen.client().get(task) == failed


def test_a_replica_cut_off_from_the_database_aborts_its_turns(launch, database, agent):
    with Proxy(database.server.port) as proxy:
        [sidecar] = database.replicas(launch, 1, url=database.url(port=proxy.port), lease="5s")
        task, gate = running_turn(sidecar, agent)
        proxy.refusing = True
        proxy.cut()
        wait_until(lambda: gate.arrivals[0].abandoned, "the sidecar to hang up on the agent")
        proxy.refusing = False
        assert sidecar.failure(sidecar.wait_ready().client().wait(task, "FAILED"))["code"] == "TURN_LOST"


def test_a_turn_aborted_during_the_check_for_lost_turns_is_not_run_again(replicas, database, agent):
    [sidecar] = replicas(1)
    task, gate = running_turn(sidecar, agent)
    waiting = "SELECT query FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'relation'"
    with database.session() as run:

        def hold_up_the_check():
            run("ROLLBACK; SELECT pg_sleep(0.1); BEGIN; LOCK TABLE a2a_tasks")
            return any("work = 2" in query for query in wait_until(lambda: database.sql(waiting), "a read to wait"))

        wait_until(hold_up_the_check, "the check to wait for the table")
        database.expire_lease(sidecar)
        wait_until(lambda: sidecar.logs(message="took a new lease"), "a new lease")
    gate.open()
    assert sidecar.failure(sidecar.client().wait(task, "FAILED"))["code"] == "TURN_LOST"
    assert len(agent.runs_of(task)) == 1


def test_a_message_whose_commit_is_in_doubt_runs_once(launch, database, agent):
    with Proxy(database.server.port) as proxy:
        alice = database.replicas(launch, 1, url=database.url(port=proxy.port))[0].client()
        text = events.new_id()
        proxy.lose_commit_reply(text.encode())
        # The sidecar looks the message up, and so learns that it was stored.
        task = alice.send(text, messageId=text)
        assert (proxy.replies_lost, reply(task)) == (1, f"echo: {text}")
        assert alice.send(text, messageId=text) == task
        assert len(agent.runs_with(text)) == 1


def test_a_reply_whose_commit_is_in_doubt_is_stored_once(launch, database, agent):
    with Proxy(database.server.port) as proxy:
        alice = database.replicas(launch, 1, url=database.url(port=proxy.port))[0].client()
        proxy.lose_commit_reply(b"the reply in doubt")
        assert reply(task := alice.send(agent.does("the reply in doubt"))) == "the reply in doubt"
        assert proxy.replies_lost == 1 and len(agent.runs_of(task)) == 1


@pytest.fixture(scope="module")
def a2a_agent(tmp_path_factory):
    with AgentProcess(tmp_path_factory.mktemp("sdk"), SERVERS / "on_sdk_1.py", "tests") as process:
        yield process


def test_a_restarted_sidecar_picks_up_the_turn_that_an_a2a_agent_still_runs(launch_on, store, a2a_agent):
    sidecar = launch_on(store, {"agent": {"protocol": "a2a"}}, agent_port=a2a_agent.port, start=False)
    alice, name = sidecar.keep_port().start().client(), unique_name()
    task = alice.start(f"slow {name}")
    a2a_agent.wait_for(f"started {name}")
    wait_until(lambda: '\\"handle\\"' in sidecar.run("export").stdout, "the agent's task id to be stored")
    sidecar.restart()
    a2a_agent.release(name)
    assert reply(alice.wait(task, "COMPLETED")) == "slept"
    assert a2a_agent.count(f"started {name}") == 1
