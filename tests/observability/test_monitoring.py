"""The chart's alerts and dashboard, against promtool and the real sidecar's metrics."""

import json
import re
import subprocess
from pathlib import Path

import yaml

from support import ROOT, Response, Server, wait_until
from support.monitoring import DASHBOARD, MANUAL, panel_queries, rules, unexported

CASES = Path(__file__).with_name("alerts.test.yaml")


def run(*command, stdin=None):
    done = subprocess.run(command, input=stdin, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_sidecar_exports_every_metric_that_is_named(launch):
    with Server(lambda request: Response(status=503)) as stand_in:
        offer = {"network": "base-sepolia", "asset": "USDC", "price": "0.01", "payTo": "0x" + "1" * 40}
        payments = {"facilitator": {"url": stand_in.url}, "accepts": [{**offer, "rpcUrl": stand_in.url}]}
        sidecar = launch({"payments": payments}, ready=False)
        sidecar.client().post("ListTasks")
        wait_until(lambda: "a2a_store_capacity_bytes" in sidecar.metrics(), "the volume to be measured")
        series = sidecar.metrics()
    assert unexported(series, of_operator=False) == set()
    assert "a2a_turns" in unexported(series.keys() - {"a2a_turns"}, of_operator=False)


def test_metrics_are_well_formed_and_take_no_label_from_a_request(sidecar, alice):
    task = alice.send("hello")
    for _ in range(2):
        before = sidecar.metrics().keys()
        alice.post(f"Method{len(before)}")
        sidecar.client(None, {"X-API-Key": f"key-{len(before)}"}).post("GetTask")
    assert sidecar.metrics().keys() == before
    text = sidecar.admin("/metrics").text
    assert "alice" not in text and task["id"] not in text
    run("promtool", "check", "metrics", stdin=text)


def test_each_alert_fires_when_it_should_and_is_in_the_manual():
    run("promtool", "test", "rules", CASES)
    cases = [case for test in yaml.safe_load(CASES.read_text())["tests"] for case in test["alert_rule_test"]]
    names = {rule["alert"] for rule in rules()}
    assert {case["alertname"] for case in cases if case["exp_alerts"]} == names
    assert set(re.findall(r"^\| `(A2A\w+)`", MANUAL.read_text(), re.MULTILINE)) == names


def test_the_dashboards_queries_parse(tmp_path):
    queries = [re.sub(r"\$__\w+", "5m", query) for query in panel_queries()]
    group = {"name": "dashboard", "rules": [{"record": f"q{n}", "expr": query} for n, query in enumerate(queries)]}
    (tmp_path / "rules.yaml").write_text(yaml.safe_dump({"groups": [group]}))
    assert f"{len(queries)} rules found" in run("promtool", "check", "rules", tmp_path / "rules.yaml")


def test_the_autoscaling_recipe_counts_the_queue_once_and_every_turn(tmp_path):
    [recipe] = re.findall(r"```yaml\n(apiVersion: keda.*?)```", (ROOT / "docs/operations.md").read_text(), re.DOTALL)
    query = yaml.safe_load(recipe)["spec"]["triggers"][0]["metadata"]["query"]
    pods = [("research", "a", 100, 7), ("research", "b", 100, 3), ("other", "c", 900, 9)]
    series = [
        {"series": f'{name}{{namespace="team",agent="{agent}",pod="{pod}"}}', "values": str(value)}
        for agent, pod, *values in pods
        for name, value in zip(["a2a_tasks_waiting", "a2a_turns"], values, strict=True)
    ]
    case = {"expr": query, "eval_time": "0m", "exp_samples": [{"labels": "{}", "value": 110}]}
    test = {"interval": "1m", "input_series": series, "promql_expr_test": [case]}
    (tmp_path / "recipe.yaml").write_text(yaml.safe_dump({"tests": [test]}))
    run("promtool", "test", "rules", tmp_path / "recipe.yaml")


def test_the_chart_installs_both_when_asked():
    def render(*values):
        printed = run(ROOT / ".tools/helm4/bin/helm", "template", "a2a", ROOT / "charts/a2a-operator", *values)
        return {each["kind"] + "/" + each["metadata"]["name"]: each for each in yaml.safe_load_all(printed) if each}

    on = "monitoring.alerts.enabled=true,monitoring.dashboard.enabled=true,monitoring.alerts.disabled={A2AStoreSlow}"
    usual = render()
    rule, dashboard = (each for key, each in sorted(render("--set", on).items(), reverse=True) if key not in usual)
    installed = [each for group in rule["spec"]["groups"] for each in group["rules"]]
    assert installed == [each for each in rules() if each["alert"] != "A2AStoreSlow"]
    assert dashboard["metadata"]["labels"]["grafana_dashboard"] == "1"
    assert json.loads(dashboard["data"]["a2a-operator.json"]) == json.loads(DASHBOARD.read_text())
