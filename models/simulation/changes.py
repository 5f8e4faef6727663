"""Changes of every kind, planted in a structure that differs from its model, with modes from its full matrices.

Some have no parameter in the estimators: a crack, a new brace, uneven weather, and the drifts and roughness of a load.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from scipy import sparse

from models.arrays import Array, Indices
from models.inversion.prior import Family, Rungs, losses_of
from models.structure.model import Cause, Model, Property
from models.structure.solver import Modes, solve
from models.structure.squares import squares

LOSS_COUNTS = (0.5, 0.27, 0.13, 0.06, 0.04)
# The chance that a further loss adjoins an earlier one.
SPREADING = 0.35


@dataclass
class Change:
    """What has been done to a model, and the truth about it by subject.

    Attributes:
        sizes: Of the model's parameters.
        loads: In kg, at each node.
        extra: A change of stiffness that no parameter describes.
        losses: The share that each subject has lost, or NaN if no one share describes it.
    """

    model: Model
    sizes: Array
    loads: Array
    extra: sparse.csr_array | None = None
    losses: dict[int, float] = field(default_factory=dict)
    stiffened: set[int] = field(default_factory=set)

    def modes(self, count: int, weather: float, rng: np.random.Generator) -> Modes:
        """Solve for the lowest modes, with each part's stiffness, and each kind's, off by about the share `weather`."""
        model = self.model
        if weather:
            kinds = model.properties[:, 0]
            shifts = rng.standard_normal(len(kinds)) + rng.standard_normal(len(Property))[kinds] / 2
            model = model.scaled(np.exp(weather * shifts * (kinds < Property.MEMBER_MASS)))
        weights = np.zeros(len(model.weights))
        weights[model.load_rows[:, None] + np.arange(3)] = self.loads[:, None]
        stiffness = model.stiffness(self.sizes) if self.extra is None else model.stiffness(self.sizes) + self.extra
        mass = model.mass_at(self.sizes) + squares(model.rows, weights)
        return solve(_Matrices(sparse.csc_array(stiffness), mass, model.sensors, model.cuts), count)

    def set(self, parameter: int, size: float) -> None:
        model, subject = self.model, int(self.model.parameters.subjects[parameter])
        if self.sizes[model.parameters.sites == model.parameters.sites[parameter]].any():
            return
        self.sizes[parameter], subjects = size, {subject, *model.subjects[subject].parts}
        if (loss := float(losses_of(model, np.array([parameter]), np.array([size]))[0])) > 0:
            self.losses |= dict.fromkeys(subjects, loss)
        else:
            self.stiffened |= subjects

    def adjoining(self, subjects: list[int]) -> Indices:
        return np.flatnonzero(self.model.touching(np.isin(np.arange(len(self.model.subjects)), subjects)))


@dataclass(frozen=True)
class _Matrices:
    matrix: sparse.csc_array
    mass: sparse.csr_array
    sensors: sparse.csr_array
    cuts: Indices | None

    def stiffness(self, _: Array | None = None, /) -> sparse.csc_array:
        return self.matrix


def unchanged(model: Model) -> Change:
    return Change(model, np.zeros(len(model.parameters)), np.zeros(len(model.positions)))


def draw_change(model: Model, rungs: Rungs, rng: np.random.Generator) -> Change:
    """Each kind of change comes by its own chance, so that some states are sound and some have several."""
    change = unchanged(model)
    for plant, chance in _CHANCES.items():
        if rng.random() < chance:
            plant(change, rungs, rng)
    return change


def _losses(change: Change, rungs: Rungs, rng: np.random.Generator) -> None:
    count = change.model.components
    for _ in range(min(1 + rng.choice(len(LOSS_COUNTS), p=LOSS_COUNTS), (count + 2) // 3)):
        near = np.setdiff1d(change.adjoining(list(change.losses)), list(change.losses))
        among = near[near < count] if (near < count).any() and rng.random() < SPREADING else np.arange(count)
        change.set(rng.choice(among), rng.uniform(0.1, 0.5) if rng.random() < 0.75 else rng.uniform(0.03, 0.9))


def _decay(change: Change, rungs: Rungs, rng: np.random.Generator) -> None:
    """Many components have lost something."""
    share, most = rng.uniform(0.03, 0.35), rng.uniform(0.1, 0.4)
    for component in np.flatnonzero(rng.random(change.model.components) < share).tolist():
        change.set(component, most * rng.uniform(0.3, 1))


def _load(change: Change, rungs: Rungs, rng: np.random.Generator) -> None:
    """A vehicle or two, or a load that is even, sloping, on one side or drifted."""
    model, parameters = change.model, change.model.parameters
    surfaces = np.unique(parameters.subjects[parameters.causes == Cause.SPREAD_MASS])
    points = model.incidence[parameters.subjects[parameters.causes == Cause.POINT_MASS]].indices
    kg = model.total_kg * np.exp(rng.uniform(np.log(0.003), np.log(0.15)))
    if not len(surfaces) or rng.random() < 0.35:
        nodes = rng.choice(points, 1 + (rng.random() < 0.15))
        shares = rng.uniform(0.3, 1, len(nodes))
    else:
        lying = [model.subjects[each].nodes for each in surfaces]
        nodes = np.array(lying[rng.integers(len(lying))]) if rng.random() < 0.7 else points
        places = model.positions[nodes] - model.positions[nodes].mean(axis=0)
        places /= np.maximum(places.std(axis=0), 1e-9)
        across, apart = places @ rng.standard_normal(3), np.sum((places - rng.choice(places)) ** 2, axis=1)
        drift = rng.uniform(0, 0.5) + np.exp(-apart / rng.uniform(0.3, 3))
        shares = rng.choice([1 + 0 * across, np.exp(0.4 * across), across >= np.median(across), drift])
        shares *= rng.lognormal(0, rng.uniform(0.02, 0.25), len(nodes))
    np.add.at(change.loads, nodes, kg * shares / shares.sum())


def _other(change: Change, rungs: Rungs, rng: np.random.Generator) -> None:
    """A joint, support or cable gives way, a member goes or is strengthened, or a bearing seizes."""
    causes = change.model.parameters.causes[rungs.parameters]
    eligible = (rungs.families > Family.COMPONENT_LOSS) & (rungs.families < Family.EXPECTED)
    if eligible.any():
        own = np.flatnonzero(eligible & (causes == rng.choice(np.unique(causes[eligible]))))
        chances = np.exp(rungs.log_shares[own] / 2)
        rung = rng.choice(own, p=chances / chances.sum())
        change.set(rungs.parameters[rung], rungs.lower[rung] + rng.random() * (rungs.upper[rung] - rungs.lower[rung]))


def _crack(change: Change, rungs: Rungs, rng: np.random.Generator) -> None:
    """One element of a component loses stiffness, more in some ways of straining it than in others."""
    model, component = change.model, int(rng.integers(change.model.components))
    rows = np.sort(model.parameters.effects[[component]].indices)
    rows = rows[6 * rng.integers(max(len(rows) // 6, 1)) :][:6]
    if change.sizes.any() or change.extra is not None:
        return
    turn = np.linalg.qr(np.eye(len(rows)) + 0.4 * rng.standard_normal((len(rows),) * 2))[0]
    change.extra = -squares(sparse.csr_array(turn) @ model.rows[rows], rng.uniform(0.05, 0.7, len(rows)))
    name = model.subjects[component].name
    joints = [
        each for each in change.adjoining([component]).tolist() if model.subjects[each].name.startswith(f"{name} at ")
    ]
    change.losses |= dict.fromkeys([component, *joints], np.nan)


def _brace(change: Change, rungs: Rungs, rng: np.random.Generator) -> None:
    """A bar joins two nodes that are near each other."""
    model, node = change.model, rng.integers(len(change.model.positions))
    offsets = model.positions - model.positions[node]
    other = rng.choice(np.argsort(np.linalg.norm(offsets, axis=1))[1:12])
    motions = [model.rows[model.load_rows[each] + np.arange(3)] for each in (node, other)]
    stretch = sparse.csr_array(offsets[[other]]) @ (motions[1] - motions[0])
    if change.extra is None and (flexibility := (stretch @ model.factors().solve(stretch.toarray()[0])).item()) > 0:
        change.extra = squares(stretch, np.array([np.exp(rng.uniform(-1, 4)) / flexibility]))
        change.stiffened |= set(np.flatnonzero(model.incidence[:, [node, other]].sum(axis=1)).tolist())


_CHANCES: dict[Callable[[Change, Rungs, np.random.Generator], None], float] = {
    _losses: 0.48,
    _decay: 0.06,
    _load: 0.36,
    _other: 0.28,
    _crack: 0.16,
    _brace: 0.08,
}
