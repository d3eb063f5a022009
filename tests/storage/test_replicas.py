"""Several replicas on one database, each beside an agent of its own."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import RpcError, ScriptedAgent, events, reply, state, wait_until
from support.errors import TASK_NOT_FOUND, UNSUPPORTED_OPERATION, refused
from support.process import SERVERS, AgentProcess, unique_name


@pytest.fixture(scope="module")
def shared(postgres):
    return postgres.database()


@pytest.fixture(scope="module")
def sidecars(shared, launch_shared):
    return shared.replicas(launch_shared, 3)


@pytest.fixture(scope="module")
def clients(sidecars):
    return [each.client() for each in sidecars]


def at_once(clients, call):
    """What each client got: a result or an RpcError."""

    def attempt(client):
        try:
            return call(client)
        except RpcError as error:
            return error

    with ThreadPoolExecutor(len(clients)) as pool:
        return list(pool.map(attempt, clients))


def test_send_on_one_subscribe_on_another_answer_on_a_third(clients, agent):
    first, second, third = clients
    task = first.send(agent.pauses(events.question("Which?")))
    with second.subscribe(task) as stream:
        answered = third.send("Rome", task=task)
        updates = [event["statusUpdate"] for event in stream.all() if "statusUpdate" in event]
    assert reply(answered) == '["Rome"]'
    assert [state(update) for update in updates] == ["WORKING", "COMPLETED"]
    assert first.get(task) == second.get(task) == answered
    assert [each["id"] for each in second.list(contextId=task["contextId"])["tasks"]] == [task["id"]]


def test_a_cancel_on_one_stops_the_turn_on_another(clients, agent):
    text, gate = agent.holds()
    task = clients[0].start(text)
    gate.wait_reached()
    with clients[1].subscribe(task) as stream:
        assert state(clients[2].cancel(task)) == "CANCELED"
        stream.until("CANCELED")
    wait_until(lambda: gate.arrivals[0].abandoned, "the sidecar to hang up on the agent")


def test_a_message_sent_to_all_at_once_runs_once(clients, agent):
    for _ in range(5):
        text = events.new_id()
        tasks = at_once(clients * 2, lambda client, text=text: client.send(text, messageId=text))
        assert all(task == tasks[0] for task in tasks)
        assert reply(tasks[0]) == f"echo: {text}" and len(agent.runs_with(text)) == 1


def test_of_messages_that_race_for_a_context_one_wins(clients, agent):
    first = clients[0].send("one")
    text, gate = agent.holds()
    results = at_once(clients * 2, lambda client: client.start(text, context=first))
    gate.open()
    assert [each.code for each in results if isinstance(each, RpcError)] == [UNSUPPORTED_OPERATION] * 5


def test_missed_notifications_lose_nothing(replicas, database, agent):
    # With this search path, the sidecars find a pg_notify that only counts.
    database.sql(f"""
        CREATE SEQUENCE dropped;
        CREATE FUNCTION public.pg_notify(text, text) RETURNS bigint LANGUAGE sql AS $$SELECT nextval('dropped')$$;
        ALTER DATABASE {database.name} SET search_path = public, pg_catalog;
    """)
    first, second = (each.client() for each in replicas(2))
    task = first.send(agent.pauses(events.question("Which?")))
    with first.subscribe(task) as at_home, second.subscribe(task) as away:
        assert reply(second.send("Rome", task=task)) == '["Rome"]'
        assert away.all() == at_home.all()
    assert database.sql("SELECT is_called FROM dropped") == ["t"]


def test_a_replica_listens_again_after_its_connection_is_cut(sidecars, shared):
    listening = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND query LIKE 'LISTEN a2a_%'"
    wait_until(lambda: shared.sql(listening) == ["3"], "every replica to listen")
    shared.sql(listening.replace("count(*)", "pg_terminate_backend(pid, 30000)"))
    wait_until(lambda: shared.sql(listening) == ["3"], "every replica to listen again")


def test_agents_that_share_a_database_see_only_their_own(clients, shared, launch):
    other = launch(**shared.options(name="other")).client()
    ours, theirs = clients[0].send("ours", messageId="same"), other.send("theirs", messageId="same")
    assert (reply(ours), reply(theirs)) == ("echo: ours", "echo: theirs")
    assert [task["id"] for task in other.list()["tasks"]] == [theirs["id"]]
    for call in [other.get, other.cancel, other.subscribe, lambda task: other.send("more", task=task)]:
        with refused(TASK_NOT_FOUND):
            call(ours)


@pytest.mark.parametrize("isolation", ["read committed", "serializable"])
def test_replicas_that_start_together_migrate_once(replicas, database, isolation):
    database.sql(f"ALTER DATABASE {database.name} SET default_transaction_isolation = '{isolation}'")
    with database.session() as blocker:
        blocker("SELECT pg_advisory_lock(x'6132615f6d696772'::bigint)")
        with ThreadPoolExecutor(1) as pool:
            starting = pool.submit(replicas, 4)
            waiting = (
                "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'"
            )
            wait_until(lambda: database.sql(waiting) == ["4"], "all four to wait for the migration")
            blocker("SELECT pg_advisory_unlock_all()")
    sidecars = starting.result()
    assert database.sql("SELECT version FROM a2a_format") == ["1"]
    assert not any("already exists" in each.log_text() for each in sidecars)
    assert {reply(each.client().send("hi")) for each in sidecars} == {"echo: hi"}


def test_a_context_stays_home_until_its_replica_is_gone(launch, database):
    with contextlib.ExitStack() as stack:
        agents = [stack.enter_context(ScriptedAgent()) for _ in range(2)]
        home, away = (database.replicas(launch, 1, agent_port=each.port)[0] for each in agents)
        first = home.client().send("one")
        assert reply(away.client().send("two", context=first)) == "echo: two"
        home.restart()
        assert reply(away.client().send("three", context=first)) == "echo: three"
        assert [len(each.runs) for each in agents] == [3, 0]

        home.kill()
        database.expire_lease(home)
        assert reply(away.client().send("four", context=first)) == "echo: four"
        assert [each["content"] for each in agents[1].runs[0].messages][::2] == ["one", "two", "three", "four"]
        assert reply(home.start().client().send("five", context=first)) == "echo: five"
        assert [len(each.runs) for each in agents] == [3, 2]


@pytest.mark.timeout(600)
def test_langgraph_completes_an_approval_whichever_replica_takes_the_answer(launch, database, tmp_path_factory):
    processes = [AgentProcess(tmp_path_factory.mktemp("langgraph"), SERVERS / "on_langgraph.py") for _ in range(3)]
    with contextlib.ExitStack() as stack:
        with ThreadPoolExecutor(3) as pool:
            list(pool.map(stack.enter_context, processes))
        clients = [database.replicas(launch, 1, agent_port=each.port)[0].client() for each in processes]
        for asked, sender in enumerate(clients):
            for answerer in clients:
                name = unique_name()
                task = sender.send(f"delete {name}")
                assert state(task) == "INPUT_REQUIRED"
                assert f"deleted {name}" in reply(answerer.send("approve", task=task))
                assert [each.count(f"DELETED {name}") for each in processes] == [asked == index for index in range(3)]
