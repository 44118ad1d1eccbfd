import gzip

import pytest

from tests.formats.reading import read_sample_file
from tests.support.sites import (
    HOME_SURVEY,
    SiteClient,
    assert_problem,
    assert_status,
    make_scan_json,
    simulate_survey_and_queries,
)

SHEET = b"room;x;y;wap1;wap2\nkitchen;1,5;2;-40;-70\nkitchen;1,5;2;-40;-70\nstudy;9;2;-75;\n"


def test_import_is_idempotent_and_keeps_identical_rows(empty_site):
    first = assert_status(
        empty_site.post("/imports", content=SHEET, headers={"Content-Type": "text/csv"}), 201
    )
    repeated = assert_status(empty_site.post("/imports", content=gzip.compress(SHEET)), 201)
    assert (first["stored"], repeated["stored"], repeated["duplicates"], repeated["revision"]) == (3, 0, 3, 1)
    assert empty_site.list_scans()[0]["location"] == {"x": 1.5, "y": 2, "room": "kitchen"}


def test_dry_run_stores_nothing_and_creates_no_site(site):
    missing_site = SiteClient(site.server, f"{site.name}-b")
    for target in (site, missing_site):
        result = assert_status(target.post("/imports", content=SHEET, dry_run=True, create=True), 201)
        assert (result["stored"], result["dry_run"]) == (3, True)
    assert (site.list_scans(), site.get_details()["revision"]) == (HOME_SURVEY, 1)
    assert_problem(missing_site.get(), 404)


def test_creating_site_by_import_requires_admin_scope(site):
    missing_site = SiteClient(site.server, f"{site.name}-b")
    assert_problem(missing_site.post("/imports", content=SHEET), 404)
    assert_problem(missing_site.with_new_key("survey").post("/imports", content=SHEET, create=True), 404)
    assert assert_status(missing_site.post("/imports", content=SHEET, create=True), 201)["stored"] == 3


def test_invalid_row_is_named_and_nothing_is_stored(empty_site):
    assert_problem(empty_site.post("/imports", content=SHEET + b"hall;far;2;-50;-60\n"), 422, "row 5")
    assert empty_site.list_scans() == []


def test_import_accepts_column_and_encoding_options(empty_site):
    sheet = "Ort,wap1\nKüche,-40\n".encode("cp1252")
    assert_problem(empty_site.post("/imports", content=sheet), 400, "encoding")
    assert_status(empty_site.post("/imports", content=sheet, encoding="cp1252", column="Ort=room"), 201)
    assert empty_site.list_scans()[0]["location"] == {"room": "Küche"}


@pytest.mark.parametrize("file_format", ["jsonl", "csv", "xlsx"])
def test_export_round_trips(server, empty_site, file_format):
    survey, queries = simulate_survey_and_queries()
    detailed = make_scan_json([{"bssid": "wap1", "rssi": -61.5, "age_ms": 420, "frequency": 5180}], "007")
    site = SiteClient.create(server, [*survey, detailed])
    exported = site.get("/export", format=file_format).content
    assert_status(empty_site.post("/imports", content=exported), 201)
    assert empty_site.list_scans() == site.list_scans()
    assert empty_site.locate_batch(queries) == site.locate_batch(queries)
    assert assert_status(site.post("/imports", content=exported), 201)["stored"] == 0


def import_file(site, content, **options):
    return assert_status(site.post("/imports", content=content, **options), 201)


def test_imports_are_listed_and_individually_deletable(site):
    first, second = (
        import_file(site, SHEET),
        import_file(site, b"room,floor,ap1\nhall,3,-50", survey="monday"),
    )
    summaries = [
        (entry["import_id"], entry["scan_count"], entry["surveys"], entry["floors"])
        for entry in assert_status(site.get("/imports"))["imports"]
    ]
    assert summaries == [(second["import_id"], 1, ["monday"], ["3"]), (first["import_id"], 3, [], [])]
    assert assert_status(site.delete("/scans", import_id=first["import_id"]))["matched"] == 3
    assert [stored["location"]["room"] for stored in site.list_scans()] == [
        "kitchen",
        "study",
        "attic",
        "hall",
    ]


