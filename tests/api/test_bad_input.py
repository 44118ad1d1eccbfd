"""Invalid input gets a 4xx problem response that names the field, and stores nothing."""

import gzip
import json
import math

import pytest

from tests.support.sites import HOME_SURVEY, KITCHEN_SIGNALS, assert_problem, make_scan_json

INVALID_TEXTS = ["a\0b", "two\nlines", "x" * 201, "\ufb2c" * 100]
INVALID_NUMBERS = [math.nan, math.inf, 10**400, "1", True, [], {}]
INVALID_LABELS = [*INVALID_TEXTS, math.nan, -math.inf, 10**400, True, [], {}]
INVALID_TIMES = [*INVALID_LABELS, "soon", "0001-01-01T00:00:00+14:00", "1970-01-01T00:00:00+14:00", 1e300, -1]
INVALID_SIGNALS = [
    None,
    "a:-50",
    {"a": 70, "b": 55},
    {"": -50},
    {"İ" * 64: -50},
    [None],
    [{"bssid": 7, "rssi": -50}],
    [{"bssid": "a"}],
    *({text: -50} for text in INVALID_TEXTS),
    *({"a": number} for number in INVALID_NUMBERS),
    *([{"bssid": text, "rssi": -50}] for text in INVALID_TEXTS),
    *(
        [{"bssid": "a", "rssi": -50, name: value}]
        for name in ("age_ms", "frequency")
        for value in [*INVALID_NUMBERS, -1]
    ),
]
INVALID_LOCATION_FIELDS = {
    **dict.fromkeys(("location.building", "location.floor", "location.room"), INVALID_LABELS),
    **dict.fromkeys(("location.x", "location.y", "location.latitude"), (*INVALID_NUMBERS, 1e9)),
}
INVALID_QUERY_FIELDS = {"signals": INVALID_SIGNALS, "device": INVALID_LABELS, "measured_at": INVALID_TIMES}
INVALID_SURVEY_FIELDS = (
    INVALID_QUERY_FIELDS
    | INVALID_LOCATION_FIELDS
    | {"typo": [1], "id": INVALID_LABELS, "survey": INVALID_LABELS, "location": [None, {}, {"x": 1}, []]}
)
INVALID_CAPTURE_FIELDS = INVALID_LOCATION_FIELDS | {
    "device": [*INVALID_LABELS, ""],
    "seconds": [*INVALID_NUMBERS, 0, 121],
}
INVALID_ORIGIN_FIELDS = {
    f"origin.{name}": [*INVALID_NUMBERS, 400] for name in ("latitude", "longitude", "rotation_deg")
}

# (method, path, valid body, invalid values by field)
ENDPOINTS = [
    ("POST", "/scans", make_scan_json(), INVALID_SURVEY_FIELDS),
    ("POST", "/imports", make_scan_json(), INVALID_SURVEY_FIELDS),
    ("POST", "/location", {"signals": KITCHEN_SIGNALS}, INVALID_QUERY_FIELDS | {"track": [1, [], math.nan]}),
    ("PATCH", "/scans?floor=1", {"location": {}}, INVALID_LOCATION_FIELDS | {"survey": INVALID_LABELS}),
    ("POST", "/captures", {"device": "a", "location": {"room": "b"}}, INVALID_CAPTURE_FIELDS),
    (
        "PUT",
        "",
        {"origin": {"latitude": 1, "longitude": 2}},
        INVALID_ORIGIN_FIELDS | {"name": INVALID_LABELS},
    ),
    ("PUT", "/access-point-rules/a", {}, {"replaces": INVALID_LABELS}),
    ("PATCH", "/plans/1", {}, {"x": INVALID_NUMBERS, "metres_per_pixel": [*INVALID_NUMBERS, 0]}),
]


def iter_invalid_bodies(body, invalid_values):
    for field, values in invalid_values.items():
        outer, _, inner = field.partition(".")
        for value in values:
            yield field, body | {outer: body[outer] | {inner: value} if inner else value}


@pytest.fixture
def site(site):
    initial_details = site.get_details()
    yield site
    assert (site.get_details() | {"map": None}, site.list_scans(), site.get_device_rooms()) == (
        initial_details,
        HOME_SURVEY,
        {},
    )


@pytest.mark.parametrize(
    ("method", "path", "body", "invalid_values"),
    ENDPOINTS,
    ids=[" ".join(endpoint[:2]) for endpoint in ENDPOINTS],
)
def test_invalid_body_field_is_rejected_by_name(site, method, path, body, invalid_values):
    for field, invalid_body in iter_invalid_bodies(body, invalid_values):
        assert_problem(site.request(method, path, content=json.dumps(invalid_body)), 422, field)


@pytest.mark.parametrize("padding", [0, 2**20], ids=["small", "large"])
def test_invalid_batch_is_rejected(site, padding):
    valid_scan = json.dumps({"signals": KITCHEN_SIGNALS})
    for body, expected_detail in [
        (f'{{"scans": [{valid_scan}, {{"signals": {{"a": NaN}}}}]}}', "scans[1].signals.a"),
        ('{"scans": [null]}', "scans[0]"),
        ('{"scans": {}}', "scans"),
        ('{"survey": "a", "scans": []}', "scans"),
        ("7", "scans"),
        (f"[{valid_scan}]", "scans"),
        ('{"scans": [], "survey": "a"}', "scans"),
        (valid_scan, "scans"),
    ]:
        assert_problem(site.post("/locations", content=body + " " * padding), 422, expected_detail)
    assert_problem(site.post("/scans", content=b'{"scans": []} {"scans": []}' + b" " * padding), 400, "JSON")
    assert site.post("/scans", content=b'\xef\xbb\xbf{"scans": []}' + b" " * padding).status_code == 201
    assert_problem(site.post("/scans", content=b'{"scans": [' + b" " * padding), 400, "JSON")
    assert_problem(site.post("/scans", content=b'{"scans": ["\xff"]}' + b" " * padding), 400)


