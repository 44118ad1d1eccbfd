"""The contents of a site, independent of the database: what a site archive stores."""

from typing import Any, NamedTuple

from radiomap.domain.scans.scan import SurveyScan
from radiomap.domain.sites.location import Location
from radiomap.domain.sites.plan import Plan
from radiomap.domain.sites.zone import ZoneFeature


class ScanRecord(NamedTuple):
    """A stored scan with its ingestion metadata. `digest` is of the content before any relabeling."""

    scan: SurveyScan
    digest: bytes
    received_at: float
    import_id: str | None


class SiteContents(NamedTuple):
    """A site's data except its scans, which are streamed. Keys, devices and webhooks are not included."""

    # Fields of `Site`, by name.
    settings: dict[str, Any]
    # (plan, image bytes), with every `Plan.id` set to 0.
    plans: list[tuple[Plan, bytes]]
    # Keyed by `FloorId.key`.
    levels: dict[tuple[str, str], float]
    zones: list[ZoneFeature]
    # Maps an access point to the one that it replaces, or to None if it is excluded.
    rules: dict[str, str | None]
    access_point_locations: dict[str, Location]
