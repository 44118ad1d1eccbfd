"""Filters over a site's stored scans."""

from collections.abc import Sequence
from typing import NamedTuple

from radiomap.domain.access import Key


class ScanSelection(NamedTuple):
    """A conjunction of filters. A scan matches a field if it has any of the field's values.

    Labels match case-insensitively. `since` and `until` are inclusive Unix times in seconds.
    """

    id: Sequence[str] = ()
    import_id: Sequence[str] = ()
    survey: Sequence[str] = ()
    device: Sequence[str] = ()
    building: Sequence[str] = ()
    floor: Sequence[str] = ()
    room: Sequence[str] = ()
    x: Sequence[float] = ()
    y: Sequence[float] = ()
    latitude: Sequence[float] = ()
    longitude: Sequence[float] = ()
    # Fields that must be null.
    without: Sequence[str] = ()
    since: float | None = None
    until: float | None = None
    # Excludes scans that were stored or relabeled after this site revision.
    max_revision: int | None = None
    # Excludes scans of other devices. Scans without a device still match.
    own_device: str | None = None
    # Selects, or excludes, the scans of walks that have neither coordinates nor a room.
    is_unplaced: bool | None = None

    @property
    def has_filter(self) -> bool:
        """Whether any field is set other than `max_revision` and `own_device`, which only restrict."""
        return self._replace(max_revision=None, own_device=None) != ScanSelection()

    def restrict_to_principal(self, key: Key) -> ScanSelection:
        """Restrict the selection to the device bound to `key`. Raises `Forbidden` if it names another."""
        for device in self.device:
            key.require_device(device)
        return self._replace(own_device=key.device)
