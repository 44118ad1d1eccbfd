"""Pack a scan's readings into a few buffers, and look up access point names in bulk.

Unpacked, a phone's scan is about a thousand Python objects. Those of queued requests would evict the radio
map from the CPU cache.
"""

import struct
from array import array
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from radiomap.domain.limits import MAX_READINGS
from radiomap.domain.scans.access_point import PLACEHOLDER_MAC_ADDRESSES
from radiomap.domain.scans.signals import (
    MAX_RSSI_DBM,
    MIN_RSSI_DBM,
    Signals,
    collapse_missing_values,
    make_signals,
)
from radiomap.positioning.compiled import BoolArray, IntArray, compiled, compiled_with_gil

NAME_TERMINATOR = ord("\n")
# Packing a scan of fewer readings saves no time.
MIN_PACKED_READING_COUNT = 8

_MAC_WIDTH = len("00:00:00:00:00:00\n")
# The encoded names of a scan of MAX_READINGS readings, with 0 for any hexadecimal digit.
_MAC_PATTERN = np.frombuffer(b"\0\0:\0\0:\0\0:\0\0:\0\0:\0\0\n" * MAX_READINGS, np.uint8)
_PLACEHOLDER_NAMES = np.frombuffer(
    "".join(f"{name}\n" for name in sorted(PLACEHOLDER_MAC_ADDRESSES)).encode(), np.uint8
)


class PackedNames(Sequence[str]):
    """A sequence of MAC addresses stored as one buffer, and decoded only on first access."""

    def __init__(self, text: bytes) -> None:
        """`text` holds MAC addresses, each terminated by a newline."""
        self.text = text

    def __len__(self) -> int:
        return len(self.text) // _MAC_WIDTH

    def __getitem__(self, index: Any) -> Any:
        return self._names[index]

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    @cached_property
    def _names(self) -> list[str]:
        return self.text.decode().splitlines()


def encode_names(names: Sequence[str]) -> bytes:
    """Encode `names` as UTF-8, each terminated by a newline."""
    if type(names) is PackedNames:
        return names.text
    return ("\n".join(names) + "\n").encode(errors="replace") if names else b""


def pack_doubles(values: Sequence[Any]) -> array[float]:
    """Convert `values` to doubles with `struct`, which is several times faster than `array` or NumPy."""
    return values if type(values) is array else array("d", _get_pack_function(len(values))(*values))


@lru_cache(maxsize=1024)
def _get_pack_function(count: int) -> Callable[..., bytes]:
    return struct.Struct(f"{count}d").pack


def pack_signals(
    names: Sequence[str],
    rssi: Sequence[float],
    ages_ms: Sequence[float | None] | None = None,
    frequencies: Sequence[float | None] | None = None,
    distances_m: Sequence[float | None] | None = None,
) -> Signals:
    """Return the equivalent of `make_signals`, packed if the readings need no normalization."""
    if len(names) >= MIN_PACKED_READING_COUNT and len(names[0]) + 1 == _MAC_WIDTH:
        text, packed_rssi = encode_names(names), pack_doubles(rssi)
        if _is_normalized(text, packed_rssi):
            return Signals(
                PackedNames(text),
                packed_rssi,
                _pack_if_complete(ages_ms),
                _pack_if_complete(frequencies),
                (),
                _pack_if_complete(distances_m),
            )
    return make_signals(names, rssi, ages_ms, frequencies, distances_m)


def _pack_if_complete(values: Sequence[float | None] | None) -> Sequence[float | None] | None:
    try:
        return pack_doubles(values) if values else None
    except struct.error:
        return collapse_missing_values(values)


@compiled_with_gil
def _is_normalized(text: bytes, rssi: Sequence[float]) -> bool:
    """Return whether `text` holds only distinct canonical MAC addresses, each with a valid `rssi`."""
    if len(text) != _MAC_WIDTH * len(rssi) or len(rssi) > MAX_READINGS or not _is_mac_address_list(text):
        return False
    for value in rssi:
        if not MIN_RSSI_DBM <= value < MAX_RSSI_DBM:
            return False
    return _are_distinct_without_placeholders(_hash_names(text, len(rssi)))


