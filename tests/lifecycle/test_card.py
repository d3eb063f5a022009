"""The Agent Card."""

import pytest

from support import reply
from support.client import V1


def test_the_card_is_public_and_derived_from_the_manifest(sidecar):
    card = sidecar.card(V1).json()
    assert (card["name"], card["version"]) == ("test", "1.2.3") and card["description"]
    assert card["supportedInterfaces"] == [{"url": sidecar.url, "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}]
    assert (card["capabilities"]["streaming"], card["capabilities"]["pushNotifications"]) == (True, False)
    [skill] = card["skills"]
    assert skill["id"] == "default" and skill["name"] and skill["description"] and skill["tags"]
    assert card["defaultInputModes"] and card["defaultOutputModes"]


def test_security_schemes_follow_from_auth(sidecar, launch):
    card = sidecar.card(V1).json()
    [(name, scheme)] = card["securitySchemes"].items()
    assert scheme["apiKeySecurityScheme"].items() >= {"location": "header", "name": "X-API-Key"}.items()
    assert [list(each["schemes"]) for each in card["securityRequirements"]] == [[name]]
    assert "securitySchemes" not in launch({"auth": [{"none": {}}]}).card(V1).json()


def test_each_card_field_can_be_set(launch):
    fields = {
        "name": "Research",
        "description": "Finds things out",
        "version": "7",
        "skills": [{"id": "find", "name": "Find", "description": "Finds", "tags": ["web"], "examples": ["Find it"]}],
        "provider": {"organization": "Example Corp", "url": "https://example.com"},
        "documentationUrl": "https://example.com/docs",
        "iconUrl": "https://example.com/icon.png",
        "securitySchemes": {"corp": {"httpAuthSecurityScheme": {"scheme": "Bearer"}}},
        "securityRequirements": [{"schemes": {"corp": {"list": ["read"]}}}],
    }
    card = launch({"card": fields}).card(V1).json()
    assert {name: card[name] for name in fields} == fields


def test_route_and_public_origin_set_the_advertised_url(launch):
    sidecar = launch({"route": "/v1/rpc", "publicOrigin": "https://agents.example.com"})
    assert sidecar.card(V1).json()["supportedInterfaces"][0]["url"] == "https://agents.example.com/v1/rpc"
    assert reply(sidecar.client().send("hi")) == "echo: hi"
    assert sidecar.http.post(f"{sidecar.origin}/a2a").status_code == 404


def test_the_card_is_readable_from_any_origin(sidecar):
    origin = {"Origin": "https://app.example.com"}
    assert sidecar.card(origin).headers["access-control-allow-origin"] == "*"
    asks = {**origin, "Access-Control-Request-Method": "GET", "Access-Control-Request-Headers": "a2a-version"}
    preflight = sidecar.http.options(sidecar.card().url, headers=asks)
    assert preflight.is_success and preflight.headers["access-control-allow-origin"] == "*"


def test_the_endpoint_is_not_readable_from_another_origin(alice):
    response = alice.post("ListTasks", {}, {"Origin": "https://app.example.com"})
    assert response.status_code == 403 and "access-control-allow-origin" not in response.headers


@pytest.mark.parametrize(
    ("validator", "condition"), [("etag", "If-None-Match"), ("last-modified", "If-Modified-Since")]
)
def test_a_matching_conditional_request_gets_304(sidecar, validator, condition):
    first = sidecar.card()
    assert "max-age=300" in first.headers["cache-control"]
    again = sidecar.card({condition: first.headers[validator]})
    assert (again.status_code, again.content, again.headers["etag"]) == (304, b"", first.headers["etag"])


def test_if_none_match_outranks_if_modified_since(sidecar):
    modified = sidecar.card().headers["last-modified"]
    assert sidecar.card({"If-None-Match": '"other"', "If-Modified-Since": modified}).status_code == 200
    assert sidecar.card({"If-Modified-Since": "Mon, 01 Jan 2001 00:00:00 GMT"}).status_code == 200


def test_the_etag_changes_with_the_card_and_not_with_the_process(launch):
    spec = {"publicOrigin": "https://agents.example.com"}
    tags = [launch(each).card().headers["etag"] for each in (spec, spec, {**spec, "card": {"name": "Other"}})]
    assert tags[0] == tags[1] != tags[2]
