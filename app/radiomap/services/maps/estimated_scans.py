"""Lists the scans of walks without waypoints that a radio map uses, at their estimated positions."""

from typing import TypedDict

import numpy as np

from radiomap.domain.validation import normalize_label
from radiomap.positioning.survey.table import PositionSource, Survey


class EstimatedScan(TypedDict):
    """`x` and `y` are in the site's metres. `survey` names the walk."""

    survey: str | None
    building: str | None
    floor: str | None
    x: float
    y: float


def list_estimated_scans(survey: Survey, own_device: str | None) -> list[EstimatedScan]:
    """List the estimated scans of `survey` by time. `own_device` omits the scans that name another device."""
    is_listed = survey.source == PositionSource.ESTIMATED
    if own_device is not None:
        visible_names = "", normalize_label(own_device)
        is_visible = np.array([normalize_label(tag) in visible_names for tag in survey.tags], bool)
        is_listed &= is_visible[survey.device_indices]
    indices = np.flatnonzero(is_listed)
    indices = indices[np.lexsort((survey.row_ids[indices], survey.timestamps[indices]))]
    columns = survey.walk_indices, survey.label_indices, survey.x, survey.y
    return [
        EstimatedScan(
            survey=survey.tags[walk_index] or None,
            building=survey.labels[label_index].building,
            floor=survey.labels[label_index].floor,
            x=x,
            y=y,
        )
        for walk_index, label_index, x, y in zip(
            *(values[indices].tolist() for values in columns), strict=True
        )
    ]
