"""A Kalman filter that also tries a step in its measurements at each of some earlier times.

    y = level + change + regressors · coefficients + wander + noise

For each onset it keeps how much of a step the filter would by now have taken for weather, and what the innovations say
of the step: the generalised likelihood ratio of Willsky and Jones (1976). So a weak step is dated, and is not diluted
by the windows before it.
"""

from dataclasses import dataclass

import numpy as np

from models.arrays import Array, Indices

# The first two terms of the state. Each term has an entry for each measurement.
LEVEL, CHANGE = 0, 1


@dataclass
class Filter:
    """A batch of independent filters. In each, several series share one covariance.

    Attributes:
        means: Shape (batch, state, series).
        absorbed: The state's error for a unit step at each onset, shape (onset, batch, state, measurement).
        information: Of each step, its prior included; shape (onset, batch, measurement, measurement).
        scores: That times its estimate, shape (onset, batch, measurement, series).
        vague: The prior variance of a step, shape (batch,).
    """

    means: Array
    covariances: Array
    absorbed: Array
    information: Array
    scores: Array
    vague: Array

    @classmethod
    def of(cls, covariances: Array, measurements: int, series: int, vague: Array) -> "Filter":
        batch, states, _ = covariances.shape
        banks = (
            np.empty((0, batch, *shape))
            for shape in ((states, measurements), (measurements,) * 2, (measurements, series))
        )
        absorbed, information, scores = banks
        return cls(np.zeros((batch, states, series)), covariances, absorbed, information, scores, vague)

    @property
    def size(self) -> int:
        return self.information.shape[-1]

    def term(self, number: int) -> slice:
        return slice(number * self.size, (number + 1) * self.size)

    def combined(self, loadings: Array, values: Array) -> Array:
        """Sum the terms of some states, which lie along the last axis but one."""
        terms = values.reshape(*values.shape[:-2], len(loadings), self.size * values.shape[-1])
        return (loadings @ terms).reshape(*values.shape[:-2], self.size, values.shape[-1])

    def decay(self, kept: Array, stationary: Array) -> None:
        """Let the last terms, which wander, forget. `stationary` has shape (term, batch, measurement, measurement)."""
        first = self.means.shape[1] - len(kept) * self.size
        factors = np.repeat(kept, self.size)[:, None]
        self.means[:, first:] *= factors
        self.absorbed[:, :, first:] *= factors
        self.covariances[:, first:] *= factors
        self.covariances[:, :, first:] *= factors.T
        for number, (share, covariance) in enumerate(zip(kept, stationary, strict=True), start=first // self.size):
            self.covariances[:, self.term(number), self.term(number)] += (1 - share**2) * covariance

    def keep_onsets(self, kept: Indices, add: bool = False) -> None:
        def bank(values: Array, new: Array | float) -> Array:
            return np.concatenate([values[kept], np.broadcast_to(new, (int(add), *values.shape[1:]))])

        self.absorbed, self.scores = bank(self.absorbed, 0), bank(self.scores, 0)
        self.information = bank(self.information, np.eye(self.size) / self.vague[:, None, None])

    def grow(self, onset: int, factor: float) -> None:
        """Suppose that a step has grown by a factor since the last window. Its estimate is of its size from now on."""
        prior = np.eye(self.size) / self.vague[:, None, None]
        self.information[onset] = prior + (self.information[onset] - prior) / factor**2
        self.absorbed[onset] /= factor
        self.scores[onset] /= factor

    def update(self, loadings: Array, innovations: Array, noise: Array) -> None:
        """Take in what was measured less what was predicted. A missing measurement has a vast noise."""
        cross = self.combined(loadings, self.covariances)
        precision = np.linalg.inv(self.combined(loadings, cross.mT) + noise)
        gain, signatures = cross.mT @ precision, np.eye(self.size) - self.combined(loadings, self.absorbed)
        self.means += gain @ innovations
        self.covariances -= gain @ cross
        self.covariances = (self.covariances + self.covariances.mT) / 2
        self.absorbed += gain @ signatures
        weighted = signatures.mT @ precision
        self.information += weighted @ signatures
        self.scores += weighted @ innovations

    def steps(self) -> tuple[Array, Array]:
        """Return the estimate of a step at each onset, and its covariance."""
        covariances = 1 / self.information if self.size == 1 else np.linalg.inv(self.information)
        return covariances @ self.scores, covariances

    def change(self) -> tuple[Array, Array]:
        """Return the mean and covariance of the change since the baseline."""
        own = self.term(CHANGE)
        return self.means[:, own], self.covariances[:, own, own]

    def confounded(self, terms: slice, tried: bool) -> tuple[Array, Array, Array]:
        """Return the part of each step, or else of the change, that hangs on some terms. For one measurement only.

        That part is a weighted sum of the terms. Returned are its mean, shape (step, batch, series), its variance, and
        the sum of the squared weights.
        """
        covariance, means = self.covariances[:, terms, terms], self.means[:, terms]
        cross = -self.absorbed[:, :, terms, 0] if tried else self.covariances[None, :, CHANGE, terms]
        weights = np.linalg.solve(covariance, cross.transpose(1, 2, 0)).transpose(2, 0, 1)
        overlaps, steps = np.sum(weights * cross, axis=2, keepdims=True), 0.0
        if tried:  # A step would also move the terms, and widen their covariance.
            information = self.information[:, :, 0]
            weights, overlaps = weights / (information + overlaps), overlaps / (information + overlaps) / information
            steps = overlaps * self.scores[:, :, 0]
        return (weights[:, :, None] @ means)[:, :, 0] + steps, overlaps[:, :, 0], np.sum(weights**2, axis=2)

    def accept(self, onset: int) -> None:
        """Make a step part of the state, as if the filter had known its onset all along."""
        spread, left = np.linalg.inv(self.information[onset]), -self.absorbed[onset]
        left[:, self.term(CHANGE)] += np.eye(self.size)
        self.means += left @ spread @ self.scores[onset]
        self.covariances += left @ spread @ left.mT

    def rule_out_change(self) -> None:
        """Take the change to be nil, so that its windows go to the baseline."""
        cross, own = self.covariances[:, self.term(CHANGE)], self.term(CHANGE)
        gain = cross.mT @ np.linalg.pinv(cross[:, :, own], hermitian=True)
        self.means -= gain @ self.means[:, own]
        self.covariances -= gain @ cross
        self._clear_change()

    def absorb_change(self) -> None:
        """Make the changed state the baseline."""
        level, own = self.term(LEVEL), self.term(CHANGE)
        self.means[:, level] += self.means[:, own]
        self.absorbed[:, :, level] += self.absorbed[:, :, own]
        self.covariances[:, level] += self.covariances[:, own]
        self.covariances[:, :, level] += self.covariances[:, :, own]
        self._clear_change()

    def _clear_change(self) -> None:
        own = self.term(CHANGE)
        self.means[:, own] = self.covariances[:, own] = self.covariances[:, :, own] = self.absorbed[:, :, own] = 0
