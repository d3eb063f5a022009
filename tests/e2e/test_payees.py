"""One wallet, several agents: an authorization buys a task at only one of them."""

import json
import os

import pytest

from e2e.kube import Namespace, eventually, secret
from support import reply
from support.chain import ACTIVATE, PRICE, Chain, new_address, paying, told


@pytest.fixture(scope="module")
def chain():
    with Chain(os.environ["HOST_ADDRESS"]) as chain:
        yield chain


@pytest.fixture
def elsewhere():
    namespace = Namespace.create("payees-other")
    yield namespace
    namespace.kubectl("delete", "namespace", namespace.name, "--wait=false")


def buyer(agent):
    client = agent.client()
    client.http.headers.update(ACTIVATE)
    return client


def roles(agent):
    return [json.loads(pod["metadata"]["annotations"]["a2a-operator.dev/payments"]) for pod in agent.pods()]


def wait_refusing(agent):
    message = agent.wait_for("PaymentClash")
    eventually(lambda: roles(agent) == ["refused"] and agent.get()["status"]["readyReplicas"], "a Pod that refuses")
    return message


def assert_refuses_work(agent):
    message = {"messageId": new_address(), "role": "ROLE_USER", "parts": [{"text": "hello"}]}
    response = buyer(agent).post("SendMessage", {"message": message})
    assert response.status_code == 503 and "takes no payments" in response.text


def test_the_agent_that_claims_a_wallet_later_refuses_until_the_first_has_let_go(chain, namespace, elsewhere):
    merchant, payer = new_address(), chain.payer()
    # The older object is the one that claims later, by an edit.
    second = elsewhere.agent({"payments": chain.payments(new_address())}, "second", ready=False)
    first = namespace.agent({"payments": chain.payments(merchant)}, "first")
    first_pods = first.pod_names()
    message = wait_refusing(second.wait_ready().patch({"payments": chain.payments(merchant)}))
    assert f"{namespace.name}/first" in message and "another payTo" in message and "PostgreSQL" in message
    assert_refuses_work(second)

    client = buyer(first)
    task = client.call("SendMessage", {"message": chain.payment(payer, client.send("hello"))})["task"]
    assert reply(client.wait(task, "COMPLETED")) == "You said: hello"
    assert chain.balance(merchant) == PRICE
    assert first.condition("SolePayee")["status"] == "True" and first.pod_names() == first_pods

    # While the edit is held back, a Pod still takes the old price.
    namespace.kubectl("annotate", "a2aagent", "first", "a2a-operator.dev/paused=true")
    first.patch({"payments": {"accepts": [chain.accept(merchant, price="0.02")]}})
    eventually(lambda: "an earlier spec" in second.condition("SolePayee")["message"], "the new cause")
    assert roles(second) == ["refused"]
    namespace.kubectl("annotate", "a2aagent", "first", "a2a-operator.dev/paused-")

    client = buyer(second.wait_ready())
    task = client.call("SendMessage", {"message": chain.payment(payer, client.send("again"))})["task"]
    assert reply(client.wait(task, "COMPLETED")) == "You said: again"
    assert chain.balance(merchant) == 2 * PRICE


def test_agents_in_one_database_share_a_wallet_whatever_their_secrets_are_called(chain, namespace, elsewhere):
    merchant, payer = new_address(), chain.payer()
    uri = f"postgres://postgres:e2e-password@postgres.{namespace.name}.svc/postgres\n"
    elsewhere.apply(secret("shared", {"url": uri}))
    payments, shared = chain.payments(merchant), {"postgres": {"urlSecretRef": {"name": "shared", "key": "url"}}}
    one = namespace.agent({"payments": payments, "storage": namespace.postgres()}, "one")
    two = elsewhere.agent({"payments": payments, "storage": shared}, "two")
    assert [agent.condition("SolePayee")["status"] for agent in (one, two)] == ["True", "True"]

    clients = buyer(one), buyer(two)
    offers = [client.send("hello") for client in clients]
    metadata = paying(chain.sign(payer, told(offers[0])["required"]))
    paid, refused = (
        it.send("Paying.", task=offer, metadata=metadata) for it, offer in zip(clients, offers, strict=True)
    )
    assert (told(paid)["status"], told(refused)["error"]) == ("payment-completed", "DUPLICATE_NONCE")
    assert chain.balance(merchant) == PRICE

    elsewhere.apply(secret("shared", {"url": uri.replace("/postgres\n", "/template1")}))
    assert f"{namespace.name}/one" in wait_refusing(two)
    assert one.condition()["reason"] == "Serving"
