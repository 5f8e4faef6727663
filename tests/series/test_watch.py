"""The change test's numerics, on simulated gauges with planted changes."""

from itertools import pairwise

import numpy as np
import pytest

from benchmarks.gauge_sites import YEAR_H, gauge
from models.series.bins import points_of
from models.series.steps import HOUR_US, resolution
from models.series.watch import Watch


def alerts(values, air=None, every_h=1.0, trial=False, works=()):
    """The steps at which an alert opens."""
    times = [round((480_000 + index * every_h) * HOUR_US) for index in range(len(values))]
    steps, read = (points_of(dict(zip(times, each, strict=True))) for each in (values, values if air is None else air))
    steps, read = steps[np.isfinite(steps["value"])], read[np.isfinite(read["value"])]
    weather = ({}, {}) if air is None else ({"air": read}, {"air": "temperature"})
    watch = Watch.before(steps[:48], *weather, resolution(steps["value"]) / 2, trial)
    for earlier, verdict in pairwise(watch.follow(steps, *weather, [times[step] for step in works])):
        if verdict.state == "changed" != earlier.state:
            yield times.index(verdict.time_us)


def first_alert(*arguments, **options):
    return next(alerts(*arguments, **options), None)


def test_a_drift_is_alerted_by_a_day_after_five_scatters_despite_spikes_gaps_and_a_stuck_thermometer():
    site = gauge("plain", 70 * 24, np.random.default_rng(0))
    drift = 5 * site.scatter * np.clip((np.arange(70 * 24) - 42 * 24) / (20 * 24), 0, 1)
    assert 42 * 24 < first_alert(site.values + drift, site.thermometer) <= 63 * 24


@pytest.mark.parametrize("kind", ["force", "crack"])
def test_a_drift_into_weather_not_yet_met_is_alerted_in_time_and_not_without_it(kind):
    site = gauge(kind, 91 * 24, np.random.default_rng(0))
    drift = 5 * site.scatter * np.clip((np.arange(91 * 24) - 60 * 24) / (30 * 24), 0, 1)
    assert first_alert(site.values, site.thermometer) is None
    assert first_alert(site.values + drift, site.thermometer) > 60 * 24


@pytest.mark.parametrize(("works", "scatters"), [((), 6), ((30 * 24,), 5)])
def test_a_change_that_has_gone_or_been_accepted_does_not_hide_the_next_drift(works, scatters):
    days = np.arange(round((37 + 2.8 * scatters) * 24)) / 24
    earlier = 8 * np.clip((days - 22) / 4, 0, 1) * (bool(works) | (days < 30))
    values = np.random.default_rng(0).normal(size=len(days)) + earlier + np.clip((days - 36) / 2.8, 0, scatters)
    first, second = alerts(values, works=works)
    assert 22 * 24 < first < 26 * 24 and second > 36 * 24


def test_an_excursion_that_went_by_itself_is_taken_for_wander_when_it_comes_again():
    site = gauge("bearing", round(1.7 * YEAR_H), np.random.default_rng([3, 2, 1]))  # It strays thrice from day 298.
    assert len(list(alerts(site.values[: 335 * 24], site.thermometer[: 335 * 24]))) <= 1


def test_a_stay_that_loses_five_percent_is_alerted_in_four_windows_of_a_trial():
    force = 1.9e6 * (1 + np.random.default_rng(0).normal(0, 0.003, 20) - 0.05 * (np.arange(20) >= 12))
    assert first_alert(force, every_h=1 / 6, trial=True) == 15


@pytest.mark.parametrize("every_h", [4, 24])
def test_a_gauge_that_is_seldom_read_is_judged_too(every_h):
    rng = np.random.default_rng(0)
    air = 10 + 3 * rng.normal(size=220)
    assert 200 < first_alert(2 * air + rng.normal(size=220) + 5 * (np.arange(220) >= 200), air, every_h) <= 206


def test_a_still_gauge_may_tip_over_by_its_last_digit_but_not_by_ten():
    assert first_alert(np.repeat([0.25, 0.26], 60)) is None
    assert first_alert(np.repeat([0.25, 0.35], 60)) == 63
