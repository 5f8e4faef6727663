"""The search as an estimator."""

from dataclasses import dataclass

import numpy as np

from models.arrays import Array
from models.inversion.posterior import Explanation
from models.inversion.problem import Problem
from models.learning.matd3.backend import NUMPY, Parameters
from models.learning.seeker import slots, steering
from models.learning.seeker.walk import Walk

# At this probability of a crowded state the question goes to the theory-layer actor, which takes all losses at once.
# The second is for a walk that ended without a fit, and so has nothing to lose.
HAND_OVER, HAND_OVER_UNFITTED = 0.3, 0.03


@dataclass(frozen=True, eq=False)
class Seeker:
    belief: Parameters
    steering: Parameters

    @classmethod
    def untrained(cls, rng: np.random.Generator) -> "Seeker":
        return cls(slots.NETWORK.initial(rng), steering.NETWORK.initial(rng))

    @classmethod
    def among(cls, arrays: Parameters) -> "Seeker | None":
        belief, steers = (
            {name: each for name, each in arrays.items() if name.startswith(f"{network.name}.")}
            for network in (slots.NETWORK, steering.NETWORK)
        )
        return cls(belief, steers) if belief else None

    @property
    def arrays(self) -> dict[str, Array]:
        return {**self.belief, **self.steering}

    def steer(self, walk: Walk) -> Array:
        return steering.act(NUMPY, self.steering, steering.observe(walk))

    def explain(self, problem: Problem) -> Explanation | None:
        if (walk := Walk(problem)).is_crowded:
            return None
        outlook = slots.Outlook.of(steering.travel(walk, self.steer))
        belief = slots.believe(NUMPY, self.belief, outlook.slots)
        if belief.crowded[-1] > (HAND_OVER if walk.misfit <= 1 else HAND_OVER_UNFITTED):
            return None
        return Explanation(outlook.posterior_of(belief), walk.answer, walk.looks)
