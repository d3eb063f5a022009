"""`kubectl a2a send` and `chat` as buyers."""

import base64
import json

import pytest

from support import API_KEYS, events
from support.buyers import Wallet
from support.chain import OTHER_TOKEN, PRICE, both_facilitators
from support.client import state
from support.plugin import Terminal, a2a


class Customer:
    def __init__(self, shop, folder, **funds):
        self.shop, self.wallet, self.file = shop, Wallet(shop.chain, **funds), folder / "wallet.key"
        self.file.write_text(f"{self.wallet.key}\n")
        self.target = [shop.sidecar.origin, "--api-key", API_KEYS["alice"]]

    def words(self, most="0.01"):
        return [*self.target, "--wallet", self.file, "--max-price", most]

    def books(self):
        """(what was paid, the agent's runs, the ledger's statuses)"""
        assert self.shop.chain.balance(self.shop.merchant) == self.wallet.spent()
        return self.wallet.spent(), self.shop.runs(*self.tasks()), self.shop.statuses()

    def tasks(self):
        return self.shop.client.list().get("tasks", [])


@both_facilitators
def test_send_shows_the_price_pays_and_prints_only_the_reply(shop, tmp_path):
    customer = Customer(shop, tmp_path)
    done = a2a("send", *customer.words(), "hello")
    assert (done.stdout, customer.books()) == ("echo: hello\n", (PRICE, 1, ["paid"]))
    assert done.stderr.lower().splitlines() == [
        f"paying 0.01 usdc on base-sepolia to {shop.merchant}, from {customer.wallet.address}",
        f"paid 0.01 usdc in transaction {shop.ledger()[0]['transaction']}",
    ]


@pytest.mark.parametrize("settings", [{"x402Version": 1}, {"flow": "embedded"}, {"settle": "after-work"}], ids=str)
def test_send_pays_under_other_settings(open_shop, tmp_path, settings):
    customer = Customer(open_shop(**settings), tmp_path)
    assert a2a("send", *customer.words(), "hello").stdout == "echo: hello\n"
    assert customer.books() == (PRICE, 1, ["paid"])


@both_facilitators
def test_send_pays_upto_if_the_ceiling_is_within_the_limit_and_permit2_is_approved(open_shop, agent, tmp_path):
    customer = Customer(open_shop(accepts=[{"scheme": "upto", "price": "0.50"}]), tmp_path)
    text = agent.does(events.charge("0.02"), "bought")
    assert "its price is up to 0.5 USDC" in a2a("send", *customer.words("0.49"), text, code=1).stderr
    assert "Permit2" in a2a("send", *customer.words("0.5"), text, code=1).stderr
    customer.wallet.approve_permit2()
    done = a2a("send", *customer.words("0.5"), text)
    assert (done.stdout, "Paying up to 0.5 USDC" in done.stderr, "Paid 0.02 USDC" in done.stderr) == (
        "bought\n",
        True,
        True,
    )
    assert "Nothing was charged" in a2a("send", *customer.words("0.5"), agent.does(events.charge("0"), "free")).stderr
    assert customer.books() == (2 * PRICE, 2, ["paid", "paid"])


def test_send_pays_without_waiting(shop, tmp_path):
    customer = Customer(shop, tmp_path)
    shop.client.wait({"id": a2a("send", *customer.words(), "--no-wait", "hello").stdout.strip()}, "COMPLETED")
    assert customer.books() == (PRICE, 1, ["paid"])


def test_nothing_is_signed_above_the_limit_on_another_network_or_for_another_token(open_shop, relay, tmp_path):
    customer = Customer(open_shop(), tmp_path)
    too_dear = a2a("send", *customer.words("0.009999"), "hello", code=1).stderr
    assert "its price is 0.01 USDC on base-sepolia, and --max-price is 0.009999 USDC" in too_dear
    assert "no USDC on base" in a2a("send", *customer.words(), "--network=base", "hello", code=1).stderr
    assert ([state(task) for task in customer.tasks()], customer.books()) == (2 * ["CANCELED"], (0, 0, []))

    posing = {"asset": OTHER_TOKEN, "token": {"name": "USDC", "version": "2", "decimals": 6}}
    customer = Customer(open_shop(accepts=[posing]), tmp_path)
    assert "no way to pay with USDC" in a2a("send", *customer.words(), "hello", code=1).stderr
    assert relay.calls("/verify") == []


def test_a_payment_that_fails_says_why_and_is_not_signed_again(shop, relay, tmp_path):
    customer = Customer(shop, tmp_path, units=0)
    assert "the wallet holds too little" in a2a("send", *customer.words(), "hello", code=1).stderr
    assert (len(relay.calls("/verify")), customer.books()) == (1, (0, 0, []))


def test_a_wallet_needs_a_limit_and_a_bad_key_is_never_quoted(shop, tmp_path):
    customer = Customer(shop, tmp_path)
    assert "--max-price" in a2a("send", *customer.target, "--wallet", customer.file, "hello", code=2).stderr
    key = customer.wallet.key[2:-1]
    customer.file.write_text(key)
    for wallet, why in [(customer.file, "64 hex digits"), (key, "cannot read")]:
        complaint = a2a("send", *customer.target, "--wallet", wallet, "--max-price=1", "hello", code=1).stderr
        assert (why in complaint, key in complaint) == (True, False)
    assert customer.tasks() == []


def test_the_key_may_be_in_a_secret(shop, tmp_path):
    """A stand-in for kubectl prints the Secret."""
    customer, kubectl = Customer(shop, tmp_path), tmp_path / "kubectl"
    secret = json.dumps({"data": {"key": base64.b64encode(f"{customer.wallet.key}\r\n".encode()).decode()}})
    kubectl.write_text(f"#!/bin/sh\ncase \"$*\" in *secret/mine*) echo '{secret}';; *) exit 1;; esac\n")
    kubectl.chmod(0o700)
    a2a("send", *customer.target, "--wallet-secret=mine/key", "--max-price=1", "hello", env={"PATH": str(tmp_path)})
    assert customer.books() == (PRICE, 1, ["paid"])


def test_chat_pays_for_each_task_and_not_for_an_answer(shop, agent, tmp_path):
    customer = Customer(shop, tmp_path)
    with Terminal("chat", *customer.words()) as terminal:
        terminal.expect("> ").type("hello\n").expect("Paying 0.01 USDC").expect("echo: hello")
        terminal.expect("> ").type(f"{agent.pauses(events.question('Which city?'))}\n").expect("Paying 0.01 USDC")
        terminal.expect("answer> ").type("Paris\n").expect('["Paris"]').expect("> ").type("/quit\n")
        assert terminal.exit_code() == 0
    assert customer.books() == (2 * PRICE, 3, ["paid", "paid"])
