"""Levels, fatigue and cable forces as the service publishes them, from simulated samples."""

import io

import fatpack
import numpy as np
import pytest
import rainflow
from pyarrow import csv
from scipy import signal

from app.db.alerts import alerts
from app.services.series import store
from tests.levels.stays import STAYS, record_of, stated
from tests.service_fixtures import at

DECK = {
    "name": "deck",
    "window_s": 60,
    "channels": {
        "mid": {"unit": "mg", "direction": [0, 0, 1]},
        "ground": {"quantity": "velocity", "unit": "mm/s"},
        "flange": {"quantity": "strain", "sample_rate_hz": 50, "fatigue": {"detail_category_mpa": 71}},
    },
}
RNG = np.random.default_rng(0)
WAVE = np.sin(2 * np.pi * 4.001 * np.arange(24_000) / 100) + 1e-3 * RNG.normal(size=24_000)
MOTION = np.column_stack([1000 + 70 * WAVE, 5 * WAVE])
# A slow swing, which no one window holds, under traffic.
STRAIN = 400 * np.sin(np.arange(12_000) / 1100) + np.convolve(RNG.normal(0, 6, 12_024), np.hanning(25) * 3, "valid")


def values(service, name, series):
    with service.database.read() as connection:
        return store.points(connection, service.structure(name).id, [series])[series]["value"]


def send(api, *windows):
    for window in windows:
        assert api.send(60 * window, MOTION[6000 * window :][:6000]).status_code == 201
        assert api.send(60 * window, STRAIN[3000 * window :][:3000], channels="flange").status_code == 201


def reference_sum(strain, category=71.0):
    ranges, counts = np.transpose(rainflow.count_cycles(strain.tolist()))
    return np.sum(counts / fatpack.TriLinearEnduranceCurve(category).get_endurance(ranges * 0.21))


def test_each_channel_gives_its_levels_in_its_default_unit(service):
    api = service.add(DECK)
    send(api, 0)
    service.work("identify")
    amplitude = 0.07 * 9.80665
    expected = {
        "mid.rms": amplitude / 2**0.5,
        "mid.peak": amplitude,
        "mid.weighted_rms": 0.967 * amplitude / 2**0.5,
        "mid.peak_velocity_m_s": amplitude / (8 * np.pi),
        "mid.comfort_1_s": 0,
        "mid.comfort_2_s": 60,
        "ground.peak_velocity_m_s": 0.005,
        "flange.mean": STRAIN[:3000].mean(),
        "flange.rms": STRAIN[:3000].std(),
    }
    assert {name: values(service, "deck", name).item() for name in expected} == pytest.approx(expected, rel=0.01)


def test_a_window_waits_for_the_channels_of_every_rate(service):
    api = service.add(DECK)
    api.stream(0, MOTION[:6000])
    api.stream(0, STRAIN[:2500], 50, channels="flange")
    assert api.get("/status")["pending_jobs"] == 0
    api.send(50, STRAIN[2500:3000], channels="flange")
    assert api.get("/status")["pending_jobs"] == 1


def test_samples_come_back_at_their_own_rate_and_are_exported_in_order(service):
    api = service.add(DECK)
    send(api, 0)
    np.testing.assert_array_equal(api.samples(0, 60), MOTION[:6000])
    np.testing.assert_array_equal(api.samples(0, 60, channels="flange")[:, 0], STRAIN[:3000])
    exported = service.client.get(f"{api.url}/export/samples", params={"start": at(0), "end": at(60)})
    table = csv.read_csv(io.BytesIO(exported.content))
    np.testing.assert_array_equal(table["mid"], MOTION[:6000, 0])
    np.testing.assert_array_equal(table["flange"].to_numpy()[::2], STRAIN[:3000])
    assert table["flange"].null_count == 3000


