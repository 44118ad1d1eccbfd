"""Memory use under minutes of mixed reads and writes: `python -m benchmarks.soak`. Needs wrk."""

from itertools import count

import typer

from benchmarks import load, servers
from benchmarks.servers import build_query_body, encode_json_lines
from benchmarks.steadiness import repeat_in_background
from radiomap.simulation.building import SimulatedBuilding

SITE_PATH = "/v1/sites/soak"
SCANS_PER_WALK = 50


def main(minutes: int = 10) -> None:
    building, counter = SimulatedBuilding(), count()
    survey = building.simulate_survey()
    requests = load.build_get_requests("soak", survey)
    requests += load.build_post_requests(
        f"{SITE_PATH}/location",
        (build_query_body(scan) | {"device": f"phone-{index}"} for index, scan in enumerate(survey)),
    )
    with servers.start_radiomap_server() as server:
        server.import_scans("soak", encode_json_lines(survey))

        def exercise_site() -> None:
            """Store one scan. Once per walk, delete an old walk to bound the size, and read the reports."""
            walk_index, scan_index = divmod(next(counter), SCANS_PER_WALK)
            position = building.sample_position()
            scan = survey[0]._replace(
                location=building.get_location(position),
                signals=building.simulate_scan(position),
                survey=f"{walk_index}",
            )
            server.send_request("POST", f"{SITE_PATH}/scans", json=scan.to_json())
            if scan_index == 0:
                server.send_request("DELETE", f"{SITE_PATH}/scans?survey={walk_index - 2}")
                for path in ("report", "health", "export", "devices", "points"):
                    server.send_request("GET", f"{SITE_PATH}/{path}")

        key = server.create_key("report")
        with repeat_in_background(exercise_site, 0.2):
            for minute in range(1, minutes + 1):
                result = load.run_load(server, key, requests, 60)
                rate, failed = f"{result.requests_per_s:,.0f} a second", f"{result.failure_rate:.2%} failed"
                print(f"minute {minute}: {server.read_memory_mb():.0f} MB, {rate}, {failed}", flush=True)


if __name__ == "__main__":
    typer.run(main)
