"""Use cases that only third-party protocols need: the site is named in the body, or not at all."""

import time

from radiomap.domain.access import Key
from radiomap.domain.audit import AuditEntry
from radiomap.domain.errors import InvalidInput
from radiomap.domain.fix import Fix
from radiomap.domain.scans.observation import Observation
from radiomap.domain.scans.scan import SurveyScan
from radiomap.domain.scans.sentinels import remove_scan_sentinels
from radiomap.domain.scans.signals import Signals
from radiomap.domain.sites.site import Site, make_site_slug
from radiomap.domain.validation import normalize_label
from radiomap.services.runtime import Runtime
from radiomap.services.surveys import ingestion


async def locate_in_any_site(runtime: Runtime, principal: Key, signals: Signals) -> tuple[Site, Fix] | None:
    """Return the first fix with geographic coordinates among the candidate sites of `principal`."""
    for site in await runtime.site_finder.find_candidate_sites(principal, signals.access_points):
        [result] = await runtime.locator.ingest_observations(principal, site.slug, [Observation(signals)])
        if result and result.latitude is not None:
            return site, result
    return None


async def ingest_survey_scan(
    runtime: Runtime, principal: Key, site_name: str, scan: SurveyScan, signals_field: str
) -> Signals | None:
    """Authorize and store one scan from a scanner app. An admin key creates a missing site.

    Returns the stored signals, without sentinel values, or None if the scan repeats the device's cached
    scan of another room. `signals_field` is the protocol's name for the readings, for error messages.
    """
    principal.require_scope("survey")
    principal.require_site(site_name)
    if scan.device is not None:
        principal.require_device(scan.device)
    scan = scan._replace(signals=remove_scan_sentinels(scan.signals))
    if not scan.signals.rssi:
        raise InvalidInput(f"{signals_field}: a survey scan requires at least one usable reading")
    async with runtime.site_write_limiter.acquire_write_slot(make_site_slug(site_name)):
        is_stored = await runtime.run_write(
            ingestion.store_scan_unless_cached, site_name, scan, create=principal.has_scope("admin")
        )
    if is_stored:
        # The route's policy has no scope to derive this from. An app sends a scan every few seconds.
        entry = AuditEntry(time.time(), principal.id, principal.name, "post_scans", make_site_slug(site_name))
        await runtime.audit_log.record_coalesced([entry])
    return scan.signals if is_stored else None


def authorize_device_channel(principal: Key, site_name: str, device: str) -> tuple[str, ...]:
    """Return the pub/sub channel for the scans that `principal` sends as `device`, or raise `Forbidden`."""
    principal.require_site(site_name)
    principal.require_device(device)
    return principal.principal_id, normalize_label(site_name), normalize_label(device)


def can_publish_position(principal: Key) -> bool:
    """Whether a device channel may carry positions, given that any holder of the key can subscribe to it."""
    return principal.has_scope("devices") or principal.device is not None
