"""When a change has ended, and when it has only come into doubt."""

from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pytest

from models.estimators import estimator_for
from models.inversion.reference import DamageModel
from models.monitor.judge import Judge
from models.monitor.monitor import Monitor
from models.simulation.histories import Truth, observe, schedule
from models.simulation.weather import Response, simulate_weather
from models.structure.solver import solve
from tests.frames import frame_of, shear_building
from tests.monitor.test_monitor import AIR, changed, table, watch
from tests.monitor.test_sensors import gain, spoilt

DAY = 6


@pytest.mark.parametrize("seed", range(2))
def test_a_load_that_melts_slowly_is_followed_down_and_the_state_is_normal_again(seed):
    """Four tonnes lie on a roof of twenty for four days, and melt in twenty."""
    rng, model = np.random.default_rng(seed), DamageModel(frame_of(shear_building()))
    times, hours = schedule(datetime(2027, 5, 1, tzinfo=UTC), 60 * DAY)
    kg = 100 * np.round(np.interp(np.arange(len(times)) / DAY, [29.9, 30, 34, 54], [0, 40, 40, 0]))
    building, weather = shear_building(), simulate_weather(hours, rng)
    frames = {each: building | {"masses": building["masses"] | {"floor-5": 2e4 + each}} for each in set(kg)}
    modes = {each: solve(frame_of(frame), 4) for each, frame in frames.items()}
    warmth = np.exp(Response().log_stiffness(weather) / 2)[:, None]
    truth = Truth(warmth * [modes[each].frequencies_hz for each in kg], np.array([modes[each].shapes for each in kg]))
    windows = list(observe(truth, model.frame.parts.sensors.names, times, weather, rng))
    monitor, estimator = Monitor.learn(windows[: 28 * DAY], AIR)[0], estimator_for("policy", model.frame)
    judge = Judge(lambda: model, lambda: estimator)
    steps = [monitor.step(window, AIR, None, judge) for window in windows[28 * DAY :]]
    assert {step.condition for step in steps[3 * DAY : 16 * DAY]} == {"changed"}
    assert {step.condition for step in steps[28 * DAY :]} == {"normal"}
    for step, planted in zip(steps, kg[28 * DAY :], strict=True):
        if step.estimate and step.condition == "changed":
            weighed = sum(each.size for each in step.estimate.assessment.findings if each.kind == "mass")
            assert weighed == pytest.approx(planted, abs=800)


def test_a_change_that_ends_in_frost_is_not_taken_for_ice():
    hours = np.arange(400)
    air = -3 + 2 * np.sin(hours / 3.8)
    flags = changed(watch(table(-0.001 * air - 0.03 * ((hours >= 200) & (hours < 260)), air=air))[1])
    assert flags[40:90].all()
    assert not flags[100:].any()


def test_a_change_does_not_end_because_new_weather_leaves_it_in_doubt(beam):
    """A drop of 2% stands. Something else bends the shapes, and goes in the first frost."""
    rows = np.arange(260)
    windows = beam(260, shift=-0.02 * (rows >= 180), bend=0.1 * ((rows >= 200) & (rows < 226)))
    windows[220:] = [replace(windows[row], environment={"air": np.sin(row) - 6}) for row in rows[220:]]
    assert changed(watch(windows)[1])[18:].all()


def test_a_stiffening_that_bends_the_shapes_is_reported_in_frost(beam):
    later = np.arange(200) >= 180
    windows = beam(200, month=1, shift=0.05 * later, bend=0.1 * later)
    monitor, steps = watch(windows)
    assert monitor.course.frosty
    assert changed(steps[18:]).all()
    assert steps[-1].direction == "stiffer"


def test_a_channel_that_is_mended_while_a_change_stands_is_taken_back(beam):
    later = np.arange(140) >= 110
    windows = beam(140, shift=-0.03 * later, bend=0.15 * later)
    monitor, _ = Monitor.learn(windows[:100], AIR)
    faulty = [monitor.step(spoilt(window, gain(-1, 3)), AIR) for window in windows[100:120]]
    mended = [monitor.step(window, AIR) for window in windows[120:]]
    assert (faulty[-1].set_aside, mended[-1].set_aside) == (("a3",), ())
    assert changed(mended).all()


def test_the_first_frost_does_not_pass_for_the_end_of_a_load():
    """Every frequency is 2% lower from November on, as under a new mass."""
    rng, model = np.random.default_rng(0), DamageModel(frame_of(shear_building()))
    times, hours = schedule(datetime(2027, 10, 1, tzinfo=UTC), 600, 4)
    modes, weather = solve(model.frame, 4), simulate_weather(hours, rng)
    scales = np.exp(Response().log_stiffness(weather) / 2 - 0.02 * (np.arange(600) >= 140))[:, None]
    truth = Truth(scales * modes.frequencies_hz, np.repeat(modes.shapes[None], 600, axis=0))
    windows = list(observe(truth, model.frame.parts.sensors.names, times, weather, rng))
    monitor, estimator = Monitor.learn(windows[:112], AIR)[0], estimator_for("policy", model.frame)
    judge = Judge(lambda: model, lambda: estimator)
    assert changed([monitor.step(window, AIR, None, judge) for window in windows[112:]])[32:].all()
