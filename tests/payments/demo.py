"""`make demo-paid`: pays the agent of examples/paid on a local chain, with no cluster and no wallet of yours."""

import contextlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml

sys.path.insert(0, str(Path(__file__).parents[1]))

from support.chain import ACTIVATE, Chain, told
from support.client import reply, status_text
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
    client = stack.enter_context(contextlib.closing(sidecar)).start().client(None, headers=ACTIVATE)
    payer = chain.payer()

    def show_balances():
        paying, paid = chain.balance(payer) / 1e6, chain.balance(accept["payTo"]) / 1e6
        print(f"\nBalances: payer {paying:.2f} USDC, merchant {paid:.2f} USDC\n")

    show_balances()
    task = client.send("Hello")
    print(f"> Hello\n< {task['status']['state']}: {status_text(task)}")
    task = client.call("SendMessage", {"message": chain.payment(payer, task)})["task"]
    print(f"> (a payment signed by {payer})\n< {task['status']['state']}: {reply(task)}")
    print(f"  {told(task)['status']} in transaction {told(task)['receipts'][0]['transaction']}")
    show_balances()
    print(f"The ledger:\n{sidecar.run('ledger').stdout}")
