from playwright.sync_api import expect


def test_notice_shows_the_progress_and_disappears_when_the_compilation_ends(page, open_console):
    liveness = {"status": "alive", "compilation_percent": 0}
    page.route("**/healthz", lambda route: route.fulfill(json=liveness))
    open_console(view="keys")
    progress_bar = page.get_by_role("progressbar", name="Compilation progress")
    expect(progress_bar).to_have_attribute("value", "0")
    expect(page.get_by_role("button", name="Sign out")).to_be_visible()

    liveness["compilation_percent"] = 60
    expect(progress_bar).to_have_attribute("value", "60")

    page.unroute("**/healthz")
    expect(page.get_by_text("compiling its estimator")).to_have_count(0)
