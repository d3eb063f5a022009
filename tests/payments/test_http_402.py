"""x402 over plain HTTP, for callers who do not activate the extension."""

import base64
import contextlib
import json
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from support import events
from support.agent import Gate, ScriptedAgent
from support.chain import ACTIVATE, PRICE, USDC, X402, both_facilitators, told
from support.client import Stream, message, reply, state
from support.server import Response
from support.wait import wait_until

EXTENSION_REQUIRED = -32008
OPEN_TO_ALL = {"auth": [{"apiKey": {"secretName": "keys"}}, {"none": {}}]}


def decoded(response, header):
    return json.loads(base64.b64decode(response.headers[header]))


def encoded(payload):
    return base64.b64encode(json.dumps(payload).encode()).decode()


def task_in(response):
    assert response.status_code == 200, response.text
    body = response.json()
    return body.get("result", body)["task"]


class Order:
    """One message, sent as often as a test likes."""

    def __init__(self, shop, text="hello", caller="alice", binding="jsonrpc", **fields):
        self.shop, self.binding = shop, binding
        self.client, self.message = shop.sidecar.client(caller), message(text, **fields)

    def send(self, headers=None, configuration=None, stream=False, **changes):
        params = {"message": {**self.message, **changes}, "configuration": configuration or {}}
        if self.binding == "jsonrpc":
            return self.client.post("SendStreamingMessage" if stream else "SendMessage", params, headers, stream)
        url = f"{self.client.url}/message:{'stream' if stream else 'send'}"
        return self.client.http.send(self.client.http.build_request("POST", url, json=params, headers=headers))

    def sign(self, payer=None, **changes):
        """The header that pays for a new offer, with `changes` made to that."""
        required = decoded(self.send(messageId="asking-the-price"), "payment-required")
        required["accepts"] = [{**required["accepts"][0], **changes}]
        return {"PAYMENT-SIGNATURE": encoded(self.shop.chain.sign(payer or self.shop.payer, required))}

    def books(self):
        """(what the merchant got, all of the agent's runs, the ledger's statuses)"""
        return self.shop.books()[0], len(self.shop.agent.runs), self.shop.statuses()


@pytest.fixture
def agent():
    """One for each test, so that every run counts, whichever task it was for."""
    with ScriptedAgent() as agent:
        yield agent


@pytest.fixture
def shop(open_shop):
    return open_shop({**OPEN_TO_ALL, "protocols": {"rest": True}})


def down(request):
    return Response(b"<html>", 502)


def refuses(request):
    return Response({"success": False, "errorReason": "kyt_risk_detected", "transaction": "", "network": ""})


@pytest.mark.parametrize("binding", ["jsonrpc", "rest"])
def test_the_offer_is_a_402_in_both_versions_beside_the_a2a_error_and_stores_nothing(shop, binding):
    order = Order(shop, binding=binding)
    for response in [order.send(), order.send(stream=True)]:
        response.read()
        assert (response.status_code, response.headers["cache-control"]) == (402, "no-store")
        required, body = decoded(response, "payment-required"), response.json()
        [v2], [v1] = required["accepts"], body["accepts"]
        assert (required["x402Version"], v2["network"], v2["amount"], v2["asset"]) == (2, "eip155:84532", "10000", USDC)
        assert (body["x402Version"], v1["network"], v1["maxAmountRequired"]) == (1, "base-sepolia", "10000")
        assert required["resource"]["url"] == v1["resource"] == shop.sidecar.url
        assert body["error"]["code"] == (EXTENSION_REQUIRED if binding == "jsonrpc" else 402)
        assert X402 in body["error"]["message"]
        assert "0.01 USDC on base-sepolia" in body["error"]["message"]
    assert (order.client.list()["totalSize"], order.books()) == (0, (0, 0, []))


@pytest.mark.parametrize("binding", ["jsonrpc", "rest"])
def test_a_payment_in_either_version_gets_the_result_and_that_versions_receipt(shop, chain, relay, binding):
    for paid, (version, header, network) in enumerate(
        [(2, "PAYMENT-SIGNATURE", "eip155:84532"), (1, "X-PAYMENT", "base-sepolia")], start=1
    ):
        order = Order(shop, binding=binding)
        offer = order.send()
        required = decoded(offer, "payment-required") if version == 2 else {**offer.json(), "error": ""}
        response = order.send({header: encoded(chain.sign(shop.payer, required))})
        receipt = decoded(response, "payment-response" if version == 2 else "x-payment-response")
        assert (receipt["success"], receipt["network"], receipt["payer"]) == (True, network, shop.payer)
        assert (reply(task_in(response)), told(task_in(response))["receipts"]) == ("echo: hello", [receipt])
        assert order.books() == (paid * PRICE, paid, paid * ["paid"])
        assert shop.ledger()[-1]["transaction"] == receipt["transaction"]
    assert {call.json["x402Version"] for call in relay.calls("/settle")} == {2}
    assert not any(b"signature" in run.request.body.lower() or header in run.headers for run in shop.agent.runs)


