"""A payment through a Pod, on a local chain with the official facilitator."""

import json
import os

from support import reply
from support.chain import ACTIVATE, FUNDS, PRICE, Chain, new_address, told


def test_a_pod_takes_a_payment_and_reports_its_facilitator(namespace):
    merchant = new_address()
    with Chain(os.environ["HOST_ADDRESS"]) as chain:
        agent = namespace.agent({"payments": chain.payments(merchant)})
        agent.wait_for("Supported", "FacilitatorReady")
        client, payer = agent.client(), chain.payer()
        client.http.headers.update(ACTIVATE)

        offered = client.send("hello")
        assert told(offered)["status"] == "payment-required"
        task = client.call("SendMessage", {"message": chain.payment(payer, offered)})["task"]
        assert reply(client.wait(task, "COMPLETED")) == "You said: hello"
        assert (chain.balance(merchant), chain.balance(payer)) == (PRICE, FUNDS - PRICE)
        [entry] = json.loads(agent.exec("sidecar", "a2a-sidecar", "ledger", "--format", "json"))
        assert task["id"] in entry.values()

    # With the chain gone, a new Pod is ready all the same.
    agent.patch({"card": {"name": "Without a facilitator"}}).wait_for("FacilitatorFailing", "FacilitatorReady")
    agent.wait_ready()
