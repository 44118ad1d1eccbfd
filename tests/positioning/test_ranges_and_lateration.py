"""Round-trip-time ranges and access point locations, through the library."""

import math

import numpy as np
import pytest

from radiomap import RadioMap, read_access_point_locations, read_survey
from radiomap.domain.errors import InvalidInput

ACCESS_POINTS = {"a": (0, 0), "b": (16, 0), "c": (0, 10), "d": (16, 10), "e": (8, 5)}
LOCATIONS = [{"bssid": name, "x": x, "y": y, "floor": "1"} for name, (x, y) in ACCESS_POINTS.items()]
GRID = [(x, y) for x in range(0, 17, 2) for y in range(0, 11, 2)]
TEST_POINTS = [(x + 0.7, y + 0.9) for x, y in GRID if x < 16 and y < 10]


def simulate_readings(rng, point, with_ranges=True, bias_m=0.0):
    readings = []
    for name, position in ACCESS_POINTS.items():
        distance_m = math.hypot(math.dist(point, position), 1)
        readings.append({"bssid": name, "rssi": round(rng.normal(-40 - 25 * math.log10(distance_m), 4))})
        if with_ranges:
            readings[-1]["distance_m"] = rng.normal(distance_m + bias_m, 0.4)
    return readings


def simulate_survey(rng, points=GRID, **options):
    return [
        {"location": {"x": x, "y": y, "floor": "1"}, "signals": simulate_readings(rng, (x, y), **options)}
        for x, y in points * 3
    ]


def measure_errors(radio_map, rng, **options):
    """Return the mean error, the mean radius and the 95% coverage at `TEST_POINTS`."""
    fixes = radio_map.locate_many(
        [simulate_readings(rng, point, **options) for point in TEST_POINTS], best_effort=True
    )
    errors_m = np.array(
        [math.dist((fix.x, fix.y), point) for fix, point in zip(fixes, TEST_POINTS, strict=True)]
    )
    return (
        errors_m.mean(),
        np.mean([fix.accuracy_m for fix in fixes]),
        (errors_m <= [fix.accuracy95_m for fix in fixes]).mean(),
    )


def test_biased_ranges_halve_the_error_and_shrink_the_radius():
    rng = np.random.default_rng(0)
    radio_map = RadioMap(simulate_survey(rng, bias_m=-3))
    error_m, radius_m, coverage = measure_errors(radio_map, rng, bias_m=-3)
    rssi_error_m, rssi_radius_m, _ = measure_errors(radio_map, rng, with_ranges=False)
    assert error_m < 0.5 * rssi_error_m and radius_m < 0.6 * rssi_radius_m and coverage >= 0.88


def test_ranges_on_only_one_side_change_no_answer():
    rng = np.random.default_rng(0)
    survey, query = simulate_survey(rng), simulate_readings(rng, (3, 3))

    def remove_ranges(readings):
        return {reading["bssid"]: reading["rssi"] for reading in readings}

    plain_map = RadioMap([scan | {"signals": remove_ranges(scan["signals"])} for scan in survey])
    expected = plain_map.locate(remove_ranges(query))
    assert expected and RadioMap(survey).locate(remove_ranges(query)) == plain_map.locate(query) == expected


def test_access_point_locations_locate_without_survey():
    rng, radio_map = np.random.default_rng(0), RadioMap(access_point_locations=LOCATIONS)
    error_m, _, coverage = measure_errors(radio_map, rng, with_ranges=False)
    assert error_m < 3 and coverage >= 0.88
    assert measure_errors(radio_map, rng)[0] < 0.8
    assert radio_map.locate({"x": -50, "y": -60}).reason == "too_few_access_points"
    assert radio_map.locate({"x": -45, "y": -50, "a": -80, "b": -84}).reason == "outside_survey"


def test_location_with_only_a_room_gives_that_room():
    radio_map = RadioMap(
        access_point_locations=[{"bssid": "a", "room": "hall"}, {"bssid": "b", "room": "lab"}]
    )
    fix = radio_map.locate({"a": -70, "b": -45})
    assert (fix.room, fix.x, fix.source) == ("lab", None, "access_point_locations")


def test_survey_wins_only_where_it_covers():
    rng = np.random.default_rng(0)
    survey = simulate_survey(rng, with_ranges=False)
    upstairs = [{"bssid": name, "x": x, "y": 0, "floor": "2"} for name, x in (("u", 0), ("v", 9))]
    radio_map = RadioMap(survey, access_point_locations=LOCATIONS + upstairs)
    scans = [simulate_readings(rng, point, False) for point in TEST_POINTS]
    assert radio_map.locate_many(scans, best_effort=True) == RadioMap(survey).locate_many(
        scans, best_effort=True
    )
    fix = radio_map.locate({"u": -42, "v": -60, "a": -60, "b": -78, "c": -74, "e": -72})
    assert (fix.floor, fix.source) == ("2", "access_point_locations")


def test_wide_sheet_pairs_range_columns_with_their_access_points(tmp_path):
    path = tmp_path / "survey.csv"
    path.write_text(
        "X,Y,AP1 RTT(mm),AP2 RTT(mm),AP1 RSS(dBm),AP2 RSS(dBm),LOS APs\n0,1,-204,100000,-51,-61,1 2\n"
    )
    assert read_survey(path)[0]["signals"] == [
        {"bssid": "ap1", "rssi": -51, "distance_m": -0.204},
        {"bssid": "ap2", "rssi": -61},
    ]


@pytest.mark.parametrize(
    "text",
    [
        "bssid,x,y,floor\na4:2b:8c:10:22:f1,1.5,2,3\n",
        "Inventory 2027\n\nAP name;MAC Address;Device;X (cm);Y (cm);FLOOR\n;;;;;\n"
        "Lobby;A4-2B-8C-10-22-F1;U6;150;200;3\n",
        "Name\tBSSID 2.4 GHz\tBSSID 5 GHz\tx\ty\tFloor\nLobby\t\ta42b.8c10.22f1\t1,5\t2\t3\n",
        "AP,Base Radio MAC,Switch MAC,X,Y,Floor\nAP1,a42b8c1022f1,00:11:22:33:44:55,1.5,2,3\nTotal: 1\n",
        "BSSID 2.4,BSSID 5,BSSID count,x,y,floor\nN/A,a4:2b:8c:10:22:f1 (5),1,1.5,2,3\n",
        '{"bssid": "a4:2b:8c:10:22:f1", "x": 1.5, "y": 2, "floor": 3}\n' * 2,
    ],
)
def test_location_files_as_people_save_them_read_alike(tmp_path, text):
    (path := tmp_path / "locations").write_text(text)
    assert read_access_point_locations(path) == [
        {"bssid": "a4:2b:8c:10:22:f1", "x": 1.5, "y": 2, "floor": "3"}
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("name,x,y\nLobby,1,2\n", "no BSSID column"),
        ("bssid,x,y\na,1,\n", "row 2.*x and y"),
        ("bssid,x,y\na,1,2\na,3,4\n", "row 3.*two different locations"),
        ("bssid,x,y\n", "no access points"),
    ],
)
def test_invalid_location_file_names_the_cause(tmp_path, text, cause):
    (path := tmp_path / "locations.csv").write_text(text)
    with pytest.raises(InvalidInput, match=cause):
        read_access_point_locations(path)