def test_invalid_key_field_is_rejected_by_name(server):
    invalid_values = dict.fromkeys(("name", "site", "device"), INVALID_LABELS)
    invalid_values |= {"scopes": [[], ["root"], "read"], "rate_limit": [*INVALID_NUMBERS, -1]}
    for field, body in iter_invalid_bodies({"name": "a", "scopes": ["read"]}, invalid_values):
        assert_problem(server.admin_client.post("/v1/keys", content=json.dumps(body)), 422, field)


def test_malformed_json_and_gzip_are_rejected(site):
    malformed_bodies = [
        b'{"a": ',
        b'{"a": "\xff"}',
        b"[" * 100_000,
        b'{"a":' * 100_000,
        b'{"a": %b}' % (b"9" * 5000),
    ]
    malformed_gzip_bodies = [b"{}", gzip.compress(b"{}")[:-4], gzip.compress(b"{}") + b"more"]
    for method, path, *_ in [*ENDPOINTS, ("POST", "/locations")]:
        for body in malformed_bodies:
            assert assert_problem(site.request(method, path, content=body), 400)["code"] == "malformed_input"
        if path != "/imports":
            assert_problem(site.request(method, path, content=b'{"\\ud800": 1}'), 400, "JSON")
            for body in malformed_gzip_bodies:
                assert_problem(
                    site.request(method, path, content=body, headers={"Content-Encoding": "gzip"}),
                    400,
                    "gzip",
                )


def test_invalid_locate_parameter_is_rejected_by_name(site):
    assert_problem(site.get("/location"), 422, "signals")
    for signals in (
        "a",
        "a:",
        ":-50",
        "a:nan",
        "a:-1e999",
        "a:70",
        "a:-50@-1",
        "a:-50@1e300",
        "%00:-5",
        "%ff:-5",
    ):
        assert_problem(site.get(f"/location?signals={signals}"), 422, "signals")
    for parameter in (
        *("signals=b:-60", "device=%00", "device=%ED%A0%80", "measured_at=soon", "measured_at=%ff"),
        *("min_revision=-1", "min_revision=1.5", f"min_revision={'9' * 5000}", f"min_revision={10**30}"),
        *("settled=maybe", "explain=", "method=%ff", "k=3", "k=0&method=classic", "k=101&method=classic"),
    ):
        assert_problem(site.get(f"/location?signals=a:-50&{parameter}"), 422, parameter.partition("=")[0])
    assert_problem(site.post("/location?device=a", {"signals": KITCHEN_SIGNALS}), 422, "device")


@pytest.mark.parametrize("text", ["a%00b", "a%ED%A0%80", "a%FF", "a%1Bb", "a" * 300])
def test_invalid_text_in_path_or_query_string_is_rejected(site, text):
    for method, path, expected_detail in [
        ("PUT", text, "site"),
        ("GET", f"{text}/scans", "site"),
        ("GET", f"/devices/{text}/location", "device"),
        ("DELETE", f"/devices/{text}", "device"),
        ("GET", f"/devices?room={text}", "room"),
        ("GET", f"/scans?id={text}", "id"),
        ("DELETE", f"/scans?room={text}", "room"),
        ("DELETE", f"/access-point-rules/{text}", "bssid"),
        ("GET", f"/access-points/{text}/signal-map", "bssid"),
        ("GET", f"/plans/{text}/image", "plan_id"),
        ("POST", f"/plans?floor={text}", "floor"),
        ("GET", f"/export?format={text}", "format"),
    ]:
        assert_problem(site.request(method, path), 422, expected_detail)
    for path in (
        f"{text}/location?signals=a:-5",
        f"{text}/report",
        f"/captures/{text}",
        f"/../../keys/{text}",
    ):
        response = site.request("DELETE" if "keys" in path else "GET", path)
        assert_problem(response, 404 if response.status_code == 404 else 422)
    for option in ("encoding", "column", "date_order"):
        assert_problem(site.post(f"/imports?{option}={text}", content=b"room,a\nhall,-50"), 422, option)


def test_out_of_range_number_in_url_is_rejected(site):
    for name in ("cursor", "limit", "since", "x"):
        assert_problem(site.get("/scans", **{name: 10**400}), 422, name)
    assert_problem(site.get(f"/plans/{10**30}/image"), 404, "plan")


def test_unsupported_dry_run_is_rejected_without_side_effects(site):
    for method, path in [("DELETE", ""), ("POST", "/scans"), ("DELETE", "/devices/phone")]:
        assert_problem(site.request(method, path, make_scan_json(), dry_run=True), 422, "dry_run")


def test_unknown_route_and_method_return_problem_responses(site):
    assert_problem(site.get("/nothing"), 404)
    assert_problem(site.put("/location"), 405)
