"""The official Python x402 facilitator behind a thin HTTP shell. It runs in .venvs/x402.

Usage: python_facilitator.py RPC_URL. Prints its URL, and serves until its standard input closes.
"""

import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from eth_account import Account
from web3 import Web3
from x402 import x402FacilitatorSync
from x402.mechanisms.evm import FacilitatorWeb3Signer
from x402.mechanisms.evm.exact import register_exact_evm_facilitator
from x402.mechanisms.evm.upto import UptoEvmFacilitatorScheme
from x402.schemas.helpers import parse_payment_payload, parse_payment_requirements

NETWORK = "eip155:84532"

rpc_url, relayer = sys.argv[1], Account.create()
Web3.HTTPProvider(rpc_url).make_request("anvil_setBalance", [relayer.address, hex(10**20)])
# A short wait for the receipt lets a test reach `settlement_pending`.
signer = FacilitatorWeb3Signer(relayer.key.hex(), rpc_url, confirmation_timeout_seconds=3)
facilitator = register_exact_evm_facilitator(x402FacilitatorSync(), signer, NETWORK)
facilitator.register([NETWORK], UptoEvmFacilitatorScheme(signer))


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.answer(facilitator.get_supported())

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        payload = parse_payment_payload(body["paymentPayload"])
        requirements = parse_payment_requirements(body["x402Version"], body["paymentRequirements"])
        self.answer({"/verify": facilitator.verify, "/settle": facilitator.settle}[self.path](payload, requirements))

    def answer(self, model):
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(model.model_dump_json(by_alias=True).encode())

    def log_message(self, *args):
        pass


server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
threading.Thread(target=server.serve_forever, daemon=True).start()
print(f"http://127.0.0.1:{server.server_port}", flush=True)
sys.stdin.read()
