"""Fixtures that drive Chromium against a real server.

Every test also fails on a script error, a Content Security Policy violation, a missing static file or a
request to another host.
"""

from urllib.parse import urlencode, urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from radiomap.simulation.building import SimulatedBuilding
from tests.support.programs import require_program
from tests.support.server import ADMIN_KEY

TIMEOUT_MS = 60_000
_THROW_ON_VIOLATION = """addEventListener("securitypolicyviolation", (event) => {
    throw new Error(`${event.violatedDirective} blocked ${event.blockedURI}`);
})"""


# Not session-scoped: while Playwright is open, no other test in its thread can start an event loop.
@pytest.fixture(scope="module")
def browser():
    executable = require_program("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
    expect.set_options(timeout=TIMEOUT_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable)


@pytest.fixture
def page(browser):
    errors = []

    def check_request_host(request):
        if urlsplit(request.url.removeprefix("blob:")).hostname != "127.0.0.1":
            errors.append(f"a request to {request.url}")

    def check_static_response(response):
        if "/console/" in response.url and response.status >= 400:
            errors.append(f"{response.status} for {response.url}")

    with browser.new_context(viewport={"width": 1280, "height": 800}) as context:
        context.set_default_timeout(TIMEOUT_MS)
        context.add_init_script(_THROW_ON_VIOLATION)
        page = context.new_page()
        page.on("pageerror", lambda error: errors.append(error.stack))
        page.on("request", check_request_host)
        page.on("response", check_static_response)
        yield page
    assert errors == []


@pytest.fixture
def open_console(page, sqlite_server):
    """A function that opens the console in `tab`, signed in with `key`, at `route`."""

    def open_console(key=ADMIN_KEY, tab=page, **route):
        tab.goto(f"{sqlite_server.url}/console/#{urlencode({'key': key, **route})}")

    return open_console


@pytest.fixture
def building():
    return SimulatedBuilding(floor_count=2, rooms_per_row=3)


@pytest.fixture
def site(sqlite_server, building):
    """A site with a survey of `building`: two floors, each with 120 reference points and two walks."""
    return sqlite_server.create_site(building.simulate_survey())
