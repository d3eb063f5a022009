"""Requests written byte by byte, for what no HTTP client would send."""

import http.client
import json
import socket

from support import API_KEYS, TIMEOUT, message


def connect(sidecar):
    return socket.create_connection(("127.0.0.1", sidecar.port), TIMEOUT)


def head(*lines, caller="alice"):
    usual = ["POST /a2a HTTP/1.1", "Host: localhost", "A2A-Version: 1.0", f"X-API-Key: {API_KEYS.get(caller, 'wrong')}"]
    return "\r\n".join([*usual, *lines, "", ""]).encode()


def call(method, **params):
    return json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode()


def send_call(*parts):
    return call("SendMessage", message=message(*parts), configuration={"returnImmediately": True, "historyLength": 0})


def request(body, caller="alice"):
    return head(f"Content-Length: {len(body)}", caller=caller) + body


def read_response(connection):
    """The next response, with its body in `text`."""
    response = http.client.HTTPResponse(connection)
    response.begin()
    response.text = response.read().decode()
    return response


def exchange(sidecar, data):
    with connect(sidecar) as connection:
        connection.sendall(data)
        return read_response(connection)
