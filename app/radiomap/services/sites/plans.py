"""Use cases for floor plans. A floor has at most one plan."""

from radiomap.domain.errors import Conflict, NotFound
from radiomap.domain.precondition import UNCONDITIONAL, Precondition
from radiomap.domain.sites.floor import FloorId
from radiomap.domain.sites.plan import Placement, Plan, make_unscaled_plan
from radiomap.domain.sites.site import Site
from radiomap.formats.sites.plan_image import read_plan_image
from radiomap.services.sites.floors import canonicalize_floor
from radiomap.services.sites.sites import save_next_revision
from radiomap.storage import floor_plans, sites
from radiomap.storage.database import Connection, Database


def find_floor_plan(connection: Connection, site: Site, floor: FloorId) -> Plan | None:
    """Return the plan of `floor`, matching labels case-insensitively, or None."""
    candidates = [
        plan for plan in floor_plans.list_plans(connection, site.id) if plan.floor_id.key == floor.key
    ]
    # An upgraded database may have plans whose labels differ only in case. Prefer the exact match.
    return max(candidates, key=lambda plan: plan.floor_id == floor, default=None)


def _canonicalize_plan(connection: Connection, site: Site, plan: Plan) -> Plan:
    floor = canonicalize_floor(connection, site, plan.floor_id)
    return plan._replace(building=floor.building, floor=floor.floor)


def put_plan(
    database: Database,
    slug: str,
    building: str | None,
    floor: str | None,
    content: bytes,
    precondition: Precondition = UNCONDITIONAL,
) -> Plan:
    """Store the image `content` as the floor's plan.

    If it replaces a plan, it inherits that plan's position, rotation and width in meters.
    """
    image = read_plan_image(content)
    plan = make_unscaled_plan(image, FloorId(building, floor))
    with database.write() as connection:
        site = sites.get_site(connection, slug, lock=True)
        old_plan = find_floor_plan(connection, site, plan.floor_id)
        precondition.check_resource("a plan of this floor", exists=old_plan is not None)
        if old_plan:
            scale = old_plan.width_m / plan.width_px
            plan = plan._replace(
                metres_per_pixel=scale, x=old_plan.x, y=old_plan.y, rotation_deg=old_plan.rotation_deg
            )
            floor_plans.delete_plan(connection, old_plan.id)
        save_next_revision(connection, site, append_only=True)
        return _canonicalize_plan(
            connection, site, floor_plans.insert_plan(connection, site.id, plan, image.content)
        )


def list_plans(database: Database, slug: str) -> list[Plan]:
    with database.read() as connection:
        site = sites.get_site(connection, slug)
        return [
            _canonicalize_plan(connection, site, plan) for plan in floor_plans.list_plans(connection, site.id)
        ]


def _get_plan(connection: Connection, site: Site, plan_id: int) -> Plan:
    for plan in floor_plans.list_plans(connection, site.id):
        if plan.id == plan_id:
            return plan
    raise NotFound(f"plan {plan_id} does not exist")


def get_plan_image(database: Database, slug: str, plan_id: int) -> tuple[Plan, bytes]:
    with database.read() as connection:
        plan = _get_plan(connection, sites.get_site(connection, slug), plan_id)
        return plan, floor_plans.get_plan_image(connection, plan_id)


def update_plan_placement(database: Database, slug: str, plan_id: int, placement: Placement) -> Plan:
    """Apply `placement` to a plan. Raises `Conflict` if it names a floor that has another plan."""
    with database.write() as connection:
        site = sites.get_site(connection, slug, lock=True)
        old_plan = _get_plan(connection, site, plan_id)
        plan = old_plan._replace(**placement)
        if plan.floor_id.key != old_plan.floor_id.key and find_floor_plan(connection, site, plan.floor_id):
            raise Conflict("floor: the target floor already has a plan; delete or move that plan first")
        if plan != old_plan:
            floor_plans.update_plan(connection, plan_id, placement)
            save_next_revision(connection, site, append_only=True)
        return _canonicalize_plan(connection, site, plan)


def delete_plan(database: Database, slug: str, plan_id: int) -> None:
    with database.write() as connection:
        site = sites.get_site(connection, slug, lock=True)
        floor_plans.delete_plan(connection, _get_plan(connection, site, plan_id).id)
        save_next_revision(connection, site, append_only=True)
