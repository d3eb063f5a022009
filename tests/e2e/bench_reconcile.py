"""Reconciles 100 and then 1,000 new agents on a real API server. Run it with `make bench-operator`.

The agents have no replicas, so each gets its five objects, its status and its Events, but no Pod.
Fails if an agent costs half as much time again in the large run, or if the operator reaches 64 MiB.
"""

import re
import sys
import time
from datetime import datetime
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from e2e.kube import RELEASE, SYSTEM, Namespace, api, eventually, install_chart, is_ready, leader, manifest, metrics

system = Namespace(SYSTEM)


def restart_operator(between=lambda: None):
    system.kubectl("scale", "deployment", RELEASE, "--replicas=0")
    eventually(lambda: not system.list("pods"), "the operator to stop")
    between()
    system.kubectl("scale", "deployment", RELEASE, "--replicas=1")
    pod = eventually(leader, "a leader")
    eventually(lambda: is_ready(system.get("pods", pod)), "its Pod to be ready")
    return pod


def total(pod, prefix):
    return sum(value for series, value in metrics(SYSTEM, pod, 8080).items() if series.startswith(prefix))


def count_deployments(namespace):
    """An agent's last object. This costs the same for any number, which polling the operator's metrics does not."""
    page = api().get(f"/apis/apps/v1/namespaces/{namespace.name}/deployments", params={"limit": 1}).json()
    return len(page["items"]) + page["metadata"].get("remainingItemCount", 0)


def usage(pod):
    """Peak resident memory in MiB and CPU seconds, read from /proc by a container that joins the operator's."""
    reader = ["--container=reader", "--target=operator", "--image=localhost/busybox:local", "--profile=restricted"]
    system.kubectl("debug", pod, *reader, "--", "cat", "/proc/1/stat", "/proc/1/status")
    eventually(lambda: "terminated" in str(system.get("pods", pod)["status"]), "the reader to finish")
    text = system.kubectl("logs", pod, "-c", "reader")
    assert text.startswith("1 (a2a-operator)"), text
    return int(re.search(r"VmHWM:\s*(\d+)", text)[1]) / 1024, sum(map(int, text.split()[13:15])) / 100


def measure(count):
    """The agents are created while no operator runs, so that the time is the operator's and not the client's."""
    namespace = Namespace.create("bench")
    agents = [manifest({"replicas": 0}, f"agent-{index}") for index in range(count)]
    pod = restart_operator(lambda: namespace.apply(*agents, flags=["--server-side"]))
    began = datetime.fromisoformat(system.get("leases", RELEASE)["spec"]["acquireTime"]).timestamp()
    while count_deployments(namespace) < count:
        time.sleep(0.5)
    eventually(lambda: total(pod, 'a2a_operator_writes_total{kind="Event"}') >= count, "the last status")
    seconds = time.time() - began
    reasons = {
        c["reason"] for a in namespace.list("a2aagents") for c in a["status"]["conditions"] if c["type"] == "Ready"
    }
    assert reasons == {"ScaledToZero"}, reasons
    memory, cpu = usage(pod)
    print(f"{count:5} agents: {seconds:5.1f} s, {cpu:.1f} CPU s, peak {memory:.1f} MiB")
    return seconds / count, memory


install_chart("--set", "replicas=1")
(small, _), (large, peak) = measure(100), measure(1000)
pod = restart_operator()
eventually(lambda: total(pod, "a2a_operator_reconciles_total") >= 1100, "every agent to be reconciled again")
writes, (restart_peak, _) = total(pod, "a2a_operator_writes_total"), usage(pod)
print(f"restart with 1,100 agents: {writes:.0f} writes, peak {restart_peak:.1f} MiB")
print(f"time for each agent, large run over small: {large / small:.2f}")
sys.exit(large / small > 1.5 or max(peak, restart_peak) >= 64 or writes > 0)
