"""`chat`, and `send` on a terminal."""

import json
import re

from support import API_KEYS, Gate, events, state
from support.plugin import Terminal, a2a

CTRL_C, CTRL_D = "\x03", "\x04"


def test_a_conversation_keeps_its_context_until_new(agent, target, tmp_path):
    (tmp_path / "my notes.txt").write_text("remember")
    with Terminal("chat", *target) as terminal:
        terminal.expect("> ").type("talk-one\n").expect("echo: talk-one")
        terminal.expect("> ").type("/attach absent.txt\n").expect("cannot read absent.txt")
        terminal.expect("> ").type(f"/attach {tmp_path}/my notes.txt\n").expect("Attached my notes.txt")
        terminal.expect("> ").type("talk-two\n").expect("echo: talk-two")
        terminal.expect("> ").type("/new\n").expect("> ").type("talk-three\n").expect("echo: talk-three")
        assert terminal.expect("> ").type(CTRL_D).expect("--context-id").exit_code() == 0
    one, two, three = (run for run in agent.runs if run.text.startswith("talk-"))
    assert one.a2a["contextId"] == two.a2a["contextId"] != three.a2a["contextId"]
    assert len(two.content) == 2 and three.content == "talk-three"


def test_progress_shows_the_tool_and_ctrl_c_cancels(agent, target, alice):
    gate = Gate()
    text = agent.does(events.tool_call("1", "search\x1b[2J"), gate, "never")
    with Terminal("chat", *target) as terminal:
        terminal.expect("> ").type(f"{text}\n").expect("Running search\\u001b[2J (")
        terminal.type(CTRL_C).expect(": canceled").expect("> ").type("again\n").expect("echo: again")
        assert terminal.expect("> ").type(CTRL_C).exit_code() == 130
    assert state(alice.get({"id": agent.runs_with(text)[0].a2a["taskId"]})) == "CANCELED"
    # Only the progress line's own sequences: erase the line, and wrap off and on.
    assert set(re.findall(rb"\x1b.*?[A-Za-z]", terminal.seen)) == {b"\x1b[2K", b"\x1b[?7l", b"\x1b[?7h"}


def test_questions_and_approvals_are_asked_until_answered(agent, target):
    text = agent.pauses(events.question("Which colour?", "red", "blue"), events.approval("Paint it?"))
    with Terminal("chat", *target) as terminal:
        terminal.expect("> ").type(f"{text}\n").expect("2. blue").expect("answer> ").type("green\n")
        terminal.expect("answer with one of").expect("answer> ").type("2\n").expect("Paint it?")
        # Enter alone approves nothing.
        terminal.expect("answer> ").type("\n").expect("answer> ").type("no\n").expect('["blue", ')
        assert terminal.expect("> ").type("/quit\n").exit_code() == 0
    [_, resumed] = agent.runs_with(text)
    assert "true" not in json.dumps(resumed.answers)


def test_send_asks_on_a_terminal_and_waits_for_a_sign_in(agent, target):
    text = agent.script(lambda run: ["welcome" if run.resume else events.pause(events.sign_in("Sign in first"))])
    with Terminal("send", *target, text) as terminal:
        terminal.expect("Sign in first").expect("signed in: ").type("\n").expect("welcome")
        assert terminal.exit_code() == 0


def test_ctrl_c_leaves_a_sent_task_running(agent, target, alice):
    text, _ = agent.holds()
    with Terminal("send", *target, text) as terminal:
        assert terminal.expect("working (").type(CTRL_C).expect("The task goes on").exit_code() == 130
    task = {"id": terminal.seen.split()[-1].decode()}
    assert state(alice.get(task)) == "WORKING"
    alice.cancel(task)


def test_a_script_stops_at_its_first_failure(agent, target):
    script = f"first\r\n{agent.does(events.fail('broke'))}\r\nnever sent\r\n"
    assert a2a("chat", *target, stdin=script, code=1).stdout == "echo: first\n"
    assert agent.runs_with("never sent") == []


def test_tokens_stream_to_a_terminal_and_a_pipe_gets_only_the_final_reply(agent, launch):
    target = [launch({"streamTokens": True}).origin, "--api-key", API_KEYS["alice"]]
    gate, (start, first, second, end) = Gate(), events.say("The answer ", "is 42")
    text = agent.does("Let me think", [start, first], gate, [second, end])
    with Terminal("send", *target, text) as terminal:
        terminal.expect("The answer ")
        gate.open()
        assert terminal.exit_code() == 0
    assert terminal.seen.endswith(b"The answer is 42\r\n") and terminal.seen.count(b"The answer") == 1
    assert a2a("send", *target, text).stdout == "The answer is 42\n"
