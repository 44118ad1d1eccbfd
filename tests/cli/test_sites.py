"""The `surveys` and `scans` commands."""

import json


def test_scans_commands_list_relabel_and_delete_by_filter(radiomap, sqlite_server, building):
    site = ("--site", sqlite_server.create_site(building.simulate_survey()))
    assert "floor 2, walk 1" in radiomap("surveys", *site).stdout
    assert "filter" in radiomap("scans", "delete", *site, status=1).stderr
    assert "device" in radiomap("scans", "delete", *site, "--floor", 1, "--device", "", status=1).stderr
    walk = ("--survey", "floor 2, walk 1")
    assert "Would delete 120 scans" in radiomap("scans", "delete", *site, *walk, "--dry-run").stdout
    assert "Relabelled 120" in radiomap("scans", "relabel", *site, *walk, "--set", "floor=roof").stdout
    assert "120 scans" in radiomap("scans", "list", *site, "--floor", "roof").stderr
    assert "Deleted 120 scans" in radiomap("scans", "delete", *site, "--floor", "roof").stdout
    assert json.loads(radiomap("scans", "list", *site, "--json").stdout)["total"] == 360
