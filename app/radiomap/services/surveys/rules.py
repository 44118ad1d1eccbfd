"""Use cases for access point rules: exclusions and replacements.

Rules are applied when a radio map is built and modify no scan, so they are reversible.
"""

from collections.abc import Mapping

from radiomap.domain.errors import Conflict, InvalidInput, NotFound
from radiomap.domain.validation import sanitize_text
from radiomap.positioning.health.drift import resolve_canonical_name
from radiomap.services.sites.sites import save_next_revision
from radiomap.storage import map_health, rules, sites
from radiomap.storage.database import Connection, Database
from radiomap.storage.devices.write_log import lock_site_log


def list_rules(database: Database, slug: str) -> dict[str, str | None]:
    """Map each access point that has a rule to the one it replaces, or to None if it is excluded."""
    with database.read() as connection:
        return rules.get_rules(connection, sites.get_site(connection, slug).id)


def is_excluded(access_point: str, replacements: Mapping[str, str | None]) -> bool:
    """Return whether `access_point` is excluded, or replaces one that is, which 0.2.0 could store."""
    return replacements.get(resolve_canonical_name(access_point, replacements), "") is None


def set_rule(database: Database, slug: str, access_point: str, replaces: str | None) -> int:
    """Make `access_point` an alias of `replaces`, or exclude it if that is None. Returns the revision.

    Rejects a cycle of replacements, and a chain that ends at an excluded access point. A replacement starts
    without the missed detections of its predecessor, which deleting the rule restores.
    """
    with database.write() as connection:
        site = sites.get_site(connection, slug, lock=True)
        existing_rules = rules.get_rules(connection, site.id)
        successor = next((name for name, old in existing_rules.items() if old == access_point), None)
        if replaces is None and successor:
            raise Conflict(
                f"excluded: '{sanitize_text(successor)}' replaces this access point, and would be excluded "
                "with it; exclude that one first, or delete its rule"
            )
        predecessor = replaces
        while predecessor is not None:
            if predecessor == access_point:
                raise InvalidInput(
                    "replaces: an access point cannot replace itself, directly or transitively"
                )
            if existing_rules.get(predecessor, "") is None:
                raise Conflict(
                    f"replaces: '{sanitize_text(predecessor)}' is excluded; delete that rule first"
                )
            predecessor = existing_rules.get(predecessor)
        _delete_rule(connection, site.id, access_point, existing_rules)
        rules.insert_rule(connection, site.id, access_point, replaces)
        if replaces:
            counted_name = resolve_canonical_name(replaces, existing_rules)
            map_health.snapshot_and_reset_miss_counts(connection, site.id, counted_name, access_point)
        return save_next_revision(connection, site, append_only=True).revision


def remove_rule(database: Database, slug: str, access_point: str) -> int:
    """Delete the rule of `access_point`, and return the new revision. Raises `NotFound` if it has none."""
    with database.write() as connection:
        site = sites.get_site(connection, slug, lock=True)
        existing_rules = rules.get_rules(connection, site.id)
        if access_point not in existing_rules:
            raise NotFound(f"access point '{sanitize_text(access_point)}' has no rule")
        _delete_rule(connection, site.id, access_point, existing_rules)
        return save_next_revision(connection, site, append_only=True).revision


def _delete_rule(
    connection: Connection, site_id: int, access_point: str, existing_rules: Mapping[str, str | None]
) -> None:
    """Delete any rule of `access_point`, and restore the missed detections of the one that it replaced."""
    # Serializes this transaction with the flushes of signal counts.
    lock_site_log(connection, site_id)
    rules.delete_rule(connection, site_id, access_point)
    if existing_rules.get(access_point):
        counted_name = resolve_canonical_name(access_point, existing_rules)
        map_health.restore_miss_counts(connection, site_id, counted_name, access_point)
