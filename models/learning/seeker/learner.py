"""Train the search: its belief by the planted truth, and its steering by the fixed rule and then by TD3."""

from collections.abc import Iterator, Mapping
from dataclasses import fields, replace

import numpy as np
import torch
from torch.nn import functional

from models.arrays import Array
from models.inversion.prior import Family
from models.learning.matd3.autograd import TorchBackend
from models.learning.matd3.backend import Parameters
from models.learning.matd3.critics import TWINS
from models.learning.matd3.networks import DenseNetwork
from models.learning.matd3.settings import Settings
from models.learning.matd3.syllabus import Syllabus
from models.learning.matd3.trainable import Table, Trainable, smoothed
from models.learning.seeker import slots, steering
from models.learning.seeker.episodes import Pool, episode, joined
from models.learning.seeker.seeker import Seeker

CRITICS = [
    DenseNetwork(f"steering-critic.{twin}", steering.FEATURES + steering.ACTIONS, 1, 2, 24) for twin in range(TWINS)
]
BATCH_SIZE, CAPACITY = 256, 120_000
EXPLORATION, SMOOTHING = 0.5, 0.1
# In looks: what the teacher charges for the opposite of its own action.
TEACHER_WEIGHT = 1.0
# No one freak task may cost more than the logarithm of this.
FREAK = 1e-4
# A slot that holds a false loss counts this many times, since real structures have more surprises than simulated ones.
CAUTION = 1.5


class SeekerLearner:
    """The pools are kept from round to round, since every task has cost a few solutions of the model.

    Attributes:
        lessons: A row for each slot, and `strides` one for each action.
    """

    def __init__(self, start: Seeker, settings: Settings, rng: np.random.Generator) -> None:
        self.settings, self.ops = settings, TorchBackend()
        self.lessons: Pool = {}
        self.strides: Pool = {}
        adam, device = replace(settings, matrix_optimiser="adam"), self.ops.device
        critics = {name: values for network in CRITICS for name, values in network.initial(rng).items()}
        self.belief = Trainable(start.belief, settings.belief_rate, adam, device)
        self.steering = Trainable(start.steering, settings.belief_rate / 4, adam, device)
        self.judges = Trainable(critics, settings.critic_rate, adam, device)

    def seeker(self) -> Seeker:
        return Seeker(self.belief.parameters(), self.steering.parameters())

    def practise(self, syllabus: Syllabus, moments: Array, rng: np.random.Generator) -> Iterator[dict[str, float]]:
        """Meet new tasks, then learn. `belief_loss` is that of the new tasks, before anything is learned from them."""
        settings, seeker = self.settings, self.seeker()
        noise = EXPLORATION * settings.trains_critics(moments[-1])
        met = [episode(seeker, *task, noise, rng) for task in syllabus.changes(settings.changes, rng)]
        lessons, strides = (joined(each[part] for each in met) for part in (0, 1))
        self.lessons, self.strides = (
            joined([self.lessons, lessons], CAPACITY),
            joined([self.strides, strides], CAPACITY),
        )
        yield {"belief_loss": belief_loss(self.ops, self.belief.local, lessons).item()} if lessons else {}
        for progress in np.linspace(moments[0], min(moments[-1], 1), settings.belief_updates).tolist():
            yield self.update(progress, rng)

    def update(self, progress: float, rng: np.random.Generator) -> dict[str, float]:
        settings, losses = self.settings, dict[str, torch.Tensor]()
        rate_factor = settings.rate_factor(progress)
        if self.lessons:
            places = rng.integers(len(self.lessons["right"]), size=BATCH_SIZE)
            lessons = {name: values[places] for name, values in self.lessons.items()}
            self.belief.descend(belief_loss(self.ops, self.belief.local, lessons), rate_factor)
        if not self.strides:
            return {}
        for _ in range(settings.delay * settings.trains_critics(progress)):
            losses["steering_critic_loss"] = self._critic_loss(self._sample(rng), rng)
            self.judges.descend(losses["steering_critic_loss"], rate_factor)
        sample, share = self._sample(rng), settings.teacher_share(progress)
        actions = steering.act(self.ops, self.steering.local, sample["features"])
        loss = share * TEACHER_WEIGHT * functional.mse_loss(actions, sample["taught"])
        if share < 1:
            losses["steering_q"] = self._values(self.judges.local, sample["features"], actions)[0].mean()
            loss = loss - (1 - share) * losses["steering_q"]
        self.steering.descend(loss, rate_factor)
        self.steering.follow()
        self.judges.follow()
        return {name: each.item() for name, each in losses.items()}

    def _sample(self, rng: np.random.Generator) -> Table:
        places = rng.integers(len(self.strides["rewards"]), size=BATCH_SIZE)
        return {name: self.ops.array(values[places]) for name, values in self.strides.items()}

    def _values(self, critics: Table, features: torch.Tensor, actions: torch.Tensor) -> torch.Tensor:
        """Q in looks, shape (twin, stride)."""
        inputs = torch.cat([features, 2 * torch.tanh(3 * actions)], 1)
        return torch.stack([each(self.ops, critics, inputs)[:, 0] for each in CRITICS])

    def _critic_loss(self, sample: Table, rng: np.random.Generator) -> torch.Tensor:
        """Eq. 4. An episode is short and has an end, so nothing is discounted."""
        with torch.no_grad():
            actions = smoothed(steering.act(self.ops, self.steering.target, sample["after"]), SMOOTHING, rng)
            wanted = sample["rewards"] + ~sample["ended"] * self._values(
                self.judges.target, sample["after"], actions
            ).amin(0)
        values = self._values(self.judges.local, sample["features"], sample["actions"])
        return functional.mse_loss(values, wanted.expand_as(values))


def belief_loss(ops: TorchBackend, parameters: Parameters, lessons: Mapping[str, Array]) -> torch.Tensor:
    """The logarithmic score, for each slot, of what it holds, of the sizes' errors and of the state being crowded."""
    belief = slots.believe(ops, parameters, slots.Slots(*(lessons[each.name] for each in fields(slots.Slots))))
    right, crowded, is_last = (ops.array(lessons[name]) for name in ("right", "crowded", "is_last"))
    errors, noise, modelled = ops.array(lessons["size_errors"]).unbind(-1)
    variances = noise + belief.widening[:, None] ** 2 * modelled + 1e-8
    sizes = (torch.log(variances) + 9 * torch.log1p(errors**2 / variances / 8)) / 2  # Student's t, of 8 degrees.
    crowding = functional.binary_cross_entropy(belief.crowded, crowded.float(), reduction="none")
    is_false_loss = ops.array(lessons["options"][:, 0, : Family.REMOVAL + 1]).bool().any(1) & ~right[:, 0] & ~is_last
    held = -torch.log((belief.chances * right).sum(1) + FREAK) * (1 + (CAUTION - 1) * is_false_loss)
    return (
        held + is_last * crowding + 0.1 * ((sizes - torch.log(noise + modelled + 1e-8) / 2) * (modelled > 0)).sum(1)
    ).mean()
