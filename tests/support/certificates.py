"""Certificates for a TLS server on loopback."""

import ssl
import subprocess

from tests.support.programs import require_program


class SelfSignedCertificate:
    def __init__(self, directory, subject):
        """`subject` is `DNS:name` or `IP:address`."""
        self.path, self.key_path = directory / "certificate.pem", directory / "key.pem"
        subprocess.run(
            [
                *(require_program("openssl"), "req", "-x509", "-nodes", "-days", "1", "-subj", "/CN=test"),
                *("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1"),
                *("-addext", f"subjectAltName={subject}", "-out", self.path, "-keyout", self.key_path),
            ],
            check=True,
            capture_output=True,
        )

    def create_server_context(self):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.path, self.key_path)
        return context


class MosquittoRecipeCertificate(SelfSignedCertificate):
    """Made as in mosquitto-tls(7): the authority has no keyUsage, and `host` is only the common name."""

    def __init__(self, directory, host):
        self.path, self.key_path = directory / "server.crt", directory / "server.key"
        self.authority_path = directory / "ca.crt"
        for arguments in (
            "req -new -x509 -days 1 -extensions v3_ca -keyout ca.key -out ca.crt -nodes -subj /CN=authority",
            "genrsa -out server.key 2048",
            f"req -out server.csr -key server.key -new -subj /CN={host}",
            "x509 -req -in server.csr -CA ca.crt -CAkey ca.key -CAcreateserial -out server.crt -days 1",
        ):
            command = [require_program("openssl"), *arguments.split()]
            subprocess.run(command, cwd=directory, check=True, capture_output=True)
