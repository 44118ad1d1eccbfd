"""Public surveys over HTTP, before and after a crash."""

import os
from pathlib import Path

import pytest

from radiomap import read_survey
from radiomap.domain.fix import Fix
from radiomap.domain.scans.scan import parse_survey_scan
from tests.support.estimators import FixEvaluation
from tests.support.server import ADMIN_KEY, ServerProcess
from tests.support.sites import SiteClient, assert_status


@pytest.mark.outside_data
@pytest.mark.parametrize(("name", "max_error_m"), [("dsi1", 3.3), ("uji1", 7.0)])
def test_real_building_results_are_identical_after_a_crash(tmp_path, database_url, name, max_error_m):
    dataset_directory = Path(os.environ["RADIOMAP_TEST_DATA"], "datasets", name)
    scans = [parse_survey_scan(record) for record in read_survey(dataset_directory / "test.jsonl.gz")]
    queries = [{"signals": scan.to_json()["signals"]} for scan in scans]
    with ServerProcess(tmp_path, database_url) as first:
        site = SiteClient(first, name)
        assert_status(
            site.post("/imports", content=(dataset_directory / "survey.jsonl.gz").read_bytes(), create=True),
            201,
        )
        results = site.locate_batch(queries)
        first.kill()
    with ServerProcess(tmp_path, database_url) as second:
        assert site.with_server(second).locate_batch(queries) == results
    fixes = [
        None if result.get("x") is None else Fix(result["x"], result["y"], result["floor"])
        for result in results
    ]
    assert FixEvaluation(scans, fixes).mean_3d_error_m <= max_error_m
    assert not any(text in first.log + second.log for text in (ADMIN_KEY, scans[0].signals.access_points[0]))
