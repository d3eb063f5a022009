"""Trace context from caller to agent, and spans as the official OTLP definitions read them."""

import contextlib
import http.client
import uuid

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

from support import Gate, Response, Server, events, message, reply, wait_until

TRACE, PARENT = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
VALID = f"00-{TRACE}-{PARENT}-01"


def attributes(holder):
    return {each.key: each.value.string_value for each in holder.attributes}


class Collector(Server):
    def __init__(self, respond=lambda request: Response()):
        super().__init__(respond)

    def batches(self):
        return [each for it in self.requests for each in ExportTraceServiceRequest.FromString(it.body).resource_spans]

    def spans(self, trace):
        """[(span, its resource's attributes)], in the order of their starts."""
        found = [(span, attributes(it.resource)) for it in self.batches() for span in it.scope_spans[0].spans]
        found = [each for each in found if each[0].trace_id.hex() == trace]
        return sorted(found, key=lambda each: each[0].start_time_unix_nano)

    def wait(self, trace, count):
        wait_until(lambda: len(self.spans(trace)) >= count, f"{count} spans")
        return [span for span, _ in self.spans(trace)]


@pytest.fixture(scope="module")
def collector():
    with Collector() as collector:
        yield collector


@pytest.fixture(scope="module")
def traced(launch_shared, collector):
    spec = {"tracing": {"endpoint": collector.url + "/", "headersSecretName": "otlp"}}
    return launch_shared(spec, secrets={"otlp": {"Authorization": "Bearer for-the-collector\n"}})


def send(client, text, headers, **fields):
    return client.call("SendMessage", {"message": message(text, **fields)}, headers)["task"]


def new_trace(flags="01"):
    trace = uuid.uuid4().hex
    return trace, {"traceparent": f"00-{trace}-{PARENT}-{flags}"}


def passed_on(agent, client, headers):
    [run] = agent.runs_of(send(client, "hello", headers))
    return run.headers["traceparent"], run.headers["tracestate"]


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ([VALID], VALID),
        ([f"00-{TRACE}-{PARENT}-00"], f"00-{TRACE}-{PARENT}-00"),
        ([f"cc-{TRACE}-{PARENT}-09-from-the-future"], VALID),
        ([], None),
        ([VALID, VALID], None),
        ([VALID.upper()], None),
        ([VALID + "-more"], None),
        ([VALID[:-1]], None),
        ([f"ff-{TRACE}-{PARENT}-01"], None),
        ([f"00-{'0' * 32}-{PARENT}-01"], None),
        ([f"00-{TRACE}-{'0' * 16}-01"], None),
        ([f"00-+{TRACE[1:]}-{PARENT}-01"], None),
    ],
)
def test_only_a_valid_traceparent_reaches_the_agent(agent, alice, given, expected):
    headers = [*(("traceparent", value) for value in given), ("tracestate", "a=1")]
    assert passed_on(agent, alice, headers) == (expected, expected and "a=1")


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (["a=1 , ,t@v=x y", "b=2"], "a=1,t@v=x y,b=2"),
        (["a=1,B=2"], None),
        (["a=1,b"], None),
        (["a=1=2"], None),
        ([",".join(f"k{index}=1" for index in range(33))], None),
        ([f"a={'x' * 256},b={'y' * 256},c=3"], f"a={'x' * 256},c=3"),
    ],
)
def test_tracestate_is_joined_checked_and_cut(agent, alice, given, expected):
    headers = [("traceparent", VALID), *(("tracestate", value) for value in given)]
    assert passed_on(agent, alice, headers) == (VALID, expected)


def test_log_lines_carry_ids_and_no_content(agent, sidecar, alice):
    for text, state in [("a private matter", "completed"), (agent.does(events.fail("broke")), "failed")]:
        trace, headers = new_trace()
        task = send(alice, text, headers)
        wait_until(lambda trace=trace: len(sidecar.logs(trace_id=trace)) == 2, "two log lines")
        [request] = sidecar.logs(message="request", trace_id=trace)
        [ended] = sidecar.logs(message="task ended", trace_id=trace)
        assert (request["task_id"], request["caller"]) == (ended["task_id"], ended["caller"]) == (task["id"], "alice")
        assert ended["state"] == state
    assert "private matter" not in sidecar.log_text()


def test_the_turn_is_the_requests_child_and_the_agents_parent(agent, traced, collector):
    trace, headers = new_trace()
    task = send(traced.client(), "a private matter", headers | {"tracestate": "a=1"})
    request, turn = collector.wait(trace, 2)
    assert (request.name, request.kind, request.parent_span_id.hex()) == ("SendMessage", Span.SPAN_KIND_SERVER, PARENT)
    assert (turn.name, turn.kind, turn.parent_span_id) == ("turn", Span.SPAN_KIND_CLIENT, request.span_id)
    assert attributes(request) == {"a2a.binding": "jsonrpc", "a2a.outcome": "OK", "a2a.task.id": task["id"]}
    ids = {"a2a.task.id": task["id"], "a2a.context.id": task["contextId"]}
    assert attributes(turn) == {**ids, "a2a.outcome": "completed"}
    assert turn.start_time_unix_nano < turn.end_time_unix_nano <= request.end_time_unix_nano
    assert request.trace_state == turn.trace_state == "a=1"
    [run] = agent.runs_of(task)
    assert (run.headers["traceparent"], run.headers["tracestate"]) == (f"00-{trace}-{turn.span_id.hex()}-01", "a=1")

    assert collector.spans(trace)[0][1]["service.name"] == "test"
    export = collector.requests[0]
    assert (export.path, export.headers["content-type"]) == ("/v1/traces", "application/x-protobuf")
    assert export.headers["authorization"] == "Bearer for-the-collector"
    assert not any(b"private matter" in each.body for each in collector.requests)


