"""The one training loop, for either actor, from nothing or from trained weights.

Each round seeds its own generator and fills its own replay pool; only the seeker's tasks are kept, in the checkpoint.
So a run that is resumed gives the same weights, bit for bit, as one that never stopped.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, fields, replace
from typing import Any

import numpy as np

from models.arrays import Array
from models.errors import WeightsError
from models.learning import checkpoints
from models.learning.matd3.environment import play
from models.learning.matd3.evaluation import Examination, Indicators
from models.learning.matd3.learner import Learner
from models.learning.matd3.paper import PaperActor
from models.learning.matd3.policy import METHOD, Actor, Policy
from models.learning.matd3.real import real_tasks
from models.learning.matd3.replay import Replay
from models.learning.matd3.settings import FINE_TUNING, PAPER, Settings
from models.learning.matd3.syllabus import Syllabus
from models.learning.matd3.theory import TheoryActor
from models.learning.matd3.trainable import Trainable
from models.learning.matd3.virtual import Task
from models.learning.seeker.learner import SeekerLearner
from models.learning.seeker.seeker import Seeker
from models.learning.trainers import Request
from models.learning.weights import Weights

# Every so many plays, a history of real windows joins the virtual tasks.
PLAYS_PER_HISTORY = 8


def begin(request: Request) -> "Training":
    """Choose the actor, the syllabus and the settings that a request calls for."""
    model = request.model
    if request.start:
        start = Policy.of(request.start)
    elif request.actor == "theory":
        start = untrained(TheoryActor(), request.seed)
    elif model and request.agents <= len(model.components):
        start = untrained(PaperActor(len(model.components), request.agents), request.seed)
    else:
        raise WeightsError("the paper's actor needs one structure, with at least as many components as agents")
    if request.start and model:
        request.start.require(METHOD, model.frame)
    if isinstance(start.actor, TheoryActor):
        start = replace(start, actor=replace(start.actor, agents=request.agents))
        settings = FINE_TUNING if request.start else Settings()
    elif model:
        settings = PAPER
    else:
        raise WeightsError("the paper's actor fits one structure, so it cannot be given general weights")
    settings = replace(settings, seed=request.seed, rounds=request.rounds or settings.rounds)
    if model:
        return Training(start, Syllabus.of(model, start.actor.agents, request.seed, request.evidence), settings)
    return Training(start, Syllabus.general(start.actor.agents, request.seed), settings)


def untrained(actor: Actor, seed: int) -> Policy:
    rng = np.random.default_rng([seed, *b"actor"])
    return Policy(actor, actor.initial(rng), Seeker.untrained(rng) if isinstance(actor, TheoryActor) else None)


class Training:
    """A run in progress. `curves` has a row for each round done, and `pretrained` is θ_pre-train of Step 6."""

    def __init__(self, start: Policy, syllabus: Syllabus, settings: Settings) -> None:
        self.syllabus, self.settings, self.rounds = syllabus, settings, settings.rounds
        self.learner = Learner(start, settings, np.random.default_rng([settings.seed, *b"critics"]))
        self.seeking = start.seeker and SeekerLearner(
            start.seeker, settings, np.random.default_rng([settings.seed, *b"seeker"])
        )
        self.examination = Examination.of(syllabus, settings.seed)
        self.pretrained = start
        self.curves: list[dict[str, Any]] = []
        views = [(len(view.regions), view.count) for view in syllabus.views]
        self._identity = settings, start.weights().version, views

    def policy(self) -> Policy:
        return Policy(
            self.pretrained.actor, self.learner.student.parameters(), self.seeking.seeker() if self.seeking else None
        )

    def weights(self) -> Weights:
        return self.policy().weights(self.syllabus.models[0].frame)

    def advance(self, span: tuple[float, float] | None = None) -> dict[str, Any]:
        """Do one round. `span` is the part of the schedule that it covers, for a caller that budgets by time."""
        settings, done = self.settings, len(self.curves)
        rng = np.random.default_rng([settings.seed, done, *b"round"])
        replay = Replay(settings.capacity, settings.adaptive_replay)
        moments = np.linspace(*(span or (done / settings.rounds, (done + 1) / settings.rounds)), settings.plays + 1)
        updates: list[dict[str, float]] = []
        waiting: list[Task] = []
        for number, progress in enumerate(np.minimum(moments[:-1], 1).tolist()):
            policy = self.policy()
            if progress >= settings.real_from and number % PLAYS_PER_HISTORY == 0:
                waiting += real_tasks(policy, self.syllabus.history(rng), settings.scatter_share, rng)
            share = -(-len(waiting) // (PLAYS_PER_HISTORY - number % PLAYS_PER_HISTORY))
            tasks = [waiting.pop(rng.integers(len(waiting))) for _ in range(share)]
            tasks += [self.syllabus.virtual_task(rng) for _ in range(settings.episodes - len(tasks))]
            for episode in play(policy, tasks, settings, settings.noise(progress), rng):
                replay.add(episode)
            updates += [self.learner.update(replay, progress, rng) for _ in range(settings.updates)]
        if self.seeking:
            updates += self.seeking.practise(self.syllabus, moments, rng)
        row = {"round": done + 1, "teacher_share": settings.teacher_share(progress)}
        self.curves.append(row | _means(updates) | self._evaluate())
        return self.curves[-1]

    def _evaluate(self) -> dict[str, Any]:
        policy = self.policy()
        indicators = self.examination.sit(policy, self.settings)
        earlier = [Indicators(*(row[field.name] for field in fields(Indicators))) for row in self.curves]
        backtracked = self.settings.backtracking and indicators.fell_from(earlier)
        if backtracked:
            self.learner.student.backtrack(self.pretrained.parameters)
        else:
            self.pretrained = policy
        return asdict(indicators) | {"backtracked": backtracked}

    def _trainables(self) -> dict[str, Trainable]:
        parts = {"student": self.learner.student, "judges": self.learner.judges}
        if seeking := self.seeking:
            parts |= {"belief": seeking.belief, "steering": seeking.steering, "steering-judges": seeking.judges}
        return parts

    def checkpoint(self) -> bytes:
        parts: dict[str, Mapping[str, Array]] = {part: each.arrays() for part, each in self._trainables().items()}
        parts["pretrained"] = self.pretrained.weights().arrays
        if self.seeking:
            parts |= {"lessons": self.seeking.lessons, "strides": self.seeking.strides}
        arrays = {f"{part}/{name}": values for part, table in parts.items() for name, values in table.items()}
        return checkpoints.pack(self._identity, self.curves, arrays)

    def resume(self, checkpoint: bytes) -> None:
        self.curves, arrays = checkpoints.unpack(self._identity, checkpoint)
        for part, each in self._trainables().items():
            each.restore(_part(arrays, part))
        self.pretrained = Policy.of(replace(self.pretrained.weights(), arrays=_part(arrays, "pretrained")))
        if self.seeking:
            self.seeking.lessons, self.seeking.strides = _part(arrays, "lessons"), _part(arrays, "strides")


def _means(rows: Sequence[Mapping[str, float]]) -> dict[str, float]:
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: float(np.mean([row[name] for row in rows if name in row])) for name in names}


def _part(arrays: Mapping[str, Array], part: str) -> dict[str, Array]:
    return {name.removeprefix(f"{part}/"): values for name, values in arrays.items() if name.startswith(f"{part}/")}