def test_one_array_cannot_hold_two_rates(service):
    api = service.add(DECK)
    refused = api.send(0, MOTION[:100], channels="mid,flange")
    assert refused.status_code == 422 and "'flange' is at 50 Hz" in refused.json()["detail"]
    assert api.send(0, STRAIN[:100], channels="flange", rate_hz=100).status_code == 422


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (3, 0, 2, 1)])
def test_cycles_and_fatigue_are_the_libraries_for_the_whole_history_in_any_order(either_service, order):
    api = either_service.add(DECK)
    for window in order:
        send(api, window)
        either_service.work("identify")
    sums = [reference_sum(STRAIN[: 3000 * count]) for count in (1, 2, 3, 4)]
    assert values(either_service, "deck", "flange.fatigue_sum") == pytest.approx(sums, rel=1e-5)
    assert values(either_service, "deck", "flange.fatigue") == pytest.approx(np.diff(sums, prepend=0), rel=1e-4)
    ranges, counts = np.transpose(rainflow.count_cycles(STRAIN.tolist()))
    bins = api.get("/cycles", channel="flange")["bins"]
    assert [each["cycles"] for each in bins] == [
        counts[(ranges >= b["low"]) & (ranges < b["high"])].sum() for b in bins
    ]
    exported = csv.read_csv(io.BytesIO(either_service.client.get(f"{api.url}/export/cycles").content))
    assert exported["cycles"].to_numpy().sum() == counts[ranges >= 1].sum()


def test_the_sum_follows_a_voided_window_and_a_revised_detail(service):
    api = service.add(DECK)
    send(api, 0, 1, 2)
    service.work("identify")
    assert api.post("/void", {"start": at(60), "end": at(120), "reason": "A loose gauge"}).status_code == 201
    kept = np.r_[STRAIN[:3000], STRAIN[6000:]]
    assert values(service, "deck", "flange.fatigue_sum")[-1] == pytest.approx(reference_sum(kept[:6000]), rel=1e-5)
    weaker = DECK["channels"]["flange"] | {"fatigue": {"detail_category_mpa": 36}}
    api.put(DECK | {"channels": DECK["channels"] | {"flange": weaker}})
    send(api, 3)
    service.work("identify")
    assert values(service, "deck", "flange.fatigue_sum")[-1] == pytest.approx(reference_sum(kept, 36.0), rel=0.01)


def test_a_renamed_channel_keeps_its_sum_with_windows_that_wait_or_come_late_and_when_it_is_undone(either_service):
    api = either_service.add(DECK)
    send(api, 0)
    either_service.work("identify")
    send(api, 2)
    api.put(DECK | {"channels": {name.replace("flange", "weld"): each for name, each in DECK["channels"].items()}})
    send(api, 3, 1)
    either_service.work("identify")
    sums = [reference_sum(STRAIN[: 3000 * count]) for count in (1, 2, 3, 4)]
    assert values(either_service, "deck", "weld.fatigue_sum") == pytest.approx(sums, rel=1e-5)
    assert len(values(either_service, "deck", "weld.rms")) == 4
    counted = api.get("/cycles", channel="weld")["bins"]
    api.put(DECK)
    assert values(either_service, "deck", "flange.fatigue_sum") == pytest.approx(sums, rel=1e-5)
    assert api.get("/cycles", channel="flange")["bins"] == counted


def test_strain_gauges_alone_give_levels_and_a_dead_one_raises_an_alert(service):
    api = service.add({"name": "weld", "window_s": 30, "channels": {name: {"quantity": "strain"} for name in "ab"}})
    api.send(0, np.column_stack([STRAIN[:3000], np.zeros(3000)]))
    service.work()
    assert [len(values(service, "weld", f"{name}.cycles")) for name in "ab"] == [1, 0]
    assert [(alert.kind, alert.subject) for alert in service.rows(alerts)] == [("sensor", "b")]
    api.send(30, STRAIN[:6000].reshape(2, -1).T)
    service.work()
    assert all(alert.cleared_at for alert in service.rows(alerts))


def test_strain_gauges_alone_show_their_health_and_leave_room_for_modes_from_elsewhere(service):
    api = service.add({"name": "weld", "window_s": 30, "channels": {name: {"quantity": "strain"} for name in "ab"}})
    api.send(0, STRAIN[:6000].reshape(2, -1).T)
    service.work()
    health = csv.read_csv(io.BytesIO(service.client.get("/structures/weld/sensors.csv").content))
    assert health["state"].to_pylist() == ["used", "used"]
    assert api.post("/observations", [{"time": at(0), "modes": [{"frequency_hz": 3}]}]).is_success
    api.send(30, STRAIN[6000:].reshape(2, -1).T)
    service.work()
    assert [len(each["modes"]) for each in api.items("/observations")] == [1]


