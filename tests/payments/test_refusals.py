"""Payments that must not buy anything."""

import copy
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.chain import ACTIVATE, OTHER_TOKEN, PRICE, new_address, paying, told
from support.client import reply, state
from support.errors import INVALID_PARAMS, TASK_NOT_FOUND, UNSUPPORTED_OPERATION, refused
from support.wait import wait_until


def failure(task):
    assert (state(task), told(task)["status"]) == ("INPUT_REQUIRED", "payment-failed")
    return told(task)["error"]


def test_each_wrong_payment_gets_its_code_and_the_task_can_still_be_paid(shop, chain):
    offered = shop.client.send("hello")
    honest = told(offered)["required"]["accepts"][0]

    def lying(payload):
        """Claims to have accepted the real terms."""
        return {**payload, "accepted": honest}

    forged = shop.sign(offered, amount="1")
    forged["payload"]["authorization"]["value"] = str(PRICE)
    attempts = [
        (shop.sign(offered, amount="1"), "INVALID_AMOUNT"),
        (lying(forged), "INVALID_SIGNATURE"),
        (lying(shop.sign(offered, payTo=new_address())), "INVALID_SIGNATURE"),
        (shop.sign(offered, asset=OTHER_TOKEN), "INVALID_AMOUNT"),
        (lying(shop.sign(offered, asset=OTHER_TOKEN)), "INVALID_SIGNATURE"),
        (shop.sign(offered, network="eip155:8453"), "NETWORK_MISMATCH"),
        (lying(shop.sign(offered, network="eip155:8453")), "INVALID_SIGNATURE"),
        (shop.sign(offered, maxTimeoutSeconds=-10), "EXPIRED_PAYMENT"),
        (shop.sign(offered, chain.payer(units=0)), "INSUFFICIENT_FUNDS"),
    ]
    for payload, code in attempts:
        task = shop.pay(offered, payload)
        assert failure(task) == code
        assert "Contract Call" not in json.dumps(task)
    assert (shop.books(offered), shop.ledger(), shop.relay.calls("/settle")) == ((0, 0), [], [])
    assert all(call.json["paymentRequirements"] == honest for call in shop.relay.calls("/verify"))

    paid = shop.pay(task)
    assert (reply(paid), shop.books(paid)) == ("echo: hello", (PRICE, 1))
    assert [receipt["success"] for receipt in told(shop.client.get(paid))["receipts"]] == [False] * 9 + [True]


def test_ten_failed_attempts_end_the_task(shop):
    offered = shop.client.send("hello")
    overpaid = shop.sign(offered, amount=str(PRICE + 1))
    assert [state(shop.pay(offered, overpaid)) for _ in range(10)] == ["INPUT_REQUIRED"] * 9 + ["FAILED"]
    assert shop.books(offered) == (0, 0)


def recased(payload):
    payload = copy.deepcopy(payload)
    authorization = payload["payload"]["authorization"]
    authorization["from"] = authorization["from"].lower()
    authorization["nonce"] = "0x" + authorization["nonce"][2:].upper()
    return payload


@pytest.mark.parametrize("settle", ["before-work", "after-work"])
def test_a_replay_on_another_task_is_refused_in_any_letter_case_and_after_a_restart(open_shop, agent, settle):
    # Under after-work the nonce is still unused on chain, so only our own claim can refuse it.
    shop = open_shop(settle=settle)
    text, gate = agent.holds()
    first, second = shop.client.send(text), shop.client.send("second")
    payload = shop.sign(first)
    shop.pay(first, payload, wait=False)
    gate.wait_reached()
    for replay in [payload, recased(payload)]:
        assert failure(shop.pay(second, replay)) == "DUPLICATE_NONCE"
    gate.open()
    shop.client.wait(first, "COMPLETED")
    shop.sidecar.restart()
    assert failure(shop.pay(second, recased(payload))) == "DUPLICATE_NONCE"
    assert (shop.books(first, second), len(shop.relay.calls("/verify"))) == ((PRICE, 1), 1)


def test_one_authorization_sent_to_twenty_tasks_on_two_replicas_runs_exactly_one(open_replicated_shop):
    shop = open_replicated_shop()
    clients = [sidecar.client(headers=ACTIVATE) for sidecar in shop.sidecars] * 10
    offers = [client.send("hello") for client in clients]
    payload = shop.sign(offers[0])
    with ThreadPoolExecutor(20) as pool:
        tasks = list(pool.map(lambda offer, client: shop.pay(offer, payload, client=client), offers, clients))
    [winner] = [task for task in tasks if state(task) != "INPUT_REQUIRED"]
    assert reply(shop.client.wait(winner, "COMPLETED")) == "echo: hello"
    assert [failure(task) for task in tasks if task is not winner] == ["DUPLICATE_NONCE"] * 19
    assert (shop.books(*offers), shop.statuses()) == ((PRICE, 1), ["paid"])


def test_two_payments_for_one_task_charge_once(shop):
    offered = shop.client.send("hello")
    params = [{"message": shop.chain.payment(shop.payer, offered)} for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(lambda each: shop.client.post("SendMessage", each).json(), params))
    assert sorted(each.get("error", {}).get("code", 0) for each in replies) == [UNSUPPORTED_OPERATION] * 3 + [0]
    shop.client.wait(offered, "COMPLETED")
    assert shop.books(offered) == (PRICE, 1)


