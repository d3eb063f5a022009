"""The official HTTP 402 clients, unchanged, buying from an agent with default settings."""

import json
import re

import pytest

from support import ROOT, events
from support.buyers import STOCK_CLIENTS, Wallet, rpc
from support.chain import PRICE, both_facilitators
from support.client import message, reply

OPEN = {"auth": [{"none": {}}]}


@both_facilitators
@pytest.mark.parametrize("client", STOCK_CLIENTS)
def test_a_stock_client_buys_a_reply_and_a_stream(open_shop, chain, agent, client):
    shop, wallet, text = open_shop(OPEN), Wallet(chain), agent.does("bought")
    sends = [(shop.sidecar.url, rpc(message(text), method)) for method in ["SendMessage", "SendStreamingMessage"]]
    blocking, streamed = wallet.buy(client, *sends)
    assert (blocking["status"], reply(json.loads(blocking["body"])["result"]["task"])) == (200, "bought")
    assert (streamed["status"], "bought" in streamed["body"], "COMPLETED" in streamed["body"]) == (200, True, True)
    assert (wallet.spent(), chain.balance(shop.merchant), len(agent.runs_with(text))) == (2 * PRICE, 2 * PRICE, 2)
    assert [(entry["status"], entry["transaction"]) for entry in shop.ledger()] == [
        ("paid", response["receipt"]["transaction"]) for response in [blocking, streamed]
    ]


@pytest.mark.parametrize(
    ("client", "facilitator_url"), [("fetch", "python"), ("httpx", "npm")], indirect=["facilitator_url"]
)
def test_a_stock_client_is_charged_what_it_used_under_upto(open_shop, chain, agent, client):
    shop, wallet = open_shop(OPEN, accepts=[{"scheme": "upto", "price": "0.50"}]), Wallet(chain)
    wallet.approve_permit2()
    texts = [agent.does(events.charge(price), "bought") for price in ["0.02", "0", "9"]]
    responses = wallet.buy(client, *((shop.sidecar.url, rpc(message(text))) for text in texts))
    assert [reply(json.loads(each["body"])["result"]["task"]) for each in responses] == 3 * ["bought"]
    charges = ["20000", "0", "500000"]
    assert [each["receipt"]["amount"] for each in responses] == [entry["amount"] for entry in shop.ledger()] == charges
    assert (wallet.spent(), chain.balance(shop.merchant)) == (520_000, 520_000)
    assert [len(agent.runs_with(text)) for text in texts] == [1, 1, 1]


def test_a_stock_client_buys_over_rest(open_shop, chain):
    shop, wallet = open_shop({**OPEN, "protocols": {"rest": True}}), Wallet(chain)
    [response] = wallet.buy("fetch", (f"{shop.sidecar.url}/message:send", {"message": message("hello")}))
    task = json.loads(response["body"])["task"]
    assert (reply(task), wallet.spent(), shop.runs(task), shop.statuses()) == ("echo: hello", PRICE, 1, ["paid"])


def test_the_stock_client_refuses_more_than_a_dollar_and_the_docs_example_pays_it(open_shop, chain, monkeypatch):
    shop, wallet = open_shop(OPEN, accepts=[{"price": "1.01"}]), Wallet(chain, units=200 * PRICE)
    with pytest.raises(AssertionError, match="spendControls"):
        wallet.buy("fetch", (shop.sidecar.url, rpc(message("hello"))))
    assert (wallet.spent(), shop.ledger()) == (0, [])

    [example] = re.findall(r"```js\n(.*?)```", (ROOT / "docs/buyers.md").read_text(), re.S)
    monkeypatch.chdir(ROOT / "tests/js")
    [response] = wallet.run("node", "--input-type=module", "--eval", example, env={"AGENT_URL": shop.sidecar.url})
    assert (reply(response["result"]["task"]), wallet.spent()) == ("echo: Hello", 101 * PRICE)
