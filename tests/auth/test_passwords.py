"""`apiKey` and `basic`, their Secrets as people save them, and what the auth list tells callers."""

import base64
import shutil
import unicodedata

import pytest

from auth.issuers import RULES, SHARED_KEY, attempt, status
from support import reply, wait_until
from support.client import V1

SAVED = {
    "plain": lambda key: key.encode(),
    "echo": lambda key: f"{key}\n".encode(),
    "crlf": lambda key: f"{key}\r\n".encode(),
    "bom": lambda key: f"{key}\r\n".encode("utf-8-sig"),
    "utf-16": lambda key: f"{key}\r\n".encode("utf-16"),
    "blank-lines": lambda key: f"\n{key}\n\n".encode(),
    "commented": lambda key: f"# rotated in May\n#revoked\n{key}\n".encode(),
    "second-line": lambda key: f"first-{key}\r\n{key}\r\n".encode(),
    "old-mac": lambda key: f"first-{key}\r{key}\r".encode(),
}
NOT_CREDENTIALS = {
    "blank": " \n",
    "todo": "# none yet",
    "ca.crt": "-----BEGIN CERTIFICATE-----\nMIIB\n-----END CERTIFICATE-----\n",
    "config.json": '{\n"a": 1\n}',
    "plain~": "from-a-backup",
    "twin-a": "shared-by-two",
    "twin-b": "shared-by-two",
}