def test_a_limit_on_a_peak_opens_with_the_batch_and_closes_with_a_quiet_window(either_service):
    limits = {"lively": {"series": "mid.peak", "above": 0.5}}
    api = either_service.add({"name": "deck", "window_s": 60, "channels": {"mid": {"unit": "g"}}, "limits": limits})
    samples = 1 + WAVE[:12_000] * np.where(np.arange(12_000) // 200 == 22, 0.06, 0.04)
    api.stream(0, samples[:4000])
    assert not either_service.rows(alerts)
    api.stream(40, samples[4000:5000])
    (alert,) = either_service.rows(alerts)
    assert (alert.kind, alert.subject, alert.details["value"]) == ("limit", "lively", pytest.approx(0.588, rel=0.01))
    api.stream(50, samples[5000:])
    either_service.work("identify")
    assert [bool(each.cleared_at) for each in either_service.rows(alerts)] == [True]


def stayed(service):
    cables = {"stay-1": stated(STAYS[3]) | {"channel": "c3"}}
    return service.add({"name": "stayed", "window_s": 180, "channels": {"c3": {}}, "cables": cables})


def test_a_stay_that_has_long_given_no_force_raises_an_alert_until_it_gives_one(service):
    api = stayed(service)
    for window in range(4):
        assert not service.rows(alerts)
        api.send(window * 8 * 3600, np.random.default_rng(window).normal(size=18_000))
        service.work("identify")
    assert [(alert.subject, alert.cleared_at) for alert in service.rows(alerts)] == [("force of stay-1", None)]
    api.put(api.get() | {"cables": {"north": api.get()["cables"]["stay-1"]}})
    api.send(28 * 3600, np.random.default_rng(4).normal(size=18_000))
    service.work("identify")
    assert [(alert.subject, alert.cleared_at) for alert in service.rows(alerts)] == [("force of north", None)]
    api.send(30 * 3600, record_of(STAYS[3], 0, duration_s=180))
    service.work("identify")
    assert values(service, "stayed", "north.force_n") == pytest.approx([STAYS[3]["force_n"]], rel=0.01)
    assert all(alert.cleared_at for alert in service.rows(alerts))


def test_a_stay_that_loses_five_percent_is_named_with_no_limit_set_and_stays_so_when_renamed(service):
    """With one window an hour. The frequencies are taken to go as the root of the force."""
    api = stayed(service)
    for hours, scale in ((range(36), 1), (range(36, 42), 0.95**0.5)):
        assert not [alert for alert in service.rows(alerts) if alert.subject == "stay-1"]
        for hour in hours:
            api.send(3600 * hour, record_of(STAYS[3], hour, scale, duration_s=180, deck_modes=3))
        service.work()
        assert api.get("/damage")["state"] == ("normal" if scale == 1 else "changed")
    (alert,) = service.rows(alerts)
    assert (alert.kind, alert.subject) == ("change", "stay-1") and "stay-1" in alert.message
    file, forces = api.get(), values(service, "stayed", "stay-1.force_n").tolist()
    api.put(file | {"channels": {"c4": {}}, "cables": {"north": file["cables"]["stay-1"] | {"channel": "c4"}}})
    service.work()
    assert [(each.subject, each.cleared_at) for each in service.rows(alerts)] == [("north", None)]
    assert values(service, "stayed", "north.force_n").tolist() == forces


@pytest.mark.parametrize("deck", [{"mid": {}}, {}])
def test_once_a_channel_is_put_on_a_cable_its_harmonics_are_no_longer_the_structures_modes(service, deck):
    file = {"name": "stayed", "window_s": 180, "baseline": {"windows": 2}, "channels": {"c3": {}} | deck}
    api, sway = service.add(file), signal.lfilter([1], [1, -1.9, 0.995], RNG.normal(size=(6, 18_000)))

    def tracked(windows, scale=1):
        for window in windows:
            stay = record_of(STAYS[3], window, scale, duration_s=180)
            api.send(180 * window, np.column_stack([stay, sway[window] * stay.std() / 50][: len(file["channels"])]))
        service.work()
        return len((api.items("/baselines")[-1]["fit"] or {}).get("modes", ()))

    assert tracked([0, 1]) > 3
    api.put(file | {"cables": {"stay-1": stated(STAYS[3]) | {"channel": "c3"}}})
    assert tracked([2, 3]) == tracked([4, 5], 0.9) == len(deck)
    assert [each["reason"] for each in api.items("/baselines")] == ["first", "sensors"]
    assert not api.items("/alerts")
