"""Payment is asked for and taken alike on every binding."""

import pytest

from bindings.clients import ALL_PROTOCOLS, OfficialV03, Refused
from support import Response, Server, message, reply, state, wait_until
from support.chain import FUNDS, PRICE, X402, X402_V01, new_address, paying, told

PAY_TO = new_address()


@pytest.fixture(scope="module")
def sidecar(launch_shared, chain):
    return launch_shared({**ALL_PROTOCOLS, "payments": chain.payments(PAY_TO)})


@pytest.fixture
def buyer(client):
    # Google's x402 library speaks 0.3, and knows only the extension's first URI.
    return client.but(extensions=X402_V01 if isinstance(client, OfficialV03) else X402)


def test_work_starts_only_once_it_is_paid_for(buyer, chain, agent):
    text, payer, before = agent.does("the goods"), chain.payer(), chain.balance(PAY_TO)
    offer = buyer.send(message(text))
    assert (state(offer), told(offer)["status"]) == ("INPUT_REQUIRED", "payment-required")
    assert not agent.runs_of(offer)
    done = buyer.send(chain.payment(payer, offer))
    assert (reply(done), told(done)["status"]) == ("the goods", "payment-completed")
    assert (chain.balance(payer), chain.balance(PAY_TO)) == (FUNDS - PRICE, before + PRICE)
    assert len(agent.runs_with(text)) == 1


def test_an_unpaid_caller_gets_no_work_done(client, buyer, chain, agent):
    text = agent.does("the goods")
    # The Python 0.3 client reports the HTTP status and drops the body.
    with pytest.raises(Refused, match=r"x402|402 Payment Required"):
        client.send(message(text))
    streamed = list(buyer.results("SendStreamingMessage", {"message": message(text)}))
    assert [state(*item.values()) for item in streamed][-1] == "INPUT_REQUIRED"
    started = buyer.send(message(text), returnImmediately=True)
    forged = chain.sign(chain.payer(), told(started)["required"])
    forged["payload"]["authorization"]["from"] = chain.payer()
    refused = buyer.send(message(text, task=started, metadata=paying(forged)))
    assert told(refused)["status"] == "payment-failed"
    assert "artifacts" not in buyer.call("GetTask", id=started["id"])
    assert not agent.runs_with(text)


def test_output_that_was_never_settled_reaches_no_webhook_in_either_version(launch, drivers, chain, agent):
    spec = {
        **ALL_PROTOCOLS,
        "payments": chain.payments(PAY_TO, settle="after-work"),
        "pushNotifications": {"enabled": True},
        "egress": {"allowedHosts": ["127.0.0.1"]},
    }
    sidecar, payer, (text, gate) = launch(spec), chain.payer(), agent.holds("the goods")
    buyer = OfficialV03(drivers("python-0.3"), "JSONRPC", sidecar, extensions=X402_V01)
    with Server(lambda request: Response()) as receiver:
        offer = buyer.send(message(text), taskPushNotificationConfig={"url": f"{receiver.url}/old"})
        sidecar.client().call("CreateTaskPushNotificationConfig", {"taskId": offer["id"], "url": f"{receiver.url}/new"})
        buyer.send(chain.payment(payer, offer), returnImmediately=True)
        gate.wait_reached()
        chain.spend(payer, new_address(), FUNDS)
        gate.open()
        for end in [b'"failed"', b'"TASK_STATE_FAILED"']:
            wait_until(lambda end=end: any(end in each.body for each in receiver.requests))
    assert not any(b"the goods" in each.body for each in receiver.requests)
