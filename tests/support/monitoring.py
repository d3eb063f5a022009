"""The chart's alerts and dashboard, and the metrics that they name."""

import json
import re

import yaml

from .sidecar import ROOT

ALERTS = ROOT / "charts/a2a-operator/files/alerts.yaml"
DASHBOARD = ROOT / "charts/a2a-operator/files/dashboard.json"
MANUAL = ROOT / "docs/observability.md"
# Added by Prometheus and the PodMonitor.
TARGET_LABELS = {"namespace", "agent", "pod", "job"}


def rules():
    return [rule for group in yaml.safe_load(ALERTS.read_text())["groups"] for rule in group["rules"]]


def panel_queries():
    return [
        target["expr"] for panel in json.loads(DASHBOARD.read_text())["panels"] for target in panel.get("targets", [])
    ]


def unexported(series, *, of_operator):
    """The metrics and labels that the alerts, dashboard and manual name, and that a scrape's `series` lack."""
    exported = {}
    for each in series:
        exported.setdefault(each.partition("{")[0], set(TARGET_LABELS)).update(re.findall(r'(\w+)="', each))

    def names_in(text):
        return {name for name in re.findall(r"\ba2a_\w+", text) if name.startswith("a2a_operator_") == of_operator}

    named = names_in(ALERTS.read_text() + DASHBOARD.read_text())
    assert len(named) >= 5, named
    missing = named - exported.keys()
    missing |= {name for name in names_in(MANUAL.read_text()) if not {name, f"{name}_count"} & exported.keys()}
    for query in [rule["expr"] for rule in rules()] + panel_queries():
        grouped = re.findall(r"\w+", " ".join(re.findall(r"\bby \(([^)]*)\)", query)))
        labels = {*grouped, *re.findall(r'(\w+)(?:=~?|!=)"', query)}
        for name in names_in(query):
            # A query's labels may belong to any of its metrics.
            known = set().union(*(exported.get(each, ()) for each in names_in(query)))
            missing |= {f"{name}{{{label}}}" for label in labels - known}
    return missing