@compiled
def _are_distinct_without_placeholders(hashes: IntArray) -> bool:
    """Compare all pairs. Vectorized, that is faster than a set at the size of a scan."""
    match_count = 0
    for index, name_hash in enumerate(hashes):
        for other in range(index):
            match_count += hashes[other] == name_hash
    for placeholder_hash in _hash_names(_PLACEHOLDER_NAMES, len(_PLACEHOLDER_NAMES) // _MAC_WIDTH):
        for name_hash in hashes:
            match_count += name_hash == placeholder_hash
    return match_count == 0


@compiled
def _is_mac_address_list(text: bytes) -> bool:
    has_mismatch = np.uint8(0)
    for index in range(len(text)):
        byte, expected = text[index], _MAC_PATTERN[index]
        is_digit = (np.uint8(byte - ord("0")) < 10) | (np.uint8(byte - ord("a")) < 6)
        has_mismatch = np.uint8(has_mismatch | ((not is_digit) if expected == 0 else byte != expected))
    return not has_mismatch


# The constants of the 64-bit FNV-1a hash.
_FNV_OFFSET_BASIS, _FNV_PRIME = np.uint64(0xCBF29CE484222325), np.uint64(0x100000001B3)


class AccessPointNameIndex:
    """Maps names to indices by binary search over 64-bit hashes, whose collisions are negligible here."""

    def __init__(
        self, index_by_name: Mapping[str, int], missing_index: int, is_included: BoolArray | None = None
    ) -> None:
        """Any other name maps to `missing_index`, as does one whose index is False in `is_included`."""
        indices = np.fromiter(index_by_name.values(), np.int32)
        if is_included is not None:
            indices = np.where(is_included[indices], indices, np.int32(missing_index))
        hashes = _hash_names(encode_names(list(index_by_name)), len(index_by_name))
        order = np.argsort(hashes)
        # The last entry holds `missing_index`, and keeps the arrays from being empty.
        self._hashes = np.append(hashes[order], np.uint64(2**64 - 1))
        self._indices = np.append(indices[order], np.int32(missing_index))
        self.nbytes = self._hashes.nbytes + self._indices.nbytes

    def look_up_indices(self, scans: Sequence[Sequence[str]]) -> IntArray:
        """Return the access point index of every name in `scans`, concatenated."""
        text, count = b"".join(map(encode_names, scans)), sum(map(len, scans))
        return _search_names(text, count, self._hashes, self._indices)


@compiled
def _hash_names(text: bytes | IntArray, count: int) -> IntArray:
    hashes, name_count, state = np.zeros(count, np.uint64), 0, _FNV_OFFSET_BASIS
    for index in range(len(text)):
        if text[index] != NAME_TERMINATOR:
            state = (state ^ np.uint64(text[index])) * _FNV_PRIME
        elif name_count < count:
            hashes[name_count], name_count, state = state, name_count + 1, _FNV_OFFSET_BASIS
    return hashes


@compiled
def _search_names(text: bytes, count: int, sorted_hashes: IntArray, sorted_indices: IntArray) -> IntArray:
    """Bisect for all names in lockstep. `np.searchsorted` mispredicts a branch at every other step."""
    hashes, positions = _hash_names(text, count), np.zeros(count, np.uint64)
    length = len(sorted_hashes)
    while length > 1:
        half = length // 2
        for index in range(count):
            is_right = sorted_hashes[positions[index] + np.uint64(half)] <= hashes[index]
            positions[index] += np.uint64(half * is_right)
        length -= half
    indices = np.empty(count, np.int32)
    for index, position in enumerate(positions):
        indices[index] = (
            sorted_indices[position] if sorted_hashes[position] == hashes[index] else sorted_indices[-1]
        )
    return indices
