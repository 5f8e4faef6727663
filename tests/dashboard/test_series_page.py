import numpy as np
from playwright.sync_api import expect

from tests.dashboard.browsing import send, visit
from tests.service_fixtures import at

MARKUP = "<b>pier</b>"


def viaduct(service):
    """Simulated: a pier that leans past its limit on the tenth day, and a bearing that follows the air."""
    gauges = {MARKUP: {"quantity": "tilt", "unit": "mrad"}, "bearing": {"quantity": "displacement", "unit": "mm"}}
    file = {
        "name": "viaduct",
        "timezone": "Asia/Kolkata",
        "gauges": gauges,
        "environment": {"air": {"quantity": "temperature"}},
    }
    api = service.add(file | {"limits": {"lean": {"series": MARKUP, "above": 2, "level": "alarm"}}})
    hours, rng = np.arange(260), np.random.default_rng(0)
    air = 10 + 5 * np.sin(hours / 24 * 2 * np.pi) + 3 * np.sin(hours / 30)
    columns = {"air": air, "bearing": 0.6 * air, MARKUP: 0.05 * air + 2 * (hours > 230)}
    for name, values in columns.items():
        noisy = (values + rng.normal(0, 0.02, len(hours))).tolist()
        api.post(
            "/readings",
            [{"time": at(3600 * hour), "channel": name, "value": value} for hour, value in enumerate(noisy)],
        )
    service.work()
    return api


def test_the_series_page_opens_on_what_is_wrong_and_keeps_the_structures_time(service, open_site):
    api, page = viaduct(service), open_site(service)
    visit(page, "/structures/viaduct/series")
    expect(page.locator("#shown-series")).to_have_text(MARKUP)
    expect(page.locator("#measured-chart .key")).to_contain_text("lean (alarm)")
    expect(page.locator("#against-chart .key")).to_contain_text("Since the change")
    expect(page.locator("td.sketch canvas")).to_have_count(3)
    page.locator("#measured-chart .uplot").press("End")
    assert ":30\n" in page.locator("#measured-chart .tip").text_content()  # Readings are on the hour in UTC.
    page.get_by_role("link", name="air", exact=True).click()
    expect(page.locator("#shown-series")).to_have_text("air")
    expect(page.locator("#corrected-chart")).to_be_hidden()
    expect(page.locator("#series-meaning")).to_contain_text("corrected by")
    expect(page.locator("#measured-chart .key")).not_to_contain_text("Limit passed")
    visit(page, "/structures/viaduct/inspections")
    page.get_by_role("button", name="Record an inspection").click()
    page.get_by_label("Time, if not now").fill("2026-03-01T12:00")
    page.get_by_label("Grade").select_option("none")
    page.get_by_label("Finding").fill("Sound.")
    send(page, "Record")
    expect(page.locator("main")).to_contain_text("1 Mar 2026")
    assert api.items("/inspections")[0]["time"] == "2026-03-01T06:30:00Z"
