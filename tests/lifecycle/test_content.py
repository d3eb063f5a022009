"""What reaches an AG-UI agent, and which of its output becomes the reply."""

import json
from decimal import Decimal
from urllib.parse import unquote

import pytest

from support import API_KEYS, Response, events, message, reply
from support.agent import EVENT_STREAM, frame

NUMBERS = (
    '{"id":9007199254740993,"huge":123456789012345678901234567890,"price":0.10,"pi":3.14159265358979323846,"n":42}'
)


def exact(text):
    """Parses JSON with each number as it was written."""
    return json.loads(text, parse_float=lambda digits: Decimal(digits).as_tuple())


def test_the_agent_gets_the_callers_identity_and_the_ids_but_no_credential(sidecar, agent):
    alice = sidecar.client(headers={"X-A2A-Caller": "root", "Authorization": "Bearer private", "Cookie": "private"})
    task = alice.send("hi", messageId="ünï 100%", metadata={"trace_id": 7})
    run = agent.runs_of(task)[0]
    headers = [unquote(run.headers[f"X-A2A-{name}"]) for name in ["Caller", "Context-Id", "Task-Id", "Message-Id"]]
    facts = [run.a2a["caller"]["subject"], run.a2a["contextId"], run.a2a["taskId"], run.a2a["messageId"]]
    assert headers == facts == ["alice", task["contextId"], task["id"], "ünï 100%"]
    assert unquote(run.headers["X-A2A-Caller-Issuer"]) == run.a2a["caller"]["issuer"]
    assert (run.a2a["caller"]["strategy"], run.a2a["metadata"]) == ("apiKey", {"trace_id": 7})
    everything = str(run.headers) + run.request.body.decode()
    assert API_KEYS["alice"] not in everything and "private" not in everything


def test_a_request_has_the_fields_that_older_servers_insist_on(alice, agent):
    run = agent.runs_of(alice.send("hi"))[0]
    assert (run.input["tools"], run.input["context"], run.input["state"]) == ([], [], {})


def test_the_transcript_is_replayed_with_tool_calls_under_stable_ids_of_ours(alice, agent):
    text = agent.does(events.tool_call("c", "weather", city="Paris"), events.tool_result("c", "sunny"), "Sunny.")
    first = alice.send(text, messageId=text)
    second = alice.send("two", context=first)
    runs = [agent.runs_of(task)[0] for task in (first, second, alice.send("three", context=first))]
    user, call, result, answer, _ = runs[1].messages
    assert user == runs[0].messages[0] and user["id"] != text
    function = {"name": "weather", "arguments": '{"city": "Paris"}'}
    assert call["toolCalls"] == [{"id": "c", "type": "function", "function": function}]
    assert (result["toolCallId"], result["content"], answer["content"]) == ("c", "sunny", "Sunny.")
    assert runs[2].messages[:5] == runs[1].messages
    assert len({run.input["threadId"] for run in runs}) == 1


@pytest.mark.parametrize("ending", ["failed", "cancelled"])
def test_an_unfinished_task_leaves_the_transcript_and_the_thread_changes(alice, agent, ending):
    first = alice.send("one")
    if ending == "failed":
        alice.send(agent.does("half", events.fail("no")), context=first)
    else:
        alice.cancel(alice.send(agent.pauses(events.approval("Sure?")), context=first))
    run = agent.runs_of(alice.send("two", context=first))[0]
    assert [each["content"] for each in run.messages] == ["one", "echo: one", "two"]
    assert run.input["threadId"] != agent.runs_of(first)[0].input["threadId"]
    assert not run.resume


def chunk(**fields):
    return {"type": "TEXT_MESSAGE_CHUNK", **fields}


REPLIES = {
    "the last message": ["first", events.tool_call("c", "t"), events.tool_result("c", "r"), "right"],
    "not an empty one": ["right", events.say()],
    "chunks": [chunk(messageId="m", delta="ri"), chunk(delta="ght")],
    "not reasoning": ["right", {"type": "REASONING_MESSAGE_CONTENT", "messageId": "r", "delta": "hmm"}],
    "not another role": ["right", chunk(messageId="u", role="user", delta="wrong")],
    "past unknown events": [{"type": "FROM_THE_FUTURE", "delta": 5, "messages": 1}, b": comment\n\n", "right"],
    "past null fields": [chunk(messageId="m", role=None, delta="right"), events.finish(result=None, outcome=None)],
}


@pytest.mark.parametrize("steps", REPLIES.values(), ids=REPLIES)
def test_the_reply_is_the_last_assistant_text(alice, agent, steps):
    task = alice.send(agent.does(*steps))
    assert reply(task) == "right" and len(task["artifacts"]) == 1


def test_an_agent_may_use_the_same_ids_in_every_run(alice, agent):
    text = agent.script(lambda run: [chunk(messageId="reply", delta=f"saw {len(run.messages)}")])
    first = alice.send(text)
    assert [reply(alice.send(text, context=first)) for _ in range(2)] == ["saw 3", "saw 5"]


def test_an_earlier_reply_in_a_snapshot_is_not_the_reply(sidecar, alice, agent):
    text = agent.script(lambda run: [{"type": "MESSAGES_SNAPSHOT", "messages": run.messages}])
    assert sidecar.failure(alice.send(text, context=alice.send("one")))["code"] == "EMPTY_REPLY"


def test_a_stream_with_a_bom_and_crlf_cut_at_every_byte_reads_the_same(alice, agent):
    frames = [
        json.dumps(event, ensure_ascii=False) for event in [chunk(messageId="m", delta="héllo ✓"), events.finish()]
    ]
    wire = ("\ufeff" + "".join(f"data: {each}\r\n\r\n" for each in frames)).encode()
    text = agent.script(lambda run: Response([bytes([byte]) for byte in wire], headers=EVENT_STREAM))
    assert reply(alice.send(text)) == "héllo ✓"


def test_text_survives_the_round_trip(alice):
    text = "'; DROP TABLE tasks; -- \x00 \x1b[31m \u2028 \r\n\r\ndata: 🙂"
    assert reply(alice.get(alice.send(text))) == f"echo: {text}"


def test_structured_output_is_a_data_part_with_its_numbers_exact(alice, agent):
    finished = b'data: {"type":"RUN_FINISHED","result":%b}\n\n' % NUMBERS.encode()
    task = alice.send(agent.does(finished))
    [artifact] = exact(alice.post("GetTask", {"id": task["id"]}).text)["result"]["artifacts"]
    assert (artifact["name"], artifact["parts"][0]["data"]) == ("result", exact(NUMBERS))


@pytest.mark.parametrize("result", [False, 0, [], "text"], ids=repr)
def test_any_json_value_is_structured_output(alice, agent, result):
    assert alice.send(agent.does(frame(events.finish(result=result))))["artifacts"][0]["parts"][0]["data"] == result


def test_a_callers_data_reaches_the_agent_as_json_text_with_its_numbers_exact(alice, agent):
    params = {"message": message({"data": "NUMBERS"}, metadata="NUMBERS")}
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": params})
    task = exact(alice.http.post(alice.url, content=body.replace('"NUMBERS"', NUMBERS)).text)["result"]["task"]
    run, [sent, _reply] = agent.runs_of(task)[0], task["history"]
    assert exact(run.text) == sent["parts"][0]["data"] == sent["metadata"] == exact(NUMBERS)
    assert exact(run.request.body)["forwardedProps"]["a2a"]["metadata"] == exact(NUMBERS)
