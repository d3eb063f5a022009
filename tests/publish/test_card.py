"""The card of an exposed agent, as a registry sees it through the proxy."""

import pytest
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from publish.registry import card_errors, payment
from support import Response, Server, reply

EXPOSE = {"host": "echo.agents.test", "gateway": {"name": "public"}}
PROXIED = {"Host": "echo.agents.test", "X-Forwarded-Proto": "https"}
EVERYTHING = {"protocols": {"v03": True, "rest": True, "grpc": True}, "card": {"signing": {"secretName": "jws"}}}


@pytest.mark.parametrize("spec", [{}, EVERYTHING], ids=["plain", "every protocol, signed"])
def test_the_card_has_no_error_under_the_validators_rules(launch, spec):
    key = ec.generate_private_key(ec.SECP256R1()).private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    response = launch({"expose": EXPOSE, **spec}, secrets={"jws": {"key.pem": key}}).card(PROXIED)
    card = response.json()
    assert card_errors(card) == []
    assert card["supportedInterfaces"][0]["url"] == "https://echo.agents.test/a2a"
    assert response.headers["access-control-allow-origin"] == "*"
    assert card_errors(card | {"preferredTransport": "JSONRPC"})


def test_a_paid_agents_card_is_valid_and_found_by_payment_filters(launch):
    accepts = [{"network": "base", "asset": "USDC", "price": "0.01", "payTo": "0x" + "1" * 40}]
    with Server(lambda request: Response(status=503)) as down:
        payments = {"facilitator": {"url": down.url}, "accepts": [each | {"rpcUrl": down.url} for each in accepts]}
        card = launch({"expose": EXPOSE, "payments": payments}, ready=False).card(PROXIED).json()
    assert card_errors(card) == []
    declared = payment(card)
    assert (declared["protocols"], declared["direction"]) == (["x402"], "inbound")
    assert [(rail["network"], rail["token"]) for rail in declared["rails"]] == [("base", "USDC")]


def test_only_https_to_the_exposed_host_gets_in(launch):
    sidecar = launch({"expose": EXPOSE, "publicOrigin": "https://cdn.agents.test"})
    assert reply(sidecar.client(headers=PROXIED).send("hello"))
    assert sidecar.card(PROXIED).json()["supportedInterfaces"][0]["url"] == "https://cdn.agents.test/a2a"
    for change, words in [({"X-Forwarded-Proto": "http"}, "HTTPS is required"), ({"Host": "other.test"}, "not served")]:
        refusal = sidecar.http.post(sidecar.url, json={}, headers=PROXIED | change)
        assert refusal.status_code == 403 and words in refusal.text