def test_a_rejected_offer_ends_the_task_and_frees_its_context(shop):
    offered = shop.client.send("hello")
    task = shop.client.send("No.", task=offered, metadata={"x402.payment.status": "payment-rejected"})
    assert (state(task), told(task)) == ("FAILED", {"status": "payment-rejected", "receipts": []})
    with refused(UNSUPPORTED_OPERATION):
        shop.pay(offered)
    assert shop.books(task) == (0, 0)

    later = shop.pay(shop.client.send("later", context=task))
    assert [each["content"] for each in shop.agent.runs_of(later)[0].messages] == ["later"]


def test_a_malformed_reply_names_its_field_and_changes_nothing(shop):
    offered = shop.client.send("hello")
    payload = shop.sign(offered)

    def altered(**fields):
        signed = payload["payload"]
        return paying({**payload, "payload": {**signed, "authorization": signed["authorization"] | fields}})

    for metadata, field in [
        ({}, "x402.payment.status"),
        ({"x402.payment.status": "payment-completed"}, "x402.payment.status"),
        ({"x402.payment.status": "payment-submitted"}, "x402.payment.payload"),
        (paying("text"), "x402.payment.payload"),
        (altered(nonce="0x12"), "nonce"),
        (altered(value="1e4"), "value"),
        (altered(to="me"), "authorization.to"),
        (altered(validBefore="9" * 70), "validBefore"),
        ({**paying(payload), "padding": "x" * 70_000}, "64 KiB"),
    ]:
        with refused(INVALID_PARAMS, field):
            shop.client.send("Paying.", task=offered, metadata=metadata)
    with refused(TASK_NOT_FOUND):
        shop.pay(offered, payload, client=shop.sidecar.client("bob", headers=ACTIVATE))
    assert (shop.client.get(offered), shop.books(offered)) == (offered, (0, 0))


@pytest.mark.parametrize("store", ["open_shop", "open_replicated_shop"])
def test_unpaid_tasks_are_capped_then_expire_and_are_deleted(request, store):
    shop = request.getfixturevalue(store)(offerTimeout="3s", maxUnpaidBytes=400_000)
    large = {"message": {"messageId": "large", "role": "ROLE_USER", "parts": [{"text": "x" * 150_000}]}}
    offered = shop.client.send("x" * 150_000)
    subscription = shop.client.subscribe(offered)
    assert shop.client.post("SendMessage", large).status_code == 429
    assert state(shop.sidecar.client("bob", headers=ACTIVATE).send("hello")) == "INPUT_REQUIRED"

    assert told(subscription.until("FAILED"))["error"] == "EXPIRED_PAYMENT"
    wait_until(lambda: shop.client.list()["totalSize"] == 0, "the unpaid task to be deleted")
    assert "result" in shop.client.post("SendMessage", large).json()
    assert shop.books(offered) == (0, 0)


def test_mistakes_in_the_manifest_are_refused_together(launch, chain):
    good = chain.accept(new_address())
    accepts = [
        good | {"payTo": "0x036cbD53842c5426634e7929541eC2318f3dCF7e", "price": "0.0000001"},
        good | {"payTo": "0x1234", "network": "solana"},
        good | {"asset": OTHER_TOKEN, "rpcUrl": None},
        good | {"price": 0.01},
    ]
    result = launch({"payments": chain.payments(new_address(), accepts=accepts)}, start=False).run()
    problems = dict(line.removeprefix("spec.payments.accepts").split(": ", 1) for line in result.stderr.splitlines())
    assert result.returncode == 2
    assert problems.keys() == {
        "[0].payTo",
        "[0].price",
        "[1].payTo",
        "[1].network",
        "[2].token",
        "[2].rpcUrl",
        "[3].price",
    }
    assert "checksum" in problems["[0].payTo"]
    assert "decimals" in problems["[0].price"]


def test_failed_payments_and_rejected_messages_cannot_get_round_the_cap(open_shop):
    shop = open_shop({"agent": {"maxTranscriptBytes": 10_000}}, maxUnpaidBytes=200_000)
    rejected = shop.client.send("x" * 50_000)
    assert (state(rejected), rejected["history"][0]["parts"]) == ("REJECTED", [{"text": "[Not stored.]"}])
    offered = shop.client.send("hello")
    padded = paying(shop.sign(offered, amount="1")) | {"padding": "x" * 60_000}
    assert failure(shop.client.send("Paying.", task=offered, metadata=padded)) == "INVALID_AMOUNT"
    with refused(-32000, "maxUnpaidBytes"):
        shop.client.send("Paying.", task=offered, metadata=padded)
    assert reply(shop.pay(offered)) == "echo: hello"


@pytest.mark.parametrize("store", ["open_shop", "open_replicated_shop"])
def test_work_that_ended_unpaid_gives_its_room_back_and_stays_closed(request, agent, store):
    shop = request.getfixturevalue(store)(settle="after-work", offerTimeout="3s")
    text, gate = agent.holds()
    task = shop.pay(shop.client.send(text), wait=False)
    gate.wait_reached()
    shop.client.cancel(task)
    wait_until(lambda: "history" not in shop.client.get(task), "the task to be emptied")
    with refused(UNSUPPORTED_OPERATION, "closed"):
        shop.client.send("again", context=task)
