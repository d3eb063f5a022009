import json

import httpx
import pytest

from support.agent import Gate
from support.chain import ACTIVATE, FUNDS, new_address, paying, told
from support.server import Response, Server
from support.wait import TIMEOUT, wait_until


class Relay(Server):
    """Stands between the sidecar and the real facilitator. `faults[path](request)` answers in its place."""

    def __init__(self, facilitator_url):
        super().__init__(lambda request: self.faults.get(request.path, self.forward)(request))
        self.facilitator_url, self.faults = facilitator_url, {}

    def forward(self, request):
        url = self.facilitator_url + request.path
        options = {"content": request.body, "timeout": TIMEOUT, "trust_env": False, "verify": False}
        reply = httpx.request(request.method, url, **options)
        return Response(reply.json(), reply.status_code)

    def hold_first_settle(self, lands):
        """The first /settle gets no answer until the gate opens. With `lands`, it has been settled by then."""
        gate = Gate()

        def settle(request):
            del self.faults["/settle"]
            settled = lands and self.forward(request)
            gate.hold(request)
            return settled or self.forward(request)

        self.faults["/settle"] = settle
        return gate

    def calls(self, path):
        return [request for request in self.requests if request.path == path]


class Shop:
    """A paid agent with a merchant address of its own, and a customer with a funded wallet."""

    def __init__(self, chain, agent, relay, start, spec=None, **payments):
        self.chain, self.agent, self.relay = chain, agent, relay
        self.merchant, self.payer = new_address(), chain.payer()
        facilitator = {"url": relay.url, **payments.pop("facilitator", {})}
        accepts = [chain.accept(self.merchant, **fields) for fields in payments.pop("accepts", [{}])]
        self.sidecars = start(
            {**(spec or {}), "payments": {"facilitator": facilitator, "accepts": accepts, **payments}}
        )
        self.sidecar = self.sidecars[0]
        self.client = self.sidecar.client(headers=ACTIVATE)

    def sign(self, task, payer=None, **changes):
        """Signs for the task's first way to pay, with `changes` made to it."""
        required = told(task)["required"]
        return self.chain.sign(payer or self.payer, {**required, "accepts": [{**required["accepts"][0], **changes}]})

    def pay(self, task, payload=None, wait=True, client=None):
        client = client or self.client
        return (client.send if wait else client.start)(
            "Paying.", task=task, metadata=paying(payload or self.sign(task))
        )

    def books(self, *tasks):
        """(what the merchant got, the agent's runs for these tasks). The payer must have lost just that."""
        received = self.chain.balance(self.merchant)
        assert self.chain.balance(self.payer) == FUNDS - received
        return received, self.runs(*tasks)

    def runs(self, *tasks):
        return sum(len(self.agent.runs_of(task)) for task in tasks)

    def ledger(self, *flags):
        result = self.sidecar.run("ledger", "--format", "json", *flags)
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)

    def statuses(self):
        return [entry["status"] for entry in self.ledger()]

    def differences(self, *flags):
        """What `ledger --check` finds."""
        result = self.sidecar.run("ledger", "--check", "--format", "json", *flags)
        assert result.stdout, result.stderr
        found = json.loads(result.stdout)
        assert result.returncode == bool(found), result.stderr
        return found

    def health(self):
        def checked():
            reported = self.sidecar.admin("/status").json()["facilitator"]
            return reported["message"] != "not checked yet" and reported

        return wait_until(checked)


@pytest.fixture
def relay(facilitator_url):
    with Relay(facilitator_url) as relay:
        yield relay


@pytest.fixture
def open_shop(chain, agent, relay, launch):
    def open_shop(spec=None, secrets=None, sole_payee=False, **payments):
        """With `sole_payee`, the sidecar is told what the operator tells one whose wallet no other agent shares."""
        args = ["--sole-payee"] if sole_payee else []
        return Shop(chain, agent, relay, lambda spec: [launch(spec, secrets=secrets, args=args)], spec, **payments)

    return open_shop


@pytest.fixture
def shop(open_shop):
    return open_shop()


@pytest.fixture
def open_replicated_shop(chain, agent, relay, replicas):
    """The same on PostgreSQL, with two replicas."""
    return lambda spec=None, **payments: Shop(chain, agent, relay, lambda spec: replicas(2, spec), spec, **payments)
