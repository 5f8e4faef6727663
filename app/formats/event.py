"""An event's figures in their public form, which the service and `kingpost event` share."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from app.formats.event_summary import worst_drift
from app.formats.structure import Structure
from app.formats.structure_sensors import Channel, Drift
from models.arrays import Array
from models.shaking.analysis import Motion, Pair, Shaking, analyse
from models.shaking.frequencies import FrequencyHistory
from models.shaking.integration import Integral
from models.shaking.spectra import DAMPING

TRACE_COLUMNS = 400
MOST_MISSING = 0.02
"""A peak may have fallen in the gaps of a channel that lacks more than this share of the shaking."""


def ground_channels(file: Structure) -> set[str]:
    """Those that the file says measure the ground, or that sit on a support which is fixed in their direction."""

    def is_held(channel: Channel) -> bool:
        held = file.supports.get(channel.node or "", {})
        along = zip(("ux", "uy", "uz"), channel.direction or (), strict=False)
        fixed = {axis for axis, restraint in held.items() if restraint == "fixed"}
        return bool(channel.direction) and all(axis in fixed for axis, part in along if part)

    return {name for name, each in file.channels.items() if (is_held(each) if each.ground is None else each.ground)}


def figures_of(
    samples: Array, rate_hz: float, channels: Sequence[str], file: Structure | None, ground: Collection[str] = ()
) -> tuple[dict[str, Any], Shaking]:
    """Analyse a record in m/s². Times are in seconds from its first sample.

    Args:
        ground: Channels that measure the ground, besides those that the file shows to.
    """
    ground = {*ground, *(ground_channels(file) if file else ())}
    declared = file.drifts if file else {}
    drifts = {name: each for name, each in declared.items() if {each.upper, each.lower} <= {*channels}}
    pairs = [
        Pair(channels.index(each.upper), channels.index(each.lower), _sign(file, each)) for each in drifts.values()
    ]
    shaking = analyse(samples, rate_hz, np.array([name in ground for name in channels]), pairs)
    motions = {name: motion for name, motion in zip(channels, shaking.motions, strict=True) if motion}
    found = dict(zip(drifts, shaking.drifts, strict=True))
    expected = dict.fromkeys([*channels, *(file.shaken_channels if file else ())])
    figures: dict[str, Any] = {
        "channels": {name: _channel(motion, name in ground) for name, motion in motions.items()},
        "silent_channels": [name for name in expected if name not in motions],
        "drifts": {},
        "spectra": {name: _spectrum(motion) for name, motion in motions.items() if motion.spectrum},
        "frequencies": [_history(each, channels, shaking.with_inputs) for each in shaking.frequencies],
    }
    for name, drift in declared.items():
        assert file
        doubtful = any(_is_doubtful(motions.get(end)) for end in (drift.upper, drift.lower))
        figures["drifts"][name] = _drift(file, name, found.get(name), doubtful)
    worst = worst_drift(figures)
    shown = {
        name: each.values / declared[name].height_m
        for name, each in found.items()
        if each and worst and name == worst[0]
    }
    return figures | {"traces": _traces(motions, ground, shown, rate_hz)}, shaking


def _rounded(values: Any) -> Any:
    return [float(f"{each:.4g}") for each in values] if np.ndim(values) else values and float(f"{values:.4g}")


def _sign(file: Structure | None, drift: Drift) -> float:
    assert file
    upper, lower = (file.channels[name].direction for name in (drift.upper, drift.lower))
    return float(np.sign(np.dot(upper, lower))) if upper and lower else 1.0


def _is_doubtful(motion: Motion | None) -> bool:
    return motion is None or motion.clipped or motion.missing > MOST_MISSING


def _channel(motion: Motion, is_ground: bool) -> dict[str, Any]:
    return {
        "peak_acceleration_m_s2": _rounded(np.abs(motion.acceleration).max()),
        "peak_velocity_m_s": _rounded(motion.velocity.peak),
        "peak_displacement_m": _rounded(motion.displacement.peak),
        "velocity_corner_hz": _rounded(motion.velocity.corner_hz),
        "displacement_corner_hz": _rounded(motion.displacement.corner_hz),
        "ground": is_ground,
        "clipped": motion.clipped,
        "missing": _rounded(motion.missing),
        "doubtful": _is_doubtful(motion),
    }


def _spectrum(motion: Motion) -> dict[str, Any]:
    names = ("periods_s", "acceleration_m_s2", "pseudo_acceleration_m_s2", "displacement_m")
    return {"damping_ratio": DAMPING} | {name: _rounded(getattr(motion.spectrum, name)) for name in names}


def _history(history: FrequencyHistory, channels: Sequence[str], with_inputs: bool) -> dict[str, Any]:
    names = ("before_hz", "during_hz", "after_hz", "times_s", "frequencies_hz")
    head = {"channel": channels[history.channel], "method": "input-output" if with_inputs else "output-only"}
    return head | {name: _rounded(getattr(history, name)) for name in names}


def _drift(file: Structure, name: str, found: Integral | None, doubtful: bool) -> dict[str, Any]:
    """`limit` is the lowest that the file sets, and `level` that of the gravest that the peak has passed."""
    peak = _rounded(found.peak / file.drifts[name].height_m) if found else None
    limits = [(each.above, each.level) for each in file.limits.values() if each.series == f"{name}.peak" and each.above]
    passed = {level for above, level in limits if peak and peak > above}
    return {
        "peak": peak,
        "peak_m": _rounded(found.peak) if found else None,
        "corner_hz": _rounded(found.corner_hz) if found else None,
        "doubtful": doubtful,
        "limit": min((above for above, _ in limits), default=None),
        "level": next((level for level in ("alarm", "warning") if level in passed), None),
    }


def _traces(
    motions: dict[str, Motion], ground: Collection[str], drifts: dict[str, Array], rate_hz: float
) -> list[dict[str, Any]]:
    """What the charts show: the strongest of the ground's channels and of the structure's, and the worst drift."""
    kinds = {
        "ground": {name: each.acceleration for name, each in motions.items() if name in ground},
        "structure": {name: each.acceleration for name, each in motions.items() if name not in ground},
        "drift": drifts,
    }
    traces = []
    for kind, series in kinds.items():
        if name := max(series, key=lambda name: np.abs(series[name]).max(), default=None):
            columns = np.array_split(np.arange(len(values := series[name])), min(TRACE_COLUMNS, len(values)))
            rows = np.unique([each[0] + pick(values[each]) for each in columns for pick in (np.argmin, np.argmax)])
            times_s = (rows / rate_hz).round(4).tolist()
            traces.append({"kind": kind, "name": name, "times_s": times_s, "values": _rounded(values[rows])})
    return traces
