"""Monitoring goes on through a young baseline, revisions, repairs, works and outages."""

from datetime import timedelta

import pytest

from app.services import jobs
from tests.frames import frame_of
from tests.monitoring.conftest import Building
from tests.service_fixtures import START, at

SEVERE = (0, 0.7, 0, 0, 0)
FOURTH = (0, 0, 0, 0.7, 0)


def heavier(building, share):
    return building.document | {"masses": {name: share * kg for name, kg in building.document["masses"].items()}}


def test_a_first_baseline_detects_from_its_second_day_and_does_not_learn_the_loss(service):
    building = Building(service, baseline=None)
    assert building.feed(range(0, 20, 4))["state"] == "learning"
    assert building.feed(range(20, 72, 4))["state"] == "normal"
    assert building.feed(range(72, 104, 4), SEVERE)["called"] == ["storey-2"]
    assert building.feed(range(104, 400, 4), SEVERE)["called"] == ["storey-2"]
    assert building.api.items("/baselines")[0]["fit"]["last"] < at(72 * 3600)


def test_a_growing_baseline_narrows_the_intervals_and_gives_the_same_reports_in_any_batches(service):
    whole, parts = Building(service, name="whole", baseline=None), Building(service, name="parts", baseline=None)
    whole.feed(range(0, 720, 4))
    for first in range(0, 720, 36):
        parts.feed(range(first, first + 36, 4))
    history = whole.api.items("/damage/history")
    assert [each["components"] for each in history] == [
        each["components"] for each in parts.api.items("/damage/history")
    ]
    assert history[-1]["components"][1]["detectable_loss"] < history[0]["components"][1]["detectable_loss"]
    assert [each["fit"]["windows"] for each in whole.api.items("/baselines")] == [169]
    assert {each["state"] for each in history} == {"normal"}
    assert len(whole.api.items("/damage/component", component="storey-2")) == len(history)


def test_an_edit_keeps_a_standing_loss_and_a_new_one_shows_at_once(building):
    building.feed(range(30))
    building.feed(range(30, 42), (0, 0.3, 0, 0, 0))
    building.api.put(heavier(building, 1.001) | {"environment": {"deck": {"quantity": "temperature"}}})
    building.service.work()
    assert (building.api.get("/damage")["revision"], building.api.get("/damage")["called"]) == (2, ["storey-2"])
    assert building.feed(range(42, 50), (0, 0.3, 0, 0.7, 0))["called"] == ["storey-2", "storey-4"]
    assert len(building.api.items("/baselines")) == 1


def test_channels_keep_their_history_when_one_is_renamed_removed_or_added(building):
    building.feed(range(30))
    old = building.document["channels"]
    channels = {"extra": {"node": "floor-1", "direction": [0, 1, 0]}, "roof": old["floor-5"]}
    building.api.put(building.document | {"channels": channels | {name: old[name] for name in list(old)[1:4]}})
    windows = building.observations(range(30, 36)) + building.observations(range(36, 44), FOURTH)
    for mode in (mode for window in windows for mode in window["modes"]):
        mode["shape"]["roof"] = mode["shape"].pop("floor-5") * -1  # It was also put back the wrong way round.
        del mode["shape"]["floor-1"]
    report = building.post(windows)
    assert (report["called"], report["set_aside"], report["baseline_id"]) == (["storey-4"], ["roof"], 1)
    assert building.api.items("/verdicts")[-1]["faults"][0]["since"] == at(30 * 3600)


def test_a_faulty_channel_keeps_its_acknowledged_alert_when_renamed(building):
    def flipped(hours, name):
        windows = building.observations(hours)
        for mode in (mode for window in windows for mode in window["modes"]):
            mode["shape"][name] = -mode["shape"].pop("floor-5")
        building.post(windows)

    building.feed(range(30))
    flipped(range(30, 36), "floor-5")
    [alert] = building.api.items("/alerts")
    building.api.post(f"/alerts/{alert['id']}/acknowledge", {})
    channels = {name.replace("floor-5", "roof"): each for name, each in building.document["channels"].items()}
    building.api.put(building.document | {"channels": channels})
    assert building.api.get(f"/alerts/{alert['id']}")["message"].startswith("Channel roof seems to be flipped")
    flipped(range(36, 40), "roof")
    assert [(each["subject"], each["state"]) for each in building.api.items("/alerts")] == [("roof", "acknowledged")]


def test_a_new_set_of_sensors_starts_a_baseline(building):
    building.feed(range(30))
    turned = {name: channel | {"direction": [1, 1, 0]} for name, channel in building.document["channels"].items()}
    building.api.put(building.document | {"channels": turned})
    assert building.feed([30])["state"] == "learning"
    assert [each["reason"] for each in building.api.items("/baselines")] == ["first", "sensors"]


def test_a_survey_of_a_known_loss_is_not_counted_twice(building):
    building.feed(range(30))
    building.feed(range(30, 42), (0, 0.3, 0, 0, 0))
    components = {f"storey-{n}": {"springs": [f"storey-{n}"], "initial_damage": 0.3 * (n == 2)} for n in range(1, 6)}
    building.api.put(building.document | {"components": components})
    report = building.feed(range(42, 54), (0, 0.3, 0, 0, 0))
    assert (report["state"], report["components"][1]["damage"]) == ("normal", pytest.approx(0.3, abs=0.02))


