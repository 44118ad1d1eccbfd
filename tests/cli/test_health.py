"""The `health` and `access-points` commands."""

from radiomap.simulation.building import SimulatedPosition
from tests.support.sites import SiteClient, assert_status


def test_health_lists_mislabeled_scan_until_it_is_deleted(radiomap, sqlite_server, building):
    scans = building.simulate_survey()
    scans[0] = scans[0]._replace(
        id="wrong-label", location=building.get_location(SimulatedPosition(21, 17, 1))
    )
    site = ("--site", sqlite_server.create_site(scans))
    assert "wrong-label" in radiomap("health", *site).stdout
    radiomap("scans", "delete", *site, "--id", "wrong-label")
    assert "Nothing seems wrong" in radiomap("health", *site).stdout


def test_access_point_rules_can_be_created_and_removed(radiomap, sqlite_server, building):
    site = ("--site", sqlite_server.create_site(building.simulate_survey(rounds=1)))
    hotspot, old = building.access_points[:2]
    radiomap("access-points", "exclude", hotspot.upper(), *site)
    radiomap("access-points", "replace", old, "new/one", *site)
    listing, rules = radiomap("access-points", "list", *site).stdout.split("Rules")
    assert hotspot not in listing
    assert f"replaces {old}" in rules
    radiomap("access-points", "restore", hotspot, *site)
    assert hotspot in radiomap("access-points", "list", *site).stdout.split("Rules")[0]


def test_access_point_named_as_dot_segment_does_not_address_site(radiomap, sqlite_server):
    site = SiteClient.create(sqlite_server)
    radiomap("access-points", "exclude", "..", "--site", site.name)
    assert [rule["bssid"] for rule in assert_status(site.get("/access-point-rules"))["rules"]] == [".."]
    radiomap("access-points", "restore", "..", "--site", site.name)
    assert assert_status(site.get("/access-point-rules"))["rules"] == []
