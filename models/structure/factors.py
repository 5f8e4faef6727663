"""Factorise a stiffness: a mesh's in dense fronts, and a frame's, which is too sparse for that, with SuperLU."""

from typing import Protocol

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import SuperLU, splu

from models.arrays import Array, Indices
from models.structure.cholesky import Cholesky
from models.structure.superlu import on_lasting_thread

# SuperLU keeps a few loads in the cache, and then takes a third as long for each.
LOADS_AT_ONCE = 8


class Factors(Protocol):
    def solve(self, loads: Array, /) -> Array: ...


def factorise(stiffness: sparse.csc_array, cuts: Indices | None = None) -> Factors:
    """Factorise K in the order that it has, which assembly has made a good one. `cuts` are a mesh's blocks."""
    return lu_factors(stiffness) if cuts is None else Cholesky(stiffness, cuts)


def lu_factors(stiffness: sparse.csc_array, ordering: str = "NATURAL") -> SuperLU:
    """K is positive definite, so it needs no pivoting."""
    options = {"SymmetricMode": True}
    return on_lasting_thread(
        lambda: splu(stiffness, permc_spec=ordering, diag_pivot_thresh=0, relax=1, panel_size=1, options=options)
    )


def deflections(factors: Factors, loads: Array) -> Array:
    """Solve for many loads, shape (unknown, load)."""
    if not isinstance(factors, SuperLU):
        return factors.solve(loads)
    motions = np.empty(loads.shape, order="F")
    for first in range(0, loads.shape[1], LOADS_AT_ONCE):
        motions[:, first : first + LOADS_AT_ONCE] = factors.solve(loads[:, first : first + LOADS_AT_ONCE])
    return motions


def is_stable(stiffness: sparse.csc_array, cuts: Indices | None) -> bool:
    """Whether K is positive definite. By Sylvester's law, its pivots have its eigenvalues' signs."""
    try:
        factors = factorise(stiffness, cuts)
    except np.linalg.LinAlgError:
        return False
    return not isinstance(factors, SuperLU) or bool((factors.U.diagonal() > 0).all())


def standing(stiffness: sparse.csc_array, softening: sparse.csc_array, cuts: Indices | None) -> sparse.csc_array:
    """Return K with enough of its compression taken off for it to be positive definite.

    A search tries losses that would buckle the model. A structure that still stands after one has shed load.
    """
    for shed in (0, 0.25, 0.5, 0.75):
        if is_stable(relieved := sparse.csc_array(stiffness + shed * softening), cuts):
            return relieved
    return sparse.csc_array(stiffness + softening)
