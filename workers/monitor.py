"""The `monitor` job, handed the estimator that the structure is to use."""

import logging
from functools import partial

from app.services import structures
from app.services.jobs import Job
from app.services.monitoring import job as monitoring
from app.services.monitoring.watch import Estimators
from app.services.policies import methods, versions
from app.services.structures import StoredStructure
from models.errors import WeightsError
from models.inversion.problem import Answer, Estimator, Problem
from models.structure.frame import Frame

log = logging.getLogger(__name__)


def run(job: Job) -> None:
    with job.database.read() as connection:
        has_unfit = versions.unfit(connection, structures.get(connection, job.structure_id))
    if has_unfit:
        with job.database.write() as connection:
            versions.retire_unfit(connection, structures.lock(connection, job.structure_id))
    monitoring.run(job, estimators_for(job))


def estimators_for(job: Job) -> Estimators:
    with job.database.read() as connection:
        structure = structures.get(connection, job.structure_id)
        method = versions.method_in_use(connection, structure.id)
        own = versions.chosen(connection, structure, method)
    return Estimators(partial(_choose, job), f"{method} {own and own.version}")


def _choose(job: Job, structure: StoredStructure, frame: Frame) -> Estimator:
    """Weights that do not load give an estimator that fails, so that the fallback answers and the report says why."""
    with job.database.read() as connection:
        method = versions.method_in_use(connection, structure.id)
        try:
            return methods.estimator(connection, structure, frame, method)
        except WeightsError as error:
            log.error("the estimator's weights did not load", extra={"structure": structure.name, "error": str(error)})
            return Estimator(method, partial(_fail, str(error)))


def _fail(reason: str, problem: Problem) -> Answer:
    raise RuntimeError(reason)