def basic(user, password):
    return {"Authorization": "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()}


@pytest.fixture(scope="module")
def sidecar(launch_shared):
    saved = {name: save(f"key-of-{name}") for name, save in SAVED.items()}
    auth = [{"apiKey": {"secretName": "saved"}}, {"basic": {"secretName": "users"}}]
    secrets = {"saved": saved | NOT_CREDENTIALS, "users": saved | {"zoe": "#café: au lait", "blank": ""}}
    return launch_shared({"auth": auth}, secrets=secrets)


@pytest.mark.parametrize("name", SAVED)
def test_a_secret_works_however_it_was_saved(sidecar, agent, name):
    for headers in [{"X-API-Key": f"key-of-{name}"}, basic(name, f"key-of-{name}")]:
        assert agent.runs_of(sidecar.client(None, headers).send("hi"))[0].a2a["caller"]["subject"] == name


@pytest.mark.parametrize(
    "headers",
    [
        *({"X-API-Key": key} for key in ["", "key-of-plai", "key-of-plainn", "KEY-OF-PLAIN", "plain", b"\xff"]),
        *({"X-API-Key": key} for key in ["# none yet", "# rotated in May", "#revoked", "revoked", "from-a-backup"]),
        *({"X-API-Key": key} for key in ["-----BEGIN CERTIFICATE-----", "{", "shared-by-two"]),
        basic("plain", "key-of-echo"),
        basic("blank", ""),
        basic("", ""),
        {"Authorization": "Basic !!!"},
        {"Authorization": "Bearer key-of-plain"},
    ],
    ids=str,
)
def test_anything_else_is_refused(sidecar, headers):
    assert status(sidecar, headers) == 401


def test_a_password_is_compared_in_normal_form(sidecar):
    assert status(sidecar, basic("zoe", unicodedata.normalize("NFD", "#café: au lait"))) == 200


def test_a_later_strategy_may_accept(sidecar):
    assert status(sidecar, {"X-API-Key": "wrong", **basic("plain", "key-of-plain")}) == 200


def test_keys_rotate_and_a_deleted_secret_revokes_them(launch):
    sidecar = launch(secrets={"keys": {"alice": "old"}})
    old, new = {"X-API-Key": "old"}, {"X-API-Key": "new"}
    task = sidecar.client(None, old).send("hi")
    sidecar.write_secret("keys", {"alice": "old\nnew\n"})
    wait_until(lambda: status(sidecar, new) == 200)
    assert status(sidecar, old) == 200
    sidecar.write_secret("keys", {"alice": "new"})
    wait_until(lambda: status(sidecar, old) == 401)
    assert reply(sidecar.client(None, new).get(task)) == "echo: hi"
    shutil.rmtree(sidecar.secrets_dir / "keys")
    wait_until(lambda: status(sidecar, new) == 401)


def test_spaces_around_a_password_or_shared_key_are_kept_and_named_in_the_log(launch):
    names = ["users", "clean-users", "jwt", "clean-jwt"]
    auth = [{"basic": {"secretName": name}} for name in names[:2]]
    auth += [{"jwtHmac": {"secretName": name, "issuer": "corp", **RULES}} for name in names[2:]]
    secrets = {name: {"ann": SHARED_KEY + ("\r\n" if "clean" in name else " \n")} for name in names}
    sidecar = launch({"auth": auth}, secrets=secrets)
    assert [line["secret"] for line in sidecar.logs(level="WARN") if "white space" in line["message"]] == [
        "users",
        "jwt",
    ]
    padded = base64.b64encode(f"ann:{SHARED_KEY} ".encode()).decode()
    assert sidecar.client(None, {"Authorization": f"Basic {padded}"}).post("ListTasks").status_code == 200


def test_a_missing_secret_stops_the_start(launch):
    done = launch({"auth": [{"basic": {"secretName": "absent"}}]}, start=False).run()
    assert done.returncode == 1
    assert "spec.auth[0].basic: Secret absent is missing" in done.stderr


def test_the_challenges_and_the_card_follow_the_list(launch):
    auth = [
        {"apiKey": {"secretName": "keys", "header": "X-Token"}},
        {"basic": {"secretName": "keys"}},
        *({"jwtHmac": {"issuer": issuer, "secretName": "jwt", **RULES}} for issuer in "ab"),
    ]
    sidecar = launch({"auth": auth}, secrets={"jwt": {"key": SHARED_KEY}})
    assert attempt(sidecar, {}).headers.get_list("www-authenticate") == [
        'ApiKey realm="a2a", header="x-token"',
        'Basic realm="a2a", charset="UTF-8"',
        'Bearer realm="a2a"',
    ]
    card = sidecar.card(V1).json()
    assert card["securitySchemes"] == {
        "apiKey": {"apiKeySecurityScheme": {"location": "header", "name": "X-Token"}},
        "basic": {"httpAuthSecurityScheme": {"scheme": "Basic"}},
        "bearer": {"httpAuthSecurityScheme": {"scheme": "Bearer"}},
    }
    assert card["securityRequirements"] == [{"schemes": {name: {"list": []}}} for name in ["apiKey", "basic", "bearer"]]
    assert sidecar.http.get(f"{sidecar.origin}/.well-known/oauth-protected-resource").status_code == 404


def test_the_card_s_schemes_can_be_overridden_and_none_makes_them_optional(launch):
    schemes = {"sso": {"openIdConnectSecurityScheme": {"openIdConnectUrl": "https://id.example.com/discovery"}}}
    auth = [{"apiKey": {"secretName": "keys"}}, {"none": {}}]
    sidecar = launch({"auth": auth, "card": {"securitySchemes": schemes}})
    card = sidecar.card(V1).json()
    assert card["securitySchemes"] == schemes
    assert card["securityRequirements"] == [{"schemes": {"sso": {"list": []}}}, {"schemes": {}}]
    assert (status(sidecar, {}), status(sidecar, {"X-API-Key": "wrong"})) == (200, 401)


@pytest.mark.parametrize(
    ("args", "env", "accepted"),
    [(["--dev"], {}, True), ([], {}, False), (["--dev"], {"KUBERNETES_SERVICE_HOST": "127.0.0.1"}, False)],
)
def test_local_dev_accepts_only_under_dev_outside_a_cluster(launch, args, env, accepted):
    response = attempt(launch({"auth": [{"localDev": {}}]}, args=args, env=env), {})
    assert (response.status_code, "only under --dev" in response.text) == (200 if accepted else 401, not accepted)
