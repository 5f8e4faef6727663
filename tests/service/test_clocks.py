"""Gateways whose stamps jitter, drift, step and reset. The truth is what the simulated gateway was given."""

from dataclasses import replace
from datetime import datetime

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from app.services.samples import assembly, batch, reading
from app.services.samples.batch import Batch, Layout
from models.oma.identify import identify
from tests.service.gateways import UNSET_S, drawn, stamped
from tests.service.mast import FREQUENCIES_HZ, MAST, ambient, noise, refusal, window_periods
from tests.service_fixtures import START, at

LAYOUT = Layout(("a",), ("m/s2",), None, 100, False)


def present(samples):
    return samples[~np.isnan(samples).all(axis=1)]


def send_all(api, batches, record, **params):
    return {api.send(each.stamp_s, record[each.rows], **params).status_code for each in batches}


def open_alerts(api):
    return [alert["subject"] for alert in api.items("/alerts", state="open")]


def seconds(time):
    return (datetime.fromisoformat(time) - START).total_seconds()


@pytest.mark.parametrize("seed", range(8))
def test_any_gateway_loses_no_sample_and_gives_true_frequencies_or_an_alert(service, mast, seed):
    rng = np.random.default_rng(seed)
    gateway = drawn(rng, 200)
    record = ambient(204, seed, rate_hz=gateway.rate_hz)[:20_000]
    count = len(gateway.batches)
    first_unset = rng.integers(1, count)
    unset = gateway.batches[first_unset:][: rng.integers(0, count // 3) if seed % 2 else 0]
    for each in unset:
        each.stamp_s += UNSET_S - unset[0].true_s
    for number, each in enumerate(gateway.batches):
        assert mast.send(each.stamp_s, record[each.rows]).status_code == (202 if each in unset else 201)
        if rng.random() < 0.1:
            again = gateway.batches[rng.integers(0, number + 1)]
            assert mast.send(again.stamp_s, record[again.rows]).status_code == 200
    if unset:
        [aside] = mast.items("/aside")
        assert open_alerts(mast) == ["clock"]
        assert mast.post(f"/aside/{aside['id']}/restore", {"shift_s": unset[0].true_s - UNSET_S}).status_code == 202
    service.work()
    assert_array_equal(present(mast.samples(-5, 210)), record)

    found = mast.items("/observations")
    assert len(found) >= 2
    for observation in found:
        quality = observation["quality"]
        if "uncertain_rate" in quality["flags"]:
            assert "sample rate" in [alert["subject"] for alert in mast.items("/alerts")]
            continue
        samples = mast.samples(seconds(quality["start"]), seconds(quality["end"]))
        true_hz = [mode.frequency_hz for mode in identify(samples, gateway.rate_hz).observation.modes]
        assert [mode["frequency_hz"] for mode in observation["modes"]] == pytest.approx(true_hz, rel=5e-4)


def test_the_estimated_rate_is_within_its_doubt_for_many_gateways():
    doubts = []
    for seed in range(100):
        rng = np.random.default_rng(seed)
        gateway, values = drawn(rng, 900), rng.random((90_000, 1))
        batches = [Batch(LAYOUT, round(each.stamp_s * 1e6), values[each.rows]) for each in gateway.batches]
        record = assembly.for_analysis(batches, ["a"], -5_000_000, 920_000_000, 100)
        assert_array_equal(present(record.samples), values)
        assert abs(record.rate_hz / gateway.rate_hz - 1) < max(record.doubt, 5e-4)
        doubts.append(record.doubt - record.lag)  # White noise cannot tell a slow clock from pauses.
    assert np.mean(np.array(doubts) > 5e-4) < 0.02  # So it is not the alert that lets them pass.


def test_two_gateways_that_drift_and_jitter_are_brought_into_step():
    rng, batches = np.random.default_rng(0), []
    for name, rate_hz in (("a", 100.9), ("b", 99.4)):
        layout, values = replace(LAYOUT, channels=(name,)), np.sin(2 * np.pi * 2 * np.arange(92_000) / rate_hz)[:, None]
        sent = stamped(rng, 920, 100, rate_hz, jitter_s=0.01)
        batches += [Batch(layout, round(each.stamp_s * 1e6), values[each.rows]) for each in sent]
    record = assembly.for_analysis(batches, ["a", "b"], 5_000_000, 905_000_000, 100)
    truth = np.sin(2 * np.pi * 2 * (5 + np.arange(len(record.samples)) / record.rate_hz))
    assert np.abs(record.samples - truth[:, None])[20:-20].max() < 0.02  # 1.6 ms; the line's ends have 0.4 ms of noise.


def test_jitter_loses_no_batch_and_opens_no_gap(postgres_service):
    mast, record = postgres_service.add(MAST), ambient(300)
    batches = stamped(np.random.default_rng(0), 300, 100, jitter_s=0.01)
    assert send_all(mast, batches, record) == {201}
    edges = [batches[0].stamp_s, 17.003, 20, 20.01, 140.99, batches[-1].stamp_s + 1]
    assert_array_equal(np.vstack([mast.samples(*edges[n : n + 2]) for n in range(5)]), record)
    postgres_service.work()
    assert (len(window_periods(postgres_service)), open_alerts(mast)) == (5, [])


@pytest.mark.parametrize(("batch_s", "step_s"), [(1, -0.03), (10, -0.03), (10, -1), (600, -0.03)])
def test_a_step_back_loses_no_sample(mast, batch_s, step_s):
    record = noise(2 * batch_s)
    batches = stamped(np.random.default_rng(0), 2, 100 * batch_s, steps_s={1: step_s})
    assert (send_all(mast, batches, record), send_all(mast, batches, record)) == ({201}, {200})
    assert_array_equal(mast.samples(0, 2 * batch_s + step_s), record)


def test_the_short_end_of_a_file_stays_before_the_next_file_that_starts_early(mast):
    record = noise(20)
    for start_s, rows in ((0, slice(998)), (9.98, slice(998, 1000)), (9.97, slice(1000, None))):
        assert mast.send(start_s, record[rows]).status_code == 201
    assert_array_equal(mast.samples(0, 19.97), record)


def test_a_resend_is_known_though_it_is_stamped_and_cut_differently(mast):
    record = noise(30)
    mast.stream(0, record[:2000])
    assert [mast.send(5.04, record[500:1500]).status_code, mast.send(14.96, record[1500:]).status_code] == [200, 201]
    assert_array_equal(present(mast.samples(0, 31)), record)


def test_samples_that_every_batch_repeats_are_not_taken_for_a_fast_clock(service, mast):
    record = ambient(62)
    for second in range(61):
        assert mast.send(second, record[100 * second :][:102]).status_code == 201
    service.work("identify")
    assert mast.items("/observations")[0]["quality"]["rate_hz"] == pytest.approx(100, rel=1e-6)
    assert_array_equal(mast.samples(0, 61), record[:6100])


def test_a_true_gap_among_exact_stamps_stays_a_gap(mast):
    record = noise(20)
    for second in range(20):
        mast.send(second, record[100 * second :][: 97 if second in (5, 11) else 100])
    record[597:600] = record[1197:1200] = np.nan
    assert_array_equal(mast.samples(0, 20), record)


@pytest.mark.parametrize(
    ("rate_hz", "batch_s", "stated"),
    [(100.9, 1, {}), (100.9, 1, {"rate_hz": 100}), (99.2, 10, {}), (99.2, 10, {"rate_hz": 100})],
)
def test_frequencies_follow_the_rate_that_the_stamps_show(service, mast, rate_hz, batch_s, stated):
    record = ambient(310, rate_hz=rate_hz)
    batches = stamped(np.random.default_rng(0), 300 // batch_s, 100 * batch_s, rate_hz)
    assert send_all(mast, batches, record, **stated) == {201}
    service.work("identify")
    found = mast.items("/observations")
    assert [each["quality"]["rate_hz"] for each in found] == pytest.approx([rate_hz] * len(found), rel=1e-6)
    mean_hz = np.mean([[mode["frequency_hz"] for mode in each["modes"]] for each in found], axis=0)
    assert mean_hz == pytest.approx(FREQUENCIES_HZ, rel=0.004)
    assert open_alerts(mast) == []


@pytest.mark.parametrize("stated", [{}, {"rate_hz": 100}])
def test_pauses_are_told_from_a_slow_clock_by_the_breaks_in_the_motion(service, mast, stated):
    record = ambient(72)
    for number in range(14):  # The stamps are those of a clock at 99.2 Hz.
        mast.send(5.04 * number, record[504 * number :][:500], **stated)
    service.work("identify")
    [observation] = mast.items("/observations")
    assert (observation["quality"]["rate_hz"], open_alerts(mast)) == (100, [])


@pytest.mark.parametrize("stated", [{}, {"rate_hz": 100}])
def test_where_too_few_seams_tell_pauses_from_a_slow_clock_the_alert_names_both(service, mast, stated):
    send_all(mast, stamped(np.random.default_rng(0), 5, 6000, 99.5), ambient(300), **stated)
    service.work("identify")
    [alert] = mast.items("/alerts", state="open")
    assert "pauses between them" in alert["message"] and "sample_rate_hz should be 99.5" in alert["message"]
    modes = [mode for each in mast.items("/observations") for mode in each["modes"]]
    assert modes and all(mode["frequency_std_hz"] > 0.005 * mode["frequency_hz"] for mode in modes)


def test_a_drifting_clock_that_is_set_right_again_and_again_is_reported(service, mast):
    steps_s = dict.fromkeys(range(10, 130, 10), -0.09)  # It counts samples at 100 Hz, and takes them at 100.9.
    send_all(mast, stamped(np.random.default_rng(0), 130, 100, steps_s=steps_s), ambient(130))
    service.work("identify")
    assert open_alerts(mast) == ["sample rate"]


def test_a_large_batch_is_stored_in_blocks_and_keeps_its_one_stamp(service, mast, monkeypatch):
    monkeypatch.setattr(batch, "BLOCK_SAMPLES", 10_000)
    monkeypatch.setattr("app.services.samples.ingest.BLOCK_SAMPLES", 10_000)
    record, batches = ambient(310, rate_hz=100.9)[:30_000], stamped(np.random.default_rng(0), 5, 6000, 100.9)
    assert (send_all(mast, batches, record), send_all(mast, batches, record)) == ({201}, {200})
    service.work("identify")
    assert_array_equal(present(mast.samples(0, 300)), record)
    assert mast.items("/observations")[1]["quality"]["rate_hz"] == pytest.approx(100.9)


def test_a_long_read_is_the_same_however_it_is_cut_into_parts(mast, monkeypatch):
    record, rng = noise(100), np.random.default_rng(0)
    send_all(mast, stamped(rng, 100, 100, 100.5, 0.05), record)
    mast.send(500, record[:100].astype(float))
    monkeypatch.setattr(reading, "BLOCK_SAMPLES", 4000)
    found = mast.samples(-50, 600)
    assert_array_equal(present(found), np.vstack([record, record[:100]]))
    assert np.flatnonzero(np.diff(np.isnan(found[:, 0]))).size == 4  # The only gaps are those around the two runs.
    assert_array_equal(np.array(mast.get("/samples", start=at(-50), end=at(600))["samples"], dtype=float), found)


class TestChannels:
    def revised(self, mast, names, **definitions):
        mast.put(MAST | {"channels": {name: definitions.get(name, {}) for name in names}})

    def test_reordering_the_file_leaves_unnamed_columns_their_meaning(self, either_service):
        mast, record = either_service.add(MAST), noise(2)
        mast.send(0, record[:100])
        self.revised(mast, "cab")
        assert mast.send(1, record[100:]).json()["channels"] == ["a", "b", "c"]
        assert_array_equal(mast.samples(0, 2, channels="a,b,c"), record)

    def test_without_earlier_unnamed_batches_the_order_is_the_files(self, mast):
        mast.send(0, noise(1), channels="a,b,c")
        self.revised(mast, "cab")
        assert mast.send(1, noise(1)).json()["channels"] == ["c", "a", "b"]

    @pytest.mark.parametrize("named", [{}, {"channels": "a,b,c"}])
    @pytest.mark.parametrize(
        ("files", "expected"),
        [(["axc"], "axc"), (["axc", "ayc"], "ayc"), (["adbc"], "abc"), (["ac"], "abc"), (["axc", "cxad"], "axc")],
        ids=["rename", "two renames", "addition", "removal", "all in turn"],
    )
    def test_a_backlog_outlives_a_revision(self, mast, named, files, expected):
        mast.send(0, noise(1), **named)
        for names in files:
            self.revised(mast, names)
        assert mast.send(1, noise(1, seed=1), **named).status_code == 201
        assert_array_equal(mast.samples(1, 2, channels=",".join(expected)), noise(1, seed=1))

    def test_another_sensor_in_an_old_ones_place_is_no_rename(self, mast):
        self.revised(mast, "axc", x={"unit": "g"})
        assert mast.send(0, noise(1), channels="a,b,c").json()["channels"] == ["a", "b", "c"]

    def test_a_new_column_after_a_reordering_must_be_named(self, mast):
        mast.send(0, noise(1))
        self.revised(mast, "cabd")
        assert "name the 4 columns" in refusal(mast.send(1, noise(1, 4)), 422)
