"""A site: one building or campus, with its own survey and local coordinate frame."""

import math
import re
from dataclasses import dataclass, field
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from radiomap.domain.errors import InvalidInput, NotFound
from radiomap.domain.sites.location import Origin, OriginFields
from radiomap.domain.validation import FiniteNumber, Label, normalize_label, sanitize_text

_SLUG_PATTERN = re.compile(r"\w(?:[^\x00-\x1f\x7f-\x9f\ud800-\udfff/\\?#%]{0,62}\S)?")

SECONDS_PER_DAY = 86_400
MAX_PRESENCE_TIMEOUT_S = 366 * SECONDS_PER_DAY
MAX_HISTORY_DAYS = 3_660


@dataclass(frozen=True)
class Site:
    """A site's settings and counters.

    `revision` increases with each change. No revision after `rewritten_at_revision` modified or deleted a
    scan, so a radio map built at that revision or later can be updated incrementally. `away_after_s` is the
    presence timeout.
    """

    id: int
    slug: str
    name: str
    origin: Origin | None
    revision: int
    rewritten_at_revision: int
    scan_count: int
    track_secret: bytes = field(repr=False)
    away_after_s: float | None = None
    history_days: float = 0
    home_assistant_discovery: bool = True

    def get_history_cutoff(self, now: float) -> float:
        """Return the epoch time before which no positions are retained: infinity if history is off."""
        return now - self.history_days * SECONDS_PER_DAY if self.history_days else math.inf


class SiteChanges(BaseModel):
    """What an operator chooses about a site. Omitted fields are kept."""

    model_config = ConfigDict(extra="forbid")

    name: Label | None = None
    origin: OriginFields | None = None
    away_after_s: Annotated[FiniteNumber, Field(gt=0, le=MAX_PRESENCE_TIMEOUT_S)] | None = Field(
        None, description="A device that is silent for this long has left. Null: silence means nothing."
    )
    history_days: Annotated[FiniteNumber, Field(ge=0, le=MAX_HISTORY_DAYS)] = Field(
        default_factory=int, description="How long devices' positions are kept. 0, as at first, keeps none."
    )
    home_assistant_discovery: bool = Field(
        default_factory=lambda: True,
        strict=True,
        description="Whether MQTT announces the site's devices to Home Assistant. True at first.",
    )

    def to_site_fields(self) -> dict[str, Any]:
        """Return the fields that were set, converted to the types of `Site`."""
        changes = self.model_dump(exclude_unset=True)
        if self.origin:
            changes["origin"] = self.origin.to_origin()
        if self.name is None:
            changes.pop("name", None)
        return changes


def make_site_slug(name: str) -> str:
    """Return the case-folded `name` that identifies a site. Raises `InvalidInput` if it is invalid."""
    slug = normalize_label(name)
    if not _SLUG_PATTERN.fullmatch(slug) or not slug.isprintable() or slug[-1] in "/\\?#%":
        raise InvalidInput(
            "site: a name has up to 64 characters, starts with a letter or digit, and has none of / \\ ? # %"
        )
    return slug


def make_site_not_found_error(name: str) -> NotFound:
    return NotFound(f"site '{sanitize_text(name)}' does not exist")
