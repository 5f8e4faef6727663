"""The periodic evaluation of Step 6, always on the same tasks, so that a change in it is a change in the agents."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from models.arrays import Array
from models.learning.matd3.backend import NUMPY
from models.learning.matd3.environment import Scene, play
from models.learning.matd3.policy import Policy
from models.learning.matd3.problems import DAMAGE, Batch
from models.learning.matd3.real import Window
from models.learning.matd3.settings import Settings
from models.learning.matd3.syllabus import HISTORY, Syllabus
from models.learning.matd3.virtual import Task
from models.learning.scores import converges

VIRTUAL_TASKS, REAL_TASKS = 120, 20
# A task's damage has converged when its RMS error is below this.
DAMAGE_LIMIT = 0.05
TOLERATED = 0.15


@dataclass(frozen=True)
class Indicators:
    """The paper's five, and what an answer costs.

    Attributes:
        rm: The mean reward of an agent over a virtual episode.
        edv: The damage error on virtual tasks, each in units of its own scale.
        rmer, rmev: The shares of real and of virtual tasks whose modal error converged.
        rdev: The share of virtual tasks whose damage converged.
        steps: The mean number of linearisations for a real task.
    """

    rm: float
    edv: float
    rmer: float
    rmev: float
    rdev: float
    steps: float

    @property
    def rmea(self) -> float:
        return (self.rmer + self.rmev) / 2

    def fell_from(self, earlier: Sequence["Indicators"]) -> bool:
        """The paper watches RMEA alone. A theory layer fits the modes whatever it has learned, so EDV counts too."""
        return any(self.rmea < (1 - TOLERATED) * each.rmea or self.edv > (1 + TOLERATED) * each.edv for each in earlier)


@dataclass(frozen=True, eq=False)
class Examination:
    tasks: Sequence[Task]
    windows: Sequence[Window]

    @classmethod
    def of(cls, syllabus: Syllabus, seed: int) -> "Examination":
        rng = np.random.default_rng([seed, *b"examination"])
        windows = [window for _ in range(REAL_TASKS // HISTORY) for window in syllabus.history(rng)]
        return cls([syllabus.virtual_task(rng) for _ in range(VIRTUAL_TASKS)], list(dict.fromkeys(windows)))

    def sit(self, policy: Policy, settings: Settings) -> Indicators:
        scene, damage, returns = outcome(policy, self.tasks, settings)
        errors = damage - scene.targets
        answers = [(each.problem, policy.solve(each.problem)) for each in self.windows]
        return Indicators(
            rm=float(returns.mean()),
            edv=float(scene.shares @ scene.costs(NUMPY, errors).mean(axis=1)),
            rmer=float(np.mean([converges(problem, answer.damage) for problem, answer in answers])),
            rmev=float(np.mean(NUMPY.misfits(scene.batch, damage) <= scene.limits)),
            rdev=float(np.mean([np.mean(each**2) < DAMAGE_LIMIT**2 for each in scene.batch.split(errors)])),
            steps=float(np.mean([answer.steps for _, answer in answers])),
        )


def outcome(policy: Policy, tasks: Sequence[Task], settings: Settings) -> tuple[Scene, Array, Array]:
    """Play without exploration. Returns the tasks' last stage, the damage reached, and each episode's reward."""
    damage, returns = [], []
    for first in range(0, len(tasks), settings.episodes):
        for episode in play(policy, tasks[first : first + settings.episodes], settings, 0, np.random.default_rng(0)):
            damage.append(episode[-1].after[DAMAGE])
            returns.append(sum(step.rewards.mean() for step in episode))
    scene = Scene(tasks, Batch([task.stages[-1] for task in tasks], policy.actor.agents))
    return scene, np.concatenate(damage), np.array(returns)
