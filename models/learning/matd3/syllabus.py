"""What a run learns from: many random structures, or one structure and its measured windows."""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass

import numpy as np

from models.inversion.problem import Problem, pose
from models.inversion.reference import DamageModel
from models.learning.matd3.problems import divide
from models.learning.matd3.real import Window, simulate_history
from models.learning.matd3.virtual import Task, View, draw_task, draw_view
from models.learning.seeker.sites import Site
from models.modal import Evidence
from models.simulation.changes import Change
from models.simulation.structures import KINDS
from models.structure.frame import assemble

# How many structures of each kind the general weights meet. The large ones are where the data say least.
GENERAL = {"stack": 16, "stick": 10, "girder": 10, "building": 18, "hall": 70, "truss": 20, "deck": 8, "stayed": 8}
HISTORY, TASKS_A_SITE = 4, 25


@dataclass(frozen=True, eq=False)
class Syllabus:
    """`measured` holds real windows, oldest first. Without any, simulated histories of the models stand in."""

    models: Sequence[DamageModel]
    views: Sequence[View]
    measured: Sequence[Window] = ()

    @classmethod
    def general(cls, agents: int, seed: int) -> "Syllabus":
        rng = np.random.default_rng([seed, *b"structures"])
        kinds = [KINDS[kind] for kind, count in GENERAL.items() for _ in range(count)]
        models = [DamageModel(assemble(kind(rng))) for kind in kinds]
        return cls(models, [view for model in models for view in _views(model, agents, 4, rng)])

    @classmethod
    def of(cls, model: DamageModel, agents: int, seed: int, evidence: Sequence[Evidence] = ()) -> "Syllabus":
        """Measured windows also serve as views, since they hold the modes and the noise that this structure has."""
        rng = np.random.default_rng([seed, *b"views"])
        problems = [pose(model, each) for each in evidence]
        seen = [(problem, problem.linearise(problem.start)) for problem in problems]
        seen = [(problem, linearisation) for problem, linearisation in seen if len(linearisation.residual)]
        regions = divide(model.frame.parts, agents)
        views = _views(model, agents, 16, rng) + [View.of(linearisation, regions) for _, linearisation in seen]
        return cls([model], views, [Window(problem) for problem, _ in seen])

    def virtual_task(self, rng: np.random.Generator) -> Task:
        return draw_task(self.views[int(rng.integers(len(self.views)))], rng)

    def changes(self, count: int, rng: np.random.Generator) -> Iterator[tuple[Change, Problem]]:
        """Yield tasks for the seeker, a few from each site. The general weights never meet a structure twice."""
        for first in range(0, count, TASKS_A_SITE):
            site = self.site(rng)
            yield from (site.task(rng) for _ in range(min(TASKS_A_SITE, count - first)))

    def site(self, rng: np.random.Generator) -> Site:
        seed = int(rng.integers(2**32))
        if len(self.models) > 1:
            return Site(DamageModel(assemble(KINDS[rng.choice(list(GENERAL))](rng))), seed)
        like = self.measured[int(rng.integers(len(self.measured)))].problem if self.measured else None
        return Site(copy(self.models[0]), seed, like)  # A copy, since a model keeps its fit to only one baseline.

    def simulated(self, length: int, rng: np.random.Generator) -> Sequence[Window]:
        return simulate_history(self.models[int(rng.integers(len(self.models)))], length, rng)

    def history(self, rng: np.random.Generator) -> Sequence[Window]:
        if not self.measured:
            return self.simulated(HISTORY, rng)
        first = int(rng.integers(max(len(self.measured) - HISTORY, 0) + 1))
        return self.measured[first : first + HISTORY]


def _views(model: DamageModel, agents: int, count: int, rng: np.random.Generator) -> list[View]:
    regions = divide(model.frame.parts, agents)
    return [draw_view(model, regions, 2 * number < count, rng) for number in range(count)]
