"""SQL conditions that the queries on devices, events, visits and history share."""

from collections.abc import Iterable

from sqlalchemy import ColumnElement, Select, Table, func, or_, select

from radiomap.domain.validation import normalize_label
from radiomap.storage.labels import select_spellings
from radiomap.storage.tables import device_attributes, visits


def build_membership_condition(table: Table, device_keys: Select[str]) -> ColumnElement[bool]:
    """Return the condition that the `device_key` of `table` is in the subquery `device_keys`.

    IS TRUE makes both databases evaluate the subquery once, into a lookup table. A plain IN is planned as a
    join, which on columns without statistics can be a nested loop that takes quadratic time.
    """
    return table.c.device_key.in_(device_keys.correlate(None)).is_(True)


def build_attribute_conditions(
    table: Table, site_id: int, attributes: Iterable[tuple[str, str]]
) -> list[ColumnElement[bool]]:
    """Return the conditions that a row's device has each of the normalized `attributes`."""
    columns = device_attributes.c
    site_keys = select(columns.device_key).where(columns.site_id == site_id)
    return [
        build_membership_condition(
            table, site_keys.where(columns.name_key == name, columns.value_key == value)
        )
        for name, value in attributes
    ]


def build_label_conditions(table: Table, site_id: int, **labels: str | None) -> list[ColumnElement[bool]]:
    """Return case-insensitive conditions for the `labels` that are not None, named as their columns.

    SQLite's `lower` converts only ASCII, so the site's canonical spelling is compared too.
    """
    return [
        or_(
            func.lower(table.c[name]) == func.lower(label),
            table.c[name].in_(select_spellings(site_id, name, [label])),
        )
        for name, label in labels.items()
        if label
    ]


def build_zone_conditions(table: Table, zone: str) -> list[ColumnElement[bool]]:
    """Return the conditions that a row of `events` or `visits` is about `zone`."""
    return [table.c.kind == "zone", table.c.name_key == normalize_label(zone)]


def select_zone_members(site_id: int, zone: str) -> Select[str]:
    """Build a query for the keys of the devices that have an open visit to `zone`."""
    return select(visits.c.device_key).where(
        visits.c.site_id == site_id, visits.c.left_at.is_(None), *build_zone_conditions(visits, zone)
    )
