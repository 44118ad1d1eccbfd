from concurrent.futures import ThreadPoolExecutor

from tests.support.metrics import read_metric
from tests.support.server import ServerProcess, wait_until
from tests.support.sites import SiteClient, simulate_survey_and_queries


def test_maps_are_evicted_over_budget_and_reload_with_identical_results(database_url, tmp_path):
    survey, queries = simulate_survey_and_queries()
    with ServerProcess(tmp_path, database_url, map_memory_mb=0.001) as server:
        sites = [SiteClient.create(server, survey[start:]) for start in range(4)]
        expected_results = [site.locate_batch(queries) for site in sites]
        assert [site.get_details()["map"] is not None for site in sites] == [False, False, False, True]
        with ThreadPoolExecutor(4) as pool:
            assert list(pool.map(lambda site: site.locate_batch(queries), sites * 3)) == expected_results * 3
        wait_until(lambda: read_metric(server, "maps_loaded") == 1)
