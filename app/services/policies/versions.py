"""Which weights answer for a structure, which it has had, and going back to earlier ones."""

from functools import cache
from typing import Any

import orjson
from sqlalchemy import Connection, Row, Select, func, select

from app.db.database import upsert
from app.db.policies import method_choices, policies, policy_choices
from app.db.schema import now
from app.services import audit, structures
from app.services.errors import Conflict, NotFound
from app.services.structures import StoredStructure
from models.errors import WeightsError
from models.estimators import UNTRAINED
from models.learning.weights import Weights, shipped_path

SHIPPED, POLICY, UPKEEP = "shipped", "policy", "upkeep"
# Finishing a run clears what only a run in progress needs.
FINISHED = {"checkpoint": None, "evidence": None}


@cache
def shipped_record(method: str = POLICY) -> dict[str, Any]:
    """The shipped weights' version, command, scores and training curves."""
    return orjson.loads(shipped_path(method).with_suffix(".json").read_bytes())


def method_in_use(connection: Connection, structure_id: int) -> str:
    statement = select(method_choices.c.method).where(method_choices.c.structure_id == structure_id)
    return connection.scalar(statement) or POLICY


def trained_method(connection: Connection, structure_id: int) -> str:
    """The method that training and rollback are about: the one in use, or the policy if that has no weights."""
    return POLICY if (method := method_in_use(connection, structure_id)) in UNTRAINED else method


def chosen(connection: Connection, structure: StoredStructure, method: str = POLICY) -> Row[Any, Any] | None:
    """The structure's own version and weights, if it has any in use. They hold only for the revision they learned."""
    statement = select(policies.c.version, policies.c.weights).join_from(policy_choices, policies)
    mine = policy_choices.c.structure_id == structure.id, policies.c.revision == structure.revision
    return connection.execute(statement.where(*mine, policy_choices.c.method == method)).first()


def version_in_use(connection: Connection, structure: StoredStructure, method: str = POLICY) -> str:
    own = chosen(connection, structure, method)
    return own.version if own else shipped_record(method)["version"]


def is_pinned(connection: Connection, structure_id: int) -> bool:
    mine = (
        policy_choices.c.structure_id == structure_id,
        policy_choices.c.method == trained_method(connection, structure_id),
    )
    return bool(connection.scalar(select(policy_choices.c.pinned).where(*mine)))


def runs_of(structure_id: int) -> Select[Any]:
    """Every run, without its arrays and curves."""
    left_out = {"structure_id", "curves", "weights", *FINISHED}
    columns = [column for column in policies.c if column.name not in left_out]
    rounds_done = func.json_array_length(policies.c.curves).label("rounds_done")
    return select(*columns, rounds_done).where(policies.c.structure_id == structure_id)


def run_with_curves(connection: Connection, structure_id: int, run_id: int) -> dict[str, Any]:
    row = connection.execute(
        runs_of(structure_id).add_columns(policies.c.curves).where(policies.c.id == run_id)
    ).first()
    if row is None:
        raise NotFound(f"this structure has no training run {run_id}")
    return row._asdict()


def weights_of(connection: Connection, structure_id: int, run_id: int) -> bytes:
    statement = select(policies.c.weights).where(policies.c.structure_id == structure_id, policies.c.id == run_id)
    if (weights := connection.scalar(statement)) is None:
        raise NotFound(f"this structure has no finished training run {run_id}")
    return weights


def overview(connection: Connection, structure: StoredStructure) -> dict[str, Any]:
    running = connection.execute(runs_of(structure.id).where(policies.c.state == "training")).first()
    method = method_in_use(connection, structure.id)
    return {
        "method": method,
        "version": None if method in UNTRAINED else version_in_use(connection, structure, method),
        "shipped_version": None if method in UNTRAINED else shipped_record(method)["version"],
        "pinned": is_pinned(connection, structure.id),
        "training": running._asdict() if running else None,
    }


def choose(connection: Connection, structure_id: int, run_id: int | None, pinned: bool, method: str = POLICY) -> None:
    values = {"policy_id": run_id, "pinned": pinned, "chosen_at": now()}
    statement = upsert(connection, policy_choices).values(structure_id=structure_id, method=method, **values)
    connection.execute(statement.on_conflict_do_update(index_elements=["structure_id", "method"], set_=values))


def retire_unfit(connection: Connection, structure: StoredStructure) -> None:
    """Move to the shipped weights from promoted ones that no longer fit. Those stay stored."""
    for run in unfit(connection, structure):
        choose(connection, structure.id, None, pinned=False, method=run.method)
        versions = {"before": run.version, "version": shipped_record(run.method)["version"]}
        audit.record(
            connection, UPKEEP, "policy.retired", structure.name, reason=_fault(connection, structure, run), **versions
        )


def unfit(connection: Connection, structure: StoredStructure) -> list[Row[Any]]:
    in_use = runs_of(structure.id).join_from(policies, policy_choices)
    return [run for run in connection.execute(in_use).all() if _fault(connection, structure, run)]


def _fault(connection: Connection, structure: StoredStructure, run: Row[Any]) -> str | None:
    if run.revision != structure.revision:
        return f"{run.version} was trained on revision {run.revision}, not {structure.revision}"
    if run.method != POLICY:
        return None
    from models.learning.matd3.policy import Policy  # SciPy would slow every start of the web process.

    try:
        is_whole = Policy.of(Weights.read(weights_of(connection, structure.id, run.id))).seeker
    except WeightsError as error:
        return str(error)
    return None if is_whole else f"{run.version} is from an earlier release, and knows only losses in components"


def abandon(connection: Connection, structure_id: int, reason: str) -> None:
    """End the run in progress, if there is one. Its job finds nothing left to do."""
    statement = policies.update().where(policies.c.structure_id == structure_id, policies.c.state == "training")
    connection.execute(statement.values(state="abandoned", reason=reason, finished_at=now(), **FINISHED))


def roll_back(connection: Connection, structure_id: int, version: str | None, actor: str) -> None:
    """Use an earlier version from the next window on; by default, the one that the present one replaced."""
    structure = structures.lock(connection, structure_id)
    method = trained_method(connection, structure_id)
    promoted = runs_of(structure_id).where(policies.c.state == "promoted", policies.c.method == method)
    runs = {row.version: row for row in connection.execute(promoted.order_by(policies.c.id))}
    present = version_in_use(connection, structure, method)
    if version is None:
        if present not in runs:
            raise Conflict("the shipped weights are in use, so there is nothing to roll back")
        version = runs[present].parent if runs[present].parent in runs else SHIPPED
    if version not in (SHIPPED, shipped_record(method)["version"], *runs):
        raise NotFound(
            f"{version!r} is neither {SHIPPED!r} nor a version of {method} that was promoted for this structure"
        )
    if version in runs and (fault := _fault(connection, structure, runs[version])):
        raise Conflict(fault)
    abandon(connection, structure_id, "the policy was rolled back meanwhile")
    choose(connection, structure_id, runs[version].id if version in runs else None, pinned=True, method=method)
    audit.record(connection, actor, "policy.rolled_back", structure.name, before=present, version=version)
