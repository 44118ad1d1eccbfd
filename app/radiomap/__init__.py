"""Self-hosted Wi-Fi indoor positioning, and its estimator as a library.

>>> from radiomap import RadioMap
>>> radio_map = RadioMap([
...     {"location": {"room": "kitchen"}, "signals": {"ap1": -42, "ap2": -71, "ap3": -80}},
...     {"location": {"room": "study"}, "signals": {"ap1": -74, "ap2": -48, "ap3": -62}},
... ])
>>> radio_map.locate({"ap1": -45, "ap2": -70, "ap3": -78}).room
'kitchen'
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from radiomap.domain.errors import RadiomapError
    from radiomap.domain.fix import Fix, NoFix
    from radiomap.library.estimators import FingerprintClassifier, FingerprintRegressor
    from radiomap.library.radio_map import RadioMap, read_access_point_locations, read_survey

__version__ = "0.3.0"
__all__ = [
    "FingerprintClassifier",
    "FingerprintRegressor",
    "Fix",
    "NoFix",
    "RadioMap",
    "RadiomapError",
    "read_access_point_locations",
    "read_survey",
]

# Imported lazily, so that CLI commands that need no estimator start quickly.
_MODULE_BY_NAME = {
    "FingerprintClassifier": "library.estimators",
    "FingerprintRegressor": "library.estimators",
    "Fix": "domain.fix",
    "NoFix": "domain.fix",
    "RadioMap": "library.radio_map",
    "RadiomapError": "domain.errors",
    "read_access_point_locations": "library.radio_map",
    "read_survey": "library.radio_map",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULE_BY_NAME:
        raise AttributeError(f"module 'radiomap' has no attribute {name!r}")
    return getattr(import_module(f"radiomap.{_MODULE_BY_NAME[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