def test_a_fixed_version_is_the_only_one_offered(open_shop):
    only_v2 = Order(open_shop(x402Version=2)).send()
    assert (decoded(only_v2, "payment-required")["x402Version"], "accepts" in only_v2.json()) == (2, False)
    only_v1 = Order(open_shop(x402Version=1)).send()
    assert (only_v1.status_code, "payment-required" in only_v1.headers) == (402, False)
    assert (only_v1.json()["x402Version"], X402 in only_v1.json()["error"]) == (1, True)


def test_a_0_3_stream_gets_a_402_and_not_an_event(shop):
    hello = {"messageId": "m", "role": "user", "parts": [{"kind": "text", "text": "hello"}]}
    response = shop.sidecar.client().post("message/stream", {"message": hello}, {"A2A-Version": ""})
    assert (response.status_code, response.json()["error"]["code"]) == (402, EXTENSION_REQUIRED)


def test_a_paid_stream_has_its_receipt_and_never_asks_for_input(shop):
    order = Order(shop)
    with Stream(order.send(order.sign(), stream=True)) as stream:
        assert decoded(stream.response, "payment-response")["success"]
        states = [state(update) for event in stream if (update := event.get("task") or event.get("statusUpdate"))]
    assert (states[0], states[-1], "INPUT_REQUIRED" in states) == ("SUBMITTED", "COMPLETED", False)
    assert order.books() == (PRICE, 1, ["paid"])


def test_a_bad_payment_gets_the_reason_and_stores_nothing(shop, chain):
    order = Order(shop)
    for headers, reason in [
        (order.sign(amount="9999"), "invalid_amount"),
        (order.sign(payer=chain.payer(units=0)), "insufficient_funds"),
    ]:
        response = order.send(headers)
        assert (response.status_code, decoded(response, "payment-required")["error"]) == (402, reason)
    for malformed in ["!", encoded([]), encoded({"payload": {}}), base64.b64encode(b"[" * 5000).decode()]:
        response = order.send({"PAYMENT-SIGNATURE": malformed})
        assert (response.status_code, "PAYMENT-SIGNATURE" in response.json()["error"]["message"]) == (400, True)
    assert (order.client.list()["totalSize"], order.books()) == (0, (0, 0, []))


def test_a_known_callers_message_is_never_charged_twice(shop):
    order = Order(shop)
    signatures = [order.sign() for _ in range(4)]
    with ThreadPoolExecutor() as pool:
        responses = list(pool.map(order.send, signatures))
    responses += [order.send(), order.send(order.sign())]
    assert len({task_in(response)["id"] for response in responses}) == 1
    assert "already used" in order.send(order.sign(), parts=[{"text": "other"}]).json()["error"]["message"]
    assert order.books() == (PRICE, 1, ["paid"])


def test_an_authorization_alone_reveals_no_task(shop):
    order = Order(shop, caller=None)
    payment = order.sign()
    task = task_in(order.send(payment))
    assert task_in(order.send(payment)) == task
    others = [
        order.send(payment, messageId="another"),
        order.send(payment, parts=[{"text": "other"}]),
        Order(shop, caller="bob", messageId=order.message["messageId"]).send(payment),
    ]
    for response in others:
        assert (response.status_code, decoded(response, "payment-required")["error"]) == (402, "nonce_already_used")
        assert task["id"] not in response.text
        assert "payment-response" not in response.headers
    assert (order.send().status_code, order.books()) == (402, (PRICE, 1, ["paid"]))
    assert task_in(order.send(order.sign()))["id"] != task["id"]


def test_one_authorization_buys_one_task_by_header_or_extension(shop):
    payment = Order(shop).sign()
    orders = [Order(shop, caller=caller) for caller in ["alice", "bob", None] * 2]
    with ThreadPoolExecutor() as pool:
        statuses = sorted(pool.map(lambda order: order.send(payment).status_code, orders))
    assert statuses == [200] + 5 * [402]
    payload = json.loads(base64.b64decode(payment["PAYMENT-SIGNATURE"]))
    assert told(shop.pay(shop.client.send("hello"), payload))["error"] == "DUPLICATE_NONCE"
    assert orders[0].books() == (PRICE, 1, ["paid"])


@pytest.mark.parametrize("caller", ["alice", None])
def test_an_unknown_outcome_never_answers_402(open_shop, relay, caller):
    order = Order(open_shop({**OPEN_TO_ALL, "maxBlockingMs": 300}), caller=caller)
    relay.faults["/settle"] = down
    payment = order.sign()
    for headers in [payment, payment, *([None, order.sign()] if caller else [])]:
        response = order.send(headers)
        assert (state(task_in(response)), "payment-response" in response.headers) == ("WORKING", False)
    relay.faults.clear()
    assert reply(order.client.wait(task_in(response), "COMPLETED")) == "echo: hello"
    assert order.books() == (PRICE, 1, ["paid"])


