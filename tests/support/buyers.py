"""A wallet whose key a test holds, and the stock HTTP 402 clients that pay with it."""

import json
import os
import subprocess

from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from .chain import FUNDS, USDC
from .sidecar import ROOT
from .wait import TIMEOUT, wait_until

PERMIT2 = "0x000000000022D473030F116dDEE9F6B43aC78BA3"
STOCK_CLIENTS = {
    "fetch": ["node", ROOT / "tests/js/buy.js"],
    "httpx": [ROOT / ".venvs/x402/bin/python", ROOT / "tests/payments/buy.py"],
}


def rpc(message, method="SendMessage"):
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": {"message": message}}


class Wallet:
    def __init__(self, chain, units=FUNDS):
        secret = ec.generate_private_key(ec.SECP256K1())
        public = secret.public_key().public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)
        self.chain, self.units, self.key = chain, units, f"0x{secret.private_numbers().private_value:064x}"
        self.address = "0x" + chain.rpc("web3_sha3", "0x" + public[1:].hex())[-40:]
        if units:
            chain.spend(chain.payer(units), self.address, units)

    def approve_permit2(self):
        """Which `upto` needs, once."""
        approve = f"0x095ea7b3{PERMIT2[2:]:0>64}{'f' * 64}"
        self.chain.rpc("anvil_setBalance", self.address, hex(10**18))
        self.chain.rpc("anvil_impersonateAccount", self.address)
        sent = self.chain.rpc("eth_sendTransaction", {"from": self.address, "to": USDC, "data": approve})
        assert wait_until(lambda: self.chain.rpc("eth_getTransactionReceipt", sent))["status"] == "0x1"

    def spent(self):
        return self.units - self.chain.balance(self.address)

    def run(self, *command, env=None):
        """Runs a client that finds the key in WALLET_KEY. Returns its lines of JSON."""
        # Nothing else is inherited, so no client finds the developer's own credentials or proxy.
        env = {"PATH": os.environ["PATH"], "WALLET_KEY": self.key, **(env or {})}
        done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=4 * TIMEOUT)
        assert done.returncode == 0, done.stderr
        return [json.loads(line) for line in done.stdout.splitlines()]

    def buy(self, client, *requests):
        """POSTs each (url, body) with a stock client. Returns each response's status, receipt and body."""
        return self.run(*STOCK_CLIENTS[client], *(word for url, body in requests for word in (url, json.dumps(body))))
