"""An agent for large loads, in a process of its own. It parses no request, so that it is never the bottleneck.

It speaks AG-UI at /, chat completions at /v1/chat/completions and A2A 0.3 at /a2a. It also serves a file of N bytes
at /file/N, and a slow webhook at /hook. A message's id, from `order`, says what its turn does.
"""

import asyncio
import collections
import contextlib
import json
import sys
import uuid

PIECE = 64 * 1024
CARD = {"name": "Bulk", "url": "/a2a", "capabilities": {"streaming": True}}


def order(**steps):
    """A message id. The turn takes these steps, in this order:

    late=1     sends nothing, not even its headers, until the gate "late" opens
    sleep=S    opens its stream and takes S seconds
    echo=1     sends the whole transcript back, as LangGraph does (AG-UI only)
    text=N     replies with N bytes, in one event
    hold=1     stands still until the gate "hold" opens
    """
    return ",".join([*(f"{name}={value}" for name, value in steps.items()), str(uuid.uuid4())])


def _events(path):
    """The protocol's event for a reply of FILLER, and the event that ends a turn."""
    if path == "/":
        return {"type": "TEXT_MESSAGE_CHUNK", "delta": "FILLER"}, {"type": "RUN_FINISHED"}
    if path == "/a2a":
        ids = {"taskId": str(uuid.uuid4()), "contextId": "context"}
        artifact = {"artifactId": "reply", "parts": [{"kind": "text", "text": "FILLER"}]}
        reply = {"kind": "artifact-update", "artifact": artifact, **ids}
        end = {"kind": "status-update", "status": {"state": "completed"}, **ids}
        return ({"jsonrpc": "2.0", "id": 1, "result": result} for result in (reply, end))
    return {"choices": [{"delta": {"content": "FILLER"}}]}, {"choices": [{"delta": {}, "finish_reason": "stop"}]}


def _head(content_type, *lines):
    return "\r\n".join(
        ["HTTP/1.1 200 OK", f"content-type: {content_type}", "connection: close", *lines, "", ""]
    ).encode()


async def _pour(writer, pieces):
    for piece in pieces:
        writer.write(piece)
        await writer.drain()
        await asyncio.sleep(0)


def _filler(size):
    return (b"x" * min(PIECE, size - sent) for sent in range(0, size, PIECE))


class _Server:
    def __init__(self):
        self.gates, self.counts = collections.defaultdict(asyncio.Event), collections.Counter()

    async def serve(self, reader, writer):
        with contextlib.closing(writer), contextlib.suppress(OSError, asyncio.IncompleteReadError):
            request, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().split("\r\n")
            headers = {name.lower(): value for name, _, value in (line.partition(": ") for line in lines)}
            steps = dict(step.split("=") for step in headers.get("x-a2a-message-id", "").split(",")[:-1])
            length, body = int(headers.get("content-length", 0)), []
            for read in range(0, length, PIECE):
                piece = await reader.readexactly(min(PIECE, length - read))
                body += [piece] if "echo" in steps else []
                await asyncio.sleep(0)
            method, path, _ = request.split()
            match path.split("/")[1:]:
                case ["file", size]:
                    await _pour(writer, [_head("image/png", f"content-length: {size}")])
                    await _pour(writer, _filler(int(size)))
                case ["hook"]:
                    await asyncio.sleep(0.2)
                    self.counts["hook"] += 1
                    writer.write(_head("text/plain"))
                case ["open", gate]:
                    self.gates[gate].set()
                    writer.write(_head("text/plain"))
                case _ if method == "GET":
                    writer.write(
                        _head("application/json") + json.dumps(self.counts if path == "/counts" else CARD).encode()
                    )
                case _:
                    await self.turn(writer, path, steps, body)

    async def pass_gate(self, name, steps):
        if name in steps:
            self.counts[name] += 1
            await self.gates[name].wait()

    async def turn(self, writer, path, steps, body):
        reply, end = (b"data: %b\n\n" % json.dumps(event).encode() for event in _events(path))
        await self.pass_gate("late", steps)
        writer.write(_head("text/event-stream"))
        await asyncio.sleep(float(steps.get("sleep", 0)))
        if body:
            # The request is an object with `messages`, so it only lacks the type.
            await _pour(writer, [b'data: {"type":"MESSAGES_SNAPSHOT",', body[0][1:], *body[1:], b"\n\n"])
            body.clear()
        before, after = reply.split(b"FILLER")
        writer.write(before)
        await _pour(writer, _filler(int(steps.get("text", 2))))
        writer.write(after)
        await self.pass_gate("hold", steps)
        writer.write(end)


async def _main(port):
    server = await asyncio.start_server(_Server().serve, "127.0.0.1", port, backlog=1024, reuse_address=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(_main(int(sys.argv[1])))
