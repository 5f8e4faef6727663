"""The model's prediction of the equations' data, for any sizes of its parameters, and its derivatives.

With Δ = ΔK - λ ΔM and L = KΨ, a mode solves (K + Δ) φ = L c, where c = q - (W - 1) force. That is linear in φ, so it
needs no eigen solution and no pairing: one factorisation serves all modes.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from models.arrays import Array
from models.inversion.misfit import Equations
from models.structure.factors import deflections
from models.structure.krylov import orthonormalising
from models.structure.model import Model
from models.structure.reduced import Reduced
from models.structure.ritz import Basis

ROWS_AT_ONCE = 8192


@dataclass(frozen=True, eq=False)
class Prediction:
    """The data that a state of the model calls for, and its modes and adjoints in some vectors.

    Attributes:
        vectors: Shape (unknown, vector).
        coordinates: Shape (mode, vector).
        adjoint: Shape (row, vector).
    """

    model: Model | Reduced
    equations: Equations
    data: Array
    vectors: Array
    coordinates: Array
    adjoint: Array

    @classmethod
    def unchanged(cls, model: Model | Reduced, basis: Basis, equations: Equations) -> "Prediction":
        return cls(model, equations, 0 * equations.data, basis.vectors, equations.coordinates, equations.adjoint)

    def gradients(self, effects: sparse.csr_array) -> Array:
        """Return the derivative of the data, shape (effect, row), along each change in the weights of the rows."""
        by_row, gradients = effects.tocsc(), np.zeros((effects.shape[0], len(self.data)))
        used = np.flatnonzero(np.diff(by_row.indptr))
        for rows in np.split(used, range(ROWS_AT_ONCE, len(used), ROWS_AT_ONCE)):
            own, strains = by_row[:, rows].tocsr(), self.model.rows[rows] @ self.vectors
            own = own[moved := np.flatnonzero(np.diff(own.indptr))]
            factors = np.where(self.model.inertial[rows], -self.equations.eigenvalues[:, None], 1)
            for span, stresses in zip(self.equations.spans, factors * (self.coordinates @ strains.T), strict=True):
                loads = sparse.csr_array((own.data * stresses[own.indices], own.indices, own.indptr), own.shape)
                gradients[moved, span] += loads @ strains @ self.adjoint[span].T
        return gradients


def predict(model: Model | Reduced, basis: Basis, equations: Equations, sizes: Array) -> Prediction:
    """Solve the model at a size of each parameter."""
    if not sizes.any():
        return Prediction.unchanged(model, basis, equations)
    factors, mass = model.factors(sizes), model.mass_at(sizes)
    # The response to the basis's loads, and to the inertia of the modes among them.
    vectors = np.empty((len(basis.loads), (size := basis.loads.shape[1]) + basis.count))
    only_mass = not (sizes @ model.parameters.effects)[~model.inertial].any()
    vectors[:, :size] = basis.vectors if only_mass else deflections(factors, basis.loads)
    inertial = mass @ vectors[:, : basis.count]
    vectors[:, size:] = deflections(factors, inertial)
    reach = basis.loads.T @ vectors
    energies = np.vstack([reach, inertial.T @ vectors])
    mixes = orthonormalising(energies, np.diag(energies))
    reach = reach @ mixes
    # The equations already hold the reference's inertia within the basis, so only what differs from it is added.
    inertia = mixes.T @ (vectors.T @ (mass @ vectors)) @ mixes - reach.T @ basis.inertia @ reach

    identity, (excess, turn) = np.eye(len(reach)), np.linalg.eigh(inertia)
    reach, mixes = reach @ turn, mixes @ turn
    data, coordinates = np.empty_like(equations.data), np.empty((len(equations.spans), len(mixes)))
    adjoint = np.empty((len(data), len(mixes)))
    for mode, span in enumerate(equations.spans):
        response = reach / (1 - equations.eigenvalues[mode] * excess)
        change, gain = identity - response @ reach.T, equations.receptances[mode] - identity
        balance = np.linalg.inv(identity + change @ gain)
        force = balance @ (change @ equations.coordinates[mode])
        data[span] = equations.adjoint[span] @ force
        coordinates[mode] = mixes @ ((equations.coordinates[mode] - gain @ force) @ response)
        adjoint[span] = equations.adjoint[span] @ balance @ response @ mixes.T
    return Prediction(model, equations, data, vectors, coordinates, adjoint)
