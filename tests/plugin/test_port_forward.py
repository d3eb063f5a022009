"""A port-forward that breaks, with a stand-in for kubectl, since a real one cannot be broken at a chosen request."""

import json
import os

import pytest

from support import Response, Server
from support.plugin import a2a

KUBECTL = """#!/bin/sh
case "$*" in
*port-forward*) echo "Forwarding from 127.0.0.1:{port} -> 80" && exec sleep 60 ;;
*) echo '{agent}' ;;
esac
"""
AGENT = {"metadata": {"name": "echo"}, "spec": {"auth": [{"none": {}}]}, "status": {"replicas": 1}}
INTERFACE = {"url": "http://echo.test/a2a", "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}


def drop_each_post(request):
    if request.method == "POST":
        raise ConnectionResetError
    return Response({"name": "echo", "supportedInterfaces": [INTERFACE]})


@pytest.mark.parametrize(("flags", "sends"), [([], 1), (["--context-id", "known"], 2)])
def test_a_message_is_sent_again_only_where_its_id_makes_that_harmless(tmp_path, flags, sends):
    with Server(drop_each_post) as server:
        kubectl = tmp_path / "kubectl"
        kubectl.write_text(KUBECTL.format(port=server.port, agent=json.dumps(AGENT)))
        kubectl.chmod(0o755)
        a2a("send", "echo", "hello", *flags, code=1, env={"PATH": f"{tmp_path}:{os.environ['PATH']}"})
    ids = [request.json["params"]["message"]["messageId"] for request in server.requests if request.method == "POST"]
    assert ids == ids[:1] * sends and ids
