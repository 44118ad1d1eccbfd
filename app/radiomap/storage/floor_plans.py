"""Queries on floor plans and explicit floor levels."""

from collections.abc import Mapping

from sqlalchemy import Connection, delete, insert, select, update

from radiomap.domain.sites.floor import FloorId
from radiomap.domain.sites.plan import Plan
from radiomap.storage.tables import floor_levels, plans

_PLAN_COLUMNS = [plans.c[name] for name in Plan._fields]


def list_plans(connection: Connection, site_id: int) -> list[Plan]:
    return [
        Plan(*row)
        for row in connection.execute(select(*_PLAN_COLUMNS).where(plans.c.site_id == site_id).order_by("id"))
    ]


def get_plan_image(connection: Connection, plan_id: int) -> bytes:
    return bytes(connection.execute(select(plans.c.image).where(plans.c.id == plan_id)).scalar_one())


def insert_plan(connection: Connection, site_id: int, plan: Plan, content: bytes) -> Plan:
    """Insert `plan` with the image `content`, ignoring `plan.id`. Returns the plan with its new id."""
    values = {name: value for name, value in plan._asdict().items() if name != "id"}
    return Plan(
        *connection.execute(
            insert(plans).values(site_id=site_id, image=content, **values).returning(*_PLAN_COLUMNS)
        ).one()
    )


def update_plan(connection: Connection, plan_id: int, values: Mapping[str, object]) -> None:
    connection.execute(update(plans).where(plans.c.id == plan_id).values(**values))


def delete_plan(connection: Connection, plan_id: int) -> None:
    connection.execute(delete(plans).where(plans.c.id == plan_id))


def get_floor_levels(connection: Connection, site_id: int) -> dict[tuple[str, str], float]:
    """Return the explicit levels, keyed by `FloorId.key`."""
    rows = connection.execute(select(floor_levels).where(floor_levels.c.site_id == site_id))
    return {(row.building, row.floor): row.level for row in rows}


def set_floor_level(connection: Connection, site_id: int, floor: FloorId, level: float | None) -> None:
    """Set the explicit level of `floor`, or delete it if `level` is None."""
    building_key, floor_key = floor.key
    row = {"site_id": site_id, "building": building_key, "floor": floor_key}
    connection.execute(delete(floor_levels).filter_by(**row))
    if level is not None:
        connection.execute(insert(floor_levels).values(level=level, **row))


def delete_floor_levels(connection: Connection, site_id: int) -> None:
    connection.execute(delete(floor_levels).where(floor_levels.c.site_id == site_id))
