"""Delivery of push notifications. The four methods on each binding are in tests/bindings."""

import json

import pytest

from support import events
from support.agent import Gate
from support.chain import ACTIVATE, FUNDS, new_address
from support.client import message, state
from support.errors import INVALID_PARAMS, PUSH_NOT_SUPPORTED, refused
from support.server import Response, Server
from support.wait import wait_until

PUSH = {"pushNotifications": {"enabled": True}, "egress": {"allowedHosts": ["127.0.0.1"]}}


class Receiver(Server):
    """`answer(request)` may hold a post or refuse it. `taken` has the events that got a 200."""

    def __init__(self):
        super().__init__(self._respond)
        self.answer, self.taken = lambda request: None, []

    def _respond(self, request):
        refusal = self.answer(request)
        if not refusal:
            self.taken.append(request.json)
        return refusal or Response()

    def until(self, wanted):
        wait_until(
            lambda: any("statusUpdate" in it and state(it["statusUpdate"]) == wanted for it in self.taken), wanted
        )
        return self.taken


@pytest.fixture
def receiver():
    with Receiver() as receiver:
        yield receiver


def send(client, text, url, **config):
    configuration = {"returnImmediately": True, "taskPushNotificationConfig": {"url": url, **config}}
    return client.send(text, configuration=configuration)


def tools(count):
    return [[*events.tool_call(f"c{n}", f"tool{n}"), events.tool_result(f"c{n}", "ok")] for n in range(count)]


def without_repeats(posted):
    return [json.loads(text) for text in dict.fromkeys(map(json.dumps, posted))]


def test_a_webhook_gets_what_a_stream_gets_with_its_credentials(launch, agent, receiver):
    sidecar = launch(PUSH)
    config = {
        "url": f"{receiver.url}/hook",
        "token": "t0ken",
        "authentication": {"scheme": "Bearer", "credentials": "s3cret"},
    }
    params = {
        "message": message(agent.does(*tools(3), "done")),
        "configuration": {"taskPushNotificationConfig": config},
    }
    streamed = sidecar.client().open("SendStreamingMessage", params).all()
    first, *rest = receiver.until("COMPLETED")
    assert (first["statusUpdate"]["status"], rest) == (streamed[0]["task"]["status"], streamed[1:])
    headers = receiver.requests[0].headers
    assert (headers["Authorization"], headers["X-A2A-Notification-Token"]) == ("Bearer s3cret", "t0ken")
    assert headers["Content-Type"] == "application/a2a+json"


@pytest.mark.parametrize("store", ["sqlite", "postgres"])
def test_every_event_arrives_in_order_although_the_sidecar_is_killed_midway(launch, request, agent, receiver, store):
    sidecars = [launch(PUSH)] if store == "sqlite" else request.getfixturevalue("replicas")(1, PUSH, lease="2s")
    gate = Gate()
    receiver.answer = lambda request: gate.hold(request) if len(receiver.taken) == 4 else None
    config = {"taskPushNotificationConfig": {"url": receiver.url}}
    params = {"message": message(agent.does(*tools(5), "done")), "configuration": config}
    streamed = sidecars[0].client().open("SendStreamingMessage", params).all()
    gate.wait_reached()
    sidecars[0].kill()
    receiver.answer = lambda request: None
    if store == "sqlite":
        sidecars[0].start()
    else:
        request.getfixturevalue("replicas")(1, PUSH, lease="2s")
    posted = receiver.until("COMPLETED")
    # Statuses of one commit can be alike, so repeats are dropped from both sides.
    assert without_repeats(posted)[1:] == without_repeats(streamed[1:])
    assert posted[-len(streamed) + 4 :] == streamed[4:]


def test_a_refused_post_is_retried_before_any_later_one_and_no_secret_is_logged(launch, receiver):
    sidecar = launch(PUSH)
    receiver.answer = lambda request: Response(status=503) if len(receiver.requests) in {2, 3} else None
    send(sidecar.client(), "hello", f"{receiver.url}/?key=s3cret", token="s3cret")
    posted = receiver.until("COMPLETED")
    assert [state(it["statusUpdate"]) if "statusUpdate" in it else "artifact" for it in posted] == [
        "SUBMITTED",
        "WORKING",
        "artifact",
        "COMPLETED",
    ]
    assert [request.json for request in receiver.requests[1:4]] == [posted[1]] * 3
    receiver.stop()
    send(sidecar.client(), "hello", f"{receiver.url}/?key=s3cret", token="s3cret")
    wait_until(lambda: len(sidecar.logs(message="a webhook failed")) > 2)
    assert "s3cret" not in sidecar.log_text()


