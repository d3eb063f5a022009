"""`render` finds agents that could take the same payment."""

import base64

import pytest
import yaml

from support.plugin import a2a

WALLET = "0x" + "ab" * 20


def paid(name, price="0.01", secret=None, created=None, **payments):
    accept = {"network": "base", "asset": "USDC", "price": price, "payTo": WALLET, "rpcUrl": "https://rpc.test"}
    spec = {"agent": {"image": "echo:1"}, "auth": [{"none": {}}]}
    spec["payments"] = {"facilitator": {"url": "https://pay.test"}, "accepts": [accept], **payments}
    spec["storage"] = secret and {"postgres": {"urlSecretRef": {"name": secret, "key": "uri"}}}
    metadata = {"name": name, "creationTimestamp": created}
    return {"apiVersion": "a2a-operator.dev/v1alpha1", "kind": "A2AAgent", "metadata": metadata, "spec": spec}


def database(name, url, encoded=False):
    values = {"data": {"uri": base64.b64encode(url.encode()).decode()}} if encoded else {"stringData": {"uri": url}}
    return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, **values}


ON_TWO_SECRETS = [paid("a", secret="one"), paid("b", secret="two"), database("one", "postgres://u:hunter2@pg/shop")]


@pytest.mark.parametrize(
    "objects",
    [
        [paid("a"), paid("b", "0.010")],
        [paid("a"), paid("b", "5", quotePath="/quote")],
        [paid("a"), paid("b", secret="one")],
        ON_TWO_SECRETS,
        [*ON_TWO_SECRETS, database("two", "postgres://u:hunter2@pg/other")],
    ],
)
def test_a_clash_across_files_is_a_problem_that_names_both_agents(tmp_path, objects):
    for index, each in enumerate(objects):
        (tmp_path / f"{index}.yaml").write_text(yaml.safe_dump(each))
    done = a2a("render", tmp_path, code=1)
    [line] = done.stderr.splitlines()
    assert "1.yaml: b: spec.payments.accepts[0]: default/a takes the same payments" in line
    assert not done.stdout and "hunter2" not in line


@pytest.mark.parametrize(
    "objects",
    [
        [paid("a"), paid("b", "0.02")],
        [paid("a"), paid("a")],
        [paid("a", secret="one"), paid("b", secret="one")],
        [*ON_TWO_SECRETS, database("two", "postgresql://u:other@pg.default.svc:5432/shop\n", encoded=True)],
    ],
)
def test_agents_that_cannot_both_take_a_payment_are_rendered_but_not_vouched_for(objects):
    printed = a2a("render", "-f", "-", stdin=yaml.safe_dump_all(objects)).stdout
    assert "kind: Deployment" in printed and "SOLE_PAYEE" not in printed


def test_of_a_clusters_agents_the_newer_is_named():
    items = [paid("a", created="2026-02-01T00:00:00Z"), paid("b", created="2026-01-01T00:00:00Z")]
    done = a2a("render", "-f", "-", stdin=yaml.safe_dump({"kind": "List", "items": items}), code=1)
    assert "a: spec.payments.accepts[0]: default/b takes" in done.stderr