def test_a_settlement_that_is_refused_answers_402_and_the_same_message_can_pay_again(shop, relay):
    order = Order(shop)
    relay.faults["/settle"] = refuses
    failed = order.send(order.sign())
    assert (failed.status_code, decoded(failed, "payment-response")["success"]) == (402, False)
    assert (order.send().status_code, order.books()) == (402, (0, 0, ["unpaid"]))
    relay.faults.clear()
    paid = order.send(order.sign())
    assert (reply(task_in(paid)), decoded(paid, "payment-response")["success"]) == ("echo: hello", True)
    assert task_in(paid)["id"] == failed.json()["error"]["data"][0]["metadata"]["taskId"]
    assert order.books() == (PRICE, 1, ["unpaid", "paid"])


def test_a_payment_that_is_on_chain_already_is_not_asked_for_again(shop, chain):
    order = Order(shop)
    payment = order.sign()
    chain.submit(json.loads(base64.b64decode(payment["PAYMENT-SIGNATURE"])))
    task = task_in(order.send(payment))
    assert (state(task), task_in(order.send(order.sign())), order.books()) == ("FAILED", task, (PRICE, 0, ["received"]))


def test_after_work_has_the_receipt_of_a_result_and_charges_nothing_for_a_failure(open_shop, agent):
    shop = open_shop(settle="after-work")
    for text, success in [("hello", True), (agent.does(events.fail("broken")), False)]:
        order = Order(shop, text)
        response = order.send(order.sign())
        assert (response.status_code, decoded(response, "payment-response")["success"]) == (200, success)
    assert order.books() == (PRICE, 2, ["paid", "unpaid"])


def test_the_agents_question_is_answered_without_paying_again(shop, agent):
    order = Order(shop, agent.pauses(events.question("Which city?")))
    asked = task_in(order.send(order.sign()))
    assert reply(order.client.send("Paris", task=asked)) == '["Paris"]'
    assert order.books() == (PRICE, 2, ["paid"])


def test_a_free_caller_and_one_with_the_extension_get_no_402_and_their_header_is_not_charged(open_shop):
    shop = open_shop(freeFor=[{"issuer": "keys", "subject": "bob"}])
    order = Order(shop)
    assert reply(task_in(Order(shop, caller="bob").send(order.sign()))) == "echo: hello"
    assert told(task_in(order.send(ACTIVATE | order.sign())))["status"] == "payment-required"
    assert order.books() == (0, 1, [])


def test_unpaid_offers_cannot_keep_out_a_caller_who_pays(open_shop):
    shop = open_shop(OPEN_TO_ALL, maxUnpaidBytes=65536)
    wait_until(lambda: Order(shop, "x" * 4000, caller=None).send(ACTIVATE).status_code == 429)
    order = Order(shop, "x" * 100_000)
    assert state(task_in(order.send(order.sign()))) == "COMPLETED"


@both_facilitators
@pytest.mark.parametrize("moment", ["before settling", "while settling", "once on chain", "after settling"])
def test_after_sigkill_the_same_request_gets_one_result_for_one_payment(open_shop, relay, agent, moment):
    shop = open_shop({**OPEN_TO_ALL, "agent": {"onTurnLost": "retry"}})
    gate = Gate()
    working = agent.script(lambda run: [gate, "lost"] if len(agent.runs) == 1 else ["echo: hello"])
    order = Order(shop, working if moment == "after settling" else "hello", caller=None)
    payment = order.sign()

    def hold(request):
        if moment == "once on chain":
            relay.forward(request)
        gate.hold(request)

    if moment != "after settling":
        relay.faults["/verify" if moment == "before settling" else "/settle"] = hold
    with ThreadPoolExecutor() as pool, contextlib.suppress(httpx.TransportError):
        cut_off = pool.submit(order.send, payment)
        gate.wait_reached()
        relay.faults.clear()
        shop.sidecar.kill()
        pytest.fail(f"answered: {cut_off.result().text}")
    assert shop.books()[0] == (PRICE if moment in {"once on chain", "after settling"} else 0)
    shop.sidecar.start()
    response = order.send(payment)
    assert (reply(task_in(response)), decoded(response, "payment-response")["success"]) == ("echo: hello", True)
    assert order.books() == (PRICE, 2 if moment == "after settling" else 1, ["paid"])


def test_a_resend_that_loses_to_its_own_copy_gets_the_task_and_no_402(shop, relay):
    order, verifying = Order(shop), Gate()
    relay.faults["/settle"] = refuses
    assert order.send(order.sign()).status_code == 402

    def used_meanwhile(request):
        del relay.faults["/verify"]
        verifying.hold(request)
        return Response({"isValid": False, "invalidReason": "nonce_already_used"})

    relay.faults["/verify"] = used_meanwhile
    payment, settling = order.sign(), relay.hold_first_settle(lands=False)
    with ThreadPoolExecutor() as pool:
        loser = pool.submit(order.send, payment)
        verifying.wait_reached()
        winner = pool.submit(order.send, payment)
        settling.wait_reached()
        verifying.open()
        settling.open()
        assert task_in(loser.result())["id"] == task_in(winner.result())["id"]
    assert order.books() == (PRICE, 1, ["unpaid", "paid"])