def test_a_request_without_a_trace_starts_one(agent, traced, collector):
    traceparent, tracestate = passed_on(agent, traced.client(), {"traceparent": "nonsense", "tracestate": "a=1"})
    request, _ = collector.wait(traceparent.split("-")[1], 2)
    assert (request.parent_span_id, tracestate) == (b"", None)


def test_failed_and_cancelled_turns_say_so(agent, traced, collector):
    client, (trace, headers) = traced.client(), new_trace()
    send(client, agent.does(events.fail("password=hunter2", "NO_QUOTA")), headers)
    _, turn = collector.wait(trace, 2)
    assert (turn.status.code, attributes(turn)["error.type"]) == (Status.STATUS_CODE_ERROR, "NO_QUOTA")
    assert "hunter2" not in str(turn)

    (trace, headers), (text, gate) = new_trace(), agent.holds()
    task = traced.client(headers=headers).start(text)
    gate.wait_reached()
    client.cancel(task)
    [turn] = [span for span in collector.wait(trace, 2) if span.name == "turn"]
    assert attributes(turn)["a2a.outcome"] == "stopped"


def test_sampling_follows_the_caller_and_the_queue_is_flushed_on_stop(agent, launch):
    with Collector() as collector:
        sidecar = launch({"tracing": {"endpoint": collector.url + "/otlp/v1/traces", "samplePercent": 0}})
        (unsampled, headers), (sampled, sampled_headers) = new_trace("00"), new_trace()
        assert passed_on(agent, sidecar.client(), headers)[0].split("-")[1::2] == [unsampled, "00"]
        assert passed_on(agent, sidecar.client(), {})[0].endswith("-00")
        send(sidecar.client(), "hello", sampled_headers)
        assert sidecar.stop() == 0
        exported = [span.trace_id.hex() for batch in collector.batches() for span in batch.scope_spans[0].spans]
        assert exported == [sampled, sampled]
        assert {request.path for request in collector.requests} == {"/otlp/v1/traces"}


def test_a_turn_on_another_replica_stays_in_the_trace(agent, replicas, collector):
    home, other = replicas(2, {"tracing": {"endpoint": collector.url}})
    task = home.client().send(agent.pauses(events.question("Which?")))
    trace, headers = new_trace()
    reply(send(other.client(), "this one", headers, task=task))
    request, turn = collector.wait(trace, 2)
    assert turn.parent_span_id == request.span_id
    assert agent.runs_of(task)[-1].headers["traceparent"] == f"00-{trace}-{turn.span_id.hex()}-01"
    assert wait_until(lambda: home.logs(message="task ended", trace_id=trace), "the first replica to end the task")


def test_a_stuck_receiver_costs_spans_and_no_requests(launch):
    gate = Gate()
    with Collector(lambda request: gate.hold(request) or Response()) as collector:
        sidecar = launch({"tracing": {"endpoint": collector.url}})
        client = sidecar.client()
        client.send("hello")
        gate.wait_reached()
        # A refused request makes a span too, and is cheap.
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", sidecar.port)) as connection:
            for _ in range(2100):
                connection.request("POST", "/a2a")
                connection.getresponse().read()
        assert reply(client.send("still here")) == "echo: still here"
        assert sidecar.metrics()["a2a_spans_dropped_total"] > 0
        gate.open()
        wait_until(lambda: sidecar.metrics()["a2a_spans_exported_total"] >= 2048, "the queue to empty")


def test_a_busy_receiver_is_tried_again_and_a_refusal_is_logged(launch):
    statuses = iter([503, 200])
    with Collector(lambda request: Response(status=next(statuses, 401))) as collector:
        sidecar = launch({"tracing": {"endpoint": collector.url + "?key=hunter2"}})
        sidecar.client().list()
        wait_until(lambda: sidecar.metrics()["a2a_spans_exported_total"] == 1, "the second attempt")
        sidecar.client().list()
        [line] = wait_until(lambda: sidecar.logs(message="cannot export spans"), "a warning")
        assert "401" in line["error"] and "hunter2" not in sidecar.log_text()


@pytest.mark.parametrize(
    ("tracing", "field"),
    [
        ({"endpoint": "collector:4318"}, "endpoint"),
        ({"endpoint": "http://collector.invalid", "headersSecretName": "otlp"}, "endpoint"),
        ({"endpoint": "http://127.0.0.1:1", "samplePercent": 101}, "samplePercent"),
    ],
)
def test_bad_settings_are_refused(launch, tracing, field):
    done = launch({"tracing": tracing}, start=False).run()
    assert done.returncode == 2 and done.stderr.startswith(f"spec.tracing.{field}: ")
