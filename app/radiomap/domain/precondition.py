"""Preconditions of conditional writes (optimistic concurrency control)."""

from typing import NamedTuple

from radiomap.domain.errors import PreconditionFailed

ANY_VERSION = "*"


class Precondition(NamedTuple):
    """HTTP If-Match and If-None-Match. Each lists versions; `ANY_VERSION` matches any existing one."""

    if_match: tuple[str, ...] = ()
    if_none_match: tuple[str, ...] = ()

    def check_resource(self, resource_name: str, *, exists: bool, version: str = ANY_VERSION) -> None:
        """Raise `PreconditionFailed` unless the resource's current `version` satisfies both headers."""
        current_versions = {ANY_VERSION, version} if exists else set()
        if self.if_match and current_versions.isdisjoint(self.if_match):
            cause = "has changed since it was read" if exists else "does not exist"
            raise PreconditionFailed(f"{resource_name} {cause}")
        if current_versions.intersection(self.if_none_match):
            raise PreconditionFailed(f"{resource_name} exists already")


UNCONDITIONAL = Precondition()
