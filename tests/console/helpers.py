"""Page actions and API calls that the console tests share."""

import io
from contextlib import contextmanager

from PIL import Image
from playwright.sync_api import expect

from radiomap.domain.scans.signals import signals_to_json

TAB_GROUPS = {
    "Watch": ("Live", "History", "Assets", "Receivers"),
    "Map": ("Survey", "Walk", "Mapping"),
    "Check": ("Accuracy", "Signals", "Health", "Try it"),
    "Set up": ("Plans", "Zones", "Settings"),
}


def click_button(container, name):
    container.get_by_role("button", name=name, exact=True).click()


def fill_fields(container, values):
    for label, value in values.items():
        container.get_by_label(label, exact=True).fill(str(value))


def open_tab(page, name):
    """Open the view `name`, through its group unless that is the current one."""
    header = page.get_by_role("banner")
    if group := next((group for group, names in TAB_GROUPS.items() if name in names), None):
        group_link = header.get_by_role("link", name=group, exact=True)
        if not group_link.get_attribute("aria-current"):
            group_link.click()
            expect(group_link).to_have_attribute("aria-current", "true")
            if header.get_by_role("link", name=name, exact=True).get_attribute("aria-current"):
                return
    header.get_by_role("link", name=name, exact=True).click()


def get_floor_map(page):
    return page.get_by_role("application")


def get_selected_floor(page):
    return page.get_by_role("group", name="Floor").get_by_role("button", pressed=True)


@contextmanager
def delay_write_request(page, url):
    """Delay the first non-GET request to `url` until the block exits."""
    pending_routes = []
    page.route(
        url, lambda route: route.fallback() if route.request.method == "GET" else pending_routes.append(route)
    )
    yield
    while not pending_routes:
        page.wait_for_timeout(20)
    pending_routes[0].fulfill(response=pending_routes[0].fetch())
    page.unroute(url)


def click_on_plan(page, *fractions):
    """Click the plan at each (x, y) in `fractions`, given as fractions of its size from the top left."""
    image = page.get_by_alt_text("Floor plan")
    expect(image).to_be_visible()
    box = image.bounding_box()
    for x_fraction, y_fraction in fractions:
        page.mouse.click(box["x"] + box["width"] * x_fraction, box["y"] + box["height"] * y_fraction)


def drop_files(target, files):
    """Dispatch a drop event on `target`. `files` maps file names to text contents."""
    script = """(files) => {
        const transfer = new DataTransfer();
        for (const [name, text] of Object.entries(files)) transfer.items.add(new File([text], name));
        return transfer;
    }"""
    target.dispatch_event("drop", {"dataTransfer": target.page.evaluate_handle(script, files)})


def get_site_json(server, site, path="", **params):
    return server.admin_client.get(f"/v1/sites/{site}{path}", params=params).raise_for_status().json()


def upload_plan(server, site, **floor_labels):
    """Upload a plan of 50 m by 20 m."""
    server.admin_client.post(
        f"/v1/sites/{site}/plans", params=floor_labels, content=make_png(500, 200)
    ).raise_for_status()


def press_map_keys(page, *keys):
    for key in keys:
        get_floor_map(page).press(key)


def make_file_payload(name, content):
    """Build the argument of `set_input_files`."""
    return {"name": name, "mimeType": "application/octet-stream", "buffer": content}


def make_png(width, height):
    buffer = io.BytesIO()
    Image.new("RGB", (width, height), "white").save(buffer, "PNG")
    return buffer.getvalue()


def list_stored_scans(server, site, **filters):
    response = server.admin_client.get(f"/v1/sites/{site}/scans", params={"limit": 10_000, **filters})
    return response.raise_for_status().json()["scans"]


def report_scan(server, site, device, signals):
    """Report a scan as `device`. `signals` is a simulated scan or its JSON form."""
    scan = {"device": device, "signals": signals if isinstance(signals, dict) else signals_to_json(signals)}
    return server.admin_client.post(f"/v1/sites/{site}/location?best_effort=true&settled=true", json=scan)


def make_square_zone(name, x, y, side, **properties):
    ring = [[x, y], [x + side, y], [x + side, y + side], [x, y + side], [x, y]]
    geometry = {"type": "Polygon", "coordinates": [ring]}
    return {"type": "Feature", "geometry": geometry, "properties": {"name": name, **properties}}


def put_zones(server, site, *zones):
    collection = {"type": "FeatureCollection", "features": zones}
    server.admin_client.put(f"/v1/sites/{site}/zones?coordinates=metres", json=collection).raise_for_status()
