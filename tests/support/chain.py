"""A local chain with the official x402 facilitator and signing client, and the messages that pay."""

import json
import os
import secrets
import subprocess

import httpx
import pytest

from .client import message
from .sidecar import ROOT
from .wait import TIMEOUT

USDC = "0x036CbD53842c5426634e7929541eC2318f3dCF7e"
OTHER_TOKEN = "0x2222222222222222222222222222222222222222"
X402 = "https://github.com/google-agentic-commerce/a2a-x402/blob/main/spec/v0.2"
X402_V01 = "https://github.com/google-a2a/a2a-x402/v0.1"
ACTIVATE = {"A2A-Extensions": X402}
# "0.01" in USDC's smallest units.
PRICE = 10_000
FUNDS = 100 * PRICE
# Runs a test under each official facilitator. Other tests use the one that X402_FACILITATOR names, or npm's.
both_facilitators = pytest.mark.parametrize("facilitator_url", ["npm", "python"], indirect=True)


def new_address():
    return "0x" + secrets.token_hex(20)


def told(task):
    """The x402 entries of a task's status, without their prefix: told(task)["status"]."""
    metadata = task["status"].get("message", {}).get("metadata", {})
    return {key.removeprefix("x402.payment."): value for key, value in metadata.items()}


def paying(payload):
    """The metadata of a message that pays."""
    return {"x402.payment.status": "payment-submitted", "x402.payment.payload": payload}


class Chain:
    def __init__(self, host="127.0.0.1"):
        command = ["node", ROOT / "tests/js/chain/stack.js", host]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        urls = json.loads(self.process.stdout.readline())
        self.rpc_url, self.facilitator_url = urls["rpcUrl"], urls["facilitatorUrl"]
        self.http = httpx.Client(timeout=TIMEOUT, trust_env=False, verify=False)

    def rpc(self, method, *params):
        reply = self.http.post(
            self.rpc_url, json={"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        ).json()
        assert "error" not in reply, reply
        return reply["result"]

    def balance(self, address, asset=USDC):
        return int(self.rpc("eth_call", {"to": asset, "data": "0x70a08231" + address[2:].rjust(64, "0")}, "latest"), 16)

    def _wallet(self, action, **body):
        response = self.http.post(f"{self.facilitator_url}/wallet/{action}", json=body)
        assert response.is_success, response.text
        return response.json()

    def payer(self, units=FUNDS, asset=USDC):
        """The address of a new wallet."""
        return self._wallet("create", units=units, asset=asset)

    def sign(self, payer, required):
        """The official client's PaymentPayload for a PaymentRequired."""
        return self._wallet("sign", payer=payer, required=required)

    def spend(self, payer, to, units, nonce=None):
        """Sends USDC, and gives the transaction's hash."""
        return self._wallet("spend", payer=payer, to=to, units=units, nonce=nonce or "0x" + secrets.token_hex(32))

    def submit(self, payload):
        """Puts an `exact` payment on chain past the facilitator, and gives the transaction's hash."""
        return self._wallet("submit", **payload["payload"])

    def approve_permit2(self, payer):
        self._wallet("approve-permit2", payer=payer)

    def cancel_permit(self, payload):
        permit = payload["payload"]["permit2Authorization"]
        self._wallet("cancel-permit", payer=permit["from"], nonce=permit["nonce"])

    def accept(self, pay_to, **fields):
        return {
            "network": "base-sepolia",
            "asset": "USDC",
            "price": "0.01",
            "payTo": pay_to,
            "rpcUrl": self.rpc_url,
            **fields,
        }

    def payments(self, pay_to, **fields):
        """A manifest's `payments`."""
        return {"facilitator": {"url": self.facilitator_url}, "accepts": [self.accept(pay_to)], **fields}

    def payment(self, payer, task):
        """The message that pays for a task's offer."""
        return message("Paying.", task=task, metadata=paying(self.sign(payer, told(task)["required"])))

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.http.close()
        self.process.communicate(timeout=TIMEOUT)


@pytest.fixture(scope="session")
def chain():
    with Chain() as chain:
        yield chain


@pytest.fixture(scope="session")
def python_facilitator_url(chain):
    command = [ROOT / ".venvs/x402/bin/python", ROOT / "tests/payments/python_facilitator.py", chain.rpc_url]
    # Without a bytecode cache, each start compiles web3 again.
    env = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=env) as process:
        url = process.stdout.readline().strip()
        assert url, "the Python facilitator did not start"
        yield url


@pytest.fixture
def facilitator_url(request, chain):
    name = getattr(request, "param", os.environ.get("X402_FACILITATOR", "npm"))
    return request.getfixturevalue("python_facilitator_url") if name == "python" else chain.facilitator_url
