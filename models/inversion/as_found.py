"""Damage that was there before monitoring began: the baseline's modes against the model's.

Nothing cancels the model's error here, so all that the fit to a baseline would allow counts as noise, and the intervals
are wide.
"""

from dataclasses import replace

from models.inversion.assessment import Assessment, conclude
from models.inversion.bayes import BAYES
from models.inversion.fit import NONLINEARITY, as_built_prior
from models.inversion.forward import Prediction
from models.inversion.problem import pose
from models.inversion.reference import DamageModel
from models.modal import Evidence, PooledModes

# What no property accounts for in a model that was never fitted: in each frequency, and in each shape.
FREQUENCY_ERROR, SHAPE_ERROR = 0.01, 0.03


def as_found(model: DamageModel, baseline: PooledModes) -> Assessment:
    problem = pose(model, Evidence(baseline.with_errors(FREQUENCY_ERROR, SHAPE_ERROR)))
    own, basis = problem.reference.model, problem.reference.basis
    scatter = Prediction.unchanged(own, basis, problem.equations).gradients(as_built_prior(own) @ own.property_effects)
    rough = replace(problem.reference, error=NONLINEARITY)
    return conclude(replace(problem, reference=rough, errors=rough.error).allowing(scatter), BAYES, False)[0]
