"""Case-insensitive labels, and the restriction of a device-bound key to its device's scans."""

from tests.support.sites import HOME_SURVEY, STUDY_SIGNALS, assert_problem, assert_status, make_scan_json


def list_rooms(site):
    return [stored["location"]["room"] for stored in site.list_scans()]


def test_labels_keep_first_spelling(empty_site):
    first_labels = {
        "location": {"building": "Süd", "floor": "F1", "room": "Straße"},
        "survey": "Mon",
        "device": "Pump",
    }
    recased_labels = {
        "location": {"building": "SÜD", "floor": "f1", "room": "STRASSE"},
        "survey": "mon",
        "device": "pump",
    }
    empty_site.store_scans(make_scan_json(id="a") | first_labels, make_scan_json(id="b") | recased_labels)
    empty_site.store_scans(make_scan_json(id="c") | recased_labels)
    assert empty_site.list_scans() == [make_scan_json(id=name) | first_labels for name in "abc"]
    assert empty_site.list_scan_ids(
        building="süd", floor="f1", room="strasse", survey="MON", device="PUMP"
    ) == list("abc")
    assert (
        empty_site.store_scans(
            make_scan_json(id="a") | recased_labels, make_scan_json(id="b") | first_labels
        )["duplicates"]
        == 2
    )


def test_relabeling_merges_label_or_changes_its_spelling(empty_site):
    empty_site.store_scans(
        make_scan_json(room="kitchen", id="a"),
        make_scan_json(room="kitchen", id="b"),
        make_scan_json(room="den", id="c"),
    )
    assert_status(empty_site.patch("/scans", {"room": "KITCHEN"}, id=["a", "c"]))
    assert list_rooms(empty_site) == ["kitchen"] * 3
    assert assert_status(empty_site.patch("/scans", {"room": "Kitchen"}, room="kitchen"))["matched"] == 3
    empty_site.store_scans(make_scan_json(room="kitchen"), make_scan_json(room="Den"))
    assert list_rooms(empty_site) == [*["Kitchen"] * 4, "Den"]
    assert_status(empty_site.delete("/scans", room="KITCHEN"))
    empty_site.store_scans(make_scan_json(room="kitchen"))
    assert list_rooms(empty_site) == ["Den", "kitchen"]


def test_device_bound_key_cannot_store_or_read_scans_of_other_devices(site):
    bound_client = site.with_new_key("survey", "read", device="Phone")
    assert_problem(bound_client.post("/scans", make_scan_json(device="laptop")), 403, "device")
    assert_problem(bound_client.post("/imports", content=b"room,device,ap1\nhall,laptop,-50"), 403, "device")
    assert_problem(bound_client.get("/scans", device="laptop"), 403, "device")
    assert site.list_scans() == HOME_SURVEY
    bound_client.store_scans(
        make_scan_json(STUDY_SIGNALS, id="own", device="PHONE"), make_scan_json(id="unnamed")
    )
    assert (bound_client.list_scan_ids(), assert_status(bound_client.get("/scans"))["total"]) == (
        ["kitchen", "own", "unnamed"],
        3,
    )
