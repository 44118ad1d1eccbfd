"""Routes that list, create, update and delete sites, and the precondition headers of conditional writes."""

from hashlib import blake2b
from typing import Annotated, TypedDict

from fastapi import Body, Depends, Header, Response

from radiomap.api.authorization import Binding, require_access
from radiomap.api.routing import CurrentPrincipal, RuntimeDependency, SiteName, SiteSlug, create_router
from radiomap.domain.precondition import Precondition
from radiomap.domain.sites.location import OriginFields
from radiomap.domain.sites.site import Site, SiteChanges
from radiomap.services.runtime import Runtime
from radiomap.services.sites import sites


def _parse_etags(header: str | None) -> tuple[str, ...]:
    # A proxy that compresses a response marks its ETag as weak, but it identifies the same version.
    return tuple(tag.strip().removeprefix("W/").strip('"') for tag in header.split(",")) if header else ()


async def _get_precondition(
    if_match: Annotated[str | None, Header(description="`*`: only change what exists.")] = None,
    if_none_match: Annotated[str | None, Header(description="`*`: only create, never replace.")] = None,
) -> Precondition:
    return Precondition(_parse_etags(if_match), _parse_etags(if_none_match))


RequestPrecondition = Annotated[Precondition, Depends(_get_precondition)]


router = create_router("/v1/sites", "sites")
routers = (router,)


class MapState(TypedDict):
    """The radio map in the process that answered. `error` tells why it cannot catch up."""

    revision: int | None
    settled: bool
    error: str | None


class SiteDetails(TypedDict):
    """`site` is its name in URLs, and `name` the one to show. `map` is null until a query loads it.

    `instance_id` never changes, and differs from that of any deleted site of the same name.
    """

    site: str
    instance_id: str
    name: str
    origin: OriginFields | None
    away_after_s: float | None
    history_days: float
    home_assistant_discovery: bool
    scan_count: int
    revision: int
    map: MapState | None


class SiteList(TypedDict):
    sites: list[SiteDetails]


def _derive_instance_id(site: Site) -> str:
    """A keyed hash of the site's random secret, because row ids repeat between databases."""
    return blake2b(b"instance_id", key=site.track_secret, digest_size=8).hexdigest()


def _serialize_site(runtime: Runtime, site: Site) -> SiteDetails:
    live_map = runtime.map_cache.get_loaded_map(site)
    return SiteDetails(
        site=site.slug,
        instance_id=_derive_instance_id(site),
        name=site.name,
        origin=OriginFields.from_origin(site.origin),
        away_after_s=site.away_after_s,
        history_days=site.history_days,
        home_assistant_discovery=site.home_assistant_discovery,
        scan_count=site.scan_count,
        revision=site.revision,
        map=None
        if live_map is None
        else MapState(
            revision=live_map.estimator.revision if live_map.estimator else None,
            settled=live_map.calibrated_estimator is not None
            and live_map.calibrated_estimator.revision >= site.revision,
            error=live_map.error_message,
        ),
    )


@router.get("")
@require_access("read", site=Binding.FILTERED, device=Binding.UNAFFECTED)
async def list_sites(runtime: RuntimeDependency, principal: CurrentPrincipal) -> SiteList:
    """The sites that this key may see."""
    all_sites = await runtime.run_read(sites.list_sites)
    return {
        "sites": [
            _serialize_site(runtime, site) for site in all_sites if principal.can_access_site(site.slug)
        ]
    }


@router.put(
    "/{site}",
    responses={201: {"model": SiteDetails, "description": "Created."}},
)
@require_access("admin")
async def put_site(
    runtime: RuntimeDependency,
    site: SiteName,
    response: Response,
    precondition: RequestPrecondition,
    settings: Annotated[SiteChanges, Body(default_factory=SiteChanges, examples=[{"name": "Demo"}])],
) -> SiteDetails:
    """Create a site, or change its settings. Changing the origin rewrites no scan, and null removes it."""
    stored_site, is_created = await runtime.run_write(
        sites.put_site, site, settings.to_site_fields(), precondition
    )
    response.status_code = 201 if is_created else 200
    return _serialize_site(runtime, stored_site)


@router.get("/{site}")
@require_access("read", device=Binding.UNAFFECTED)
async def get_site(runtime: RuntimeDependency, slug: SiteSlug) -> SiteDetails:
    return _serialize_site(runtime, await runtime.run_read(sites.get_site, slug))


@router.delete("/{site}", status_code=204)
@require_access("admin")
async def delete_site(runtime: RuntimeDependency, slug: SiteSlug) -> None:
    """Delete a site with its scans, plans, zones and devices, and the keys that are bound to it."""
    await runtime.run_write(sites.delete_site, slug)
