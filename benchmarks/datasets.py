"""Loading of the public data sets. Each is a directory with survey.jsonl.gz and test.jsonl.gz."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

from radiomap.domain.scans.scan import SurveyScan
from radiomap.formats.options import ReadOptions, ReadSummary
from radiomap.formats.survey_file import read_scans


class DatasetSplit(NamedTuple):
    survey: list[SurveyScan]
    test: list[SurveyScan]


def read_scan_file(path: Path) -> list[SurveyScan]:
    with path.open("rb") as file:
        return list(read_scans(file, ReadOptions(), ReadSummary()))


@cache
def load_dataset(data_directory: Path, name: str) -> DatasetSplit:
    return DatasetSplit(
        read_scan_file(data_directory / name / "survey.jsonl.gz"),
        read_scan_file(data_directory / name / "test.jsonl.gz"),
    )
