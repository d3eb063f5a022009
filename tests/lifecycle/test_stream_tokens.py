"""`streamTokens`."""

import pytest

from support import events
from support.agent import Gate
from support.client import reply
from support.wait import wait_until


@pytest.fixture(scope="module")
def sidecar(launch_shared):
    return launch_shared({"streamTokens": True})


def text_of(artifact):
    return "".join(part["text"] for part in artifact["parts"])


def shown(seen):
    """The reply's text after each event that changes it, as a client would build it."""
    texts = [text_of(artifact) for artifact in seen[0]["task"].get("artifacts", [])]
    for update in (event["artifactUpdate"] for event in seen if "artifactUpdate" in event):
        texts.append((texts[-1] if update.get("append") else "") + text_of(update["artifact"]))
    return texts


def test_text_arrives_before_the_turn_ends_and_a_late_subscriber_sees_no_gap_or_repeat(alice, agent):
    start, one, two, three, four, end = events.say("one ", "two ", "three ", "four")
    early, late = Gate(), Gate()
    stream = alice.stream(agent.does(start, one, two, early, three, late, four, end))
    task = next(stream)["task"]

    def holds(text):
        return [text_of(each) for each in alice.get(task).get("artifacts", [])] == [text]

    wait_until(lambda: holds("one two "))
    subscription = alice.subscribe(task)
    early.open()
    wait_until(lambda: holds("one two three "))
    late.open()
    whole = "one two three four"
    assert list(dict.fromkeys(shown(subscription.all()))) == ["one two ", "one two three ", whole]
    assert all(whole.startswith(text) for text in shown(stream.all()))
    assert stream.seen[-2]["artifactUpdate"]["lastChunk"]
    assert [artifact["parts"] for artifact in alice.get(task)["artifacts"]] == [
        [{"text": whole, "mediaType": "text/markdown"}]
    ]


def test_a_client_that_joins_all_updates_shows_the_reply_once(alice, agent):
    updates = [
        each["artifactUpdate"]
        for each in alice.stream(agent.does(events.say("Tea", " time"))).all()[1:]
        if "artifactUpdate" in each
    ]
    assert "".join(text_of(update["artifact"]) for update in updates) == "Tea time"
    assert updates[-1]["append"] and updates[-1]["lastChunk"]


def test_the_stored_artifact_is_the_true_reply_not_what_an_internal_call_streamed(alice, agent):
    def script(run):
        messages = [*run.messages, {"id": events.new_id(), "role": "assistant", "content": "The reply."}]
        return ["The reply.", "An internal note.", {"type": "MESSAGES_SNAPSHOT", "messages": messages}]

    seen = alice.stream(agent.script(script)).all()
    assert shown(seen)[-1] == reply(alice.get(seen[0]["task"])) == "The reply."


def test_a_fast_model_costs_no_commit_for_each_token(sidecar, alice, agent):
    before = sidecar.metrics()["a2a_store_writes_total"]
    seen = alice.stream(agent.does(events.say(*["word "] * 5000))).all()
    assert shown(seen)[-1] == "word " * 5000
    assert max(len(seen), sidecar.metrics()["a2a_store_writes_total"] - before) < 250


def test_streamed_text_is_taken_back_when_the_run_ends_with_no_reply(alice, agent):
    def script(run):
        return ["An internal note.", {"type": "MESSAGES_SNAPSHOT", "messages": run.messages}, events.finish(result=42)]

    assert "internal" not in str(alice.send(agent.script(script))["artifacts"])
