"""Scripted stand-ins for model servers."""

from .agent import EVENT_STREAM, frame
from .server import Response


def chat_chunk(delta, finish_reason=None):
    choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
    head = {"id": "chat-1", "object": "chat.completion.chunk", "created": 1, "model": "scripted"}
    return frame({**head, "choices": [choice]})


def chat_stream(*deltas, finish_reason="stop"):
    """A streamed chat completion. A delta may be a str."""
    chunks = [chat_chunk({"content": delta} if isinstance(delta, str) else delta) for delta in deltas]
    frames = [chat_chunk({"role": "assistant"}), *chunks, chat_chunk({}, finish_reason), b"data: [DONE]\n\n"]
    return Response(frames, headers=EVENT_STREAM)


def gemini_stream(part):
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    return Response([frame({"candidates": [candidate]})], headers=EVENT_STREAM)