def test_import_counts_copies_under_other_survey_name(empty_site):
    assert import_file(empty_site, SHEET, survey="monday")["copies"] == 0
    extended_sheet = SHEET.replace(b"kitchen", b"KITCHEN") + b"study;9;2;-76;\n"
    assert import_file(empty_site, extended_sheet, survey="tuesday", dry_run=True)["copies"] == 3
    assert (
        import_file(empty_site, extended_sheet, survey="tuesday").items()
        >= {"stored": 4, "copies": 3}.items()
    )
    assert (
        import_file(empty_site, extended_sheet + b"hall;1;1;-50;\n", survey="tuesday").items()
        >= {"stored": 1, "copies": 0}.items()
    )


def test_dry_run_returns_preview(empty_site):
    empty_site.store_scans(make_scan_json({"wap2": -50}))
    preview = import_file(empty_site, SHEET, dry_run=True, floor="1")["preview"]
    first = {
        "location": {"x": 1.5, "y": 2, "floor": "1", "room": "kitchen"},
        "signals": {"wap1": -40, "wap2": -70},
    }
    assert preview.pop("first_scans")[0] == first | {"readings": 2}
    assert preview == {
        "extent": {"x": [1.5, 9], "y": [2, 2]},
        "floors": [{"building": None, "floor": "1", "scan_count": 3, "rooms": ["kitchen", "study"]}],
        "access_points": 2,
        "known_access_points": 1,
    }


def test_row_number_ids_do_not_conflict_across_sheets(empty_site):
    first_sheet, second_sheet = b"ID,room,ap1\n1,a,-50\n2,a,-51", b"ID,room,ap1\n1,b,-60\n2,b,-61\n3,b,-62"
    first = import_file(empty_site, first_sheet)
    assert [
        import_file(empty_site, sheet)["stored"] for sheet in (second_sheet, first_sheet, second_sheet)
    ] == [3, 0, 0]
    assert_status(empty_site.delete("/scans", import_id=first["import_id"]))
    assert import_file(empty_site, second_sheet)["stored"] == 0
    import_file(empty_site, b"ID,room,ap1\nP1,a,-50")
    assert_problem(empty_site.post("/imports", content=b"ID,room,ap1\nP1,b,-60"), 409, "column=ID=ignore")


def test_import_with_mixed_case_labels_is_idempotent(empty_site):
    assert [import_file(empty_site, read_sample_file("letter-case.csv"))["stored"] for _ in range(2)] == [
        4,
        0,
    ]
    assert len(empty_site.list_scans(room="kitchen", floor="F1")) == 3


def test_read_options_are_accepted_as_query_parameters(empty_site):
    options = {"no_header": True, "column": ["1=x", "2=y"], "unit": "cm", "unsigned": True, "not_heard": 110}
    import_file(empty_site, b"150,200,41,110\n", room="hall", device="tab", **options)
    (stored,) = empty_site.list_scans(device="tab")
    assert (stored["location"], stored["signals"]) == ({"x": 1.5, "y": 2, "room": "hall"}, {"ap1": -41})


def test_numeric_unit_is_accepted_as_query_parameter(empty_site):
    import_file(empty_site, b"x (px),y (px),ap1\n400,120,-50\n", device="tab", unit=0.05)
    (stored,) = empty_site.list_scans(device="tab")
    assert stored["location"] == {"x": 20, "y": 6}


@pytest.mark.parametrize("file_format", ["jsonl", "csv", "xlsx"])
@pytest.mark.parametrize(
    ("rows", "options"),
    [
        ([f"{x},1,-50,-6{x % 10}" for x in (1, 2, 3, 4, 5, 90_000)], {"keep_far": True}),
        ([f"52.4001{x},9.7002{x},-50,-6{x}" for x in range(1, 6)], {"unit": "m"}),
        ([f"{x},1,-{40 + x},-100" for x in range(40)], {"not_heard": "none"}),
    ],
)
def test_export_of_scans_stored_with_options_imports_back_without_them(server, file_format, rows, options):
    source, target = SiteClient.create(server, []), SiteClient.create(server, [])
    import_file(source, "\n".join(["x,y,ap1,ap2", *rows]).encode(), **options)
    exported = source.get("/export", format=file_format).content
    assert import_file(target, exported)["stored"] == len(rows)
    assert target.list_scans() == source.list_scans()
    assert import_file(source, exported)["stored"] == 0


def test_export_of_plausible_scans_stays_subject_to_checks(site):
    assert b"skip_checks" not in site.get("/export", format="csv").content + site.get("/export").content
