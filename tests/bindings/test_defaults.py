"""What a client finds on a manifest that sets nothing."""

import pytest

from support import message, reply
from support.errors import INVALID_PARAMS, VERSION_NOT_SUPPORTED, refused

CARD, OLD_CARD = "/.well-known/agent-card.json", "/.well-known/agent.json"


def unversioned(sidecar):
    client = sidecar.client()
    del client.http.headers["A2A-Version"]
    return client


def old_send(client):
    return client.call("message/send", {"message": message({"kind": "text", "text": "hi"}, role="user")})


def test_a_0_3_client_finds_the_card_at_either_path_and_gets_a_reply(sidecar):
    card = sidecar.http.get(sidecar.origin + OLD_CARD).json()
    assert card == sidecar.card().json() and card["url"] == sidecar.url
    assert old_send(unversioned(sidecar))["status"]["state"] == "completed"


def test_a_1_0_method_with_no_version_is_refused_and_runs_nothing(sidecar, agent):
    with refused(VERSION_NOT_SUPPORTED, "A2A-Version: 1.0"):
        unversioned(sidecar).send("without a version")
    assert not agent.runs_with("without a version")


def test_with_0_3_off_the_refusal_names_the_setting(launch):
    sidecar = launch({"protocols": {"v03": False}})
    with refused(VERSION_NOT_SUPPORTED, "protocols.v03", "A2A-Version: 1.0"):
        old_send(unversioned(sidecar))
    assert "url" not in sidecar.card().json()
    assert sidecar.http.get(sidecar.origin + OLD_CARD).status_code == 404


def test_turning_on_another_binding_leaves_0_3_on(launch):
    assert old_send(unversioned(launch({"protocols": {"rest": True}})))["kind"] == "task"


@pytest.mark.parametrize("route", ["/team/x", "/team/x/"])
def test_the_card_is_below_each_path_that_leads_to_the_route(launch, route):
    sidecar = launch({"route": route, "protocols": {"rest": True}})
    for prefix in ["", "/team", "/team/x"]:
        for path in [CARD, OLD_CARD]:
            assert sidecar.http.get(sidecar.origin + prefix + path).json()["url"] == sidecar.origin + route
    for prefix in ["/tea", "/other", "/team/y"]:
        assert sidecar.http.get(sidecar.origin + prefix + CARD).status_code == 404


@pytest.mark.parametrize("role", [{}, {"role": None}, {"role": "ROLE_UNSPECIFIED"}, {"role": 0}], ids=str)
@pytest.mark.parametrize(("method", "version"), [("SendMessage", "1.0"), ("message/send", "0.3")])
def test_a_message_needs_its_role(alice, method, version, role):
    params = {"message": {"messageId": "no-role", "parts": [{"text": "hi"}], **role}}
    with refused(INVALID_PARAMS, "message.role"):
        alice.call(method, params, headers={"A2A-Version": version})


def test_an_unknown_context_is_refused_with_the_setting_that_allows_it(alice, launch):
    with refused(INVALID_PARAMS, "contexts.clientChosenIds"):
        alice.send("hi", contextId="mine")
    assert reply(launch({"contexts": {"clientChosenIds": True}}).client().send("hi", contextId="mine")) == "echo: hi"
