"""The change test of gauges, through the service. The gauges are simulated."""

from datetime import datetime, timedelta

import numpy as np
import pytest
from alembic import command
from scipy import signal

from app.db.core import readings
from app.db.migrate import alembic_config
from app.db.series import series_snapshots
from app.services import silence
from app.services.series import job
from tests.service_fixtures import START, at

SCATTER = 0.01


def sound(hours, seed=0):
    """Air temperature, and a tilt that follows it with a lag, twenty scatters to the degree."""
    rng, time = np.random.default_rng(seed), np.arange(hours)
    air = 12 + 4 * np.sin(2 * np.pi * time / 24) + signal.lfilter([0.4], [1, -0.98], rng.normal(size=hours))
    return air, 0.2 * signal.lfilter([0.25], [1, -0.75], air - air[0]) + rng.normal(0, SCATTER, hours)


def changes(site):
    return [(each["subject"], each["resolution"]) for each in site.alerts("change")]


def test_a_step_of_five_scatters_is_alerted_within_a_day_and_works_accept_it(either_service, site):
    own, (air, tilt) = site(either_service), sound(900)
    tilt[::97] += 3
    tilt[300:340] = np.nan
    tilt[800:] += 5 * SCATTER
    own.read("air", air)
    own.read("pier", tilt[:800])
    either_service.work()
    assert (changes(own), own.standing()["state"], own.get("/damage")["state"]) == ([], "normal", "normal")
    own.read("pier", tilt[800:824], 800)
    either_service.work()
    (alert,) = own.alerts("change")
    assert alert["subject"] == "pier" and alert["message"].startswith("pier has risen by 0.0")
    assert alert["details"]["size"] == pytest.approx(5 * SCATTER, rel=0.3)
    assert (own.standing()["state"], own.get("/damage")["state"]) == ("changed", "changed")
    assert own.get("/damage", at=at(700 * 3600))["state"] == "normal"
    assert alert["message"] in own.client.get("/structures/viaduct").text
    own.post("/baselines", {"reason": "works", "rezeroed": ["pier"], "start": at(830 * 3600)})
    own.read("pier", tilt[824:] + (np.arange(824, 900) >= 830), 824)
    either_service.work()
    assert (changes(own), own.standing()["state"]) == ([("pier", "accepted")], "normal")


@pytest.mark.parametrize(
    ("per_degree", "per_hour", "kept", "rise_days"), [(3, 1, 0, 30), (3, 6, 0.9, 7), (0, 1, 0.7, 14)]
)
def test_a_drift_after_four_weeks_is_alerted_by_a_day_after_five_scatters(
    service, site, per_degree, per_hour, kept, rise_days
):
    own, rng = site(service, **({} if per_degree else {"environment": {}})), np.random.default_rng(0)
    days = np.arange((29 + rise_days) * 24 * per_hour) / 24 / per_hour
    fronts = np.interp(days, np.arange(0, 63, 3), rng.normal(0, 3, 21))
    air = 14 - 0.2 * days + 4 * np.sin(2 * np.pi * days) + fronts  # An autumn, which ends colder than the first weeks.
    noise = signal.lfilter([np.sqrt(1 - kept**2)], [1, -kept], rng.normal(size=len(days)))
    if per_degree:
        own.read("air", air, every_h=1 / per_hour)
    own.read("pier", per_degree * air + noise - 5 * np.clip((days - 28) / rise_days, 0, 1), every_h=1 / per_hour)
    service.work()
    (alert,) = own.alerts("change")
    assert (alert["state"], alert["details"]["size"]) == ("open", pytest.approx(-5, rel=0.3))
    since_days = (datetime.fromisoformat(alert["details"]["since"]) - START) / timedelta(days=1)
    assert since_days == pytest.approx(28, abs=rise_days / 3)


def test_an_upgrade_rebuilds_the_change_test_and_keeps_its_alert(service, site):
    own, (air, tilt) = site(service), sound(170)
    tilt[80:] += 8.5
    own.read("air", air)
    own.read("pier", tilt[:150])
    service.work()
    (before,) = own.alerts("change")
    with service.database.write() as connection:
        assert connection.execute(series_snapshots.update().values(memory={})).rowcount  # Not today's layout.
        config = alembic_config(connection)
        command.stamp(config, "0015")
        command.upgrade(config, "0016")
        command.stamp(config, "head")
    own.read("pier", tilt[150:], 150)
    service.work()
    assert [(each["id"], each["state"]) for each in own.alerts("change")] == [(before["id"], "open")]
    assert own.items("/series/pier", corrected=True)[-1]["time"] == own.items("/series/pier")[-1]["time"]


