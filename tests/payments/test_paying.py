"""Payments that go through."""

import pytest

from support import events
from support.chain import FUNDS, OTHER_TOKEN, PRICE, USDC, X402, X402_V01, told
from support.client import reply, state
from support.errors import INVALID_PARAMS, UNSUPPORTED_OPERATION, refused
from support.server import Response
from support.wait import wait_until

EXTENSION_REQUIRED = -32008


def test_a_v2_payment_buys_one_run(shop, agent, chain):
    offered = shop.client.send("hello")
    assert (state(offered), told(offered)["status"]) == ("INPUT_REQUIRED", "payment-required")
    [terms] = told(offered)["required"]["accepts"]
    assert (terms["network"], terms["amount"], terms["asset"]) == ("eip155:84532", "10000", USDC)
    assert shop.books(offered) == (0, 0)

    task = shop.pay(offered)
    assert reply(task) == "echo: hello"
    assert shop.books(task) == (PRICE, 1)
    [receipt] = told(shop.client.get(task))["receipts"]
    assert (told(task)["status"], receipt["success"], receipt["payer"]) == ("payment-completed", True, shop.payer)
    assert chain.rpc("eth_getTransactionReceipt", receipt["transaction"])["status"] == "0x1"

    [run] = agent.runs_of(task)
    paid = {"payer": shop.payer, "price": "0.01", "amount": "10000", "symbol": "USDC", "network": "base-sepolia"}
    assert run.a2a["payment"] == {**paid, "settled": True}
    assert (run.headers["X-A2A-Payer"], run.headers["X-A2A-Price"]) == (shop.payer, "0.01")
    assert b"signature" not in run.request.body


def test_a_stream_shows_submitted_verified_and_completed_in_order(shop, chain):
    offered = shop.client.stream("hello").until("INPUT_REQUIRED")
    payment = chain.payment(shop.payer, {**offered, "id": offered["taskId"]})
    seen = shop.client.open("SendStreamingMessage", {"message": payment}).all()
    updates = [update for event in seen if (update := event.get("task") or event.get("statusUpdate"))]
    assert [(state(update), told(update)["status"]) for update in updates] == [
        ("WORKING", "payment-submitted"),
        ("WORKING", "payment-verified"),
        ("WORKING", "payment-completed"),
        ("COMPLETED", "payment-completed"),
    ]


def test_a_v1_payment(open_shop):
    shop = open_shop(x402Version=1)
    offered = shop.client.send("hello")
    [terms] = told(offered)["required"]["accepts"]
    assert (terms["network"], terms["maxAmountRequired"]) == ("base-sepolia", "10000")
    task = shop.pay(offered)
    assert (reply(task), told(task)["receipts"][0]["network"]) == ("echo: hello", "base-sepolia")
    assert shop.books(task) == (PRICE, 1)


@pytest.mark.parametrize("shape", ["extension v0.2", "AP2 0.1"])
def test_an_embedded_payment(open_shop, chain, shape):
    shop = open_shop(flow="embedded")
    offered = shop.client.send("hello")
    assert told(offered) == {"status": "payment-required"}
    request = offered["artifacts"][0]["parts"][0]["data"]["ap2.mandates.CartMandate"]["payment_request"]
    [method] = request["method_data"]
    payload = chain.sign(shop.payer, method["data"])

    def pay(request_id):
        if shape == "AP2 0.1":
            response = {"method_name": method["supported_methods"], "details": payload}
            mandate = {"payment_mandate_contents": {"payment_details_id": request_id, "payment_response": response}}
        else:
            chosen = {"supported_methods": method["supported_methods"], "data": payload}
            mandate = {"payment_details": {"payment_request_id": request_id, "payment_method": chosen}}
        part = {"data": {"ap2.mandates.PaymentMandate": mandate}}
        return shop.client.send(part, task=offered, metadata={"x402.payment.status": "payment-submitted"})

    with refused(INVALID_PARAMS, "another cart"):
        pay("some-other-order")
    task = pay(request["details"]["id"])
    assert (state(task), task["artifacts"][-1]["parts"][0]["text"]) == ("COMPLETED", "echo: hello")
    assert shop.books(task) == (PRICE, 1)


