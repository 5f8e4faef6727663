"""What a training run is told. The paper's appendix is not public, so values that it leaves out are our own."""

from dataclasses import dataclass
from math import pi, sin, tanh
from typing import Literal

# Shares of a run: virtual tasks alone (Steps 2-3), then real tasks too (Step 4), then TD3 as well (Step 5).
REAL_FROM, TD3_FROM = 0.15, 0.6
WARM_UP = 0.01


@dataclass(frozen=True)
class Settings:
    """The defaults are the theory-layer actor's.

    Attributes:
        rounds: A round fills the replay pool, learns from it, evaluates and may backtrack. Runs resume between rounds.
        plays, episodes, updates: In a round, `plays` times: run `episodes` episodes, then update `updates` times.
        teacher: "planted" imitates a task's known damage, and "newton" Newton's step.
        horizon: How many steps the actor's losses are unrolled through.
        matrix_optimiser: Muon for hidden weight matrices, or Adam for everything.
        final_rate: The learning rates end at this share of their peaks.
        exploration: The standard deviation of action noise, first and last.
        retention: τ of Eq. 7 and 8: the share of the old value that is kept.
        critics_from: The share of the run after which the critics learn.
        least_teacher_share, least_teacher_weight: P_min of Eq. 5, and the floor of ϑ in Eq. 3.
        misfit_reward, error_reward: Weights of the fall in log residual and, on virtual tasks, in damage error.
        changes, belief_updates: In a round, the seeker meets this many tasks and is updated this often.
        scatter_share: The share of sound components that a task scattered around a real one disturbs.
    """

    seed: int = 0
    rounds: int = 40
    plays: int = 16
    episodes: int = 20
    updates: int = 7
    batch_size: int = 24
    critic_batch_size: int = 5
    capacity: int = 3000
    teacher: Literal["planted", "newton", "none"] = "planted"
    td3: bool = True
    adaptive_replay: bool = True
    backtracking: bool = True
    horizon: int = 4
    matrix_optimiser: Literal["muon", "adam"] = "muon"
    actor_rate: float = 2.5e-3
    critic_rate: float = 2e-3
    final_rate: float = 0.025
    weight_decay: float = 0.0
    exploration: tuple[float, float] = (0.05, 0.01)
    discount: float = 0.8
    retention: float = 0.9
    delay: int = 2
    critics_from: float = 0.55
    least_teacher_share: float = 0.6
    least_teacher_weight: float = 0.7
    misfit_reward: float = 3.0
    error_reward: float = 1.0
    changes: int = 900
    belief_updates: int = 220
    belief_rate: float = 2e-3
    scatter_share: float = 0.02
    real_from: float = REAL_FROM
    td3_from: float = TD3_FROM

    def rate_factor(self, progress: float) -> float:
        """Warm up, then decay exponentially, slowly at first."""
        return min(progress / WARM_UP + 0.01, 1) * self.final_rate ** (progress**2)

    def noise(self, progress: float) -> float:
        first, last = self.exploration
        return first + (last - first) * sin(pi / 2 * progress)

    def teacher_share(self, progress: float) -> float:
        """Eq. 5, which has to fall: max(P_min, 1 - tanh(T / χ))."""
        if self.teacher == "none":
            return 0
        return max(self.least_teacher_share, 1 - tanh(3 * self._td3_progress(progress)))

    def teacher_weight(self, progress: float) -> float:
        """ϑ of Eq. 3."""
        return self.least_teacher_weight ** self._td3_progress(progress)

    def trains_critics(self, progress: float) -> bool:
        return self.td3 and (progress >= self.critics_from or self.teacher == "none")

    def _td3_progress(self, progress: float) -> float:
        return max(progress - self.td3_from, 0) / (1 - self.td3_from) if self.td3 else 0


# From trained weights, for one structure.
FINE_TUNING = Settings(
    rounds=10, plays=24, actor_rate=6e-4, final_rate=0.05, real_from=0, changes=240, belief_updates=40, belief_rate=5e-4
)

# Section 3.3.
PAPER = Settings(
    rounds=28,
    episodes=4,
    batch_size=32,
    critic_batch_size=32,
    plays=16,
    updates=10,
    teacher="newton",
    horizon=1,
    matrix_optimiser="adam",
    actor_rate=3e-4,
    critic_rate=1e-4,
    final_rate=0.1,
    weight_decay=1e-3,
    exploration=(1e-3, 3e-4),
    discount=0.95,
    critics_from=0,
    least_teacher_share=0.1,
    least_teacher_weight=0.1,
    misfit_reward=1,
    error_reward=0,
    scatter_share=1,
)
