"""How the data respond to each parameter alone, at any size up to total loss, without solving the model again.

A parameter changes the matrices by a few terms of rank one, its mechanisms. By Sherman and Morrison, a mechanism whose
dynamic stiffness changes by d acts as d / (1 + d f), where f is the structure's flexibility against it. For a loss, f
is near 1 where nothing else can take the force, and that is why a brace does little until it is nearly gone.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from models.arrays import Array, Indices
from models.inversion.misfit import Equations
from models.structure.mechanisms import Mechanisms

# The modes may raise a mechanism's response by this factor over its static one. Beyond it lies a local resonance.
MOST_AMPLIFICATION = 4.0
COUPLED = 0.15
# What a weakened member has left is unsure by this share, and so is where its own modes resonate with a measured one.
# An imaginary part of that size gives the mean response over a Cauchy distribution.
DETUNING = 0.1


@dataclass(frozen=True, eq=False)
class Responses:
    """The mechanisms as one set of equations sees them. Arrays have shape (mechanism, mode), or (mechanism, row)."""

    mechanisms: Mechanisms
    equations: Equations
    count: int

    @cached_property
    def _strains(self) -> Array:
        return self.mechanisms.strains @ self.equations.coordinates.T.astype(np.float32)

    @cached_property
    def _reach(self) -> list[Array]:
        adjoint = self.equations.adjoint.astype(np.float32)
        return [self.mechanisms.strains @ adjoint[span].T for span in self.equations.spans]

    @cached_property
    def _gains(self) -> Array:
        """The flexibility that the basis's vectors add at each mode's frequency, shape (mode, vector, vector)."""
        static = np.diag(np.arange(self.equations.receptances.shape[1]) >= self.count)
        return (self.equations.receptances - static).astype(np.float32)

    @cached_property
    def _dynamic(self) -> Array:
        return self.mechanisms.strains**2 @ np.einsum("mvv->vm", self._gains)

    def _changes(self, used: Indices, sizes: Array) -> tuple[Array, Array]:
        """Return d, and 1 + d f without the basis's part."""
        mechanisms = self.mechanisms
        changes = np.where(mechanisms.inertial[used, None], -self.equations.eigenvalues, 1)
        changes *= (sizes * mechanisms.signs[used])[:, None]
        static = 1 + changes * mechanisms.flexibilities[used, None]
        return changes.astype(np.float32), static.astype(np.float32)

    def strengths(self, parameters: Indices, sizes: Array, scales: Array) -> Array:
        """Return about how long each response is, with each row scaled. `sizes` has shape (size, parameter)."""
        used, starts = self.mechanisms.of(parameters)
        distinct, which = np.unique(used, return_inverse=True)
        squares, pairs = scales.astype(np.float32) ** 2, zip(self._reach, self.equations.spans, strict=True)
        reach = np.reshape([each[distinct] ** 2 @ squares[span] for each, span in pairs], (-1, len(distinct))).T
        weights, dynamic = (reach * self._strains[distinct] ** 2)[which], self._dynamic[used]
        owners, strengths = np.repeat(np.arange(len(parameters)), np.diff(starts)), np.empty(sizes.shape)
        least = np.where(self.mechanisms.inertial[used, None], 1 / MOST_AMPLIFICATION, -np.inf).astype(np.float32)
        for strength, each in zip(strengths, sizes, strict=True):
            changes, static = self._changes(used, each[owners])
            static = np.maximum(static, least)
            acting = changes / np.maximum(static + changes * dynamic, static / MOST_AMPLIFICATION)
            strength[:] = np.bincount(owners, np.einsum("rm,rm,rm->r", weights, acting, acting), len(parameters))
        return np.sqrt(strengths)

    def columns(self, parameters: Indices, sizes: Array, coupling: bool = True) -> Array:
        """Return the response to each parameter at its size, shape (parameter, row).

        With `coupling`, a parameter's mechanisms act on each other through the modes, where that matters.
        """
        used, starts = self.mechanisms.of(parameters)
        ranks = np.diff(starts)
        changes, static = self._changes(used, np.repeat(sizes, ranks))
        dynamic, loads = changes * self._dynamic[used], changes * self._strains[used]
        stresses = loads / (static + dynamic if coupling else np.maximum(static + dynamic, static / MOST_AMPLIFICATION))
        owners = np.repeat(np.arange(len(ranks)), ranks)
        coupled = np.unique(owners[np.any(abs(dynamic) > COUPLED * abs(static), axis=1) & coupling])
        for rank in np.unique(ranks[coupled]):
            alike = coupled[ranks[coupled] == rank]
            own = starts[alike, None] + np.arange(rank)
            _, first, which = np.unique(parameters[alike], return_index=True, return_inverse=True)
            strains = self.mechanisms.strains[used[own[first]]]
            through = (strains.reshape(-1, strains.shape[2]) @ self._gains).reshape(-1, *strains.shape)
            systems = (through @ strains.mT)[:, which] * changes.T[:, own, None]
            weakened = (changes.T[:, own] < 0) & ~self.mechanisms.inertial[used[own]]
            systems = systems.astype(np.complex64)
            systems[..., np.arange(rank), np.arange(rank)] += static.T[:, own] * (1 + 1j * DETUNING * weakened)
            systems[(systems == 0) & np.eye(rank, dtype=bool)] = 1e-7  # Rounding can land exactly on a resonance.
            stresses.T[:, own] = np.linalg.solve(systems, loads.T[:, own, None])[..., 0].real
        columns = np.empty((len(parameters), len(self.equations.data)), np.float32)
        gather = sparse.csr_array((np.empty(len(used), np.float32), used, starts), (len(ranks), len(self._strains)))
        for span, reach, each in zip(self.equations.spans, self._reach, stresses.T, strict=True):
            gather.data[:] = each
            columns[:, span] = gather @ reach
        return columns
