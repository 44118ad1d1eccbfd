"""The route for the estimated positions of walks without waypoints."""

import asyncio
from typing import Annotated, TypedDict

from fastapi import Query

from radiomap.api.authorization import Binding, require_access
from radiomap.api.routing import CurrentPrincipal, RuntimeDependency, SiteSlug, create_router
from radiomap.services.maps import estimated_scans

router = create_router("/v1/sites/{site}", "survey")
routers = (router,)


class EstimatedScanList(TypedDict):
    """Unless `settled`, walks are still being placed, and `scans` has the previous placement."""

    scans: list[estimated_scans.EstimatedScan]
    settled: bool
    revision: int


@router.get("/estimated-scans")
@require_access("read", device=Binding.FILTERED)
async def list_estimated_scans(
    runtime: RuntimeDependency,
    principal: CurrentPrincipal,
    slug: SiteSlug,
    settled: Annotated[bool, Query(description="Wait until the walks have been placed.")] = False,
) -> EstimatedScanList:
    """Where the radio map has the scans of walks without waypoints, oldest first.

    It uses none within 3 m of a measured scan, so those are not listed.
    """
    await runtime.metadata_cache.try_refresh()
    site = await runtime.metadata_cache.get_site(slug)
    estimator = await runtime.map_cache.wait_for_estimator(site, site.revision)
    if settled and estimator.unplaced_survey is not None:
        estimator = await runtime.map_cache.wait_for_estimator(site, site.revision, calibrated=True)
    scans = await asyncio.to_thread(estimated_scans.list_estimated_scans, estimator.survey, principal.device)
    return {"scans": scans, "settled": estimator.unplaced_survey is None, "revision": estimator.revision}
