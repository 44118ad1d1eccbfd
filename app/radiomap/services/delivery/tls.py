"""TLS verification for webhooks and MQTT."""

import os
import ssl

import httpx

from radiomap.domain.errors import Unavailable


def create_tls_context() -> ssl.SSLContext:
    """Return a context that verifies certificate chains and host names.

    It trusts the authorities in SSL_CERT_FILE, or else the public ones. Raises `Unavailable` if they cannot
    be loaded.
    """
    try:
        context = httpx.create_ssl_context()
    except OSError as error:
        source = "SSL_CERT_FILE" if os.environ.get("SSL_CERT_FILE") else "the certificate bundle"
        cause = "it contains no valid PEM certificate" if isinstance(error, ssl.SSLError) else error.strerror
        raise Unavailable(f"{source} cannot be loaded: {cause}") from None
    # Strict mode rejects an authority without the keyUsage extension, which mosquitto-tls(7) omits.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context
