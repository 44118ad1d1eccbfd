"""An HTTP client for one site, response assertions, and small test surveys."""

from functools import partialmethod

from radiomap.domain.scans.signals import signals_to_json
from radiomap.simulation.building import SimulatedBuilding
from tests.support.server import ADMIN_KEY

ACCESS_POINTS = [f"a4:2b:8c:10:22:0{number}" for number in range(4)]
KITCHEN_SIGNALS, STUDY_SIGNALS, ATTIC_SIGNALS = (
    dict(zip(ACCESS_POINTS, rssi_values, strict=True))
    for rssi_values in ((-40, -62, -75, -88), (-72, -42, -60, -80), (-88, -78, -58, -38))
)
ORIGIN = {"latitude": 52.5, "longitude": 13.4, "rotation_deg": 0}


def make_scan_json(signals=KITCHEN_SIGNALS, room="kitchen", **fields):
    return {"location": {"room": room}, "signals": signals, **fields}


HOME_SURVEY = [
    {
        "id": room,
        "location": {"x": x, "y": 2, "building": building, "floor": floor, "room": room},
        "survey": survey,
        "device": device,
        "measured_at": f"2026-01-0{day}T10:00:00Z",
        "signals": signals,
    }
    for room, x, building, floor, survey, device, day, signals in (
        ("kitchen", 0, "house", "1", "first", "phone", 1, KITCHEN_SIGNALS),
        ("study", 10, "house", "1", "first", "laptop", 2, STUDY_SIGNALS),
        ("attic", 20, "annex", "2", "second", "laptop", 3, ATTIC_SIGNALS),
    )
]


def simulate_survey_and_queries(query_count=40):
    """Return the survey of a simulated two-floor building and `query_count` queries, both as JSON."""
    building = SimulatedBuilding(floor_count=2, rooms_per_row=3, access_points_per_floor=8)
    survey = [scan.to_json() for scan in building.simulate_survey(spacing_m=4)]
    positions = [building.sample_position() for _ in range(query_count)]
    return survey, [{"signals": signals_to_json(building.simulate_scan(position))} for position in positions]


def format_signal_pairs(signals):
    return ",".join(f"{name}:{rssi}" for name, rssi in signals.items())


def assert_status(response, status=200):
    """Assert that `response` has `status`, and return its JSON body, or None if it is empty."""
    assert response.status_code == status, response.text
    return response.json() if response.content else None


def assert_problem(response, status, expected_detail=""):
    """Assert a problem response with `status` whose detail contains `expected_detail`; return its body."""
    problem = assert_status(response, status)
    assert response.headers["content-type"] == "application/problem+json"
    assert expected_detail in problem["detail"], problem
    return problem


def strip_volatile_fields(result):
    """Remove `track`, `revision` and `recorded`, which depend on more than the scan and the survey."""
    return {name: value for name, value in result.items() if name not in ("track", "revision", "recorded")}


class SiteClient:
    """Sends requests to paths under one site. Extra keyword arguments become query parameters."""

    def __init__(self, server, name, key=ADMIN_KEY):
        self.server, self.name, self.key = server, name, key
        self.path = f"/v1/sites/{name}"
        self.headers = {"Authorization": f"Bearer {key}"}

    @classmethod
    def create(cls, server, scans=HOME_SURVEY, **fields):
        return cls(server, server.create_site(scans, **fields))

    def with_new_key(self, *scopes, **fields):
        return SiteClient(self.server, self.name, self.server.create_key(*scopes, **fields))

    def with_server(self, server):
        return SiteClient(server, self.name, self.key)

    def request(self, verb, path="", json=None, *, content=None, headers=(), **query):
        return self.server.admin_client.request(
            verb,
            self.path + path,
            json=json,
            content=content,
            params=query or None,
            headers=self.headers | dict(headers),
        )

    get = partialmethod(request, "GET")
    put = partialmethod(request, "PUT")
    post = partialmethod(request, "POST")
    patch = partialmethod(request, "PATCH")
    delete = partialmethod(request, "DELETE")

    def get_details(self):
        return assert_status(self.get())

    def store_scans(self, *scans):
        return assert_status(self.post("/scans", {"scans": scans}), 201)

    def list_scans(self, **filters):
        return assert_status(self.get("/scans", limit=10_000, **filters))["scans"]

    def list_scan_ids(self, **filters):
        return [scan["id"] for scan in self.list_scans(**filters)]

    def request_location(self, signals=KITCHEN_SIGNALS, **query):
        return self.get("/location", signals=format_signal_pairs(signals), **query)

    def get_calibrated_fix(self, signals=KITCHEN_SIGNALS, **query):
        """Locate `signals` with `settled=true`, which waits for calibration, and return the fix."""
        return assert_status(self.request_location(signals, settled=True, **query))

    def locate_batch(self, queries):
        return [
            strip_volatile_fields(result)
            for result in assert_status(self.post("/locations", {"scans": queries}, settled=True))["results"]
        ]

    def get_device_rooms(self, **filters):
        """Return the room of each device's last fix, keyed by device."""
        return {
            fix["device"]: fix["room"] for fix in assert_status(self.get("/devices", **filters))["devices"]
        }
