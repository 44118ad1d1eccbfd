"""Load time of each console view: `python -m benchmarks.console DATA`. Needs Chromium."""

import shutil
import time
from pathlib import Path

import typer
from playwright.sync_api import sync_playwright

from benchmarks import servers
from benchmarks.interfaces import compare_survey_sizes
from benchmarks.servers import ADMIN_KEY, encode_json_lines
from radiomap.domain.scans.scan import SurveyScan

VIEWS = (
    "survey",
    "live",
    "accuracy",
    "signals",
    "health",
    "try",
    "plans",
    "walk",
    "zones",
    "history",
    "settings",
    "mapping",
    "assets",
    "receivers",
)
_IS_LOADED_SCRIPT = "() => document.querySelector('main > *') && !document.querySelector('.loading')"


def _measure_views(scans: list[SurveyScan]) -> dict[str, str]:
    durations_ms = {}
    with servers.start_radiomap_server() as server, sync_playwright() as playwright:
        server.import_scans("site", encode_json_lines(scans))
        server.wait_for_first_fix("site", scans[0], calibrated=True)
        executable = shutil.which("chromium-headless-shell") or shutil.which("chromium")
        browser = playwright.chromium.launch(executable_path=executable)
        for view in VIEWS:
            with browser.new_page(bypass_csp=True) as page:
                start_time = time.perf_counter()
                page.goto(f"{server.url}/console/#key={ADMIN_KEY}&site=site&view={view}")
                page.wait_for_function(_IS_LOADED_SCRIPT, timeout=120_000)
                durations_ms[view] = f"{(time.perf_counter() - start_time) * 1000:,.0f}"
    return durations_ms


def main(data_directory: Path) -> None:
    compare_survey_sizes(data_directory, _measure_views)


if __name__ == "__main__":
    typer.run(main)