@pytest.mark.parametrize("version", [1, 2])
def test_a_spelt_out_token_among_several_ways_to_pay(open_shop, chain, version):
    token = {"asset": OTHER_TOKEN, "token": {"name": "USDC", "version": "2", "decimals": 6, "symbol": "TST"}}
    shop = open_shop(accepts=[{}, token], x402Version=version)
    offered, payer = shop.client.send("hello"), chain.payer(asset=OTHER_TOKEN)
    task = shop.pay(offered, shop.sign(offered, payer, **told(offered)["required"]["accepts"][1]))
    assert reply(task) == "echo: hello"
    assert (chain.balance(shop.merchant, OTHER_TOKEN), chain.balance(payer, OTHER_TOKEN)) == (PRICE, FUNDS - PRICE)
    assert (shop.books(task), shop.ledger()[0]["symbol"]) == ((0, 1), "TST")


def test_the_card_declares_the_extension_and_either_uri_in_either_header_activates_it(shop):
    declared = {each["uri"]: each for each in shop.sidecar.card().json()["capabilities"]["extensions"]}
    assert declared[X402]["required"]
    assert not declared[X402_V01].get("required")
    [rail] = declared["https://a2a-registry.org/extensions/registry/v1"]["params"]["payment"]["rails"]
    assert (rail["network"], rail["token"], rail["caip2"]) == ("base-sepolia", "USDC", "eip155:84532")

    client = shop.sidecar.client()
    with refused(EXTENSION_REQUIRED, X402):
        client.send("hello")
    assert client.list()["totalSize"] == 0
    for number, (header, uri) in enumerate(
        (h, u) for h in ["A2A-Extensions", "X-A2A-Extensions"] for u in [X402, X402_V01]
    ):
        params = {"message": {"messageId": f"m{number}", "role": "ROLE_USER", "parts": [{"text": "hello"}]}}
        response = client.post("SendMessage", params, headers={header: f"urn:other, {uri}"})
        assert told(response.json()["result"]["task"])["status"] == "payment-required"
        assert response.headers[header] == uri


def test_a_free_caller_is_known_by_issuer_and_subject(open_shop):
    shop = open_shop(freeFor=[{"issuer": "keys", "subject": "b*"}, {"issuer": "elsewhere", "subject": "alice"}])
    task = shop.sidecar.client("bob").send("hello")
    assert (reply(task), told(task), shop.books(task)) == ("echo: hello", {}, (0, 1))
    assert told(shop.client.send("hello"))["status"] == "payment-required"


@pytest.fixture
def quoted(open_shop, agent):
    """A shop whose agent quotes whatever the request's `quote` metadata says."""

    def quote(request):
        status, body = request.json["message"]["metadata"]["quote"]
        return Response(body.encode(), status)

    agent.routes["/quote"] = quote
    return open_shop(quotePath="/quote", accepts=[{"price": None}])


def test_a_quoted_price_is_charged_exactly(quoted):
    offered = quoted.client.send("hello", metadata={"quote": [200, '{"price": 0.070001}']})
    task = quoted.pay(offered)
    assert (reply(task), quoted.books(task)) == ("echo: hello", (70_001, 1))


def test_a_quote_of_zero_is_free_and_brings_in_no_follow_up(quoted, agent):
    text, gate = agent.holds()
    client = quoted.sidecar.client()
    task = client.start(text, metadata={"quote": [200, '{"price": "0"}']})
    gate.wait_reached()
    with refused(UNSUPPORTED_OPERATION, "no more follow-ups"):
        client.send("and now the expensive part", task=task)
    gate.open()
    assert (reply(client.wait(task, "COMPLETED")), quoted.books(task)) == ("released", (0, 1))


