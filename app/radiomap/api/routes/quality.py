"""Routes for radio map quality: accuracy, health, access points and the rules about them.

The reports are computed from all devices' survey scans and show their positions, so they deny
device-bound principals.
"""

from typing import Annotated, TypedDict

from fastapi import Body, Query
from pydantic import AfterValidator, BaseModel, ConfigDict, StrictBool, model_validator

from radiomap.api.authorization import Binding, require_access
from radiomap.api.routing import CurrentSite, RuntimeDependency, SiteSlug, create_router
from radiomap.domain.scans.access_point import normalize_access_point_name
from radiomap.domain.validation import Label
from radiomap.positioning.evaluation.accuracy import Report
from radiomap.positioning.evaluation.holdout import Holdout
from radiomap.positioning.health.access_points import AccessPoint, SignalPoint
from radiomap.services.maps import reports
from radiomap.services.maps.reports import Health
from radiomap.services.surveys import rules

router = create_router("/v1/sites/{site}", "quality")
routers = (router,)

ScanId = Annotated[Label, Query(alias="id", description="The scan's id.")]


class HoldoutList(TypedDict):
    holdouts: list[Holdout]


@router.get("/report")
@require_access("read")
async def get_report(runtime: RuntimeDependency, site: CurrentSite, holdout: Holdout | None = None) -> Report:
    """Accuracy on held-out places, walks or devices. By default, walks if they overlap, or else places."""
    return await runtime.report_service.evaluate_accuracy(site, holdout)


@router.get("/holdouts")
@require_access("read")
async def list_holdouts(runtime: RuntimeDependency, site: CurrentSite) -> HoldoutList:
    """What the report can hold out. Walks and devices are listed if the survey has two or more."""
    return {"holdouts": await runtime.report_service.list_holdouts(site)}


@router.get("/health")
@require_access("read")
async def get_health(runtime: RuntimeDependency, site: CurrentSite) -> Health:
    """Mislabelled scans; access points that move, went silent or are new; floors to survey again."""
    return await runtime.report_service.get_health(site)


@router.put("/dismissed-suspects", status_code=204)
@require_access("admin")
async def dismiss_suspect(runtime: RuntimeDependency, slug: SiteSlug, scan_id: ScanId) -> None:
    """Confirm a scan's location. It is no suspect any more, until it is relabelled."""
    await runtime.run_write(reports.set_suspect_dismissed, slug, scan_id, True)


@router.delete("/dismissed-suspects", status_code=204)
@require_access("admin")
async def restore_suspect(runtime: RuntimeDependency, slug: SiteSlug, scan_id: ScanId) -> None:
    """Undo a dismissal."""
    await runtime.run_write(reports.set_suspect_dismissed, slug, scan_id, False)


AccessPointName = Annotated[str, AfterValidator(normalize_access_point_name)]


class RuleFields(BaseModel):
    """Either `{"excluded": true}` or `{"replaces": "the old access point"}`."""

    model_config = ConfigDict(extra="forbid")

    excluded: StrictBool = False
    replaces: AccessPointName | None = None

    @model_validator(mode="after")
    def _require_exactly_one_field(self) -> RuleFields:
        if self.excluded == (self.replaces is not None):
            raise ValueError('give either "excluded": true or "replaces"')
        return self


class Rule(TypedDict):
    bssid: str
    excluded: bool
    replaces: str | None


class RuleList(TypedDict):
    rules: list[Rule]


class AccessPointList(TypedDict):
    access_points: list[AccessPoint]


class SignalMap(TypedDict):
    points: list[SignalPoint]


class Revised(TypedDict):
    revision: int


@router.get("/access-points")
@require_access("read")
async def list_access_points(runtime: RuntimeDependency, site: CurrentSite) -> AccessPointList:
    """The access points in use, with where and when the survey heard them."""
    return {"access_points": await runtime.report_service.list_access_points(site)}


@router.get("/access-points/{bssid:path}/signal-map")
@require_access("read")
async def get_signal_map(runtime: RuntimeDependency, site: CurrentSite, bssid: AccessPointName) -> SignalMap:
    """Its mean RSSI at each reference point, and in each room without coordinates, that heard it."""
    return {"points": await runtime.report_service.get_signal_map(site, bssid)}


@router.get("/access-point-rules")
@require_access("read", device=Binding.UNAFFECTED)
async def list_rules(runtime: RuntimeDependency, slug: SiteSlug) -> RuleList:
    replacements = await runtime.run_read(rules.list_rules, slug)
    return {
        "rules": [
            Rule(bssid=name, excluded=rules.is_excluded(name, replacements), replaces=replaced)
            for name, replaced in sorted(replacements.items())
        ]
    }


@router.put("/access-point-rules/{bssid:path}")
@require_access("admin")
async def put_rule(
    runtime: RuntimeDependency,
    site: CurrentSite,
    bssid: AccessPointName,
    rule: Annotated[RuleFields, Body(examples=[{"excluded": True}])],
) -> Revised:
    """Exclude an access point, or declare that it replaced another. No scan is rewritten."""
    # Buffered counts belong to the old rules, so they are stored first.
    await runtime.signal_count_buffer.flush()
    return {"revision": await runtime.run_write(rules.set_rule, site.slug, bssid, rule.replaces)}


@router.delete("/access-point-rules/{bssid:path}")
@require_access("admin")
async def delete_rule(runtime: RuntimeDependency, slug: SiteSlug, bssid: AccessPointName) -> Revised:
    """Undo a rule."""
    await runtime.signal_count_buffer.flush()
    return {"revision": await runtime.run_write(rules.remove_rule, slug, bssid)}
