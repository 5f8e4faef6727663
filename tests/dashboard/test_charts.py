"""Zooming, the slider and the 3D view's marks, in Chromium."""

import re

from playwright.sync_api import expect

from app.db.schema import iso
from tests.dashboard.browsing import READY, picture, visit
from tests.dashboard.site import PAGE
from tests.findings.script import Script, time_of
from tests.findings.test_following import SNOW

RECORD_TEXTS = """{
  const fill = CanvasRenderingContext2D.prototype.fillText;
  window.texts = [];
  CanvasRenderingContext2D.prototype.fillText = function (text, ...place) {
    if (this.textAlign === "center" && text) texts.push(text);
    fill.call(this, text, ...place);
  };
}"""


def swipe(page, chart, first, last):
    """With a finger, between two shares of the chart's width."""
    area = page.locator(f"{chart} .u-over")
    area.scroll_into_view_if_needed()
    box, device = area.bounding_box(), page.context.new_cdp_session(page)
    for kind, share in (
        ("touchStart", first),
        ("touchMove", (first + last) / 2),
        ("touchMove", last),
        ("touchEnd", None),
    ):
        points = [] if share is None else [{"x": box["x"] + share * box["width"], "y": box["y"] + 50}]
        device.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})


def test_a_finger_zooms_the_history_and_the_slider_then_ends_with_the_period(service, open_site):
    script = Script(service).feed(range(12)).feed(range(12, 24), findings=[SNOW | {"since": iso(time_of(12))}])
    page = open_site(service, has_touch=True)
    visit(page, script.page)
    expect(page.locator("#viewer")).to_contain_text("roof: +3.6 t")
    red, green, blue, _ = picture(page).transpose(2, 0, 1)
    assert ((blue > 150) & (green > 100) & (red < 45)).any()  # The mark's colour, and nothing else's.
    with page.expect_response(re.compile("/data/component.*end=")):
        swipe(page, "#component-chart", 0.05, 0.35)
    page.get_by_label("Time of the report").press("Home")
    page.get_by_label("Time of the report").press("End")
    expect(page.locator("#view-note")).to_contain_text("The past: the state on 3 Mar 2025")
    expect(page.locator("#viewer")).not_to_contain_text("roof")


def test_the_window_page_recovers_from_a_failed_request_and_a_zoomed_spectrum_has_labels(monitored, open_site):
    page = open_site(monitored, has_touch=True)
    page.add_init_script(RECORD_TEXTS)
    page.route("**/signal?*", lambda route: route.abort(), times=1)
    page.goto(f"{PAGE}/windows/1")
    page.wait_for_selector(READY)
    expect(page.locator("#spectrum-chart .uplot")).to_be_visible()
    expect(page.locator("#trouble")).to_be_hidden()
    page.problems[:] = [problem for problem in page.problems if "ERR_FAILED" not in problem]

    page.evaluate("texts.length = 0")
    swipe(page, "#spectrum-chart", 0.8, 0.83)
    page.locator("#spectrum-chart").get_by_role("button", name="Zoom out").wait_for()
    assert len({text for text in page.evaluate("texts") if re.fullmatch(r"[\d.]+", text)}) >= 3


def test_a_long_name_keeps_to_one_line_of_the_table_on_a_laptop(service, open_site):
    script = Script(service).feed(range(4)).feed(range(4, 6), {"storey-2": 0.3})
    page = open_site(service, viewport={"width": 1280, "height": 800})
    visit(page, script.page)
    names = page.locator("#components tbody button")
    names.first.evaluate("(button) => (button.textContent = 'girder-10-span-12b')")
    assert names.first.bounding_box()["height"] == names.last.bounding_box()["height"]
