"""Damage tasks with a planted truth: the one generator behind every benchmark of an estimator."""

from dataclasses import dataclass, replace

import numpy as np

from models.arrays import Array
from models.modal import DEFAULT_FREQUENCY_NOISE, DEFAULT_SHAPE_NOISE, Mode, Observation
from models.structure.frame import Frame
from models.structure.solver import Modes, solve

MODE_COUNT = 12
# Sound, minor, moderate and severe: the grades of Zhang, Chun and Lin (2025), section 3.3.
GRADE_MEANS = np.array([0, 0.12, 0.20, 0.35])
GRADE_STDS = np.array([0, 0.003, 0.0167, 0.03])
GRADE_SHARES = {"dense": (0.73, 0.12, 0.09, 0.06), "sparse": (0.985, 0.005, 0.005, 0.005), "sound": (1, 0, 0, 0)}
# Multiples of one window's noise.
NOISE_LEVELS = {"window": 1.0, "week": 0.15, "clean": 0.01}


@dataclass(frozen=True)
class Task:
    damage: Array
    observation: Observation


def draw_damage(state: str, components: int, rng: np.random.Generator) -> Array:
    """Give each component a grade at random, with the shares of a dense, sparse or sound state."""
    grades = rng.choice(len(GRADE_MEANS), size=components, p=GRADE_SHARES[state])
    return rng.normal(GRADE_MEANS[grades], GRADE_STDS[grades])


def observe(frame: Frame, modes: Modes, noise: float, rng: np.random.Generator | None) -> Observation:
    """Measure modes with a multiple of one window's noise. Without a generator the noise is stated but not added."""
    frequency_noise, shape_noise = noise * DEFAULT_FREQUENCY_NOISE, noise * DEFAULT_SHAPE_NOISE
    frequencies, shapes = modes.frequencies_hz, modes.shapes
    if rng:
        frequencies = frequencies * (1 + frequency_noise * rng.standard_normal(len(frequencies)))
        sizes = np.sqrt(np.mean(shapes**2, axis=1, keepdims=True))
        shapes = shapes + shape_noise * sizes * rng.standard_normal(shapes.shape)
    measured = (
        Mode(frequency, frequency * frequency_noise, shape=shape, shape_std=shape_noise)
        for frequency, shape in zip(frequencies.tolist(), shapes, strict=True)
    )
    return Observation(frame.parts.sensors.names, tuple(measured))


def thin(observation: Observation, rng: np.random.Generator) -> Observation:
    """Lose modes, channels or every shape, as real identification does, and vary the noise from mode to mode."""
    modes = [mode for mode in observation.modes if rng.random() > 0.15] or observation.modes[:1]
    lost = rng.random(len(observation.channels)) < rng.choice([0, 0.2])
    shapeless, ratio = rng.random() < 0.25, rng.lognormal(0, 0.6)
    varied = (
        replace(
            mode,
            shape=None if shapeless or mode.shape is None else np.where(lost, np.nan, mode.shape),
            shape_std=(mode.shape_std or 0) * ratio * rng.lognormal(0, 0.3),
        )
        for mode in modes[: rng.integers(3, MODE_COUNT + 1)]
    )
    return replace(observation, modes=tuple(varied))


def draw_task(frame: Frame, state: str, noise: str, rng: np.random.Generator) -> Task:
    """Plant damage, and measure the lowest modes of the full model."""
    damage = draw_damage(state, len(frame.parts.components), rng)
    return Task(damage, observe(frame, solve(frame, MODE_COUNT, damage), NOISE_LEVELS[noise], rng))