def test_a_dead_webhook_delays_nobody_else(launch, receiver):
    sidecar, gate = launch(PUSH), Gate()
    client = sidecar.client()
    with Server(gate.hold) as dead:
        tasks = [send(client, "hello", dead.url) for _ in range(100)]
        gate.wait_reached(8)
        send(client, "hello", receiver.url)
        receiver.until("COMPLETED")
        assert all(client.wait(task, "COMPLETED") for task in tasks)
        assert len(dead.requests) < len(tasks)


def test_a_deleted_webhook_gets_nothing_more(launch, agent, receiver):
    client = launch(PUSH).client()
    text, gate = agent.holds()
    task = send(client, text, f"{receiver.url}/deleted", id="first")
    receiver.until("WORKING")
    client.call("CreateTaskPushNotificationConfig", {"taskId": task["id"], "url": f"{receiver.url}/kept"})
    client.call("DeleteTaskPushNotificationConfig", {"taskId": task["id"], "id": "first"})
    gate.open()
    receiver.until("COMPLETED")
    assert [request.path for request in receiver.requests] == ["/deleted"] * 2 + ["/kept"] * 2


def test_targets_obey_the_egress_guard_and_redirects_are_not_followed(launch, receiver):
    guarded = launch({"pushNotifications": {"enabled": True}})
    with refused(INVALID_PARAMS, "egress.allowedHosts"):
        send(guarded.client(), "hello", receiver.url)
    # A name can only be judged when it is resolved for a delivery.
    send(guarded.client(), "hello", f"http://localhost:{receiver.port}/")
    assert "private" in wait_until(lambda: guarded.logs(message="a webhook failed"))[0]["error"]
    assert receiver.requests == []

    allowed = launch(PUSH)
    receiver.answer = lambda request: Response(status=307, headers={"location": "/elsewhere"})
    send(allowed.client(), "hello", f"{receiver.url}/hook")
    wait_until(lambda: len(receiver.requests) >= 2)
    assert {request.path for request in receiver.requests} == {"/hook"}


def test_a_bad_webhook_is_refused_with_its_message(launch, agent, receiver):
    client, text = launch(PUSH).client(), agent.does("never")
    for config, field in [
        ({"url": "file:///etc/passwd"}, "url"),
        ({"url": receiver.url, "token": "a\r\nX-Injected: 1"}, "token"),
        ({"url": receiver.url, "authentication": {"scheme": "Bearer", "credentials": "a\nb"}}, "credentials"),
    ]:
        with refused(INVALID_PARAMS, field):
            send(client, text, **config)
    with refused(PUSH_NOT_SUPPORTED):
        send(launch().client(), text, receiver.url)
    assert (agent.runs_with(text), client.list()["totalSize"]) == ([], 0)


def test_unsettled_output_reaches_no_webhook(launch, agent, receiver, chain):
    payments, payer, gate = chain.payments(new_address(), settle="after-work"), chain.payer(), Gate()
    client = launch({**PUSH, "streamTokens": True, "payments": payments}).client(headers=ACTIVATE)
    offered = send(client, agent.does(events.tool_call("c", "unpaid-output"), "unpaid-output", gate), receiver.url)
    client.call("SendMessage", {"message": chain.payment(payer, offered), "configuration": {"returnImmediately": True}})
    gate.wait_reached()
    chain.spend(payer, new_address(), FUNDS)
    gate.open()
    posted = json.dumps(receiver.until("FAILED"))
    assert "INSUFFICIENT_FUNDS" in posted
    assert "unpaid-output" not in posted


def test_one_callers_large_deliveries_hold_up_no_other_callers(launch, agent, receiver):
    sidecar, gate = launch({**PUSH, "limits": {"maxBytesInFlight": 8 * 1024 * 1024}}), Gate()
    large = agent.does("x" * 400_000)
    with Server(lambda request: gate.hold(request) if "artifactUpdate" in request.json else Response()) as dead:
        for task in [send(sidecar.client(), large, dead.url) for _ in range(4)]:
            sidecar.client().wait(task, "COMPLETED")
        gate.wait_reached()
        send(sidecar.client("bob"), large, receiver.url)
        receiver.until("COMPLETED")
        assert len(gate.arrivals) == 1


def test_answering_from_inside_the_webhook_with_the_same_config_repeats_no_event(launch, agent, receiver):
    client = launch(PUSH).client()

    def answer(request):
        if (update := request.json.get("statusUpdate")) and state(update) == "INPUT_REQUIRED":
            configuration = {"returnImmediately": True, "taskPushNotificationConfig": {"url": receiver.url}}
            client.send("Paris", taskId=update["taskId"], configuration=configuration)

    receiver.answer = answer
    send(client, agent.pauses(events.question("Which city?")), receiver.url)
    posted = receiver.until("COMPLETED")
    assert [request.json for request in receiver.requests] == posted == without_repeats(posted)
