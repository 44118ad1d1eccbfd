"""The HTTP client through which commands call a running service."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from radiomap.domain.errors import Conflict, InvalidInput, NotFound, RadiomapError, Unauthorized, Unavailable

if TYPE_CHECKING:
    import httpx

DEFAULT_URL = "http://127.0.0.1:8000"
CONNECT_TIMEOUT_S = 10
# The largest import or report takes minutes.
RESPONSE_TIMEOUT_S = 1800
_ERROR_BY_STATUS = {404: NotFound, 409: Conflict, 429: Unavailable, 503: Unavailable}


def quote_path_segment(name: str) -> str:
    """Percent-encode `name` as one path segment.

    HTTP clients and proxies resolve "." and "..", some even if encoded, which would change the route. Those
    names get a leading space, which the server strips.
    """
    return quote(f" {name}" if name in (".", "..") else name, safe="", errors="replace")


def drop_none_values(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


class ApiClient:
    """Calls the service at RADIOMAP_URL with RADIOMAP_KEY, and raises its errors as `RadiomapError`."""

    def __init__(self) -> None:
        import httpx

        url = os.environ.get("RADIOMAP_URL") or DEFAULT_URL
        key = os.environ.get("RADIOMAP_KEY", "").strip()
        if not key:
            raise Unauthorized(
                "set RADIOMAP_KEY to a key: the one that `radiomap serve` showed at its first start, "
                "or a new one from `radiomap keys create`"
            )
        if not key.isprintable():
            raise InvalidInput("RADIOMAP_KEY contains a non-printable character; copy the key again")
        if not url.startswith(("http://", "https://")):
            raise InvalidInput(f"RADIOMAP_URL must be a URL such as {DEFAULT_URL}")
        try:
            self._http = httpx.Client(
                base_url=url,
                headers={b"Authorization": f"Bearer {key}".encode()},
                timeout=httpx.Timeout(RESPONSE_TIMEOUT_S, connect=CONNECT_TIMEOUT_S),
            )
        except httpx.InvalidURL as error:
            raise InvalidInput(f"RADIOMAP_URL: {error}") from None
        self._address = self._http.base_url.netloc.decode()

    @contextmanager
    def _translate_transport_errors(self) -> Iterator[None]:
        import httpx

        try:
            yield
        except httpx.TransportError as error:
            raise Unavailable(
                f"cannot reach a server at {self._address} ({error or type(error).__name__}). "
                "Start one with `radiomap serve`, or set RADIOMAP_URL."
            ) from None

    def _parse_response(self, response: httpx.Response) -> Any:
        """Return the JSON body, or raise the error that it describes. A no-fix is a result, not an error."""
        if response.status_code == 204:
            return None
        if "json" not in response.headers.get("content-type", ""):
            raise Unavailable(
                f"{self._address} answered with status {response.status_code} and a body that is not JSON; "
                "check that RADIOMAP_URL points to a radiomap server"
            )
        content = response.json()
        if response.is_success or content.get("code") == "no_fix":
            return content
        error_type = _ERROR_BY_STATUS.get(response.status_code, RadiomapError)
        raise error_type(content.get("detail", f"the server answered with status {response.status_code}"))

    def request_json(
        self, method: str, path: str, params: Mapping[str, Any] | None = None, **request_options: Any
    ) -> Any:
        """Send a request and return its JSON body, or None for status 204. None `params` are omitted."""
        with self._translate_transport_errors():
            return self._parse_response(
                self._http.request(method, path, params=drop_none_values(params or {}), **request_options)
            )

    @contextmanager
    def stream_download(self, path: str, params: Mapping[str, Any]) -> Iterator[Iterator[bytes]]:
        """Send a GET request, and provide the chunks of the response body."""
        with self._translate_transport_errors(), self._http.stream("GET", path, params=params) as response:
            if not response.is_success:
                response.read()
                self._parse_response(response)
            yield response.iter_bytes()

    def resolve_site_path(self, site: str | None) -> str:
        """Return the URL path of `site`. None means the key's bound site, or else the only site."""
        return f"/v1/sites/{quote_path_segment(self._find_default_site() if site is None else site)}"

    def _find_default_site(self) -> str:
        key = self.request_json("GET", "/v1/keys/self")
        if key["site"]:
            return str(key["site"])
        listing_scopes = {"read", "admin"} & set(key["scopes"])
        names: list[str] = (
            [site["site"] for site in self.request_json("GET", "/v1/sites")["sites"]]
            if listing_scopes
            else []
        )
        if len(names) != 1:
            raise InvalidInput("name the site with --site" + (f": {', '.join(names[:20])}" if names else ""))
        return names[0]


def request_site_json(
    method: str, site: str | None, path: str, params: Mapping[str, Any] | None = None, **request_options: Any
) -> Any:
    """Send one request with a new client. `path` is relative to the URL of `site`."""
    client = ApiClient()
    return client.request_json(method, client.resolve_site_path(site) + path, params, **request_options)
