"""Changes of every kind, planted in a structure that differs from its model, with modes from its full matrices.

Some have no parameter in the estimators: a crack, a new brace, uneven weather, and the drifts and roughness of a load.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from scipy import linalg, sparse

from models.arrays import Array, Indices
from models.inversion.prior import GONE, Family, Rungs, losses_of, rungs_of
from models.simulation.tasks import MODE_COUNT
from models.structure.model import Cause, Model, Property
from models.structure.solver import Modes, solve
from models.structure.squares import squares

LOSS_COUNTS = (0.5, 0.27, 0.13, 0.06, 0.04)
# The chance that a further loss adjoins an earlier one.
SPREADING = 0.35


@dataclass(frozen=True, eq=False)
class Repertoire:
    """What could happen to a model. `energies` are each parameter's share of the energy in the lowest modes."""

    model: Model
    rungs: Rungs
    energies: Array

    @classmethod
    def of(cls, model: Model) -> "Repertoire":
        modes = solve(model, MODE_COUNT)
        strains = model.rows @ (modes.vectors / (2 * np.pi * modes.frequencies_hz))
        return cls(
            model, rungs_of(model), abs(model.parameters.effects) @ (np.sum(strains**2, axis=1) * ~model.inertial)
        )


@dataclass
class Change:
    """What has been done to a model, and the truth about it by subject.

    Attributes:
        sizes: Of the model's parameters.
        loads: In kg, at each node.
        extra: A change of stiffness that no parameter describes.
        losses: The share that each subject has lost, or NaN if no one share describes it.
    """

    repertoire: Repertoire
    sizes: Array
    loads: Array
    extra: sparse.csr_array | None = None
    losses: dict[int, float] = field(default_factory=dict)
    stiffened: set[int] = field(default_factory=set)

    @property
    def model(self) -> Model:
        return self.repertoire.model

    def pick(self, parameters: Indices, rng: np.random.Generator) -> int:
        """Prefer those that the modes feel, since the others teach nothing."""
        chances = np.sqrt(self.repertoire.energies[parameters]) + 1e-12
        return int(rng.choice(parameters, p=chances / chances.sum()))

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
        if self.sizes[model.parameters.sites == model.parameters.sites[parameter]].any() or subject in self.losses:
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


def unchanged(repertoire: Repertoire) -> Change:
    return Change(repertoire, np.zeros(len(repertoire.model.parameters)), np.zeros(len(repertoire.model.positions)))


def draw_change(repertoire: Repertoire, rng: np.random.Generator) -> Change:
    """Each kind of change comes by its own chance, so that some states are sound and some have several."""
    change = unchanged(repertoire)
    for plant, chance in _CHANCES.items():
        if rng.random() < chance:
            plant(change, rng)
    return change


def _losses(change: Change, rng: np.random.Generator) -> None:
    count = change.model.components
    for _ in range(min(1 + rng.choice(len(LOSS_COUNTS), p=LOSS_COUNTS), (count + 2) // 3)):
        near = np.setdiff1d(change.adjoining(list(change.losses)), list(change.losses))
        among = near[near < count] if (near < count).any() and rng.random() < SPREADING else np.arange(count)
        change.set(rng.choice(among), rng.uniform(0.1, 0.5) if rng.random() < 0.75 else rng.uniform(0.03, 0.9))


def _decay(change: Change, rng: np.random.Generator) -> None:
    """Many components have lost something."""
    share, most = rng.uniform(0.03, 0.35), rng.uniform(0.1, 0.4)
    for component in np.flatnonzero(rng.random(change.model.components) < share).tolist():
        change.set(component, most * rng.uniform(0.3, 1))


def _load(change: Change, rng: np.random.Generator) -> None:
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


def _other(change: Change, rng: np.random.Generator) -> None:
    """A joint, support or cable gives way, a member is strengthened, or a bearing seizes."""
    rungs = change.repertoire.rungs
    causes = change.model.parameters.causes[rungs.parameters]
    eligible = np.isin(rungs.families, (Family.OTHER_LOSS, Family.STIFFENING, Family.RESTRAINT))
    if eligible.any():
        eligible &= causes == rng.choice(np.unique(causes[eligible]))
        own = np.flatnonzero(eligible & (rungs.parameters == change.pick(np.unique(rungs.parameters[eligible]), rng)))
        chances = np.exp(rungs.log_shares[own] / 2)
        rung = rng.choice(own, p=chances / chances.sum())
        change.set(rungs.parameters[rung], rungs.lower[rung] + rng.random() * (rungs.upper[rung] - rungs.lower[rung]))


def _removal(change: Change, rng: np.random.Generator) -> None:
    if len(removals := np.flatnonzero(change.model.parameters.causes == Cause.REMOVAL)):
        change.set(change.pick(removals, rng), GONE)


def _crack(change: Change, rng: np.random.Generator) -> None:
    """A short length of one element is far more flexible, so that it acts as a hinge somewhere along it."""
    model, component = change.model, change.pick(np.arange(change.model.components), rng)
    rows = np.sort(model.parameters.effects[[component]].indices)
    rows = rows[6 * rng.integers(max(len(rows) // 6, 1)) :][:6]
    # An element's strains are stretch, twist, and in each plane the mean curvature and its slope.
    at = np.sqrt(3) * rng.uniform(-0.9, 0.9)
    hinges = linalg.block_diag(1, 1, [[1, at]], [[1, at]])[:, : len(rows)]
    flexibility = np.eye(len(rows)) + np.exp(rng.uniform(-2, 0.7)) * hinges.T @ hinges
    strains = model.rows[rows]
    change.extra = strains.T @ sparse.csr_array(np.linalg.inv(flexibility) - np.eye(len(rows))) @ strains
    joint = f"{model.subjects[component].name} at "
    joints = [each for each in change.adjoining([component]).tolist() if model.subjects[each].name.startswith(joint)]
    change.losses |= dict.fromkeys([component, *joints], np.nan)


def _brace(change: Change, rng: np.random.Generator) -> None:
    """A bar joins two nodes that are near each other."""
    model, node = change.model, rng.integers(len(change.model.positions))
    offsets = model.positions - model.positions[node]
    other = rng.choice(np.argsort(np.linalg.norm(offsets, axis=1))[1:12])
    motions = [model.rows[model.load_rows[each] + np.arange(3)] for each in (node, other)]
    stretch = sparse.csr_array(offsets[[other]]) @ (motions[1] - motions[0])
    if change.extra is None and (flexibility := (stretch @ model.factors().solve(stretch.toarray()[0])).item()) > 0:
        change.extra = squares(stretch, np.array([np.exp(rng.uniform(-1, 4)) / flexibility]))
        change.stiffened |= set(np.flatnonzero(model.incidence[:, [node, other]].sum(axis=1)).tolist())


_CHANCES: dict[Callable[[Change, np.random.Generator], None], float] = {
    _crack: 0.1,
    _losses: 0.42,
    _decay: 0.06,
    _load: 0.36,
    _other: 0.22,
    _removal: 0.08,
    _brace: 0.07,
}
