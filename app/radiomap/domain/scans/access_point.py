"""Access point names: normalization, placeholder addresses and the `_nomap` opt-out."""

import re
from collections.abc import Sequence
from operator import itemgetter
from typing import Any

from radiomap.domain.limits import MAX_ACCESS_POINT_NAME_LENGTH
from radiomap.domain.validation import UNPRINTABLE_PATTERN, sanitize_text

# Addresses that drivers and privacy filters report instead of the real one.
PLACEHOLDER_MAC_ADDRESSES = frozenset({"00:00:00:00:00:00", "ff:ff:ff:ff:ff:ff", "02:00:00:00:00:00"})

# Prefix of the names of Bluetooth beacons.
BEACON_PREFIX = "ble:"

_OPT_OUT_SUFFIX = "_nomap"

_MAX_CACHED_NAMES = 131_072
_name_cache: dict[str, str] = {}

# Some tools omit an octet's leading zero.
_MAC_OCTETS_PATTERN = re.compile(r"[0-9a-f]{1,2}([:.\- ])[0-9a-f]{1,2}(?:\1[0-9a-f]{1,2}){4}")
_MAC_GROUPS_PATTERN = re.compile(r"[0-9a-f]{4}([:.-]?)[0-9a-f]{4}\1[0-9a-f]{4}|[0-9a-f]{6}[:-][0-9a-f]{6}")


def parse_mac_address(name: str) -> str | None:
    """Return `name` as a lowercase, colon-separated MAC address, or None if it is not one."""
    # pywifi ends an address with a colon.
    name = name.strip().lower().removesuffix(":")
    if match := _MAC_OCTETS_PATTERN.fullmatch(name):
        return ":".join(octet.zfill(2) for octet in name.split(match[1]))
    if _MAC_GROUPS_PATTERN.fullmatch(name):
        return bytes.fromhex(re.sub("[:.-]", "", name)).hex(":")
    return None


def normalize_access_point_name(name: str) -> str:
    """Return the canonical form of `name`: stripped, lowercase, and with colons in a MAC address.

    Results are cached. Raises ValueError if `name` is empty, too long or unprintable.
    """
    if (normalized := _name_cache.get(name)) is None:
        if len(_name_cache) >= _MAX_CACHED_NAMES:
            _name_cache.clear()
        normalized = _name_cache[name] = _normalize_name(name)
    return normalized


def normalize_access_point_names(names: Sequence[str]) -> list[str]:
    """Apply `normalize_access_point_name` to each of `names`.

    A scan has hundreds of names, nearly all cached, so one `itemgetter` call looks them all up.
    """
    try:
        return (
            list(itemgetter(*names)(_name_cache))
            if len(names) > 1
            else list(map(normalize_access_point_name, names))
        )
    except KeyError:
        return [_name_cache.get(name) or normalize_access_point_name(name) for name in names]


def _normalize_name(name: str) -> str:
    cleaned = name.strip().lower()
    if max(len(name), len(cleaned)) > MAX_ACCESS_POINT_NAME_LENGTH:
        raise ValueError(f"an access point's name is longer than {MAX_ACCESS_POINT_NAME_LENGTH} characters")
    if not cleaned:
        raise ValueError("an access point's name is empty")
    if UNPRINTABLE_PATTERN.search(cleaned):
        raise ValueError(
            f"access point '{sanitize_text(name)}' contains a control character or a lone surrogate"
        )
    if cleaned.startswith(BEACON_PREFIX) and (mac := parse_mac_address(cleaned.removeprefix(BEACON_PREFIX))):
        return BEACON_PREFIX + mac
    return parse_mac_address(cleaned) or cleaned


def is_opted_out(network_name: object) -> bool:
    """Return whether the SSID `network_name` ends in `_nomap`, so its readings must not be stored."""
    return isinstance(network_name, str) and network_name.rstrip().lower().endswith(_OPT_OUT_SUFFIX)


def may_contain_opt_out(network_names: list[Any]) -> bool:
    """Prefilter for `is_opted_out`: one substring search over all `network_names`.

    False means that no network opts out.
    """
    try:
        return _OPT_OUT_SUFFIX in "".join(network_names).lower()
    except TypeError:
        return True
