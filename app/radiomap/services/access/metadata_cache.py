"""The in-memory copy of the keys, sites and captures, so that locating never queries the database."""

import time
from contextlib import suppress

from radiomap.domain.access import Key, Token
from radiomap.domain.devices.device import Capture
from radiomap.domain.errors import Unauthorized, Unavailable
from radiomap.domain.sites.site import Site, make_site_not_found_error
from radiomap.domain.validation import normalize_label
from radiomap.services.access.keyring import create_operator_keyring, make_unknown_key_error
from radiomap.services.notifier import INITIAL_TOKEN, ChangeNotifier
from radiomap.services.settings import Settings
from radiomap.storage import keys, sites
from radiomap.storage.changes import ChangeToken
from radiomap.storage.database import Connection
from radiomap.storage.devices import captures

# Above this many changed sites, one query for all sites is cheaper than one query per site.
_MAX_SINGLE_SITE_QUERIES = 20


class MetadataCache:
    """Reloads each of its parts when `notifier` detects a change to it.

    `sites` is keyed by slug, and `captures` by site id and device: one of each device's active ones.
    """

    def __init__(self, settings: Settings, notifier: ChangeNotifier) -> None:
        self._notifier = notifier
        self._operator_keyring = create_operator_keyring(settings.admin_key)
        self._keyring = self._operator_keyring
        self._loaded_token = INITIAL_TOKEN
        self.sites: dict[str, Site] = {}
        self.captures: dict[tuple[int, str], Capture] = {}
        notifier.add_loader(self._load_changes)

    @property
    def database_error(self) -> Unavailable | None:
        """The failure of the last poll. While there is one, the cache may be stale."""
        return self._notifier.database_error

    def find_cached_key(self, secret: bytes) -> Key | None:
        """Return the key or token that `secret` authenticates, without querying the database."""
        return self._keyring.find_principal(secret)

    async def authenticate(self, secret: bytes) -> Key:
        """Return the key or token for `secret`, or raise `Unauthorized`.

        A cache miss refreshes first, because another process may just have created the key.
        """
        if self.find_cached_key(secret) is None:
            await self.try_refresh()
        key = self.find_cached_key(secret)
        if key is None:
            raise make_unknown_key_error()
        return key

    def require_valid_key(self, key: Key) -> None:
        """Raise `Unauthorized` if `key` is revoked or has expired."""
        self._keyring.require_valid_key(key)

    def is_key_valid(self, key: Key) -> bool:
        """Return False if `key` is revoked or has expired."""
        try:
            self.require_valid_key(key)
        except Unauthorized:
            return False
        return True

    def has_public_key(self, key_id: str) -> bool:
        return self._keyring.has_public_key(key_id)

    def sign_token(self, token: Token, key_secret: bytes) -> str:
        return self._keyring.sign_token(token, key_secret)

    def has_site(self, site: Site) -> bool:
        """Return False if `site` was deleted, even if a new site has the same slug."""
        cached_site = self.sites.get(site.slug)
        return cached_site is not None and cached_site.id == site.id

    async def get_site(self, name: str) -> Site:
        """Return the site called `name`, refreshing on a cache miss. Raises `NotFound`."""
        if normalize_label(name) not in self.sites:
            await self.refresh()
        site = self.sites.get(normalize_label(name))
        if site is None:
            raise make_site_not_found_error(name)
        return site

    async def refresh(self) -> None:
        """Load everything that was committed before this call. Raises `Unavailable`."""
        await self._notifier.refresh()

    async def try_refresh(self) -> None:
        """Refresh for a caller that can use stale data. During an outage, return immediately."""
        if self.database_error is None:
            with suppress(Unavailable):
                await self.refresh()

    def _load_changes(self, connection: Connection, token: ChangeToken) -> None:
        """Runs in the notifier's thread. It only replaces attributes, so the event loop needs no lock."""
        if token.keys_version != self._loaded_token.keys_version:
            self._keyring = self._operator_keyring.copy_with_keys(keys.list_stored_keys(connection))
            self._loaded_token = self._loaded_token._replace(keys_version=token.keys_version)
        if token.sites != self._loaded_token.sites:
            self.sites = {site.slug: site for site in self._load_sites(connection)}
            self._loaded_token = self._loaded_token._replace(sites=token.sites)
        if token.captures != self._loaded_token.captures:
            active_captures = captures.list_captures_ending_after(connection, time.time())
            self.captures = {(capture.site_id, capture.device): capture for capture in active_captures}
            self._loaded_token = self._loaded_token._replace(captures=token.captures)

    def _load_sites(self, connection: Connection) -> list[Site]:
        revisions = sites.get_revisions(connection)
        unchanged_sites = [site for site in self.sites.values() if revisions.get(site.id) == site.revision]
        changed_ids = revisions.keys() - {site.id for site in unchanged_sites}
        if len(changed_ids) > _MAX_SINGLE_SITE_QUERIES:
            return sites.list_sites(connection)
        return unchanged_sites + [sites.get_site_by_id(connection, site_id) for site_id in changed_ids]