@pytest.mark.parametrize("hours_after", [0, 48])
def test_the_rest_is_guarded_through_a_repair(building, hours_after):
    building.feed(range(30))
    building.feed(range(30, 42), SEVERE)
    building.api.post("/baselines", {"reason": "repair", "repaired": ["storey-2"], "start": at(41.5 * 3600)})
    if hours_after:
        assert building.feed(range(42, 42 + hours_after), (0, 0.05, 0, 0, 0))["state"] == "normal"
    report = building.feed(range(42 + hours_after, 50 + hours_after), (0, 0.05, 0, 0.7, 0))
    assert report["called"] == ["storey-4"]
    assert ("damage", "storey-2") not in building.alerts(state="open")


def test_declared_works_raise_nothing_and_hide_nothing(building):
    building.feed(range(30))
    building.api.post("/baselines", {"reason": "works", "note": "New screed.", "start": at(29.5 * 3600)})
    building.frame = frame_of(heavier(building, 1.1))
    assert building.feed(range(30, 70))["state"] == "normal"
    assert building.alerts() == []
    assert building.feed(range(70, 78), FOURTH)["called"] == ["storey-4"]


def test_a_storey_that_loses_85_percent_is_located(building):
    building.feed(range(30))
    report = building.feed(range(30, 42), (0.85, 0, 0, 0, 0))
    assert report["called"] == ["storey-1"]
    assert report["components"][0]["damage"] == pytest.approx(0.85, abs=0.03)


def test_live_windows_are_judged_while_a_week_of_backlog_waits(building):
    building.feed(range(30))
    with building.service.database.write() as connection:
        jobs.enqueue(connection, jobs.IDENTIFY, 1, since=START + timedelta(hours=30))
    assert building.api.post("/observations", building.observations(range(198, 206), SEVERE)).is_success
    building.service.work(jobs.MONITOR)
    assert (building.api.get("/damage")["time"], building.api.get("/damage")["called"]) == (
        at(205 * 3600),
        ["storey-2"],
    )


def test_a_known_loss_that_grows_during_works_is_not_taken_for_them(building):
    building.feed(range(30))
    building.feed(range(30, 42), (0, 0.3, 0, 0, 0))
    building.api.post("/baselines", {"reason": "works", "start": at(41.5 * 3600)})
    report = building.feed(range(42, 54), SEVERE)
    assert (report["called"], report["components"][1]["damage"]) == (["storey-2"], pytest.approx(0.7, abs=0.04))


def test_works_do_not_excuse_what_nothing_explains_until_it_is_accepted(building):
    def strange(hours):
        windows = building.observations(hours)
        for window in windows:
            for mode, factor in zip(window["modes"], (1.05, 0.93, 1.06, 0.95, 1.04), strict=True):
                mode["frequency_hz"] *= factor
        return building.post(windows)["state"]

    building.feed(range(30))
    building.api.post("/baselines", {"reason": "works", "start": at(29.5 * 3600)})
    assert strange(range(30, 70)) == "unexplained"
    building.api.post("/baselines", {"reason": "other", "start": at(69.5 * 3600)})
    assert strange(range(70, 90)) == "normal"


@pytest.mark.parametrize(("fourth", "called"), [(0.3, []), (0.6, ["storey-4"])])
def test_a_known_loss_that_grows_while_another_is_repaired_is_called(building, fourth, called):
    building.feed(range(30))
    building.feed(range(30, 42), (0, 0.7, 0, 0.3, 0))
    building.api.post("/baselines", {"reason": "repair", "repaired": ["storey-2"], "start": at(41.5 * 3600)})
    report = building.feed(range(42, 90), (0, 0, 0, fourth, 0))
    assert (report["called"], report["components"][3]["damage"]) == (called, pytest.approx(fourth, abs=0.04))


def test_a_repair_that_did_nothing_is_called(building):
    building.feed(range(30))
    building.feed(range(30, 42), SEVERE)
    building.api.post("/baselines", {"reason": "repair", "repaired": ["storey-2"], "start": at(41.5 * 3600)})
    report = building.feed(range(42, 90), SEVERE)
    assert (report["called"], report["components"][1]["damage"]) == (["storey-2"], pytest.approx(0.7, abs=0.04))
    assert ("damage", "storey-2") in building.alerts(state="open")


def test_rezeroing_a_gauge_leaves_the_modes_their_baseline_and_their_findings(service):
    building = Building(service, gauges={"pier": {"quantity": "tilt"}})
    building.feed(range(30))
    building.feed(range(30, 40), SEVERE)
    assert (
        building.api.post("/baselines", {"rezeroed": ["pier"], "start": at(39.5 * 3600)}).json()["reason"] == "rezero"
    )
    report = building.feed(range(40, 48), (0, 0.7, 0, 0.7, 0))
    assert (report["baseline_id"], report["called"]) == (1, ["storey-2", "storey-4"])
    assert building.alerts(state="open") == [("change", "modes"), ("damage", "storey-2"), ("damage", "storey-4")]
    assert "The modes keep their baseline" in service.client.get("/structures/building/baselines").text
    assert building.api.post("/baselines", {"reason": "rezero"}).status_code == 422
    assert building.api.post("/baselines", {}).json()["reason"] == "other"
