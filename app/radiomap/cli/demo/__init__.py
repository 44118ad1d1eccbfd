"""The `demo` command: serves the simulated building, with floor plans, zones and moving devices."""

import os
import threading
import time
from tempfile import TemporaryDirectory

import httpx

from radiomap.api import server
from radiomap.cli.demo.devices import DeviceSimulator, simulate_receivers
from radiomap.cli.demo.site import ORIGIN, SITE, create_site
from radiomap.domain.access import generate_key_secret
from radiomap.simulation.building import SimulatedBuilding, SimulatedPosition


def run_demo(host: str, port: int) -> None:
    """Serve the demo site from a temporary database until the server is stopped."""
    server.require_free_port(host, port)
    building, key = SimulatedBuilding(), generate_key_secret()
    with TemporaryDirectory(prefix="radiomap-demo-") as data_directory:
        os.environ.update(RADIOMAP_DATABASE_URL=f"sqlite:///{data_directory}/demo.db", RADIOMAP_ADMIN_KEY=key)
        client_host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        url = str(httpx.URL(scheme="http", host=client_host, port=port))
        threading.Thread(target=_drive_demo, args=(building, url, key), daemon=True).start()
        server.run_server(host, port, workers=1)


def _is_probe_successful(client: httpx.Client, probe_url: str) -> bool:
    try:
        return client.get(probe_url).is_success
    except httpx.TransportError:
        return False


def _wait_for_probe(client: httpx.Client, probe_url: str) -> None:
    while not _is_probe_successful(client, probe_url):
        time.sleep(0.1)


def _drive_demo(building: SimulatedBuilding, url: str, key: str) -> None:
    """Wait until the server responds, create the site, print usage examples, and run the devices."""
    path = f"/v1/sites/{SITE}/location"
    client = httpx.Client(
        base_url=f"{url}/v1/sites/{SITE}/",
        headers={"Authorization": f"Bearer {key}"},
        timeout=None,
        trust_env=False,
    )
    position = SimulatedPosition(20.5, 4.5, 1)
    signals = building.simulate_scan(position)
    signals_parameter = ",".join(f"{name}:{rssi:.0f}" for name, rssi in zip(*signals[:2], strict=True))
    console_url = f"{url}/console/#key={key}"
    _wait_for_probe(client, f"{url}/healthz")
    receivers = simulate_receivers()
    create_site(client, building, receivers)
    if not _is_probe_successful(client, f"{url}/startupz"):
        print(
            f"\nThe console works already. Devices appear after the compilation:\n\n  {console_url}\n",
            flush=True,
        )
        _wait_for_probe(client, f"{url}/startupz")
    client.get("location", params={"signals": signals_parameter, "settled": True})
    simulator = DeviceSimulator(building, receivers, ORIGIN.rotation_deg, client)
    simulator.register_devices()
    simulator.upload_history()
    true_location = building.get_location(position)
    print(
        f"\nThe console:\n\n  {console_url}\n\n"
        f"Locate a scan that was taken in {true_location.room}, "
        f"at x {true_location.x}, y {true_location.y}:\n\n"
        f"  curl -H 'Authorization: Bearer {key}' '{url}{path}?signals={signals_parameter}'\n\n"
        f"For the other commands:\n\n  export RADIOMAP_URL={url} RADIOMAP_KEY={key}\n\n"
        "Ctrl-C stops the demo and deletes its data.",
        flush=True,
    )
    simulator.run()
