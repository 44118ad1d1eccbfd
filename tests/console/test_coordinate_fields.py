"""The latitude and longitude field pair, as the origin form of Plans shows it."""

import pytest
from playwright.sync_api import expect

from tests.console.helpers import click_on_plan, upload_plan

POSITION_TEXTS = [
    "-33.8575, 151.215",
    "-33.8575,151.215",
    "\u221233.8575\t151.215\n",
    "(-33.8575, 151.215)",
    "-33,8575, 151,215",
    "-33,8575; 151,215",
    "33.8575° S, 151.215° E",
    "151.215 E 33.8575 S",
    "33°51'27.0\"S 151°12'54.0\"E",
    "33° 51\u2032 27\u2033 S, 151° 12\u2032 54\u2033 E",
    "S 33° 51.450 E 151° 12.900",
    "geo:-33.8575,151.215?z=19",
    "geo:0,0?q=-33.8575,151.215",
    "https://www.google.com/maps/@-33.8575,151.215,17z",
    "https://www.google.com/maps/place/Opera/@-33.9,151.3,17z/data=!8m2!3d-33.8575!4d151.215",
    "https://www.google.com/maps/search/?api=1&query=-33.8575%2C151.215",
    "https://www.openstreetmap.org/#map=19/-33.8575/151.215",
    "https://www.openstreetmap.org/?mlat=-33.8575&mlon=151.215#map=19/-33.9/151.3",
]


@pytest.fixture
def fields(page, open_console, sqlite_server):
    """The latitude and longitude inputs of point A."""
    site = sqlite_server.create_site()
    upload_plan(sqlite_server, site)
    open_console(site=site, view="plans")
    click_on_plan(page, (0.2, 0.75), (0.8, 0.25))
    page.get_by_text("origin from A and B").click()
    return page.get_by_label("Latitude of A"), page.get_by_label("Longitude of A")


def test_position_pasted_into_either_field_replaces_both_values(page, fields):
    page.context.grant_permissions(["clipboard-write"])
    for index, text in enumerate(POSITION_TEXTS):
        for field in fields:
            field.fill("1")
        page.evaluate("(text) => navigator.clipboard.writeText(text)", text)
        fields[index % 2].press("ControlOrMeta+v")
        assert [field.input_value() for field in fields] == ["-33.8575", "151.215"], text


def test_typed_position_is_split_when_complete(fields):
    latitude, longitude = fields
    latitude.press_sequentially("48.85, 2.29")
    expect(longitude).to_have_value("")
    latitude.press("Tab")
    assert [field.input_value() for field in fields] == ["48.85", "2.29"]


def test_single_number_and_ambiguous_text_are_not_split(fields):
    latitude, longitude = fields
    for text in ("48,85", "48,5,2", "48.1, 2.2, 35.5", "48 N, 2 S", "-48 N, 2 E", "48°61'N 2°E"):
        latitude.fill(text)
        latitude.blur()
        assert (latitude.input_value(), longitude.input_value()) == (text, "")
