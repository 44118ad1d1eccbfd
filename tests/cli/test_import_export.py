"""The `import`, `imports` and `export` commands."""

import json

import pytest

from tests.formats.reading import read_sample_file
from tests.support.sites import HOME_SURVEY, ORIGIN, SiteClient, assert_status

SHEET = "Zimmer;x;y;a4:2b:8c:10:22:f1;Notes\nKüche;1,5;2;-50;\nFlur;3;4;;quiet\n"


def test_import_prints_read_summary_and_is_idempotent(radiomap, tmp_path, site):
    (tmp_path / "sheet.csv").write_text(SHEET, "cp1252")
    command = ("import", "sheet.csv", "--site", site, "--column", "Zimmer=room")
    assert "--encoding" in radiomap(*command, status=1).stderr
    command += ("--encoding", "cp1252")
    output = radiomap(*command, "--dry-run").stdout
    assert all(
        fragment in output for fragment in ("Would store 1 scan", "Zimmer as room", "Notes", "1 empty row")
    )
    assert site not in radiomap("sites").stdout
    assert "Stored 1 scan " in radiomap(*command).stdout
    assert "Stored 0 scans" in radiomap(*command).stdout
    assert json.loads(radiomap("export", "--site", site).stdout)["location"] == {
        "x": 1.5,
        "y": 2,
        "room": "Küche",
    }


@pytest.mark.parametrize("name", ["copy.jsonl", "copy.csv", "copy.xlsx"])
def test_export_round_trips_through_import(radiomap, survey_file, site, name):
    radiomap("import", survey_file, "--site", site)
    radiomap("export", "--site", site, "--output", name)
    radiomap("import", name, "--site", f"{site}-copy")
    assert radiomap("export", "--site", f"{site}-copy").stdout == radiomap("export", "--site", site).stdout


def test_failed_export_preserves_existing_file(radiomap, tmp_path, site):
    (tmp_path / "earlier").write_text("kept")
    assert "does not exist" in radiomap("export", "--site", site, "--output", "earlier", status=1).stderr
    assert (tmp_path / "earlier").read_text() == "kept"


def test_import_can_be_deleted_by_survey_name(radiomap, survey_file, tmp_path, site):
    (tmp_path / "more.csv").write_text("Area,Uhrzeit,ap1\nhall,2027-01-02 10:15,-50\n")
    radiomap("import", survey_file, "--site", site, "--survey", "unused")
    radiomap("import", "more.csv", "--site", site, "--survey", "monday", "--column", "Uhrzeit=time")
    assert "unused" not in radiomap("surveys", "--site", site).stdout
    assert "Deleted 1 scan." in radiomap("scans", "delete", "--site", site, "--survey", "monday").stdout


def test_import_suggests_working_options_and_undo_command(radiomap, tmp_path, site):
    (tmp_path / "bare.txt").write_bytes(read_sample_file("headerless.txt"))
    command = ("import", "bare.txt", "--site", site)
    options = radiomap(*command, status=1).stderr.rpartition("as in ")[2].split()
    undo_command = radiomap(*command, *options).stdout.rpartition("radiomap ")[2].split()
    assert "Found 4 copies" in radiomap(*command, *options, "--survey", "again").stdout
    assert undo_command[-1] in radiomap("imports", "--site", site).stdout
    assert "Deleted 4 scans." in radiomap(*undo_command).stdout


def test_dry_run_previews_paired_files(radiomap, tmp_path, site):
    for name in "pair-rss.csv", "pair-crd.csv":
        (tmp_path / name).write_bytes(read_sample_file(name))
    output = radiomap("import", "pair-rss.csv", "pair-crd.csv", "--site", site, "--dry-run").stdout
    for fragment in (
        "floor 1, x 2.0 y 5.0",
        "ap1 -49, ap2 -68",
        "x 2 to 6",
        "knows 0 of the file's 3",
        "Took 100 as",
    ):
        assert fragment in output


def test_site_archive_round_trips_and_replace_overwrites_changes(radiomap, site, sqlite_server):
    source, copy = SiteClient.create(sqlite_server, origin=ORIGIN), SiteClient(sqlite_server, site)
    radiomap("export", "--site", source.name, "-o", "site.zip")
    assert "Stored 3 scans" in radiomap("import", "site.zip", "--site", site).stdout
    assert (copy.list_scans(), copy.get_details()["origin"]) == (HOME_SURVEY, ORIGIN)
    assert_status(copy.patch("/scans", {"room": "pantry"}, room="kitchen"))
    assert "--replace" in radiomap("import", "site.zip", "--site", site).stdout
    assert "in place of the 3" in radiomap("import", "site.zip", "--site", site, "--replace").stdout
    assert copy.list_scans() == HOME_SURVEY


def test_replace_reports_deleted_scans_and_changed_settings(radiomap, sqlite_server):
    radiomap("export", "--site", sqlite_server.create_site(HOME_SURVEY[:2]), "-o", "site.zip")
    site = sqlite_server.create_site(HOME_SURVEY, away_after_s=60)
    output = radiomap("import", "site.zip", "--site", site, "--replace", "--dry-run").stdout
    assert "Would delete 1 scan that the archive lacks." in output
    assert "Would take from the archive: away_after_s." in output


def test_replace_reports_retained_history_days(radiomap, sqlite_server):
    radiomap("export", "--site", sqlite_server.create_site(HOME_SURVEY), "-o", "site.zip")
    site = sqlite_server.create_site(history_days=7)
    output = radiomap("import", "site.zip", "--site", site, "--replace", "--dry-run").stdout
    assert "keeps its own: history_days. The archive's lower value would delete history" in output


def test_imports_lists_base_names_of_files(radiomap, tmp_path, site):
    (tmp_path / "east.csv").write_text("x,y,AP1\n1,2,-50\n")
    radiomap("import", str(tmp_path / "east.csv"), "--site", site)
    assert "east.csv" in radiomap("imports", "--site", site).stdout.split()
