"""Steps detected by a phone between scans: the input of dead reckoning."""

import cmath
import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Annotated, NamedTuple, NotRequired, TypedDict

from pydantic import AfterValidator, ConfigDict, Field, with_config

from radiomap.domain.limits import MAX_AGE_MS
from radiomap.domain.validation import FiniteNumber

# Over half an hour of brisk walking.
MAX_STEPS = 5000
MAX_STEP_LENGTH_M = 5.0
# A typical adult's step length, for phones that do not measure it.
DEFAULT_STEP_LENGTH_M = 0.68
STEP_DURATION_S = 0.55
# A larger mean heading change per step indicates a phone that swings in a bag, not a pedestrian's turns.
MAX_MEAN_TURN_DEG = 50.0


class Step(NamedTuple):
    """One step, taken `age_ms` before its scan. `heading_deg` is clockwise from north."""

    age_ms: float
    heading_deg: float
    length_m: float = DEFAULT_STEP_LENGTH_M


def compute_step_offset(step: Step, rotation_deg: float) -> complex:
    """Return `step` as x + iy in meters, in a frame whose y axis is `rotation_deg` clockwise from north."""
    return cmath.rect(step.length_m, math.radians(90 + rotation_deg - step.heading_deg))


def estimate_duration_s(steps: Sequence[Step]) -> float:
    """Return how long before their scan `steps` began: by their ages, or else by a typical cadence."""
    return max(max((step.age_ms for step in steps), default=0) / 1000, STEP_DURATION_S * len(steps))


def has_erratic_headings(steps: Sequence[Step]) -> bool:
    total_turn_deg = sum(abs((step[1] - previous[1] + 180) % 360 - 180) for previous, step in pairwise(steps))
    return total_turn_deg > MAX_MEAN_TURN_DEG * max(len(steps) - 1, 2)


@with_config(ConfigDict(extra="forbid"))
class StepFields(TypedDict):
    """One step. `age_ms` counts back from `measured_at`, and `heading_deg` runs clockwise from north."""

    age_ms: Annotated[FiniteNumber, Field(ge=0, le=MAX_AGE_MS)]
    heading_deg: Annotated[FiniteNumber, Field(ge=-360, le=720)]
    length_m: NotRequired[Annotated[FiniteNumber, Field(ge=0, le=MAX_STEP_LENGTH_M)] | None]


def _make_steps(steps: list[StepFields]) -> list[Step]:
    return [
        Step(
            step["age_ms"],
            step["heading_deg"],
            DEFAULT_STEP_LENGTH_M if (length := step.get("length_m")) is None else length,
        )
        for step in steps
    ]


# Accepts a list of `StepFields`, and validates to a list of `Step`.
WireSteps = Annotated[
    list[StepFields], Field(max_length=MAX_STEPS, fail_fast=True), AfterValidator(_make_steps)
]
