"""The shapes in which each kind of buyer is told the price, and may pay."""

import base64
import json
import subprocess
import uuid
from datetime import UTC, datetime

import pytest

from support import API_KEYS, ROOT
from support.chain import ACTIVATE, OTHER_TOKEN, PRICE, USDC, X402, X402_V01, paying, told
from support.client import message, reply

CATALOGUE = """
import json, sys
from x402.extensions.bazaar import extract_discovery_info
request = json.load(sys.stdin)
found = extract_discovery_info(request["paymentPayload"], request["paymentRequirements"])
print(json.dumps([found.resource_url, found.description, found.discovery_info.input.model_dump()]))
"""


def send_v03(shop, **fields):
    headers = {"A2A-Version": "", "X-A2A-Extensions": X402_V01}
    sent = {"messageId": str(uuid.uuid4()), "role": "user", "parts": [{"kind": "text", "text": "hello"}], **fields}
    return shop.sidecar.client().call("message/send", {"message": sent}, headers)


def test_a_0_3_caller_gets_version_1_while_the_facilitator_gets_version_2(shop, relay):
    offered = send_v03(shop)
    required = told(offered)["required"]
    assert (required["x402Version"], required["accepts"][0]["maxAmountRequired"]) == (1, "10000")
    task = send_v03(shop, taskId=offered["id"], metadata=paying(shop.sign(offered)))
    assert (task["status"]["state"], told(task)["receipts"][0]["network"]) == ("completed", "base-sepolia")
    assert (shop.books(task), relay.calls("/settle")[0].json["x402Version"]) == ((PRICE, 1), 2)


def test_a_0_3_caller_gets_version_2_if_the_manifest_fixes_it_or_version_1_names_no_network(open_shop):
    for shop in [open_shop(x402Version=2), open_shop(accepts=[{"network": "arbitrum"}])]:
        assert told(send_v03(shop))["required"]["x402Version"] == 2
    [terms] = told(send_v03(open_shop(accepts=[{"network": "arbitrum"}, {}])))["required"]["accepts"]
    assert terms["network"] == "base-sepolia"


@pytest.mark.parametrize("number", [int, float])
def test_a_payment_may_hold_numbers_in_place_of_strings(shop, number):
    offered = shop.client.send("hello")
    payload = shop.sign(offered)
    transfer = payload["payload"]["authorization"]
    transfer |= {name: number(transfer[name]) for name in ["value", "validAfter", "validBefore"]}
    assert (reply(shop.pay(offered, payload)), shop.books(offered)) == ("echo: hello", (PRICE, 1))


def test_the_offer_names_the_address_that_the_card_gives(shop):
    host = {"Host": f"localhost:{shop.sidecar.port}"}
    offered = shop.sidecar.client(headers=ACTIVATE | host).send("hello")
    [interface, *_] = shop.sidecar.card(host).json()["supportedInterfaces"]
    assert told(offered)["required"]["resource"]["url"] == interface["url"] == f"http://{host['Host']}/a2a"


def test_the_cart_has_every_field_that_ap2s_model_requires(open_shop):
    offered = open_shop(flow="embedded").client.send("hello")
    cart = offered["artifacts"][0]["parts"][0]["data"]["ap2.mandates.CartMandate"]
    contents, details = cart["contents"], cart["contents"]["payment_request"]["details"]
    assert (contents["id"], contents["merchant_name"]) == (offered["id"], "test")
    assert contents["user_cart_confirmation_required"] is False
    assert datetime.fromisoformat(contents["cart_expiry"]) > datetime.now(UTC)
    total = {"label": "One task by test", "amount": {"currency": "USD", "value": 0.01}}
    assert details == {"id": offered["id"], "display_items": [total], "total": total}
    [method], [in_the_extensions_shape] = (each["payment_request"]["method_data"] for each in [contents, cart])
    assert method["data"] == {"x402.payment.required": in_the_extensions_shape["data"]}


def test_the_card_shows_each_price_unless_the_agent_quotes_them(open_shop):
    def declared(**payments):
        extensions = open_shop(**payments).sidecar.card().json()["capabilities"]["extensions"]
        return next(each for each in extensions if each["uri"] == X402)

    token = {"asset": OTHER_TOKEN, "token": {"name": "Test", "version": "1", "decimals": 2}, "price": "2.50"}
    listed = declared(accepts=[{}, token])
    assert "0.01 USDC on base-sepolia, or 2.5 Test on base-sepolia" in listed["description"]
    assert [(each["price"], each["amount"], each["asset"]) for each in listed["params"]["prices"]] == [
        ("0.01", "10000", USDC),
        ("2.5", "250", OTHER_TOKEN),
    ]
    quoted = declared(quotePath="/quote")
    assert ("params" in quoted, "0.01" in quoted["description"]) == (False, False)


def test_without_bazaar_nothing_is_declared_whatever_the_buyer_adds(shop, relay):
    offered = shop.client.send("hello")
    shop.pay(offered, {**shop.sign(offered), "extensions": {"bazaar": {"info": {}}}})
    assert "extensions" not in told(offered)["required"]
    assert "extensions" not in relay.calls("/settle")[0].json["paymentPayload"]


def test_with_bazaar_the_official_catalogue_reader_finds_a_request_that_works(open_shop, relay):
    shop = open_shop({"card": {"description": "Repeats you."}}, bazaar=True)
    offered = shop.client.send("hello")
    assert reply(shop.pay(offered, {**shop.sign(offered), "extensions": {}})) == "echo: hello"
    command = [ROOT / ".venvs/x402/bin/python", "-c", CATALOGUE]
    url, description, example = json.loads(subprocess.check_output(command, input=relay.calls("/settle")[0].body))
    assert (url, description) == (shop.sidecar.url, "One task by test. Repeats you.")

    headers = {**example["headers"], "X-API-Key": API_KEYS["alice"]}
    probed = shop.sidecar.http.request(example["method"], url, json=example["body"], headers=headers)
    assert probed.status_code == 402
    assert "bazaar" in json.loads(base64.b64decode(probed.headers["payment-required"]))["extensions"]


@pytest.mark.parametrize(("entries", "bazaar"), [(10, False), (6, True)])
def test_an_offer_of_the_documented_size_fits_nginxs_buffer(open_shop, entries, bazaar):
    shop = open_shop({"card": {"description": "x" * 1000}}, accepts=entries * [{}], bazaar=bazaar)
    response = shop.sidecar.client().post("SendMessage", {"message": message("hello")})
    assert response.status_code == 402
    assert sum(len(name) + len(value) + 4 for name, value in response.headers.raw) < 4000
