"""Duration of library calls on a small and a large survey: `python -m benchmarks.library DATA`."""

import pickle
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import typer

from benchmarks.interfaces import compare_survey_sizes
from benchmarks.servers import encode_json_lines
from radiomap import FingerprintRegressor, RadioMap, read_survey
from radiomap.domain.scans.scan import SurveyScan

QUERY_COUNT = 1000
# scikit-learn takes a dense matrix, so the scan count is limited.
MAX_MATRIX_ROWS = 20_000


def _build_rssi_matrix(scans: list[SurveyScan]) -> np.ndarray:
    names = sorted({name for scan in scans for name in scan.signals.access_points})
    index_by_name = {name: index for index, name in enumerate(names)}
    rssi = np.full((len(scans), len(names)), np.nan)
    for row, scan in zip(rssi, scans, strict=True):
        row[[index_by_name[name] for name in scan.signals.access_points]] = np.minimum(scan.signals.rssi, -10)
    return rssi


def _measure_calls(scans: list[SurveyScan]) -> dict[str, str]:
    durations_ms = {}

    def time_call[T](name: str, function: Callable[[], T]) -> T:
        start_time = time.perf_counter()
        result = function()
        durations_ms[name] = f"{(time.perf_counter() - start_time) * 1000:,.0f}"
        return result

    with TemporaryDirectory() as temporary_directory:
        file = Path(temporary_directory, "survey.jsonl")
        file.write_bytes(encode_json_lines(scans))
        survey = time_call("read_survey", lambda: read_survey(file))
    radio_map = time_call("RadioMap", lambda: RadioMap(survey))
    queries = [scan["signals"] for scan in survey[:: len(survey) // QUERY_COUNT][:QUERY_COUNT]]
    time_call(f"locate, {QUERY_COUNT:,} times", lambda: list(map(radio_map.locate, queries)))
    time_call(f"locate_many of {QUERY_COUNT:,}", lambda: radio_map.locate_many(queries))
    time_call("pickle and unpickle", lambda: pickle.loads(pickle.dumps(radio_map)))
    matrix_scans = scans[:MAX_MATRIX_ROWS]
    rssi, positions = _build_rssi_matrix(matrix_scans), np.array([scan.location[:2] for scan in matrix_scans])
    regressor = time_call(
        f"fit, on up to {MAX_MATRIX_ROWS:,}", lambda: FingerprintRegressor().fit(rssi, positions)
    )
    time_call(f"predict {QUERY_COUNT:,}", lambda: regressor.predict(rssi[:QUERY_COUNT]))
    return durations_ms


def main(data_directory: Path) -> None:
    compare_survey_sizes(data_directory, _measure_calls)


if __name__ == "__main__":
    typer.run(main)
