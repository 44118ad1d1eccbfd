"""Queries on the canonical spellings of a site's labels. Writers must hold the site's lock."""

from collections.abc import Collection, Iterable, Mapping
from itertools import batched
from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, and_, delete, exists, select, update

from radiomap.domain.scans.scan import LABEL_FIELDS
from radiomap.domain.sites.location import Location
from radiomap.domain.validation import normalize_label, normalize_spaces
from radiomap.storage.database import CHUNK_SIZE
from radiomap.storage.tables import labels, scans


def _build_label_condition(site_id: int, field: str, names: Iterable[str]) -> ColumnElement[bool]:
    folded = sorted(set(map(normalize_label, names)))
    return and_(labels.c.site_id == site_id, labels.c.field == field, labels.c.folded.in_(folded))


def select_spellings(site_id: int, field: str, names: Iterable[str]) -> Select[str]:
    """Build a subquery for the canonical spellings of `names` in `field`."""
    return select(labels.c.spelling).where(_build_label_condition(site_id, field, names))


def resolve_spellings(
    connection: Connection, site_id: int, field: str, names: Collection[str], *, insert_missing: bool
) -> dict[str, str]:
    """Map each of `names` to its canonical spelling in `field`.

    A label that the site lacks takes its first spelling in `names`, which `insert_missing` stores.
    """
    if not names:
        return {}
    spellings = {
        normalize_label(name): name for name in connection.scalars(select_spellings(site_id, field, names))
    }
    if field in Location._fields and any(
        " " in name and normalize_label(name) not in spellings for name in names
    ):
        # A label that was stored with a no-break space is the one that new scans spell with a plain space.
        query = select(labels.c.spelling).where(labels.c.site_id == site_id, labels.c.field == field)
        spellings = {
            normalize_label(normalize_spaces(name)): name for name in connection.scalars(query)
        } | spellings
    new_spellings: dict[str, str] = {}
    for name in names:
        if normalize_label(name) not in spellings:
            new_spellings.setdefault(normalize_label(name), name)
    if new_spellings and insert_missing:
        rows = [{"folded": folded, "spelling": name} for folded, name in new_spellings.items()]
        connection.execute(labels.insert().values(site_id=site_id, field=field), rows)
    spellings |= new_spellings
    return {name: spellings[normalize_label(name)] for name in names}


def canonicalize_labels(
    connection: Connection, site_id: int, values: Mapping[str, Any], *, insert_missing: bool = False
) -> dict[str, Any]:
    """Return `values` with its labels in canonical spelling. `insert_missing` stores new labels."""
    return {
        field: resolve_spellings(connection, site_id, field, [value], insert_missing=insert_missing)[value]
        if value and field in LABEL_FIELDS
        else value
        for field, value in values.items()
    }


def update_spelling(connection: Connection, site_id: int, field: str, spelling: str) -> None:
    """Make `spelling` the canonical spelling of the stored label that it matches case-insensitively."""
    connection.execute(
        update(labels).where(_build_label_condition(site_id, field, [spelling])).values(spelling=spelling)
    )


def delete_unused_labels(
    connection: Connection, site_id: int, candidates: Mapping[str, Collection[str]]
) -> None:
    """Delete the labels in `candidates` (names by field) that no scan of the site has."""
    for field, names in candidates.items():
        is_used = exists().where(scans.c.site_id == site_id, scans.c[field] == labels.c.spelling)
        for chunk in batched(names, CHUNK_SIZE, strict=False):
            connection.execute(delete(labels).where(_build_label_condition(site_id, field, chunk), ~is_used))
