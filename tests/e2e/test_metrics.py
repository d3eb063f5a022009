"""The operator's half of the check in tests/observability/test_monitoring.py: it exports only in a cluster."""

import pytest

from e2e.kube import SYSTEM, eventually, leader, metrics
from support.monitoring import unexported


# Not while the tests of that group replace the leader.
@pytest.mark.xdist_group("leader")
def test_the_operator_exports_every_metric_that_is_named(namespace):
    namespace.agent({"replicas": 0}, ready=False).wait_for("ScaledToZero")

    def scrape():
        series = metrics(SYSTEM, leader(), 8080)
        return any(namespace.name in each for each in series) and series

    assert unexported(eventually(scrape, "the agent's conditions in the metrics"), of_operator=True) == set()
