"""Lets the tests hold a conversation through a framework's client, in a process that stays up.

POST /<client> takes {"origin", "key", "turns"}, and returns what the framework gave its user for each turn:
{"text": ...}, or {"raised": ...}.
"""

import traceback

import httpx
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

CARD_PATH = "/.well-known/agent-card.json"


def http_client(key):
    return httpx.AsyncClient(headers={"X-API-Key": key}, timeout=300, verify=False)


def turn_by_turn(connect):
    """`connect(origin, key)` returns a function that sends one turn, and returns the text that came back."""

    async def converse(origin, key, turns):
        outcomes, send = [], None
        for turn in turns:
            try:
                send = send or await connect(origin, key)
                outcomes.append({"text": await send(turn)})
            except Exception as error:
                traceback.print_exc()
                outcomes.append({"raised": f"{type(error).__name__}: {error}"})
        return outcomes

    return converse


def serve(**clients):
    async def converse(request):
        return JSONResponse(await clients[request.path_params["client"]](**await request.json()))

    return Starlette(routes=[Route("/{client}", converse, methods=["POST"])])
