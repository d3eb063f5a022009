"""What a task's row holds, and what happens to one that cannot be read."""

import json

import pytest

from storage.stores import sql
from support import RpcError, events, reply, state, status_text, wait_until

UNREADABLE = "a2a_store_unreadable_tasks_total"


def body_of(sidecar, task):
    return sql(sidecar, f"SELECT body FROM a2a_tasks WHERE id = '{task['id']}'")[0]


def test_a_large_prompt_is_not_in_the_row_and_is_answered_after_a_restart(launch_on, store, agent):
    sidecar, text = launch_on(store), "Which? " * 300_000
    alice = sidecar.client()
    task = alice.send(agent.pauses(events.question(text, "Rome", "Paris"), events.approval(text)))
    assert text in status_text(alice.send("2", task=task))
    assert len(body_of(sidecar, task)) < 2_000
    sidecar.stop()
    sidecar.start()
    assert json.loads(reply(alice.send("no", task=task)))[0] == "Paris"


def test_prompts_count_against_the_reply_limit(launch, agent):
    sidecar = launch({"agent": {"maxReplyBytes": 1024}})
    task = sidecar.client().send(agent.pauses(events.question("Which? " * 1_000)))
    assert sidecar.failure(task)["code"] == "REPLY_TOO_LARGE"


def test_a_long_message_and_its_reply_are_each_stored_once(launch_on, store, agent):
    sidecar, asked, answered = launch_on(store), 'a "question"\n' * 5_000, "an answer 🦀 " * 50
    alice, text = sidecar.client(), f"{agent.does(answered)} {asked}"
    first = alice.send(text)
    export = sidecar.run("export").stdout
    assert (export.count("question"), export.count("an answer")) == (5_000, 50)
    [run] = agent.runs_of(alice.send("next", context=first))
    assert [each["content"] for each in run.messages] == [text, answered, "next"]


@pytest.mark.parametrize(
    "damage",
    [
        "body = 'not JSON', due = 1",
        """body = REPLACE(body, '"run":', '"job":"unheardOf","run":'), due = 1""",
        "body = '[]', work = 1",
        "body = '7', work = 2, lease = NULL",
    ],
)
def test_an_unreadable_row_costs_only_its_task(launch_on, store, agent, damage):
    sidecar = launch_on(store, {"agent": {"inputTimeout": "1s", "maxConcurrentTurns": 1}})
    alice = sidecar.client()
    older, damaged = alice.send("older"), alice.send("damaged")
    sql(sidecar, f"UPDATE a2a_tasks SET {damage} WHERE id = '{damaged['id']}'")
    wait_until(lambda: sidecar.metrics()[UNREADABLE], "the row to be counted")
    assert [task["id"] for task in alice.list(pageSize=1)["tasks"]] == [older["id"]]

    text, gate = agent.holds()
    running, waiting = alice.start(text), alice.start(agent.pauses(events.approval("Sure?")))
    gate.open()
    alice.wait(running, "COMPLETED")
    assert sidecar.failure(alice.wait(waiting, "FAILED"))["code"] == "INPUT_TIMEOUT"
    assert sidecar.admin("/readyz").is_success and sidecar.metrics()[UNREADABLE] == 1
    [line] = sidecar.logs(message="a stored task cannot be read, and is skipped")
    assert line["task_id"] == damaged["id"]
    with pytest.raises(RpcError, match="Internal error"):
        alice.get(damaged)


def test_an_unreadable_log_entry_is_left_out_of_a_listing(launch_on, store):
    sidecar = launch_on(store)
    alice = sidecar.client()
    whole, damaged = alice.send("whole"), alice.send("damaged")
    sql(sidecar, f"""UPDATE a2a_log SET events = '[{{"unheardOf": 1}}]' WHERE task = '{damaged["id"]}'""")
    assert [task["id"] for task in alice.list(includeArtifacts=True)["tasks"]] == [whole["id"]]


@pytest.mark.parametrize("before", ['"run":', '"expires":'])
def test_a_row_with_an_unknown_field_is_read_and_never_rewritten(launch_on, store, agent, before):
    sidecar = launch_on(store)
    alice = sidecar.client()
    task = alice.send(agent.pauses(events.approval("Sure?")))
    sql(sidecar, f"""UPDATE a2a_tasks SET body = REPLACE(body, '{before}', '"newer":1,{before}')""")
    body = body_of(sidecar, task)
    assert '"newer"' in body and state(alice.get(task)) == "INPUT_REQUIRED"
    for change in (lambda: alice.cancel(task), lambda: alice.send("yes", task=task)):
        with pytest.raises(RpcError, match="Internal error"):
            change()
    assert body_of(sidecar, task) == body and len(agent.runs_of(task)) == 1


def test_a_backup_with_an_unreadable_row_restores_everything_else(launch_on, store):
    sidecar, copy = launch_on(store), launch_on(store)
    damaged, whole = sidecar.client().send("damaged"), sidecar.client().send("whole")
    sql(sidecar, f"UPDATE a2a_tasks SET body = 'not JSON' WHERE id = '{damaged['id']}'")
    done = copy.run("import", input=sidecar.run("export", check=True).stdout)
    assert done.returncode == 1 and damaged["id"] in done.stderr
    assert copy.client().get(whole) == whole
