"""Scripted stand-ins for model servers."""

from .agent import EVENT_STREAM, frame
from .server import Response


def chat_chunk(delta, finish_reason=None, chat_id="chat-1"):
    choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
    head = {"id": chat_id, "object": "chat.completion.chunk", "created": 1, "model": "scripted"}
    return frame({**head, "choices": [choice]})


def chat_stream(*deltas, finish_reason="stop", chat_id="chat-1"):
    """A streamed chat completion. A delta may be a str."""
    deltas = [{"role": "assistant"}, *({"content": delta} if isinstance(delta, str) else delta for delta in deltas)]
    chunks = [chat_chunk(delta, chat_id=chat_id) for delta in deltas]
    return Response([*chunks, chat_chunk({}, finish_reason, chat_id), b"data: [DONE]\n\n"], headers=EVENT_STREAM)


def gemini_stream(part):
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    return Response([frame({"candidates": [candidate]})], headers=EVENT_STREAM)
