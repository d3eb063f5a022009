"""The real schemas of HTTPRoute and DNSEndpoint, from packages that are generated from their CRDs."""

import json
import re
import subprocess

from support import ROOT


def http_route_errors(route):
    command = ["node", ROOT / "tests/js/check-http-route.js"]
    done = subprocess.run(command, input=json.dumps(route), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def dns_endpoint_spec():
    """Its OpenAPI schema, read from what scripts/fetch-schemas.sh left. Building that would take a second kube."""
    source = (ROOT / ".tools/schemas/dnsendpoints.rs").read_text()
    structs = dict(re.findall(r"pub struct (\w+) \{(.*?)\n\}", source, re.DOTALL))

    def schema(kind):
        if item := re.fullmatch(r"Vec<(.*)>", kind):
            return {"type": "array", "items": schema(item[1])}
        if value := re.fullmatch(r"BTreeMap<String, (.*)>", kind):
            return {"type": "object", "additionalProperties": schema(value[1])}
        if kind not in structs:
            return {"type": {"String": "string", "i64": "integer"}[kind]}
        fields = re.findall(r'(?:rename = "(\w+)")?\)\]\s+pub (\w+): Option<(.*)>,', structs[kind])
        return {"type": "object", "properties": {renamed or name: schema(inner) for renamed, name, inner in fields}}

    return schema("DnsEndpointSpec")
