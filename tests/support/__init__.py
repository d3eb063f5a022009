"""The test harness: the real sidecar, clients for it, and servers for it to call."""

from .agent import Gate, Run, ScriptedAgent
from .client import Client, RpcError, Stream, message, reply, state, status_text
from .server import Request, Response, Server, free_port
from .sidecar import API_KEYS, ROOT, Sidecar, binary
from .wait import TIMEOUT, wait_until

__all__ = [
    "API_KEYS",
    "ROOT",
    "TIMEOUT",
    "Client",
    "Gate",
    "Request",
    "Response",
    "RpcError",
    "Run",
    "ScriptedAgent",
    "Server",
    "Sidecar",
    "Stream",
    "binary",
    "free_port",
    "message",
    "reply",
    "state",
    "status_text",
    "wait_until",
]
