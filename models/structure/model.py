"""The one interface between a structure's elements and all that estimates change: K, M, parameters and sensors.

Both matrices are weighted sums of squares of rows, strains for K and inertias for M:

    K = Σ wᵢ rᵢᵀ rᵢ,    M = Σ wᵢ rᵢᵀ rᵢ,    w = weights + sizes @ effects

So both are linear in the parameters' sizes, and a new kind of element has only to supply its rows. Prestress adds
the rows of members' slopes to K, which in compression weigh -1.
"""

from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from itertools import chain
from typing import Literal

import numpy as np
from scipy import sparse

from models.arrays import Array, Indices, Mask
from models.structure.factors import Factors, factorise, standing
from models.structure.squares import Sums, scaled_rows, squares

# A fixed support is a spring this many times as stiff as the members that it holds.
PENALTY = 1e5
NO_PROPERTY = -1


class Cause(IntEnum):
    """What a parameter changes. Its size is a share of stiffness lost, unless said otherwise."""

    COMPONENT = 0
    PART = 1
    """A member, patch of shells, spring, joint or support spring that is in no component."""
    REMOVAL = 2
    """A component, a member or a set of members side by side is gone, with its mass."""
    FIXITY = 3
    """A fixed axis of a support gives way."""
    RESTRAINT = 4
    """An axis of a support seizes. The size is a multiple of the stiffness of the members on it."""
    POINT_MASS = 5
    """In kg."""
    SPREAD_MASS = 6
    """In kg."""
    ALL_MASS = 7
    """In kg, in proportion to the mass that is there."""
    ALL_STIFFNESS = 8
    """Every stiffness falls by one factor. No mode can tell that from ALL_MASS, whose effect and size it shares."""
    TENSION = 9
    """A cable slackens. The size is the share of its tension that it has lost."""


class Property(IntEnum):
    """What a real structure may have more or less of than its model."""

    MEMBER = 0
    JOINT = 1
    SUPPORT = 2
    SPRING = 3
    SHELL = 4
    TENSION = 5
    MATRIX = 6
    MEMBER_MASS = 7
    NODE_MASS = 8
    SHELL_MASS = 9
    MATRIX_MASS = 10


@dataclass(frozen=True)
class Subject:
    """What a finding can be about, and its nodes. One that changes several subjects at once lists them as `parts`."""

    part: Literal["component", "member", "shell", "spring", "joint", "support", "node", "surface", "structure"]
    name: str
    nodes: tuple[int, ...]
    parts: tuple[int, ...] = ()


@dataclass(frozen=True, eq=False)
class Parameters:
    """Everything that can change, the components first. Every array has an entry for each parameter.

    Attributes:
        subjects: Indexes of the model's subjects, whose first are the components too.
        sites: Two parameters of one site, such as a member's loss and its removal, cannot both change.
        effects: The change in each row's weight for a size of one, shape (parameter, row).
        extents: For a mass, the most kg that could be taken away. For a removal, the share of its subject that goes.
    """

    causes: Indices
    subjects: Indices
    sites: Indices
    effects: sparse.csr_array
    extents: Array

    def __len__(self) -> int:
        return len(self.causes)

    def __getitem__(self, chosen: Indices) -> "Parameters":
        return Parameters(*(each[chosen] for each in vars(self).values()))


@dataclass(frozen=True, eq=False)
class Model:
    """A structure in its reference state.

    Attributes:
        rows: Shape (row, unknown).
        inertial: Which rows belong to M.
        weights: 1, or 0 for a row that only a parameter brings in, or -1 for the slope of a member in compression.
        properties: Each as its Property and its place in the frame's parts, shape (property, 2).
        row_properties: The property that scales each row.
        sensors: What each channel reads, shape (channel, unknown).
        load_rows: For each node, a row whose weight is the mass added there.
        positions: Of the nodes, shape (node, 3).
        cuts: The blocks in which a mesh's unknowns are eliminated.
    """

    rows: sparse.csr_array
    inertial: Mask
    weights: Array
    properties: Indices
    row_properties: Indices
    sensors: sparse.csr_array
    parameters: Parameters
    subjects: tuple[Subject, ...]
    load_rows: Indices
    positions: Array
    total_kg: float
    sums: Sums | None
    cuts: Indices | None

    @cached_property
    def components(self) -> int:
        return int(np.count_nonzero(self.parameters.causes == Cause.COMPONENT))

    @cached_property
    def incidence(self) -> sparse.csr_array:
        """Which nodes each subject has, shape (subject, node). A surface has none, since it would touch everything."""
        nodes = [() if subject.part == "surface" else subject.nodes for subject in self.subjects]
        starts, flat = np.cumsum([0, *map(len, nodes)]), np.fromiter(chain.from_iterable(nodes), int)
        return sparse.csr_array((np.ones(len(flat), np.float32), flat, starts), (len(nodes), len(self.positions)))

    def touching(self, subjects: Mask) -> Mask:
        """Return which subjects share a node with those marked. Both have shape (subject, ...)."""
        return self.incidence @ (self.incidence.T @ subjects) > 0

    @cached_property
    def mass(self) -> sparse.csr_array:
        return self._squares(self.weights * self.inertial)

    @cached_property
    def _stiffness(self) -> sparse.csr_array:
        return self._squares(self.weights * ~self.inertial)

    def stiffness(self, sizes: Array | None = None) -> sparse.csc_array:
        """Return K, for a size of each parameter."""
        stiffness, weights = self._stiffness, self.weights
        if sizes is not None:
            changes = np.maximum(sizes @ self.parameters.effects, -1)
            stiffness, weights = stiffness + self._squares(changes * ~self.inertial), weights + changes
        if (compressed := self.weights < 0).any():
            return standing(stiffness.T, self._squares(-weights * compressed).T, self.cuts)
        return stiffness.T

    def factors(self, sizes: Array | None = None) -> Factors:
        return factorise(self.stiffness(sizes), self.cuts)

    def mass_at(self, sizes: Array) -> sparse.csr_array:
        changes = sizes @ self.parameters.effects * self.inertial
        return self.mass + self._squares(changes) if changes.any() else self.mass

    def scaled(self, factors: Array) -> "Model":
        """Return the model with each property multiplied. Sizes count from there."""
        by_row = np.append(factors, 1.0)[self.row_properties]
        sums = self.sums and replace(self.sums, values=self.sums.values * by_row[self.sums.leaders])
        return replace(self, rows=scaled_rows(self.rows, np.sqrt(by_row)), sums=sums)

    @cached_property
    def property_effects(self) -> sparse.csr_array:
        """The change in each row's weight for a unit change in each property's logarithm."""
        rows = np.flatnonzero((self.row_properties != NO_PROPERTY) & (self.weights > 0))
        entries = np.ones(len(rows)), (self.row_properties[rows], rows)
        return sparse.csr_array(entries, shape=(len(self.properties), len(self.weights)))

    def _squares(self, weights: Array) -> sparse.csr_array:
        return squares(self.rows, weights, self.sums)
