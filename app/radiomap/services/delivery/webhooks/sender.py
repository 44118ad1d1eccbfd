"""Sends signed webhook requests, with protection against server-side request forgery (SSRF)."""

import asyncio
import socket
import ssl
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import cached_property
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address

import httpx
import standardwebhooks

from radiomap.domain.devices.webhook import Webhook
from radiomap.domain.errors import Unavailable
from radiomap.domain.validation import make_field_error
from radiomap.services.delivery.tls import create_tls_context

IpAddress = IPv4Address | IPv6Address
IpNetworks = Sequence[IPv4Network | IPv6Network]

# Their last 32 bits are an IPv4 address: mapped, translated, compatible, and NAT64.
_IPV4_EMBEDDING_NETWORKS = tuple(
    map(IPv6Network, ("::ffff:0:0/96", "::ffff:0:0:0/96", "::/96", "64:ff9b::/96"))
)
# The unspecified and loopback addresses lie in ::/96 but embed nothing. `is_unspecified` and `is_loopback`
# cannot identify them, because both also hold for IPv4-mapped addresses such as ::ffff:127.0.0.1.
_NATIVE_IPV6 = IPv6Network("::/127")
_GLOBAL_UNICAST = IPv6Network("2000::/3")
# `is_global` is true for these: anycast addresses in the IETF protocol assignments, and Azure's host agent.
_INTERNAL_NETWORKS = (IPv4Network("192.0.0.0/24"), IPv4Network("168.63.129.16/32"))


def is_address_allowed(address: IpAddress, allowed_networks: IpNetworks) -> bool:
    """Return whether `address`, or the IPv4 address that it embeds, is public or in `allowed_networks`."""
    effective_address = _extract_embedded_ipv4(address) or address
    return _is_public(effective_address) or any(effective_address in network for network in allowed_networks)


def _extract_embedded_ipv4(address: IpAddress) -> IPv4Address | None:
    """Return the IPv4 address to which packets for `address` are translated or tunneled, if any."""
    if isinstance(address, IPv4Address) or address in _NATIVE_IPV6:
        return None
    if any(address in network for network in _IPV4_EMBEDDING_NETWORKS):
        return IPv4Address(address.packed[-4:])
    if address.teredo:
        _server, client = address.teredo
        return client
    return address.sixtofour


def _is_public(address: IpAddress) -> bool:
    if isinstance(address, IPv6Address):
        return address.is_global and address in _GLOBAL_UNICAST
    is_internal = any(address in network for network in _INTERNAL_NETWORKS)
    return address.is_global and not address.is_multicast and not is_internal


# For a whole attempt. Standard Webhooks recommends 15 to 30 seconds.
REQUEST_TIMEOUT_S = 15
# Per address of a host, so that an unreachable address leaves time for the next.
_CONNECT_TIMEOUT_S = 5
# Bounds DNS resolution in the request that adds a webhook.
_VALIDATION_DNS_TIMEOUT_S = 2
_DNS_THREAD_COUNT = 32
# X509_V_ERR_HOSTNAME_MISMATCH and X509_V_ERR_IP_ADDRESS_MISMATCH, whose messages quote the URL's host.
_HOST_MISMATCH_CODES = (62, 64)
_ADDRESS_NOT_ALLOWED_MESSAGE = (
    "resolves to a private, loopback or reserved address; to allow that, "
    "the operator adds its network to RADIOMAP_WEBHOOK_NETWORKS"
)


class DeliveryError(Exception):
    """A failed attempt. Its message is shown and logged, so it quotes neither the URL nor the response."""

    def __init__(self, cause: str, retry_after_s: float = 0) -> None:
        super().__init__(cause)
        self.retry_after_s = retry_after_s


def parse_webhook_url(text: str) -> httpx.URL:
    """Parse `text` as an HTTP or HTTPS URL. Raises `InvalidInput` for the field `url`."""
    try:
        url = httpx.URL(text)
        # The resolver applies the same IDNA encoding, which rejects an empty or overlong label.
        host = url.raw_host.decode().encode("idna")
        is_port_valid = url.port is None or 0 < url.port < 2**16
        if url.scheme in ("http", "https") and url.host and b"%" not in host and is_port_valid:
            return url
    except httpx.InvalidURL, ValueError:
        pass
    raise make_field_error(("url",), "must be an http:// or https:// URL with a valid host and port")


def redact_password(text: str) -> str:
    url = httpx.URL(text)
    return str(url.copy_with(username=url.username, password="***")) if url.password else text


