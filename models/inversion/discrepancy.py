"""How wrong the model is about a change, judged by what the fit leaves over.

Two errors are allowed for, both in proportion to the change. One is scattered: a share of each mode's force, alike in
all vectors. The other is local: any change of stiffness around the main cause. A crack in part of a member or a new
brace has no parameter, and without this its neighbours would be called to make up the difference.
"""

from dataclasses import replace

import numpy as np
from scipy.special import logsumexp, softmax

from models.arrays import Array, Indices
from models.inversion.misfit import Equations, Whitener
from models.inversion.reference import Reference
from models.inversion.responses import Responses
from models.inversion.sampling import Choice, State
from models.structure.model import Cause

# The multiples of the expected error that are weighed. Each is as unlikely as its square is large.
ERROR_MULTIPLES = np.geomspace(1, 1000, 31)
# Now and then one mode is far worse than the rest: this many times, and this often.
STRAY_MULTIPLES, STRAY_SHARES = np.array([1.0, 3.0, 10.0]), np.array([0.94, 0.05, 0.01])
# The local error's effect as a share of the main cause's, where the cause is not quite what its parameter says.
LOCAL_SHARES = (0.25, 0.5, 1.0)
LOG_UNUSUAL = np.log(0.02)
LOCAL_RANK = 8
# The scatter of a spread load from node to node, as a share of it.
ROUGHNESS = 0.15


def scattered_errors(
    least: float, equations: Equations, columns: Array, rest: Array, errors: Array
) -> tuple[float, Array]:
    """Return the scattered error of a usual mode, and of each.

    Args:
        columns: What may be fitted, each with a unit normal prior; shape (column, row).
        rest: The data less what those priors expect.
        errors: The last estimate.
    """
    scales = equations.variances(errors) ** -0.5
    columns, rest = np.vstack([columns, equations.shared.T]) * scales, rest * scales
    fitting = np.linalg.solve(np.eye(len(columns)) + columns @ columns.T, columns)
    # What the fit has absorbed of a row is no evidence that its error is small.
    squares, freedom = ((rest - fitting @ rest @ columns) / scales) ** 2, 1 - np.sum(fitting * columns, axis=0)
    trials = least * np.outer(ERROR_MULTIPLES, STRAY_MULTIPLES)
    variances = 1 + trials[:, :, None] ** 2 * equations.discrepancy
    by_row = -0.5 * (freedom * np.log(variances) + squares / variances)
    by_mode = by_row @ np.eye(len(errors))[equations.modes] + np.log(STRAY_SHARES)[:, None]
    chances = softmax(logsumexp(by_mode, axis=1).sum(axis=1) - 2 * np.log(ERROR_MULTIPLES))
    usual = float(np.exp(chances @ np.log(trials[:, 0])))
    return usual, np.exp(np.einsum("e,esm,es->m", chances, softmax(by_mode, axis=1), np.log(trials)))


def local_columns(reference: Reference, equations: Equations, parameter: int, effect: Array, whiten: Whitener) -> Array:
    """Return the responses, shape (column, row), to a random change of stiffness where a parameter is.

    Together they are as large as its `effect`, and none lies along that, or the cause would be cheap to ignore.
    """
    model, mechanisms = reference.model, reference.mechanisms
    subjects = model.parameters.subjects
    near = model.touching(np.arange(len(model.subjects)) == subjects[parameter])[subjects]
    near &= model.parameters.causes <= Cause.PART
    strains = []
    for chosen in (near & (subjects == subjects[parameter]), near):
        own = mechanisms.strains[mechanisms.of(np.flatnonzero(chosen))[0]].astype(float)
        strains.append(own / max(np.linalg.norm(own @ equations.coordinates.T), 1e-30))
    directions = np.linalg.svd(np.vstack(strains) @ equations.coordinates.T, full_matrices=False)[0][:, :LOCAL_RANK]
    local = directions.T @ np.vstack(strains)
    products = (local @ equations.adjoint.T)[:, None] * (local @ equations.coordinates.T)[:, equations.modes]
    columns = (products + products.transpose(1, 0, 2))[np.triu_indices(len(local))]
    own, white = whiten(effect), whiten(columns)
    along = white @ own / (own @ own)
    size = max(np.linalg.norm(white - np.outer(along, own)), 0.3 * np.linalg.norm(white), 1e-30)
    return (columns - np.outer(along, effect)) * np.linalg.norm(own) / size


def rough_load_columns(reference: Reference, responses: Responses, parameters: Indices, sizes: Array) -> Array:
    """Return the responses, shape (node, row), to the scatter about a smooth load of these patterns and sizes."""
    model = reference.model
    loads = (sizes @ model.parameters.effects[parameters])[model.load_rows]
    points = np.flatnonzero(model.parameters.causes == Cause.POINT_MASS)
    loads = model.incidence[model.parameters.subjects[points]] @ loads
    return responses.columns(points[loads != 0], ROUGHNESS * loads[loads != 0], coupling=False)


def likeliest_local_share(choice: Choice, local: Array, usual: float) -> tuple[float, State]:
    """Weigh each size of local error, with those of the rungs that are still needed beside it.

    Args:
        choice: Holds the rungs of one state, whitened without any local error.
        local: Whitened likewise.
    """
    options = []
    for share in (usual, *(each for each in LOCAL_SHARES if each > usual)):
        whiten = Whitener.of(np.ones(len(choice.data)), share * local.T)
        trial = replace(choice, columns=whiten(choice.columns), data=whiten(choice.data))
        state = trial.pruned(tuple(range(len(choice.means))))
        options.append(
            (
                trial.log_posterior(state) + whiten.log_determinant + (share > usual) * LOG_UNUSUAL,
                share,
                state,
            )
        )
    return max(options)[1:]
