"""Who has a wallet is decided the same after the operator's restart, and across watched namespaces."""

import json

from e2e.kube import RELEASE, SYSTEM, Namespace, eventually, install_chart
from support.chain import new_address

ANNOTATION = "a2a-operator.dev/payments"
system = Namespace(SYSTEM)


def selling(pay_to):
    """With no Pods, so nothing calls these URLs."""
    accept = {"network": "base", "asset": "USDC", "price": "1", "payTo": pay_to, "rpcUrl": "http://127.0.0.1:9"}
    return {"replicas": 0, "payments": {"facilitator": {"url": "http://127.0.0.1:9"}, "accepts": [accept]}}


def role(agent):
    template = agent.namespace.get("deployments", agent.name)["spec"]["template"]
    return json.loads(template["metadata"]["annotations"][ANNOTATION])


def test_edits_made_while_no_operator_runs_do_not_move_a_wallet(namespace):
    # The chart's own test leaves it uninstalled.
    install_chart("--reset-values")
    elsewhere, wallet, contested = Namespace.create("payees-other"), new_address(), new_address()
    older = elsewhere.agent(selling(new_address()), "older", ready=False)
    older.wait_for("NoClash", "SolePayee")
    holder = namespace.agent(selling(wallet), "holder", ready=False)
    holder.wait_for("NoClash", "SolePayee")
    held = namespace.get("deployments", "holder")["metadata"]["generation"]

    system.kubectl("scale", "deployment", RELEASE, "--replicas=0")
    eventually(lambda: not system.list("pods", labelSelector=f"app.kubernetes.io/name={RELEASE}"), "the operator to go")
    older.patch(selling(wallet))
    rivals = [
        each.agent(selling(contested), f"rival-{n}", ready=False) for n in range(3) for each in (namespace, elsewhere)
    ]
    install_chart("--set", f"watchNamespaces={{{namespace.name},{elsewhere.name}}}")

    assert f"{namespace.name}/holder" in older.wait_for("PaymentClash")
    eventually(lambda: all(rival.condition("SolePayee") for rival in rivals), "a decision on each rival")
    assert [role(rival) == "refused" for rival in rivals].count(False) == 1
    assert role(older) == "refused" and namespace.get("deployments", "holder")["metadata"]["generation"] == held

    namespace.kubectl("delete", "a2aagent", "holder")
    older.wait_for("NoClash", "SolePayee")
    assert "sole" in role(older)
    elsewhere.kubectl("delete", "namespace", elsewhere.name, "--wait=false")
    install_chart("--reset-values")
