import csv
import gzip
import io
import sqlite3
from contextlib import closing

import numpy as np
import pytest

from app.db.database import FILE_NAME
from app.db.migrate import open_database
from app.settings import Settings
from tests.frames import frame_of
from tests.monitoring.conftest import BASELINE, Building
from tests.monitoring.test_released import RELEASED
from tests.service.mast import refusal
from tests.service_fixtures import Service, at


def sheet(response):
    assert response.status_code == 200, response.text
    return list(csv.DictReader(io.StringIO(response.content.decode("utf-8-sig"))))


def test_a_series_is_listed_paged_summarised_and_downloaded_whatever_its_name(either_service, site):
    name = "=pier 1/2"
    own = site(either_service, gauges={name: {"quantity": "tilt", "unit": "mrad"}})
    own.read(name, range(100))
    listed = own.get("/series")["items"]
    assert [(each["name"], each["unit"]) for each in listed] == [(name, "mrad"), ("air", "°C")]
    assert listed[0]["last"]["value"] == 99
    assert [each["value"] for each in own.items(f"/series/{name}", limit=7, start=at(3600))] == list(range(1, 100))
    bins = own.items(f"/series/{name}", every_s=6 * 3600, limit=4)
    assert (sum(each["count"] for each in bins), bins[-1]["high"], len(bins)) == (100, 99, 17)
    exported = sheet(own.client.get(f"{own.url}/export/series"))
    assert (len(exported), exported[0]["series"]) == (100, "'" + name)
    drawn = sheet(own.client.get("/structures/viaduct/series.csv", params={"series": name, "days": 1}))
    assert [float(row["value"]) for row in drawn] == list(range(76, 100))
    for series in (name, "air"):
        assert own.client.get("/structures/viaduct/data/series", params={"series": series}).status_code == 200
    assert "there is no series 'pier'" in refusal(own.client.get(f"{own.url}/series/pier"), 404)


def test_tracked_modes_are_series_that_carry_limits_and_go_when_voided(service, site):
    own = site(
        service, gauges={}, baseline={"windows": 8}, limits={"soft": {"series": "mode-2.frequency_hz", "below": 9.9}}
    )
    rng = np.random.default_rng(0)
    frequencies = np.array([3.0, 10.0]) * rng.normal(1, 1e-4, (14, 2))
    frequencies[-1, 1] = 9.85
    modes = [[{"frequency_hz": hz, "damping_ratio": 0.01} for hz in row] for row in frequencies]
    own.post("/observations", [{"time": at(3600 * hour), "modes": each} for hour, each in enumerate(modes)])
    service.work()
    names = [each["name"] for each in own.get("/series")["items"]]
    assert names == [
        "air",
        "mode-1.frequency_hz",
        "mode-2.frequency_hz",
        "mode-1.damping_ratio",
        "mode-2.damping_ratio",
    ]
    assert [each["value"] for each in own.items("/series/mode-2.frequency_hz")] == pytest.approx(frequencies[:, 1])
    assert len(own.items("/series/mode-2.frequency_hz", corrected=True)) == 14
    assert [each["state"] for each in own.alerts("limit")] == ["open"]
    own.post("/void", {"start": at(13 * 3600), "end": at(14 * 3600), "reason": "a wrong mode"})
    service.work()
    assert len(own.items("/series/mode-2.frequency_hz")) == 13
    assert [each["state"] for each in own.alerts("limit")] == ["cleared"]


def test_added_mass_is_weighed_into_a_series_that_carries_a_limit(service):
    building = Building(service, limits={"snow": {"series": "added_mass_kg", "above": 1000}})
    building.feed(range(BASELINE + 4))
    assert building.api.items("/series/added_mass_kg")[-1]["value"] == 0
    masses = building.document["masses"]
    load = 0.2 * masses["floor-5"]
    building.frame = frame_of(building.document | {"masses": masses | {"floor-5": masses["floor-5"] + load}})
    building.feed(range(BASELINE + 4, BASELINE + 12))
    assert building.api.items("/series/added_mass_kg")[-1]["value"] == pytest.approx(load, rel=0.2)
    assert ("limit", "snow") in building.alerts(state="open")


def test_an_upgrade_makes_series_of_stored_readings_and_modes(tmp_path):
    """The database is that of tests/monitoring/test_released.py, with a reading added."""
    (tmp_path / FILE_NAME).write_bytes(gzip.decompress(RELEASED.read_bytes()))
    with closing(sqlite3.connect(tmp_path / FILE_NAME)) as released, released:
        released.execute("INSERT INTO readings VALUES (1, 'air', 1700000000000000, 4.5)")
    settings = Settings(data_dir=tmp_path, database_url=None, broker_url=None)
    with closing(open_database(settings)) as database:
        building = Building(Service(database, settings))
        building.service.work("adopt")
        assert building.api.items("/series/air")[0]["value"] == 4.5
        lowest = [min(each["frequencies_hz"]) for each in building.api.items("/verdicts")]
        assert [each["value"] for each in building.api.items("/series/mode-1.frequency_hz")] == lowest != []


def test_a_series_in_alarm_heads_the_page_however_many_there_are_and_marks_only_its_own_chart(either_service, site):
    gauges = {f"g{number}": {"quantity": "tilt"} for number in range(70)}
    own = site(either_service, gauges=gauges, limits={"lean": {"series": "g69", "above": 1}})
    for name in ("g0", "g69"):
        own.read(name, [0, 2, 2])
    assert own.client.get("/structures/viaduct/series").text.partition('data-series="')[2].startswith("g69")
    charts = [own.client.get(f"/structures/viaduct/data/series?series={name}").json() for name in ("g0", "g69")]
    assert [len(chart["marks"]) for chart in charts] == [0, 1]
