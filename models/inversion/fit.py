"""Fit a model's properties to measured modes: Gauss-Newton under a Gaussian prior on their logarithms.

It is the one fit behind refitting to a baseline, the as-found estimate and calibration.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse

from models.arrays import Array
from models.inversion.forward import Prediction
from models.inversion.misfit import Equations, equations_of
from models.modal import PooledModes
from models.modal.pairing import UNPAIRED, Pairing, pair
from models.structure.model import Model, Property
from models.structure.ritz import Basis, ritz_basis

# How far a real structure is from its model, as standard deviations of logarithms: each property alone, and all of a
# kind together. Zhang, Chun and Lin (2025) give 13.8% for timber members; steel and concrete scatter less.
SCATTER = {
    Property.MEMBER: (0.1, 0.2),
    Property.JOINT: (0.15, 0.3),
    Property.SUPPORT: (0.2, 0.4),
    Property.SPRING: (0.1, 0.2),
    Property.SHELL: (0.1, 0.2),
    Property.TENSION: (0.1, 0.05),
    Property.MATRIX: (0.1, 0.2),
    Property.MEMBER_MASS: (0.0, 0.03),
    Property.NODE_MASS: (0.08, 0.05),
    Property.SHELL_MASS: (0.03, 0.05),
    Property.MATRIX_MASS: (0.0, 0.05),
}
MOST_STEPS, LARGEST_STEP, SETTLED = 10, 0.6, 0.02
# The share of the force that one linear step gets wrong.
NONLINEARITY = 0.1
# A mode is mispaired if its force is this many times the median, and this share of its strain energy.
STRAY, LEAST_STRAY = 5.0, 0.04


@dataclass(frozen=True, eq=False)
class Fit:
    """The fitted model and its basis, the factors in standard deviations of their prior, and the last step's terms.

    Attributes:
        scales: The factor on each property.
        jacobian: Whitened, shape (factor, row).
    """

    model: Model
    basis: Basis
    scales: Array
    factors: Array
    jacobian: Array
    misfit: float

    @property
    def covariance(self) -> Array:
        return np.linalg.inv(np.eye(len(self.factors)) + self.jacobian @ self.jacobian.T) * max(self.misfit, 1) ** 2


def as_built_prior(model: Model) -> sparse.csr_array:
    """Return the loadings, shape (factor, property), of the ways in which a real structure differs from its model."""
    kinds = model.properties[:, 0]
    alone, together = np.array([SCATTER[Property(kind)] for kind in Property]).T
    each = sparse.diags_array(alone[kinds], format="csr")[np.flatnonzero(alone[kinds])]
    return sparse.vstack([each, (kinds == np.arange(len(Property))[:, None]) * together[:, None]], format="csr")


def fit(model: Model, count: int, measured: PooledModes, loadings: sparse.csr_array) -> Fit:
    """Return the likeliest model.

    Args:
        count: How many modes to solve for.
        loadings: The change in each property's logarithm for one standard deviation of each factor.
    """
    factors, effects = np.zeros(loadings.shape[0]), sparse.csr_array(loadings @ model.property_effects)
    for steps in range(MOST_STEPS + 1):
        fitted = model.scaled(scales := np.exp(factors @ loadings))
        basis = ritz_basis(fitted, count)
        equations = paired_equations(basis, measured, trusting=steps < 2)[1]
        whiten = equations.whitener(NONLINEARITY)
        jacobian = whiten(Prediction.unchanged(fitted, basis, equations).gradients(effects))
        residual = whiten(equations.data)
        spread = linalg.cho_factor(np.eye(len(residual)) + jacobian.T @ jacobian)
        step = jacobian @ linalg.cho_solve(spread, residual + factors @ jacobian) - factors
        largest = np.abs(step @ loadings).max(initial=0)
        if (largest < SETTLED and steps >= 2) or steps == MOST_STEPS:
            break
        factors = factors + step * (LARGEST_STEP / max(largest, LARGEST_STEP))
    return Fit(fitted, basis, scales, factors + step * (largest < SETTLED), jacobian, rms(residual))


def paired_equations(basis: Basis, measured: PooledModes, trusting: bool = False) -> tuple[Pairing, Equations]:
    """Pair the modes, and leave out those that are far further from their partners than the rest are."""

    def equations() -> Equations:
        return equations_of(basis, measured.take(rows), pairing.partners[rows])

    pairing = pair(measured.frequencies_hz, measured.shapes, basis.modes)
    rows = np.flatnonzero(pairing.partners != UNPAIRED)
    first = equations()
    strays = (
        rows[first.forces > np.maximum(STRAY * np.median(first.forces), LEAST_STRAY)]
        if len(rows) and not trusting
        else rows[:0]
    )
    pairing.partners[strays], pairing.macs[strays], rows = UNPAIRED, np.nan, np.setdiff1d(rows, strays)
    return pairing, equations() if len(strays) else first


def rms(values: Array) -> float:
    return float(np.sqrt(values @ values / max(len(values), 1)))