def test_a_baseline_rezeroes_only_the_gauges_that_it_names(either_service, site):
    own = site(either_service, gauges={name: {"quantity": "tilt"} for name in ("pier", "abutment")})
    air, tilt = sound(170)
    tilt[80:] += 8.5
    for channel, values in (("air", air), ("pier", tilt), ("abutment", tilt)):
        own.read(channel, values)

    def open_after(hour, **baseline):
        assert own.post("/baselines", baseline | {"start": at(hour * 3600)}).status_code == 201
        own.post("/reprocess", {})
        either_service.work()
        return sorted(subject for subject, resolution in changes(own) if resolution is None)

    for hour, reason in enumerate(("works", "repair", "other", "sensors"), 100):
        assert open_after(hour, reason=reason) == ["abutment", "pier"]
    assert open_after(120, reason="works", rezeroed=["pier"]) == ["abutment"]
    assert open_after(110, reason="works") == ["abutment"]  # It replaces that baseline, but not the pier's zero.
    assert open_after(130, rezeroed="all") == []
    assert own.items("/baselines")[-1]["rezeroed"] == ["pier", "abutment"]
    assert "'air'" in own.post("/baselines", {"rezeroed": ["air"]}).json()["detail"]


def test_readings_in_any_order_and_any_slices_give_the_same_corrected_series(service, site, monkeypatch):
    own, (air, tilt) = site(service), sound(300)
    own.read("air", air)
    own.read("pier", tilt)
    service.work()
    whole = own.items("/series/pier", corrected=True, limit=100)
    assert np.std([each["value"] for each in whole[-100:]]) < 3 * SCATTER < np.std(tilt[-100:]) / 10
    own.post("/void", {"start": at(100 * 3600), "end": at(300 * 3600), "reason": "to send again"})
    service.work()
    assert len(own.items("/series/pier", corrected=True)) == len(whole) - 200
    monkeypatch.setattr(job, "SLICE_DAYS", 3)
    for channel, values, first, last in (("pier", tilt, 200, 300), ("pier", tilt, 90, 210), ("air", air, 100, 300)):
        own.read(channel, values[first:last], first)
        service.work()
    assert own.items("/series/pier", corrected=True) == whole
    assert not any(each["state"] == "open" for each in own.alerts("change"))
    assert len(service.rows(series_snapshots)) <= 4


def test_a_large_move_is_alerted_in_four_hours_told_again_when_it_doubles_and_ends_when_it_has_gone(service, site):
    own, (air, tilt) = site(service), sound(330)
    tilt[240:250] += 8.5
    tilt[250:260] += 20
    own.read("air", air)
    own.read("pier", tilt[:244])
    service.work()
    assert changes(own) == [("pier", None)]
    own.read("pier", tilt[244:260], 244)
    service.work()
    alert = own.get(f"/alerts/{own.alerts('change')[0]['id']}")
    assert [each["event"] for each in alert["history"]] == ["opened", "worsened"]
    assert alert["details"]["size"] == pytest.approx(20, rel=0.02)
    own.read("pier", tilt[260:], 260)
    service.work()
    assert changes(own) == [("pier", "gone")]


def test_a_bearing_that_stops_following_the_temperature_is_called_stuck(service, site):
    own, (air, travel) = site(service, gauges={"bearing": {"quantity": "displacement", "unit": "mm"}}), sound(480)
    travel[400:] = travel[400] + np.random.default_rng(1).normal(0, SCATTER, 80)
    own.read("air", air)
    own.read("bearing", travel)
    service.work()
    (alert,) = own.alerts("change")
    assert "bearing has stopped following the temperature" in alert["message"]
    assert own.get("/series")["items"][0]["change_test"]["stuck"]


def test_a_gauge_that_falls_silent_leaves_its_structure_stale(service, site):
    own = site(service)
    own.read("pier", [1, 1])
    service.configure(silence_s=1e-6)
    silence.check_silence(service.database, service.settings)
    assert own.standing()["state"] == "stale"


def test_a_gauge_is_never_taken_for_weather(service, site):
    own = site(service)
    own.read("pier", [1, 2])
    own.read("air", [5, 7])
    own.post("/observations", [{"time": at(1800), "modes": [{"frequency_hz": 3}]}])
    assert own.items("/observations")[0]["environment"] == {"air": 6}


def test_a_renamed_gauge_keeps_its_readings_its_zero_and_its_alert(either_service, site):
    own, (air, tilt) = site(either_service), sound(170)
    tilt[60:] += 8.5
    tilt[130:] += 8.5
    own.read("air", air)
    own.read("pier", tilt[:150])
    own.post("/baselines", {"rezeroed": ["pier"], "start": at(80 * 3600)})
    either_service.work()
    before = own.alerts("change")
    own.put(own.file | {"gauges": {"north": own.file["gauges"]["pier"]}})
    own.read("north", tilt[140:], 140)
    either_service.work()
    assert [each["id"] for each in own.alerts("change")] == [each["id"] for each in before]
    [alert] = own.items("/alerts", state="open")
    assert alert["subject"] == "north" and alert["message"].startswith("north has risen")
    assert alert["details"]["size"] == pytest.approx(8.5, rel=0.1)
    assert sum(row.channel == "north" for row in either_service.rows(readings)) == 170
    own.put(own.file | {"gauges": {"crack": {"quantity": "crack"}}})
    assert not any(row.channel == "crack" for row in either_service.rows(readings))
