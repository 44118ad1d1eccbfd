"""Queries on access point rules: exclusions and replacements."""

from collections.abc import Mapping

from sqlalchemy import Connection, delete, insert, select

from radiomap.storage.tables import access_point_rules as rules


def get_rules(connection: Connection, site_id: int) -> dict[str, str | None]:
    """Map each access point that has a rule to the one it replaces, or to None if it is excluded."""
    query = select(rules.c.access_point, rules.c.replaces).where(rules.c.site_id == site_id)
    return {name: replaces for name, replaces in connection.execute(query)}  # noqa: C416


def insert_rule(connection: Connection, site_id: int, access_point: str, replaces: str | None) -> None:
    connection.execute(insert(rules).values(site_id=site_id, access_point=access_point, replaces=replaces))


def delete_rule(connection: Connection, site_id: int, access_point: str) -> None:
    connection.execute(delete(rules).where(rules.c.site_id == site_id, rules.c.access_point == access_point))


def replace_rules(connection: Connection, site_id: int, new_rules: Mapping[str, str | None]) -> None:
    connection.execute(delete(rules).where(rules.c.site_id == site_id))
    rows = [
        {"site_id": site_id, "access_point": name, "replaces": replaces}
        for name, replaces in new_rules.items()
    ]
    if rows:
        connection.execute(insert(rules), rows)
