"""`make demo-paid`: pays the agent of examples/paid on a local chain, with no cluster and no wallet of yours."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml

sys.path.insert(0, str(Path(__file__).parents[1]))

from support.buyers import Wallet, rpc
from support.chain import Chain
from support.client import message, reply
from support.server import free_port
from support.sidecar import ROOT, Sidecar

with contextlib.ExitStack() as stack:
    print("Starting a local chain, the official x402 facilitator, the echo agent and the sidecar")
    chain, port = stack.enter_context(Chain()), free_port()
    agent = subprocess.Popen(
        [sys.executable, ROOT / "examples/echo/agent.py"],
        env=os.environ | {"PORT": str(port)},
        stderr=subprocess.DEVNULL,
    )
    stack.callback(agent.kill)
    spec = yaml.safe_load((ROOT / "examples/paid/a2aagent.yaml").read_text())["spec"]
    [accept] = spec["payments"]["accepts"]
    spec["payments"]["facilitator"]["url"], accept["rpcUrl"] = chain.facilitator_url, chain.rpc_url
    sidecar = Sidecar(stack.enter_context(tempfile.TemporaryDirectory()), spec, agent_port=port)
    client = stack.enter_context(contextlib.closing(sidecar)).start().client(None)
    wallet = Wallet(chain)

    def show_balances():
        paying, paid = chain.balance(wallet.address) / 1e6, chain.balance(accept["payTo"]) / 1e6
        print(f"\nBalances: payer {paying:.2f} USDC, merchant {paid:.2f} USDC\n")

    show_balances()
    request = rpc(message("Hello"))
    refused = client.post(request["method"], request["params"])
    print(f"> Hello, with no payment\n< HTTP {refused.status_code}: {refused.json()['error']['message']}\n")
    [response] = wallet.buy("fetch", (sidecar.url, request))
    task = json.loads(response["body"])["result"]["task"]
    print(f"> Hello, through @x402/fetch with the wallet {wallet.address}\n< {task['status']['state']}: {reply(task)}")
    print(f"  paid in transaction {response['receipt']['transaction']}")
    show_balances()
    print(f"The ledger:\n{sidecar.run('ledger').stdout}")
