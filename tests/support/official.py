"""Sends one message with an official A2A client, which finds the endpoint in the agent's card.

Both functions return the responses as a list of {"task" | "message" | "statusUpdate" | "artifactUpdate": ...}.
`ca` is the file of an authority to trust.
As a program: python -m support.official ORIGIN TEXT [--stream] [--header 'Name: value']...
"""

import argparse
import asyncio
import json
import os
import ssl
import subprocess
import uuid

import httpx
from a2a.client import ClientConfig, create_client
from a2a.types import Message, Part, Role, SendMessageRequest
from google.protobuf.json_format import MessageToDict

from .sidecar import ROOT
from .wait import TIMEOUT


def send_with_python(origin, text, stream=False, headers=None, ca=None):
    verify = ssl.create_default_context(cafile=ca) if ca else True

    async def send():
        async with httpx.AsyncClient(headers=headers, timeout=TIMEOUT, trust_env=False, verify=verify) as http:
            client = await create_client(origin, client_config=ClientConfig(streaming=stream, httpx_client=http))
            message = Message(message_id=str(uuid.uuid4()), role=Role.ROLE_USER, parts=[Part(text=text)])
            return [MessageToDict(event) async for event in client.send_message(SendMessageRequest(message=message))]

    return asyncio.run(send())


def send_with_js(origin, text, stream=False, headers=None, ca=None):
    flags = [f"--header={name}: {value}" for name, value in (headers or {}).items()] + ["--stream"] * stream
    command = ["node", ROOT / "tests/js/send.js", *flags, "--", origin, text]
    env = os.environ | ({"NODE_EXTRA_CA_CERTS": str(ca)} if ca else {})
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=2 * TIMEOUT)
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("origin")
    parser.add_argument("text")
    parser.add_argument("--stream", action="store_true")
    parser.add_argument("--header", action="append", default=[])
    options = parser.parse_args()
    headers = dict(header.split(": ", 1) for header in options.header)
    for event in send_with_python(options.origin, options.text, options.stream, headers):
        print(json.dumps(event))
