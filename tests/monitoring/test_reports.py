import pytest

from app.db.monitoring import snapshots
from app.services.monitoring import job
from tests.frames import shear_building
from tests.monitoring.conftest import BASELINE, Building
from tests.service_fixtures import at

STOREY_2 = (0, 0.3, 0, 0, 0)


def component(report, name):
    return next(each for each in report["components"] if each["name"] == name)


def essence(reports):
    return [(each["time"], each["state"], each["windows"], each["components"]) for each in reports]


def test_a_structure_learns_then_reports_and_alerts_once(either_service):
    building = Building(either_service)
    assert building.api.get("/damage")["state"] == "learning"
    learning = building.feed(range(BASELINE - 1))
    assert (learning["state"], learning["learning"]["windows"]) == ("learning", BASELINE - 1)

    normal = building.feed(range(BASELINE - 1, 30))
    assert (normal["state"], normal["method"], normal["provisional"]) == ("normal", "policy", True)
    assert normal["first_window"] < normal["last_window"] <= normal["time"] == at(29 * 3600)
    assert building.alerts() == []

    for hour in range(30, 42):
        damaged = building.feed([hour], STOREY_2)
    assert (damaged["state"], damaged["called"], damaged["since"]) == ("damaged", ["storey-2"], at(30 * 3600))
    assert damaged["findings"][0]["since"] == damaged["first_window"] == at(30 * 3600)
    assert component(damaged, "storey-2")["damage"] == pytest.approx(0.3, abs=0.02)
    assert building.alerts() == [("change", "modes"), ("damage", "storey-2")]

    history = building.api.items("/damage/history", limit=7)
    assert [report["time"] for report in history] == [at(hour * 3600) for hour in range(BASELINE, 42)]
    assert building.api.get("/damage", at=at(29.5 * 3600)) == history[9]
    entries = building.api.items("/damage/component", component="storey-2", limit=7)
    assert [entry["damage"] for entry in entries] == [component(report, "storey-2")["damage"] for report in history]
    assert len(building.api.items("/verdicts")) == 42
    assert building.api.get("/damage/as-found")["called"] == []


def test_alerts_clear_when_the_change_has_gone(building):
    building.feed(range(30))
    building.feed(range(30, 42), STOREY_2)
    assert building.feed(range(42, 80))["state"] == "normal"
    assert building.alerts(state="cleared") == building.alerts() == [("change", "modes"), ("damage", "storey-2")]


def test_one_wild_window_is_not_published_as_damage(building):
    building.feed(range(30))
    assert building.feed([30], STOREY_2)["state"] != "damaged"
    building.feed(range(31, 36))
    assert building.alerts() == []


def test_a_structure_without_a_model_gets_tracked_modes_and_change_alerts(service):
    building = Building(service, nodes=None, springs=None, supports=None, masses=None)
    building.feed(range(30))
    report = building.feed(range(30, 42), STOREY_2)
    assert (report["state"], report["components"], report["change_test"]["direction"]) == ("changed", [], "softer")
    assert len(building.api.items("/baselines")[0]["fit"]["modes"]) == 5
    assert building.alerts() == [("change", "modes")]


def test_windows_without_modes_make_the_report_stale(building):
    building.feed(range(30))
    assert building.post([{"time": at(hour * 3600), "modes": []} for hour in range(30, 37)])["state"] == "stale"


def test_results_follow_the_time_of_the_data_and_not_its_arrival(service):
    in_order, shuffled = Building(service, name="in-order"), Building(service, name="shuffled")
    observations = in_order.observations(range(32)) + in_order.observations(range(32, 44), STOREY_2)
    in_order.post(observations)
    late = (3, 25, 41)
    for index, observation in enumerate(observations):
        if index not in late:
            shuffled.post([observation])
    for index in reversed(late):
        shuffled.post([observations[index]])
    assert essence(shuffled.api.items("/damage/history")) == essence(in_order.api.items("/damage/history"))
    assert shuffled.alerts() == in_order.alerts()


def test_a_late_reading_redoes_the_correction(building):
    building.feed(range(30))
    readings = [{"time": at(hour * 3600), "channel": "air", "value": 5.0} for hour in (28, 29)]
    assert building.api.post("/readings", readings).is_success
    building.service.work()
    assert building.api.items("/verdicts")[-1]["environment"] == {"air": 5.0}


