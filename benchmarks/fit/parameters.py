"""Perturb parameters for an optimizer, and save and load them as JSON."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from radiomap.positioning.compiled import FloatArray
from radiomap.positioning.parameters import DEFAULT_PARAMETERS, EstimatorParameters

# The key of the fit to all sites. Any other key names the site that was left out.
ALL_SITES = ""

ParameterName = tuple[str, str]


def list_parameter_names(*groups: str) -> list[ParameterName]:
    return [(group, field) for group in groups for field in getattr(DEFAULT_PARAMETERS, group)._fields]


def _perturb_value(field: str, value: float, step: float) -> float:
    """Step in logit space for a probability, and else in log space, so that `value` stays in its range."""
    if field.endswith("_fraction") or field == "heading_offset_prior":
        return float(1 / (1 + (1 / value - 1) * np.exp(-2 * step)))
    return float(value * np.exp(step))


def perturb_parameters(
    parameters: EstimatorParameters, names: Sequence[ParameterName], steps: FloatArray
) -> EstimatorParameters:
    """Return `parameters` with each of `names` moved by its entry in `steps`."""
    for (group, field), step in zip(names, steps.tolist(), strict=True):
        if step:
            values = getattr(parameters, group)
            changed = values._replace(**{field: _perturb_value(field, getattr(values, field), step)})
            parameters = parameters._replace(**{group: changed})
    return parameters


def _to_json(values: Any) -> Any:
    if isinstance(values, tuple):
        return {name: _to_json(value) for name, value in values._asdict().items()}  # type: ignore[attr-defined]
    return float(f"{values:.3g}")


def _from_json(template: Any, values: Any) -> Any:
    if isinstance(template, tuple):
        fields = {name: _from_json(getattr(template, name), value) for name, value in values.items()}
        return template._replace(**fields)  # type: ignore[attr-defined]
    return float(values)


def save_parameters(path: Path, fitted: Mapping[str, EstimatorParameters]) -> None:
    path.write_bytes(
        orjson.dumps(
            {site: _to_json(parameters) for site, parameters in fitted.items()}, option=orjson.OPT_INDENT_2
        )
    )


def load_parameters(path: Path | None) -> dict[str, EstimatorParameters]:
    """Read the fits that `save_parameters` wrote. Without `path`, return only the defaults."""
    saved = orjson.loads(path.read_bytes()) if path else {}
    return {ALL_SITES: DEFAULT_PARAMETERS} | {
        site: _from_json(DEFAULT_PARAMETERS, values) for site, values in saved.items()
    }
