"""A throwaway certificate authority."""

import datetime
import ipaddress
import ssl

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

AUTHORITY = x509.Name.from_rfc4514_string("CN=test authority")
LOOPBACK = x509.SubjectAlternativeName([x509.DNSName("localhost"), x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])


class Authority:
    """Keeps its own certificate in `file`, which is `directory`/ca.crt."""

    def __init__(self, directory):
        self.directory, self.file = directory, directory / "ca.crt"
        self._key = ec.generate_private_key(ec.SECP256R1())
        self.file.write_bytes(self._sign(AUTHORITY, self._key, x509.BasicConstraints(ca=True, path_length=None)))

    def _sign(self, subject, key, extension):
        now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
        builder = x509.CertificateBuilder(AUTHORITY, subject, key.public_key(), x509.random_serial_number())
        builder = (
            builder.not_valid_before(now - day).not_valid_after(now + day).add_extension(extension, critical=False)
        )
        return builder.sign(self._key, hashes.SHA256()).public_bytes(Encoding.PEM)

    def issue(self, name="server"):
        """The values of a TLS Secret for loopback. They are also saved in the directory, under their keys."""
        key = ec.generate_private_key(ec.SECP256R1())
        values = {
            "tls.crt": self._sign(x509.Name.from_rfc4514_string(f"CN={name}"), key, LOOPBACK),
            "tls.key": key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()),
        }
        for file, value in values.items():
            (self.directory / file).write_bytes(value)
        return values

    def server_context(self):
        self.issue()
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.directory / "tls.crt", self.directory / "tls.key")
        return context

    def client_context(self):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.load_verify_locations(self.file)
        return context
