"""The agent that the callers call."""

import re
import time

from support import ScriptedAgent, events

LONG_TURN_SECONDS = 30


class Worker(ScriptedAgent):
    """Acts on the last command in the newest message, since some clients send the whole conversation as one text."""

    def __init__(self):
        super().__init__()
        self.refunded = []

    def script_for(self, run):
        command, argument = re.findall(r"(greet|recall|wait|fail|refund|yes|no)\b ?(\w*)", run.text)[-1]
        return lambda run: getattr(self, command)(run, argument)

    def greet(self, run, name):
        call = events.new_id()
        yield events.tool_call(call, "look_up", name=name)
        # The pauses keep the sidecar from merging these steps into one update.
        time.sleep(0.3)
        yield events.tool_result(call, "found")
        for event in events.say("Hello ", "there, ", name):
            time.sleep(0.2)
            yield event

    def recall(self, run, _):
        names = re.findall(r"greet (\w+)", str(run.messages))
        yield f"You are {names[-1]}" if names else "You are a stranger"

    def wait(self, run, name):
        time.sleep(LONG_TURN_SECONDS)
        yield f"At last, {name}"

    def fail(self, run, text):
        if text:
            yield text
            time.sleep(0.3)
        yield events.fail("the worker broke")

    def refund(self, run, order):
        if not run.resume:
            yield events.pause(events.approval(f"Pay back {order}?"))
        elif run.answers == [{"approved": True}]:
            self.refunded.append(order)
            yield f"Paid back {order}"
        else:
            yield "Left alone"

    def yes(self, run, _):
        yield "Nothing was asked"

    no = yes
