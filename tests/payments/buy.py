"""As tests/js/buy.js, with the httpx client of Python's x402. Runs in .venvs/x402."""

import asyncio
import json
import os
import sys

from eth_account import Account
from x402 import x402Client
from x402.http import decode_payment_response_header
from x402.http.clients import x402HttpxClient
from x402.mechanisms.evm import EthAccountSigner
from x402.mechanisms.evm.exact.register import register_exact_evm_client
from x402.mechanisms.evm.upto import UptoEvmClientScheme


async def main(words):
    client, signer = x402Client(), EthAccountSigner(Account.from_key(os.environ["WALLET_KEY"]))
    register_exact_evm_client(client, signer)
    client.register("eip155:*", UptoEvmClientScheme(signer))
    async with x402HttpxClient(client, timeout=30, trust_env=False) as http:
        for url, body in zip(words[::2], words[1::2], strict=True):
            response = await http.post(url, json=json.loads(body), headers={"A2A-Version": "1.0"})
            header = response.headers.get("PAYMENT-RESPONSE")
            receipt = header and decode_payment_response_header(header).model_dump(by_alias=True)
            print(json.dumps({"status": response.status_code, "receipt": receipt, "body": response.text}))


asyncio.run(main(sys.argv[1:]))
