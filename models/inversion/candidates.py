"""The rungs that one set of data could show, each with its response."""

from dataclasses import dataclass, replace

import numpy as np

from models.arrays import Array, Indices
from models.inversion.misfit import Whitener
from models.inversion.prior import Family, Rungs
from models.inversion.problem import Problem
from models.inversion.sampling import Choice

# A rung's prior, as a share of its range: enough for neighbouring rungs to join up evenly.
RUNG_WIDTH = 0.45


@dataclass(frozen=True, eq=False)
class Candidates:
    """The rungs that could show in the data, or are a component's loss.

    Attributes:
        columns: The response at each rung's middle, shape (rung, row).
        ends: The amplitudes of its two ends, shape (2, rung).
        stds: Of its amplitude's prior.
    """

    rungs: Rungs
    columns: Array
    ends: Array
    stds: Array

    @classmethod
    def of(cls, problem: Problem, rungs: Rungs) -> "Candidates":
        reference, equations, responses = problem.reference, problem.equations, problem.responses
        scales = equations.variances(reference.error) ** -0.5
        strengths = responses.strengths(rungs.parameters, np.array([rungs.lower, rungs.upper]), scales)
        # Causes can cancel each other, but hardly by more than all that the data hold.
        rows = len(scales)
        signal = np.sqrt(max(np.sum((equations.data * scales) ** 2) - rows, 0) + 3 * np.sqrt(2 * rows))
        kept = ((strengths[1] > 1) & (strengths[0] < 3 * signal)) | (rungs.families == Family.COMPONENT_LOSS)
        rungs, strengths = rungs[kept], strengths[:, kept] + 1e-30 * np.array([[1], [2]])
        ends = np.sort(strengths, axis=0) / strengths.mean(axis=0)
        stds = np.hypot(RUNG_WIDTH * (ends[1] - ends[0]), 2 * reference.error)
        bare = cls(rungs, np.empty(0), ends, stds)
        middles = bare.sizes(np.arange(len(rungs)), np.ones(len(rungs)))
        return replace(bare, columns=responses.columns(rungs.parameters, middles))

    def joined(self, more: "Candidates") -> "Candidates":
        columns, ends = np.vstack([self.columns, more.columns]), np.hstack([self.ends, more.ends])
        return Candidates(self.rungs.joined(more.rungs), columns, ends, np.append(self.stds, more.stds))

    @property
    def bounds(self) -> Array:
        """The amplitudes beyond which another rung must take over, or there is none."""
        margin = np.hypot(self.stds, 0.1)
        return np.array([np.maximum(self.ends[0] - margin, self.ends[0] / 2), self.ends[1] + margin])

    def choice(self, whiten: Whitener, data: Array, chosen: Indices | slice = slice(None)) -> Choice:
        columns, stds = whiten(self.columns[chosen]), self.stds[chosen]
        columns *= stds[:, None].astype(np.float32)
        return Choice(self.rungs[chosen], columns, 1 / stds, self.bounds[:, chosen] / stds, whiten(data))

    def sizes(self, chosen: Indices, amplitudes: Array) -> Array:
        """Return rungs' sizes at these amplitudes. As for one mechanism, 1/size is linear in 1/amplitude."""
        rungs, (first, last) = self.rungs[chosen], self.ends[:, chosen]
        along = (1 / np.maximum(amplitudes, 1e-9) - 1 / first) / np.minimum(1 / last - 1 / first, -1e-9)
        inverse = (1 - along) / abs(rungs.lower) + along / abs(rungs.upper)
        return np.copysign(1 / np.maximum(inverse, 1 / abs(rungs.most)), rungs.most)

    def amplitudes(self, chosen: Indices, sizes: Array) -> Array:
        rungs, (first, last) = self.rungs[chosen], self.ends[:, chosen]
        span = 1 / rungs.upper - 1 / rungs.lower
        along = np.where(span != 0, (1 / sizes - 1 / rungs.lower) / np.where(span != 0, span, 1), 0.5)
        return 1 / np.maximum((1 - along) / first + along / last, 1e-9)

    def exactly(self, rung: int, column: Array) -> "Candidates":
        columns = self.columns.copy()
        columns[rung] = column
        return replace(self, columns=columns)

    def corrected(self, chosen: Indices, defects: Array) -> "Candidates":
        """Add these to the columns of some rungs, and in proportion to those of their parameters' other rungs."""
        columns, rungs = self.columns.copy(), self.rungs
        for rung, defect in zip(chosen, defects, strict=True):
            alike = (rungs.parameters == rungs.parameters[rung]) & (rungs.families == rungs.families[rung])
            column = self.columns[rung]
            columns[alike] += np.outer(np.clip(columns[alike] @ column / (column @ column), 0, 2), defect)
        return replace(self, columns=columns)