class WebhookSender:
    """Sends requests only to public addresses and to those in `allowed_networks`."""

    def __init__(self, allowed_networks: IpNetworks) -> None:
        self._allowed_networks = allowed_networks
        # A dedicated pool, so that slow DNS lookups do not occupy the threads that database work needs.
        self._dns_executor = ThreadPoolExecutor(_DNS_THREAD_COUNT, "webhook-dns")

    async def validate_url(self, url: str) -> None:
        """Raise `InvalidInput` if `url` is malformed or has no allowed address. An unresolved host passes."""
        with suppress(DeliveryError, TimeoutError):
            async with asyncio.timeout(_VALIDATION_DNS_TIMEOUT_S):
                if not await self._resolve_allowed_addresses(parse_webhook_url(url)):
                    raise make_field_error(("url",), _ADDRESS_NOT_ALLOWED_MESSAGE)

    async def send_message(self, webhook: Webhook, message_id: str, body: bytes) -> None:
        """POST the signed `body`. Raises `DeliveryError` unless the response has a 2xx status."""
        try:
            async with asyncio.timeout(REQUEST_TIMEOUT_S):
                response = await self._post_body(
                    parse_webhook_url(webhook.url), _build_headers(webhook, message_id, body), body
                )
        except TimeoutError:
            raise DeliveryError(f"the receiver did not answer within {REQUEST_TIMEOUT_S} seconds") from None
        except (httpx.TransportError, OSError) as error:
            raise DeliveryError(_describe_transport_error(error)) from None
        if not response.is_success:
            redirect_note = ", and redirects are not followed" if response.is_redirect else ""
            raise DeliveryError(
                f"the receiver answered {response.status_code}{redirect_note}", _parse_retry_after_s(response)
            )

    def close(self) -> None:
        self._dns_executor.shutdown(wait=False, cancel_futures=True)

    @cached_property
    def _tls_context(self) -> ssl.SSLContext:
        try:
            return create_tls_context()
        except Unavailable as error:
            raise DeliveryError(str(error)) from None

    async def _resolve_allowed_addresses(self, url: httpx.URL) -> list[IpAddress]:
        host = url.raw_host.decode()
        try:
            addresses = [ip_address(host)]
        except ValueError:
            addresses = await asyncio.get_running_loop().run_in_executor(
                self._dns_executor, _resolve_host, host
            )
        return [address for address in addresses if is_address_allowed(address, self._allowed_networks)]

    async def _post_body(self, url: httpx.URL, headers: dict[str, str], body: bytes) -> httpx.Response:
        addresses = await self._resolve_allowed_addresses(url)
        if not addresses:
            raise DeliveryError(f"the URL {_ADDRESS_NOT_ALLOWED_MESSAGE}")
        for address in addresses[:-1]:
            with suppress(httpx.ConnectError, httpx.ConnectTimeout):
                return await self._send_request(_build_request(url, address, headers, body))
        return await self._send_request(_build_request(url, addresses[-1], headers, body))

    async def _send_request(self, request: httpx.Request) -> httpx.Response:
        """Return the response's status and headers. Its body is never read.

        A bare transport, unlike a client, takes no proxy from the environment, follows no redirect and logs
        no URL. Each attempt has its own, since a pool would share a connection among hosts at one address.
        """
        # An http:// request gets a context without authorities, so that it does not depend on SSL_CERT_FILE.
        context = (
            self._tls_context if request.url.scheme == "https" else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        )
        async with httpx.AsyncHTTPTransport(verify=context) as transport:
            response = await transport.handle_async_request(request)
            await response.aclose()
            return response


def _resolve_host(host: str) -> list[IpAddress]:
    try:
        address_infos = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except OSError:
        raise DeliveryError("the receiver's host name does not resolve") from None
    return list(dict.fromkeys(ip_address(socket_address[0]) for *_, socket_address in address_infos))


def _build_headers(webhook: Webhook, message_id: str, body: bytes) -> dict[str, str]:
    now = datetime.now(UTC)
    return {
        "content-type": "application/json",
        "user-agent": "radiomap",
        "webhook-id": message_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": standardwebhooks.Webhook(webhook.secret).sign(message_id, now, body.decode()),
    }


def _build_request(url: httpx.URL, address: IpAddress, headers: dict[str, str], body: bytes) -> httpx.Request:
    """Build a request to `address`, avoiding a second DNS lookup. `Host` and TLS use the URL's host name."""
    request = httpx.Request(
        "POST",
        url.copy_with(host=str(address)),
        headers={"host": url.netloc.decode(), **headers},
        content=body,
        extensions={"sni_hostname": url.raw_host.decode(), "timeout": {"connect": _CONNECT_TIMEOUT_S}},
    )
    return next(httpx.BasicAuth(url.username, url.password).auth_flow(request)) if url.userinfo else request


def _describe_transport_error(error: BaseException) -> str:
    cause: BaseException | None = error
    while cause is not None:
        if isinstance(cause, ssl.SSLCertVerificationError):
            if cause.verify_code in _HOST_MISMATCH_CODES:
                return "the receiver's certificate is not valid for the URL's host"
            return f"the receiver's certificate failed verification: {cause.verify_message}"
        if isinstance(cause, ssl.SSLError) and cause.errno == ssl.SSL_ERROR_SSL:
            return f"the TLS handshake with the receiver failed: {cause.reason}"
        cause = cause.__cause__ or cause.__context__
    if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout):
        return "the connection to the receiver failed"
    return "the receiver closed the connection without a valid HTTP response"


def _parse_retry_after_s(response: httpx.Response) -> float:
    """Return the delay that `Retry-After` gives as seconds or as an HTTP date, or 0 if it is invalid."""
    value = response.headers.get("retry-after", "")
    if value.isdecimal():
        return float(value)
    retry_at = _parse_http_date(value)
    # The response's `Date` is from the same clock, so the difference is free of clock skew.
    now = _parse_http_date(response.headers.get("date", "")) or datetime.now(UTC)
    return max((retry_at - now).total_seconds(), 0) if retry_at else 0


def _parse_http_date(text: str) -> datetime | None:
    try:
        parsed = parsedate_to_datetime(text)
    except ValueError, OverflowError:
        return None
    # The asctime format has no time zone, and means UTC.
    return parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC)
