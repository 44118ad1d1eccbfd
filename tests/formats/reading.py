"""Test helpers that build and parse survey files."""

import io
import os
import zipfile
from pathlib import Path
from typing import Any

from hypothesis import settings

from radiomap.domain.scans.scan import SurveyScan
from radiomap.formats.options import ReadOptions, ReadSummary
from radiomap.formats.survey_file import read_scans

FAST_HYPOTHESIS_SETTINGS = settings(derandomize=True, max_examples=100, deadline=None, database=None)


def read_with_summary(content: str | bytes, **options: Any) -> tuple[list[SurveyScan], ReadSummary]:
    file = io.BytesIO(content.encode() if isinstance(content, str) else content)
    summary = ReadSummary()
    return list(read_scans(file, ReadOptions(**options), summary)), summary


def read_scans_as_json(content: str | bytes, **options: Any) -> list[dict[str, Any]]:
    return [scan.to_json() for scan in read_with_summary(content, **options)[0]]


def read_sample_file(name: str) -> bytes:
    """Return the content of `cases/<name>`, a small synthetic sample of a real-world file format."""
    return (Path(__file__).with_name("cases") / name).read_bytes()


def make_zip_archive(**files: str | bytes) -> bytes:
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return file.getvalue()


def read_external_data_file(name: str) -> bytes:
    return (Path(os.environ["RADIOMAP_TEST_DATA"]) / name).read_bytes()
