"""A trained actor as an estimator: between linearisations of the model, the agents take a few steps."""

from dataclasses import asdict, dataclass
from functools import cached_property

import numpy as np

from models.arrays import Array
from models.errors import WeightsError
from models.inversion.gauss_newton import iterate
from models.inversion.problem import Answer, Estimator, Linearisation, Problem
from models.learning.matd3.backend import NUMPY, Parameters
from models.learning.matd3.paper import PaperActor
from models.learning.matd3.problems import UNBOUNDED, Batch, LinearProblem, divide
from models.learning.matd3.theory import TheoryActor
from models.learning.seeker.seeker import Seeker
from models.learning.weights import Weights, layout_of
from models.structure.frame import Frame

METHOD = "policy"
# A loss acts as 1 / (1 - κ d), where κ is 1 if nothing else can take its force and 0 if all can. This is usual.
CURVATURE = 0.6
Actor = TheoryActor | PaperActor
ACTORS: dict[str, type[Actor]] = {"theory": TheoryActor, "paper": PaperActor}
LARGEST = {"agents": 64, "blocks": 32, "width": 1024, "sweeps": 100, "components": 20_000}


@dataclass(frozen=True, eq=False)
class Policy:
    """The `seeker` weighs all causes, and the actor takes states in which many components have lost stiffness.

    Weights without a seeker, such as the paper's actor's, leave all other causes to the sampler.
    """

    actor: Actor
    parameters: Parameters
    seeker: Seeker | None = None

    @classmethod
    def of(cls, weights: Weights) -> "Policy":
        parameters = {name: each for name, each in weights.arrays.items() if name.startswith("actor.")}
        try:
            design = dict(weights.design)
            policy = cls(ACTORS[design.pop("actor")](**design), parameters, Seeker.among(weights.arrays))
            if not all(isinstance(value, int) and 1 <= value <= LARGEST[name] for name, value in design.items()):
                raise ValueError(design)
        except (KeyError, TypeError, ValueError) as error:
            raise WeightsError("these weights are for an actor that this release does not have") from error
        rng = np.random.default_rng(0)
        if _shapes(policy) != _shapes(
            cls(policy.actor, policy.actor.initial(rng), policy.seeker and Seeker.untrained(rng))
        ):
            raise WeightsError("these weights do not fit the actor that they name")
        return policy

    @property
    def arrays(self) -> dict[str, Array]:
        return {**self.parameters, **(self.seeker.arrays if self.seeker else {})}

    @cached_property
    def kind(self) -> str:
        return next(name for name, actor in ACTORS.items() if isinstance(self.actor, actor))

    def weights(self, frame: Frame | None = None) -> Weights:
        layout = layout_of(frame) if frame and isinstance(self.actor, PaperActor) else None
        return Weights(METHOD, {"actor": self.kind, **asdict(self.actor)}, self.arrays, layout)

    def solve(self, problem: Problem) -> Answer:
        return self.trace(problem)[0]

    def trace(self, problem: Problem) -> tuple[Answer, list[LinearProblem]]:
        """Solve, and also return the linear problems that the agents met on the way.

        It stops before Newton's rule would only where the model fits the data and the answer stands. A fit alone is not
        enough: a component that is hardly seen can take up the last step's curvature.
        """
        actor, regions = self.actor, divide(problem.frame.parts, self.actor.agents)
        met: list[LinearProblem] = []
        state = problem.start

        def solve_linear(linearisation: Linearisation) -> Array:
            nonlocal state
            batch = Batch([LinearProblem.of(linearisation, regions)], actor.agents)
            state = (actor.carry if met else actor.begin)(NUMPY, batch, state)
            met.extend(batch.problems)
            for _ in range(actor.sweeps_in_use):
                state = actor.move(NUMPY, batch, state, actor.act(NUMPY, self.parameters, batch, state))
            return state[UNBOUNDED]

        def stands(linearisation: Linearisation) -> bool:
            batch = Batch([LinearProblem.of(linearisation, regions)], actor.agents)
            return isinstance(actor, TheoryActor) and actor.stands(batch, state, linearisation.damage)

        return iterate(problem, solve_linear, CURVATURE, stands), met


def _shapes(policy: Policy) -> dict[str, tuple[int, ...]]:
    return {name: values.shape for name, values in policy.arrays.items()}


def estimator(weights: Weights, frame: Frame) -> Estimator:
    policy = Policy.of(weights)
    return Estimator(METHOD, policy.solve, weights.version, policy.seeker.explain if policy.seeker else None)
