from radiomap.domain.signal_count import SignalCount
from radiomap.services.sites.sites import put_site
from radiomap.storage import map_health


def test_daily_row_limit_drops_unknown_access_points_but_still_counts_fixes(database, monkeypatch):
    monkeypatch.setattr(map_health, "MAX_ROWS_PER_DAY", 2)
    site, _ = put_site(database, "home", {})
    with database.write() as connection:
        for unknown_name in ("first", "second"):
            rows = [SignalCount(1, "", "", "", heard=9), SignalCount(1, "", "", unknown_name, heard=5)]
            map_health.add_signal_counts(connection, site.id, rows)
        stored = map_health.list_signal_counts(connection, site.id)
    assert {row.access_point: row.heard for row in stored} == {"": 18, "first": 5}
