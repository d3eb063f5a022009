"""Builds the AG-UI events that a script yields."""

import json
import uuid


def new_id():
    return uuid.uuid4().hex


def say(*deltas):
    ids = {"messageId": new_id()}
    content = [{"type": "TEXT_MESSAGE_CONTENT", **ids, "delta": delta} for delta in deltas]
    return [{"type": "TEXT_MESSAGE_START", **ids, "role": "assistant"}, *content, {"type": "TEXT_MESSAGE_END", **ids}]


def tool_call(call_id, tool, **arguments):
    return [
        {"type": "TOOL_CALL_START", "toolCallId": call_id, "toolCallName": tool},
        {"type": "TOOL_CALL_ARGS", "toolCallId": call_id, "delta": json.dumps(arguments)},
        {"type": "TOOL_CALL_END", "toolCallId": call_id},
    ]


def tool_result(call_id, content):
    return {"type": "TOOL_CALL_RESULT", "messageId": new_id(), "toolCallId": call_id, "content": content}


def file(**part):
    return {"type": "CUSTOM", "name": "a2a-operator:file", "value": part}


def finish(**fields):
    return {"type": "RUN_FINISHED", **fields}


def fail(text, code=None):
    return {"type": "RUN_ERROR", "message": text, **({"code": code} if code else {})}


def pause(*interrupts):
    return finish(outcome={"type": "interrupt", "interrupts": list(interrupts)})


def question(text, *options):
    schema = {"responseSchema": {"type": "string", "enum": list(options)}} if options else {}
    return {"id": new_id(), "reason": "input_required", "message": text, **schema}


def approval(text):
    return {"id": new_id(), "reason": "confirmation", "message": text}


def sign_in(text, **metadata):
    return {"id": new_id(), "reason": "a2a-operator:sign_in", "message": text, "metadata": metadata}


def charge(price):
    """What the task costs, under x402's `upto`."""
    return {"type": "CUSTOM", "name": "a2a-operator:charge", "value": price}
