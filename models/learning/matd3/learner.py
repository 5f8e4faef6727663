"""The networks under training, and the updates of Eq. 3-8."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch

from models.arrays import Array
from models.learning.matd3 import critics
from models.learning.matd3.autograd import TorchBackend
from models.learning.matd3.backend import Values
from models.learning.matd3.critics import Move
from models.learning.matd3.environment import Scene, Transition
from models.learning.matd3.policy import Policy
from models.learning.matd3.problems import DAMAGE
from models.learning.matd3.replay import Replay
from models.learning.matd3.settings import Settings
from models.learning.matd3.trainable import Trainable, smoothed


class Learner:
    def __init__(self, start: Policy, settings: Settings, rng: np.random.Generator) -> None:
        self.actor, self.settings, self.ops = start.actor, settings, TorchBackend()
        self.critics = critics.critics_for(self.actor)
        self.student = Trainable(start.parameters, settings.actor_rate, settings, self.ops.device)
        self.judges = Trainable(critics.initial(self.critics, rng), settings.critic_rate, settings, self.ops.device)

    def update(self, replay: Replay, progress: float, rng: np.random.Generator) -> dict[str, float]:
        """One delayed TD3 update: the critics `delay` times, then the actor and the targets once."""
        settings, losses = self.settings, {}
        rate_factor = settings.rate_factor(progress)
        for _ in range(settings.delay * settings.trains_critics(progress)):
            losses["critic_loss"] = self._critic_loss(replay.sample(settings.critic_batch_size, rng), progress, rng)
            self.judges.descend(losses["critic_loss"], rate_factor**0.5)

        sample = replay.sample(settings.batch_size, rng)
        taught = self.ops.array(rng.random(len(sample)) < settings.teacher_share(progress))
        scene = Scene.of(sample, self.actor.agents)
        states, actions = self._unroll(scene, self._joined([each.state for each in sample], 1))
        shares, loss = self.ops.array(scene.shares), torch.zeros(())
        if taught.any():
            imitation = self._imitation_losses(scene, states)
            loss = loss + settings.teacher_weight(progress) * (shares * taught) @ imitation
            losses["teacher_loss"] = shares @ imitation
        if not taught.all():
            values = self._values(scene, states, actions[-1])
            loss = loss - (shares * ~taught) @ values
            losses["q"] = shares @ values
        self.student.descend(loss, rate_factor)
        self.student.follow()
        self.judges.follow()
        return {name: each.item() for name, each in losses.items()}

    def _unroll(self, scene: Scene, state: Values) -> tuple[list[Values], list[Values]]:
        """Let the actor go on from replayed states. Judged by one step, it learns greed that spoils the next ones."""
        states, actions = [state], []
        for _ in range(self.settings.horizon):
            actions.append(self.actor.act(self.ops, self.student.local, scene.batch, states[-1]))
            states.append(self.actor.move(self.ops, scene.batch, states[-1], actions[-1]))
        return states, actions

    def _imitation_losses(self, scene: Scene, states: list[Values]) -> torch.Tensor:
        """Eq. 3 for each task, with later steps counting for more."""
        steps = [
            scene.imitation_losses(self.ops, scene.taught(self.settings, self.ops.numpy(before[DAMAGE])), after)
            for before, after in pairwise(states)
        ]
        weights = np.arange(1, len(steps) + 1)
        return self.ops.array(weights / weights.sum()) @ torch.stack(steps)

    def _values(self, scene: Scene, states: list[Values], last_action: Values) -> torch.Tensor:
        """Eq. 6 for each task: the rewards on the way, then the first critic's opinion of the last action."""
        shortfalls = [scene.shortfalls(self.ops, self.settings, state) for state in states]
        *rewards, last_reward = (before - after for before, after in pairwise(shortfalls))
        last = Move(scene, states[-2], last_action, last_reward, states[-1])
        values = self.critics.values(self.ops, self.judges.local, last, twins=1)[0].double()
        for reward in reversed(rewards):
            values = reward + self.settings.discount * values
        return values.mean(1)

    def _critic_loss(self, sample: Sequence[Transition], progress: float, rng: np.random.Generator) -> torch.Tensor:
        """Eq. 4, with noise on the target's action. Huber's loss stands in for the square past an error of one."""
        ops, scene = self.ops, Scene.of(sample, self.actor.agents)
        played = Move(
            scene,
            state=self._joined([each.state for each in sample], 1),
            action=self._joined([each.action for each in sample], 0),
            rewards=self._joined([each.rewards[None] for each in sample], 0),
            after=self._joined([each.after for each in sample], 1),
        )
        with torch.no_grad():
            action = self.actor.act(ops, self.student.target, scene.batch, played.after)
            action = smoothed(action, self.settings.noise(progress), rng)
            after = self.actor.move(ops, scene.batch, played.after, action)
            following = Move(scene, played.after, action, scene.rewards(ops, self.settings, played.after, after), after)
            least = self.critics.values(ops, self.judges.target, following).amin(0)
        values = self.critics.values(ops, self.judges.local, played).double()
        wanted = played.rewards + self.settings.discount * least
        return 2 * torch.nn.functional.huber_loss(values, wanted.expand_as(values))

    def _joined(self, arrays: list[Array], axis: int) -> torch.Tensor:
        return self.ops.array(np.concatenate(arrays, axis))
