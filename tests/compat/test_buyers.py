"""An A2A library that pays, on an agent with default settings. It brings all of ADK, so `make test` leaves it out."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from compat.frameworks import HERE, QUIET
from support import ROOT
from support.buyers import Wallet
from support.chain import PRICE, both_facilitators, new_address, told


@both_facilitators
@pytest.mark.parametrize("mode", ["blocking", "streaming"])
def test_ampersend_buys_a_task(chain, facilitator_url, launch, agent, tmp_path, mode):
    subprocess.run([ROOT / "scripts/setup-tests.sh", "ampersend"], check=True)
    merchant, wallet, text = new_address(), Wallet(chain), agent.does("bought")
    payments = chain.payments(merchant, facilitator={"url": facilitator_url})
    sidecar = launch({"auth": [{"none": {}}], "payments": payments})
    program = [ROOT / ".venvs/compat-ampersend/bin/python", HERE / "callers/with_ampersend.py"]
    with ThreadPoolExecutor() as pool:
        buying = pool.submit(wallet.run, *program, sidecar.origin, text, mode, env=QUIET | {"HOME": str(tmp_path)})
        # The client signs from a minute ago, and an idle local chain's clock stands still while it starts.
        while wait([buying], timeout=5).not_done:
            chain.rpc("evm_mine")
    [task] = buying.result()
    assert task["status"]["state"] == "completed", task["status"]
    assert task["artifacts"][0]["parts"][0]["text"] == "bought"
    assert (wallet.spent(), chain.balance(merchant), len(agent.runs_with(text))) == (PRICE, PRICE, 1)
    [entry] = json.loads(sidecar.run("ledger", "--format", "json").stdout)
    assert (entry["status"], entry["transaction"]) == ("paid", told(task)["receipts"][0]["transaction"])
