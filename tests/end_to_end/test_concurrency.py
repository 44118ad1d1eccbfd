from concurrent.futures import ThreadPoolExecutor

from tests.support.sites import HOME_SURVEY, SiteClient, simulate_survey_and_queries, strip_volatile_fields


def test_concurrent_queries_match_serial_results(server, site):
    survey, queries = simulate_survey_and_queries(60)
    building = SiteClient.create(server, survey)
    requests = [
        (target_site, query["signals"], options)
        for query in queries
        for target_site, options in (
            (building, {}),
            (building, {"method": "classic"}),
            (site, {"explain": True}),
        )
    ]

    def fetch_result(request):
        target_site, signals, options = request
        return strip_volatile_fields(
            target_site.request_location(signals, min_revision=1, settled=True, **options).json()
        )

    serial_results = list(map(fetch_result, requests))
    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(fetch_result, requests)) == serial_results
    assert len({result.get("x") for result in serial_results}) > len(queries)


def test_racing_clients_create_a_site_once_and_store_each_id_once(empty_site):
    site = SiteClient(empty_site.server, f"{empty_site.name}-b")
    with ThreadPoolExecutor(8) as pool:
        assert sorted(pool.map(lambda _: site.put().status_code, range(8))) == [200] * 7 + [201]
        assert sorted(pool.map(lambda _: site.store_scans(*HOME_SURVEY)["stored"], range(8))) == [0] * 7 + [3]
    assert site.list_scans() == HOME_SURVEY
