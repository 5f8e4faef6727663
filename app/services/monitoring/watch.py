"""One structure's monitor in the service: its windows go in as they are stored, and its steps come out as rows."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from app.formats.report import component_records, verdict_json
from app.formats.structure import Structure
from app.services.modelling import damage_model
from app.services.monitoring.reports import NO_ESTIMATE, VERSION
from app.services.monitoring.wiring import on_channels, same_sensors
from app.services.observations import StoredObservation
from app.services.structures import StoredStructure
from models.inversion.problem import Estimator
from models.modal import Observation, time_at
from models.monitor.judge import Judge
from models.monitor.monitor import Monitor, Step
from models.monitor.sensors import ChannelFacts
from models.structure.frame import Frame


@dataclass(frozen=True)
class Estimators:
    """Gives a structure's estimator. `version` differs whenever the choice would."""

    choose: Callable[[StoredStructure, Frame], Estimator]
    version: str = ""


@dataclass
class Wiring:
    """The channels as one revision names them, and a way to get the file of any.

    Attributes:
        channels: Those of a monitor that has been learned. By default, the revision's channels of mode shapes.
    """

    revision: int
    file_at: Callable[[int], Structure]
    channels: tuple[str, ...] | None = None
    _names: dict[int, dict[str, str | None]] = field(default_factory=dict)

    def names_in(self, revision: int) -> dict[str, str | None]:
        """What another revision calls each of the channels."""
        if revision not in self._names:
            own = self.file_at(self.revision)
            same = same_sensors(self.file_at(revision), own)
            channels = own.modal_channels if self.channels is None else self.channels
            self._names[revision] = {name: same.get(name) for name in channels}
        return self._names[revision]

    def window(self, stored: StoredObservation) -> tuple[Observation, ChannelFacts | None]:
        return on_channels(stored, self.names_in(stored.revision))


@dataclass
class Watch:
    """A monitor, and all that a snapshot holds besides.

    Attributes:
        structure: With the damage that the baseline carries as its initial damage.
        wiring: As it was when the monitor was learned.
        windows: Counts all that the structure's monitors have judged.
        estimate: The last, as a report has it, and `components` its records.
    """

    structure: StoredStructure
    baseline_id: int
    monitor: Monitor
    wiring: Wiring
    estimators: Estimators
    windows: int = 0
    estimate: dict[str, Any] = field(default_factory=dict)
    components: bytes = b""

    @cached_property
    def judge(self) -> Judge | None:
        file = self.structure.file
        if not (file.has_model and file.all_components()):
            return None
        known = dict.fromkeys(file.modal_channels, "") | {new: old for old, new in self._names.items() if new}
        version = f"{self.baseline_id} {self.structure.revision} {self.estimators.version}"
        return Judge(
            lambda: damage_model(file),
            lambda: self.estimators.choose(self.structure, damage_model(file).frame),
            version,
            known,
        )

    @property
    def _names(self) -> dict[str, str | None]:
        return self.wiring.names_in(self.structure.revision)

    def step(self, stored: StoredObservation) -> tuple[dict[str, Any], dict[str, Any]]:
        """Take in the next window, and return the rows of its verdict and its report."""
        observation, facts = self.wiring.window(stored)
        step = self._as_now_named(self.monitor.step(observation, quantities_of(self.structure.file), facts, self.judge))
        self.windows += 1
        if found := step.estimate:
            span = {"first_window": time_at(found.first), "last_window": stored.time}
            self.estimate = verdict_json(found.assessment) | span
            for pair, track in zip(self.estimate["pairs"], found.tracks.tolist(), strict=True):
                pair["track"] = track
            self.components = component_records(found.assessment).tobytes()
        bare = NO_ESTIMATE | {
            "windows": self.monitor.standing.windows,
            "first_window": step.since,
            "last_window": stored.time,
        }
        summary = (self.estimate or bare) | {
            "state": step.condition,
            "since": step.since,
            "provisional": step.provisional,
            "change_test": {name: getattr(step, name) for name in ("state", "score", "limit", "direction")},
            "set_aside": step.set_aside,
            "observation_id": stored.id,
            "baseline_id": self.baseline_id,
            "revision": self.structure.revision,
            "kingpost_version": VERSION,
        }
        columns = {"time": stored.time, "state": step.condition, "method": summary["method"], "summary": summary}
        report = columns | {"fell_back": summary["fallback_reason"] is not None, "components": self.components}
        return verdict_row(stored, step), report

    def _as_now_named(self, step: Step) -> Step:
        now = self._names.get
        faults = (replace(each, channel=name) for each in step.faults if (name := now(each.channel, each.channel)))
        return replace(step, faults=tuple(faults), set_aside=tuple(filter(None, map(now, step.set_aside))))


def quantities_of(file: Structure) -> dict[str, str]:
    return {name: channel.quantity for name, channel in file.environment.items()}


def verdict_row(stored: StoredObservation, step: Step) -> dict[str, Any]:
    frequencies = {name: getattr(step, name).round(7) for name in ("frequencies_hz", "expected_hz", "corrected_hz")}
    damping = np.full(len(step.frequencies_hz) + 1, np.nan)
    damping[step.tracks] = np.array([mode.get("damping_ratio") for mode in stored.modes], dtype=float)
    details = frequencies | {
        "damping_ratios": damping[:-1].round(6),
        "tracks": step.tracks,
        "environment": stored.environment,
        "faults": [asdict(fault) for fault in step.faults],
        "set_aside": step.set_aside,
    }
    columns = {name: getattr(step, name) for name in ("state", "score", "limit", "direction", "provisional")}
    return columns | {"time": stored.time, "observation_id": stored.id, "details": details}
