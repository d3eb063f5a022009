"""The reply, or the failure, at the end of `history`."""

import json

import pytest

from support import Gate, events, reply, state, status_text


def said(task):
    return [(each["role"].removeprefix("ROLE_"), each["parts"][0].get("text")) for each in task.get("history", [])]


def agent_said(task):
    return [text for role, text in said(task) if role == "AGENT"]


def test_the_reply_ends_the_history_wherever_the_task_is_read(alice):
    task = alice.send("hi")
    assert said(task) == [("USER", "hi"), ("AGENT", "echo: hi")] and "message" not in task["status"]
    assert task["history"][-1].items() >= {"taskId": task["id"], "contextId": task["contextId"]}.items()
    listed = alice.list(contextId=task["contextId"], includeArtifacts=True)["tasks"]
    # The second read comes from the cache of finished tasks.
    assert [alice.get(task), alice.get(task), alice.get(task, historyLength=5), *listed] == [task] * 4
    old = alice.call("tasks/get", {"id": task["id"]}, headers={"A2A-Version": "0.3"})
    assert said(old) == [("user", "hi"), ("agent", "echo: hi")]


def test_a_retried_stream_opens_with_it(alice):
    task = alice.send("hi", messageId="retried")
    assert alice.stream("hi", messageId="retried").all() == [{"task": task}]


@pytest.mark.parametrize(("length", "expected"), [(0, []), (1, [("AGENT", "echo: hi")])])
def test_history_length_counts_it(alice, length, expected):
    task = alice.send("hi", configuration={"historyLength": length})
    [listed] = alice.list(contextId=task["contextId"], includeArtifacts=True, historyLength=length)["tasks"]
    assert said(task) == said(alice.get(task, historyLength=length)) == said(listed) == expected


def test_a_listing_without_artifacts_has_no_reply(alice):
    assert "echo" not in json.dumps(alice.list(contextId=alice.send("hi")["contextId"]))


def test_a_failure_shows_its_text_and_nothing_that_came_before_it(launch, agent):
    alice = launch({"streamTokens": True, "failureText": {"*": "Sorry."}}).client()
    gate = Gate()
    with alice.stream(agent.does("Half an ans", gate, events.fail("password=secret"))) as stream:
        next(event for event in stream if "artifactUpdate" in event)
        task = stream.seen[0]["task"]
        assert agent_said(alice.get(task)) == []
        gate.open()
    assert agent_said(alice.wait(task, "FAILED")) == ["Sorry."]


def test_a_result_with_no_text_is_shown_as_json(alice, agent):
    [text] = agent_said(alice.send(agent.does(events.finish(result={"total": 3}))))
    assert json.loads(text) == {"total": 3}


def test_a_file_is_not_repeated(alice, agent):
    task = alice.send(agent.does("Here.", events.file(raw="YSxi", filename="table.csv")))
    assert task["history"][-1]["parts"] == [{"text": "Here."}]


def test_a_question_stays_in_the_status_and_the_reply_follows_its_answer(alice, agent):
    task = alice.send(agent.pauses(events.question("Which city?")))
    assert status_text(task) == "Which city?" and agent_said(task) == []
    assert said(alice.send("Rome", task=task))[1:] == [("USER", "Rome"), ("AGENT", '["Rome"]')]


def test_a_cancelled_task_does_not_end_on_the_callers_own_words(alice, agent):
    word = agent.holds()[0]
    task = alice.cancel(alice.start(word, messageId=word))
    assert state(task) == "CANCELED" and said(task)[-1] == ("AGENT", "The task was canceled.")
    assert alice.send(word, messageId=word) == alice.get(task) == task


def test_it_is_not_stored(launch):
    sidecar = launch()
    task = sidecar.client().send("hi")
    assert reply(task) == "echo: hi"
    sidecar.stop()
    stored = sidecar.run("export", check=True).stdout
    assert task["history"][0]["messageId"] in stored and task["history"][-1]["messageId"] not in stored