def test_reprocessing_keeps_the_old_reports_and_tells_nobody_again(building):
    building.feed(range(30))
    building.feed(range(30, 42), STOREY_2)
    before, alerts = building.api.items("/damage/history"), building.alerts()
    assert building.api.post("/reprocess", {}).status_code == 202
    building.service.work()
    assert essence(building.api.items("/damage/history")) == essence(before)
    assert [each["id"] for each in building.api.items("/damage/history", superseded=True)] == [r["id"] for r in before]
    assert building.alerts() == alerts


def test_a_long_backlog_is_judged_in_slices(building, monkeypatch):
    monkeypatch.setattr(job, "SLICE_WINDOWS", 16)
    building.post(building.observations(range(80)) + building.observations(range(80, 120), STOREY_2))
    verdicts, history = building.api.items("/verdicts"), building.api.items("/damage/history")
    assert (len(verdicts), len(history), history[-1]["state"]) == (120, 120 - BASELINE, "damaged")


def test_few_snapshots_are_kept(building):
    for hour in range(BASELINE + 64):
        building.feed([hour])
    assert len(building.service.rows(snapshots)) <= 12


def test_a_new_baseline_carries_known_damage_forward_unless_it_was_repaired(building):
    both = (0, 0.3, 0, 0.25, 0)
    building.feed(range(30))
    building.feed(range(30, 42), both)
    assert building.api.post("/baselines", {"repaired": ["storey-9"]}).status_code == 422
    repair = {"reason": "repair", "repaired": ["storey-4"], "start": at(41.5 * 3600)}
    assert building.api.post("/baselines", repair).status_code == 201
    assert building.feed([42], STOREY_2)["state"] == "normal"

    report = building.feed(range(43, 70), STOREY_2)
    carried = component(report, "storey-2")
    assert (report["state"], carried["status"], component(report, "storey-4")["status"]) == (
        "normal",
        "damaged",
        "unchanged",
    )
    assert (carried["damage"], carried["change"]) == pytest.approx((0.3, 0), abs=0.02)
    assert building.alerts(state="open") == [("damage", "storey-2")]
    assert [(each["reason"], each["fit"]["windows"]) for each in building.api.items("/baselines")] == [
        ("first", BASELINE),
        ("repair", BASELINE),
    ]

    worse = component(building.feed(range(70, 82), (0, 0.51, 0, 0, 0)), "storey-2")
    assert (worse["damage"], worse["change"]) == pytest.approx((0.51, 0.3), abs=0.03)
    assert ("damage", "storey-2") in building.alerts(state="open")


def test_a_sensor_reversed_from_the_start_is_named_and_damage_is_still_found(service):
    channels = shear_building()["channels"] | {"floor-3": {"node": "floor-3", "direction": [-1, 0, 0]}}
    building = Building(service, channels=channels)
    assert building.feed(range(30))["miswired"] == [{"channel": "floor-3", "finding": "has its sign reversed"}]
    assert building.alerts() == [("sensor", "floor-3")]
    assert building.feed(range(30, 42), STOREY_2)["called"] == ["storey-2"]


def test_a_model_whose_storeys_are_20_percent_off_still_finds_the_loss(service):
    springs = shear_building()["springs"]
    for spring, factor in zip(springs.values(), (1.56, 1.04, 1.3, 1.5, 1.1), strict=True):
        spring["ux"] *= factor
    building = Building(service, springs=springs)
    building.feed(range(30))
    report = building.feed(range(30, 42), (0, 0, 0, 0.3, 0))
    assert (report["state"], report["called"], report["miswired"]) == ("damaged", ["storey-4"], [])
    assert component(report, "storey-4")["change"] == pytest.approx(0.3, abs=0.03)


def test_the_alert_and_the_overview_give_the_components_own_interval(building):
    building.feed(range(30))
    own = building.feed(range(30, 42), (0, 0.3, 0, 0, 0))["components"][1]
    [alert] = building.api.items("/alerts", kind="damage")
    assert all(alert["details"][figure] == own[figure] for figure in ("damage", "change", "low", "high"))
    assert f"–{own['high']:.0%})" in building.service.client.get("/structures/building").text
