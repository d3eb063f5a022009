"""A stand-in for the Global A2A Registry, whose server is not public.

It follows the documented API, fetches each submitted card over HTTPS and looks up the TXT record with dig. The
shapes of its replies are guesses. /console stands for what a person does in the real registry's console.
It needs only the standard library, so that it can run in a Pod: registry.py PORT DNS_PORT CA_FILE
"""

import http.client
import json
import socket
import ssl
import subprocess
import sys
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

EXTENSION = "https://a2a-registry.org/extensions/registry/v1"


def card_errors(card):
    """What the registry's validator counts as an error, and the rules of its extension."""
    errors = [f"{field} is missing" for field in ["name", "description", "version", "skills"] if not card.get(field)]
    if not card.get("supportedInterfaces"):
        errors.append("supportedInterfaces is missing")
    if "preferredTransport" in card:
        errors.append("preferredTransport is from 0.3")
    if "stateTransitionHistory" in card.get("capabilities", {}):
        errors.append("stateTransitionHistory is from 0.3")
    if (extension := registry_extension(card)) is not None:
        if extension.get("required"):
            errors.append("the registry's extension must not be required")
        if not all(rail.get("network") for rail in payment(card).get("rails", [])):
            errors.append("a rail has no network")
    return errors


def registry_extension(card):
    return next((each for each in card.get("capabilities", {}).get("extensions", []) if each["uri"] == EXTENSION), None)


def payment(card):
    """What the registry's payment filters read."""
    return (registry_extension(card) or {}).get("params", {}).get("payment", {})


class Registry(ThreadingHTTPServer):
    def __init__(self, port, dns_port, ca_file):
        super().__init__(("", int(port)), Handler)
        self.dns_port, self.tls = dns_port, ssl.create_default_context(cafile=ca_file)
        self.listings, self.verified_domains, self.outage = {}, set(), None
        self.submissions, self.reads = [], 0

    def dig(self, name, kind):
        command = ["dig", "+short", "+tcp", "@127.0.0.1", "-p", self.dns_port, "-t", kind, "-q", name]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()

    def fetch(self, url):
        url = urlsplit(url)
        address = (self.dig(url.hostname, "A")[0], url.port or 443)
        connection = http.client.HTTPConnection(url.netloc)
        with self.tls.wrap_socket(socket.create_connection(address, 10), server_hostname=url.hostname) as tls:
            connection.sock = tls
            connection.request("GET", url.path)
            return json.load(connection.getresponse())

    def ingest(self, url):
        try:
            card = self.fetch(url)
        except (OSError, ValueError, IndexError) as error:
            return 503, {"success": False, "error": f"cannot fetch the card: {error}"}
        if errors := card_errors(card):
            return 422, {"success": False, "error": "; ".join(errors)}
        self.submissions.append(url)
        listing = self.listings.setdefault(url, {"id": str(uuid.uuid4()), "manifestUrl": url})
        listing |= {"displayName": card["name"], "description": card["description"], "payment": payment(card)}
        return 200, {"success": True, "agent": self.shown(listing)}

    def verify(self, domain, token):
        found = f'"a2a-registry-verify={token}"' in self.dig(domain, "TXT")
        if found:
            self.verified_domains.add(domain)
        return 200, {"verified": found}

    def shown(self, listing):
        host = urlsplit(listing["manifestUrl"]).hostname
        verified = any(f".{host}".endswith(f".{domain}") for domain in self.verified_domains)
        return listing | {"isVerified": verified, "verification_level": "verified" if verified else "unclaimed"}

    def answer(self, method, url, body):
        listings = [self.shown(listing) for listing in list(self.listings.values())]
        match method, url.path.split("/")[1:]:
            case "POST", ["console", "verify"]:
                return self.verify(body["domain"], body["token"])
            case "POST", ["console", "outage"]:
                self.outage = body["status"]
                return 200, {}
            case "GET", ["console", "submissions"]:
                return 200, self.submissions
            case "GET", ["console", "reads"]:
                return 200, self.reads
            case _ if self.outage:
                return self.outage, {"error": "outage"}
            case "POST", ["public", "ingest"]:
                return self.ingest(body["manifestUrl"])
            case "GET", ["public", "agents"]:
                text = parse_qs(url.query).get("q", [""])[0].lower()
                found = [each for each in listings if text in f"{each['displayName']} {each['description']}".lower()]
                return 200, {"agents": found, "total": len(found)}
            case "GET", ["public", "agents", wanted] if found := [each for each in listings if each["id"] == wanted]:
                self.reads += 1
                return 200, {"agent": found[0]}
        return 404, {"error": "not found"}


class Handler(BaseHTTPRequestHandler):
    def serve(self):
        body = json.loads(self.rfile.read(int(self.headers.get("content-length", 0))) or "null")
        status, reply = self.server.answer(self.command, urlsplit(self.path), body)
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    do_GET = do_POST = serve


if __name__ == "__main__":
    Registry(*sys.argv[1:]).serve_forever()
