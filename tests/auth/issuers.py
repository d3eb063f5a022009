"""Signing keys, tokens, and the real OpenID provider."""

import json
import subprocess
import time
import uuid

import httpx
import jwt
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from support import ROOT, TIMEOUT, wait_until
from support.server import reserve_port

AUDIENCE = "https://agents.example.com/a2a"
RULES = {"audiences": [AUDIENCE], "subjects": ["team-*"]}
SHARED_KEY = "a-shared-key-" + "0123456789abcdef" * 4


def claims(issuer, **changes):
    """Claims that pass RULES. A change to None leaves that claim out."""
    good = {"iss": issuer, "aud": AUDIENCE, "sub": "team-a", "exp": int(time.time()) + 3600}
    return {name: value for name, value in (good | changes).items() if value is not None}


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def status(sidecar, headers):
    """The HTTP status of a call that any known caller may make."""
    return attempt(sidecar, headers).status_code


def attempt(sidecar, headers):
    call = {"jsonrpc": "2.0", "id": 1, "method": "GetTask", "params": {"id": "no-such-task"}}
    return sidecar.http.post(sidecar.url, json=call, headers={"A2A-Version": "1.0", **headers})


def public_pem(key):
    return key.public_key().public_bytes(serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo)


class RsaKey:
    def __init__(self):
        self.id, self.private = uuid.uuid4().hex, rsa.generate_private_key(65537, 2048)

    def jwk(self, private=False):
        fields = jwt.algorithms.RSAAlgorithm.to_jwk(self.private if private else self.private.public_key(), True)
        return {name: value for name, value in fields.items() if name != "key_ops"} | {"kid": self.id}

    def sign(self, payload, **header):
        return jwt.encode(payload, self.private, "RS256", {"kid": self.id, **header})


class OidcProvider:
    """The npm package oidc-provider. It keeps its port when it restarts."""

    def __init__(self, directory):
        self._reservation, self.port = reserve_port()
        self.log_file, self.process = directory / "provider.log", None
        self.issuer = f"http://127.0.0.1:{self.port}"

    def start(self, *keys):
        """Publishes `keys`, and signs with the first."""
        self.stop()
        key_set = json.dumps({"keys": [key.jwk(private=True) for key in keys]})
        with self.log_file.open("wb") as log:
            command = ["node", ROOT / "tests/js/oidc-provider.js", str(self.port), key_set]
            self.process = subprocess.Popen(command, stdout=log, stderr=log)

        def listens():
            assert self.process.poll() is None, self.log_file.read_text()
            return "listening" in self.log_file.read_text()

        wait_until(listens, "oidc-provider to listen", timeout=90)
        return self

    def stop(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def token(self, client="team-a", resource=AUDIENCE, scope="agent:call"):
        form = {"grant_type": "client_credentials", "resource": resource, "scope": scope}
        options = {"auth": (client, "secret"), "timeout": TIMEOUT, "trust_env": False, "verify": False}
        response = httpx.post(f"{self.issuer}/token", data=form, **options)
        assert response.is_success, response.text
        return response.json()["access_token"]

    def key_fetches(self):
        return self.log_file.read_text().splitlines().count("/jwks")

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.stop()
        self._reservation.close()