def test_a_failed_quote_is_never_free(quoted, agent):
    text = agent.does("unpaid work")
    bad_prices = ["null", '""', '"-1"', '"0.0000001"', '"1e-9"', "false"]
    for quote in [
        [500, '{"price": "0"}'],
        [200, "{}"],
        [200, "<html>"],
        *([200, f'{{"price": {p}}}'] for p in bad_prices),
    ]:
        with refused(-32603, "could not price"):
            quoted.client.send(text, metadata={"quote": quote})
    assert (agent.runs_with(text), quoted.client.list()["totalSize"]) == ([], 0)


def test_one_payment_covers_answers_and_the_stated_follow_ups_and_no_more(open_shop, agent):
    shop = open_shop(maxFollowUps=1)
    asked = shop.pay(shop.client.send(agent.pauses(events.question("Which city?"))))
    assert (state(asked), told(asked)["status"]) == ("INPUT_REQUIRED", "payment-completed")
    assert reply(shop.client.send("Paris", task=asked)) == '["Paris"]'

    text, gate = agent.holds()
    task = shop.pay(shop.client.send(text), wait=False)
    gate.wait_reached()
    shop.client.start("one more", task=task)
    with refused(UNSUPPORTED_OPERATION, "no more follow-ups"):
        shop.client.start("and another", task=task)
    gate.open()
    assert reply(shop.client.wait(task, "COMPLETED")) == "released\necho: one more"
    assert shop.books(task) == (2 * PRICE, 2)

    assert told(shop.client.send("next", context=task))["status"] == "payment-required"


def test_a_retried_payment_message_is_charged_once(shop, chain):
    payment = chain.payment(shop.payer, shop.client.send("hello"))
    first, again = (shop.client.call("SendMessage", {"message": payment})["task"] for _ in range(2))
    assert first == again
    assert (shop.books(first), len(told(again)["receipts"])) == ((PRICE, 1), 1)


def test_after_work_charges_for_a_result_and_not_for_a_failure(open_shop, agent):
    shop = open_shop(settle="after-work")
    text, gate = agent.holds()
    task = shop.pay(shop.client.send(text), wait=False)
    gate.wait_reached()
    assert (shop.books(task), agent.runs_of(task)[0].a2a["payment"]["settled"]) == ((0, 1), False)
    gate.open()
    assert (reply(shop.client.wait(task, "COMPLETED")), shop.books(task)) == ("released", (PRICE, 1))

    failed = shop.pay(shop.client.send(agent.does(events.fail("broken"))))
    assert (told(failed)["status"], [each["success"] for each in told(failed)["receipts"]]) == (
        "payment-failed",
        [False],
    )
    assert (state(failed), shop.books(failed), shop.statuses()) == ("FAILED", (PRICE, 1), ["paid", "unpaid"])


def test_after_work_settles_at_the_agents_first_prompt(open_shop, agent):
    shop = open_shop(settle="after-work")
    asked = shop.pay(shop.client.send(agent.pauses(events.question("Which city?"))))
    assert (state(asked), shop.books(asked)) == ("INPUT_REQUIRED", (PRICE, 1))
    assert (reply(shop.client.send("Paris", task=asked)), shop.books(asked)) == ('["Paris"]', (PRICE, 2))


def test_after_work_settles_before_the_authorization_expires(open_shop, agent):
    shop = open_shop(settle="after-work", authorizationTimeout="34s")
    text, gate = agent.holds()
    task = shop.pay(shop.client.send(text), wait=False)
    wait_until(lambda: told(shop.client.get(task))["status"] == "payment-completed")
    gate.wait_reached()
    assert (state(shop.client.get(task)), shop.books(task)) == ("WORKING", (PRICE, 1))
    gate.open()
    assert reply(shop.client.wait(task, "COMPLETED")) == "released"
