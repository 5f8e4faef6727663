"""TD3 for the pacer. Its twin critics count the steps still to come, and what the answer will lose."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
from torch.nn import functional

from models.learning.matd3 import pacing
from models.learning.matd3.autograd import TorchBackend
from models.learning.matd3.backend import Parameters
from models.learning.matd3.critics import TWINS
from models.learning.matd3.networks import DenseNetwork
from models.learning.matd3.policy import Policy
from models.learning.matd3.settings import Settings
from models.learning.matd3.syllabus import Syllabus
from models.learning.matd3.trainable import Table, Trainable, smoothed
from models.learning.matd3.walks import Strides, explore

CRITICS = [DenseNetwork(f"pace-critic.{twin}", pacing.FEATURES + pacing.ACTIONS, 1, 2, 32) for twin in range(TWINS)]
BATCH_SIZE = 256
ACTOR_RATE, CRITIC_RATE = 5e-4, 2e-3
EXPLORATION, SMOOTHING = (0.45, 0.25), 0.1
# The share of its stage that the pacer waits for its critics.
HEAD_START = 0.1
# In steps: what the teacher charges for an action as far from its own as there can be.
TEACHER_WEIGHT = 0.03


class PaceLearner:
    """The pool keeps every stride of a run, since each has cost a solution of the model."""

    def __init__(self, start: Parameters, settings: Settings, rng: np.random.Generator) -> None:
        settings = replace(settings, matrix_optimiser="adam", exploration=EXPLORATION)
        self.settings, self.ops, self.pool = settings, TorchBackend(), Strides.none()
        critics = {name: values for network in CRITICS for name, values in network.initial(rng).items()}
        self.student = Trainable(start or pacing.NETWORK.initial(rng), ACTOR_RATE, settings, self.ops.device)
        self.judges = Trainable(critics, CRITIC_RATE, settings, self.ops.device)

    def practise(
        self, policy: Policy, syllabus: Syllabus, progress: float, rng: np.random.Generator
    ) -> Iterator[dict[str, float]]:
        """Walk new windows, then learn. The pacer's own schedule begins when the run's critics do."""
        settings = self.settings
        progress = (progress - settings.critics_from) / (1 - settings.critics_from)
        if progress < 0:
            return
        for _ in range(settings.pace_windows):
            [window] = syllabus.simulated(1, rng)
            self.pool = self.pool.then(explore(policy, window.problem, settings.noise(progress), rng))
        for _ in range(settings.pace_updates):
            yield self.update(progress, rng)

    def update(self, progress: float, rng: np.random.Generator) -> dict[str, float]:
        """One delayed update."""
        settings, losses = self.settings, {}
        rate_factor = settings.rate_factor(progress)
        for _ in range(settings.delay):
            losses["pace_critic_loss"] = self._critic_loss(self._sample(rng), rng)
            self.judges.descend(losses["pace_critic_loss"], rate_factor)
        if progress > HEAD_START:
            features = self._sample(rng)["features"]
            actions = pacing.act(self.ops, self.student.local, features)
            values = self._values(self.judges.local, features, actions, twins=1)
            imitation = TEACHER_WEIGHT * (settings.teacher != "none") * actions.square().sum(1)
            self.student.descend(imitation.mean() - values.mean(), rate_factor)
            losses["pace_q"] = values.mean()
        self.student.follow()
        self.judges.follow()
        return {name: each.item() for name, each in losses.items()}

    def _sample(self, rng: np.random.Generator) -> Table:
        places = rng.integers(len(self.pool), size=BATCH_SIZE)
        return {name: self.ops.array(values[places]) for name, values in self.pool.arrays().items()}

    def _values(
        self, critics: Table, features: torch.Tensor, actions: torch.Tensor, twins: int = TWINS
    ) -> torch.Tensor:
        """Q, shape (twin, stride). An action costs at least the one step."""
        inputs = torch.cat([features, 2 * actions], 1)
        return -1 - functional.softplus(
            torch.stack([each(self.ops, critics, inputs)[:, 0] for each in CRITICS[:twins]])
        )

    def _critic_loss(self, sample: Table, rng: np.random.Generator) -> torch.Tensor:
        """Eq. 4. An episode is short and has an end, so nothing is discounted."""
        with torch.no_grad():
            actions = smoothed(pacing.act(self.ops, self.student.target, sample["after"]), SMOOTHING, rng).clip(-1, 1)
            going_on = self._values(self.judges.target, sample["after"], actions).amin(0)
            wanted = torch.where(sample["ended"], -sample["losses"], going_on) - 1
        values = self._values(self.judges.local, sample["features"], sample["actions"])
        return functional.mse_loss(values, wanted.expand_as(values))
