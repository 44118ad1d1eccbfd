"""Applies a change of a site's zones or labels to its devices, in the transaction that makes the change."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from radiomap.domain.scans.selection import ScanSelection
from radiomap.domain.sites.location import Origin
from radiomap.domain.sites.site import Site
from radiomap.domain.sites.zone import ZoneFeature, build_zones
from radiomap.services.devices.area_changes import (
    AreaChange,
    AreaMapping,
    LabelTuple,
    map_label_changes,
    map_zone_changes,
)
from radiomap.services.devices.device_state import decode_device_row, encode_device_row
from radiomap.services.devices.state_writer import create_state_machine, save_presence_changes
from radiomap.storage import labels, scans, zones
from radiomap.storage.database import Connection
from radiomap.storage.devices import history, last_fixes, write_log

_LABEL_FIELDS = ("building", "floor", "room")


def replace_zones(connection: Connection, site: Site, features: Sequence[ZoneFeature]) -> None:
    """Replace the zones of `site`, whose `revision` is the one that this transaction commits."""
    old_features = zones.list_zone_features(connection, site.id)
    zones.replace_zone_features(connection, site.id, features)
    # The origin may be removed together with the zones in degrees, whose outlines are then unknown.
    origin = site.origin or Origin(0, 0)
    mapping = map_zone_changes(build_zones(old_features, origin), build_zones(features, origin))
    _apply_mapping(connection, site, mapping)


@contextmanager
def propagate_label_changes(
    connection: Connection, site: Site, selection: ScanSelection, values: Mapping[str, Any] | None
) -> Iterator[None]:
    """Wrap the setting of `values` on the scans of `selection`, or with None their deletion.

    `site.revision` is the one that this transaction commits.
    """
    if values is not None and values.keys().isdisjoint(_LABEL_FIELDS):
        yield
        return
    old_labels = _list_labels(connection, site, selection)
    yield
    relabeled: dict[LabelTuple, LabelTuple | None] = dict.fromkeys(old_labels)
    if values is not None:
        new = labels.canonicalize_labels(connection, site.id, values, insert_missing=False)
        relabeled = {
            old: (new.get("building", old[0]), new.get("floor", old[1]), new.get("room", old[2]))
            for old in old_labels
        }
    mapping = map_label_changes(relabeled, scans.find_label_examples(connection, site.id, old_labels))
    _apply_mapping(connection, site, mapping)


def _list_labels(connection: Connection, site: Site, selection: ScanSelection) -> set[LabelTuple]:
    rows = scans.aggregate_scans(connection, site.id, selection, *_LABEL_FIELDS)
    return {(row["building"], row["floor"], row["room"]) for row in rows}


def _apply_mapping(connection: Connection, site: Site, mapping: AreaMapping) -> None:
    log_state = write_log.lock_site_log(connection, site.id) if mapping else None
    if log_state is None:
        return
    change = AreaChange(site.revision, mapping)
    write_log.insert_area_change(connection, site.id, change.revision, time.time(), change.encode())
    history.rename_visit_areas(connection, site.id, change.renames)
    state_machine, changed_devices = create_state_machine(site, log_state), {}
    for row in last_fixes.iter_devices(connection, site.id):
        device = decode_device_row(row)
        old_row = encode_device_row(site.id, row.device_key, device, row.sequence)
        state_machine.apply_area_change(device, change)
        if encode_device_row(site.id, row.device_key, device, row.sequence) != old_row:
            changed_devices[row.device_key] = device
    save_presence_changes(connection, state_machine, changed_devices, log_state.sequence)
