"""The damage report as JSON, and the fixed-size record in which each component's part of it is stored."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:  # The web process reads reports without loading the solvers.
    from models.inversion.assessment import Assessment
    from models.inversion.findings import Finding

FIGURES = ("damage", "change", "low", "high", "probability", "change_probability", "detectable_loss")
DECIMALS = 6
STATUSES = ("unchanged", "unknown", "suspect", "damaged")
SOFTENING_ALLOWED = "softening_allowed"
"""The field of a report made after shaking: the share of stiffness that it may have put down to passing softening."""

RECORD = np.dtype([*((figure, "<f4") for figure in FIGURES), ("status", "u1"), ("lookalikes", "<i2", 5)])
"""A stored format: changing it, or the order of FIGURES or STATUSES, needs a migration."""


def verdict_json(assessment: Assessment) -> dict[str, Any]:
    """Everything in a report but its structure, time and components."""
    return {
        "state": assessment.state,
        "windows": assessment.windows,
        "method": assessment.method,
        "policy_version": assessment.version,
        "fallback_reason": assessment.fallback_reason,
        "converged": assessment.converged,
        "failure": assessment.failure,
        "misfit": assessment.misfit,
        "model_error": assessment.model_error,
        "steps": assessment.steps,
        "findings": [finding_json(finding, assessment.nodes) for finding in assessment.findings],
        "called": [name for name, called in zip(assessment.components, assessment.called, strict=True) if called],
        "pairs": [asdict(pair) for pair in assessment.pairs],
        "miswired": [asdict(doubt) for doubt in assessment.miswired],
    }


def finding_json(finding: Finding, nodes: Sequence[str]) -> dict[str, Any]:
    """`nodes` names all the structure's nodes."""
    fields = {
        name: round(value, DECIMALS) if isinstance(value, float) else value for name, value in vars(finding).items()
    }
    lists = {"nodes": [nodes[node] for node in finding.nodes], "confusable_with": list(finding.confusable_with)}
    return fields | lists | {"called": bool(finding.called), "text": _phrase(finding)}


def _phrase(finding: Finding) -> str:
    """The finding in plain words, such as "about 3.6 t of added mass over the roof"."""
    name, size = finding.subject, finding.size
    named = {"joint": f"the joint of {name}", "support": f"the support at {name}", "structure": f"the {name}"}
    named["shell"] = f"the shells around {name}"
    subject = named.get(finding.part, name)
    if size is None:
        return f"a new restraint at {subject}, as from a seized bearing"
    if finding.kind == "mass":
        amount = float(f"{abs(size):.2g}")
        weight = f"{amount / 1000:,g} t" if amount >= 1000 else f"{amount:g} kg"
        place = f"at or near node {name}" if finding.part == "node" else f"over the {name}"
        return f"about {weight} of {'added mass' if size > 0 else 'mass removed'} {place}"
    if finding.kind == "stiffening":
        return f"a gain of about {size:.0%} in the stiffness of {subject}"
    lost = "tension in" if finding.of_tension else "stiffness of"
    return f"a loss of {'all' if size > 0.995 else f'about {size:.0%}'} of the {lost} {subject}"


def component_records(assessment: Assessment) -> NDArray[np.void]:
    records = np.zeros(len(assessment.components), RECORD)
    for figure in FIGURES:
        records[figure] = getattr(assessment, figure)
    records["status"] = [STATUSES.index(status) for status in assessment.status]
    records["lookalikes"] = -1
    for row, alike in zip(records["lookalikes"], assessment.lookalikes, strict=True):
        row[: len(alike)] = alike
    return records


def components_json(names: Sequence[str], records: NDArray[np.void]) -> list[dict[str, Any]]:
    """`names` are all the structure's components, which the records' look-alikes index."""
    return [{"name": name} | entry for name, entry in zip(names, records_json(names, records), strict=True)]


def records_json(names: Sequence[str], records: NDArray[np.void]) -> list[dict[str, Any]]:
    figures = zip(*(records[figure].astype(float).round(DECIMALS).tolist() for figure in FIGURES), strict=True)
    return [
        dict(zip(FIGURES, row, strict=True))
        | {"status": STATUSES[status], "confusable_with": [names[other] for other in alike if other >= 0]}
        for row, status, alike in zip(figures, records["status"].tolist(), records["lookalikes"].tolist(), strict=True)
    ]


def assessment_json(assessment: Assessment) -> dict[str, Any]:
    components = components_json(assessment.components, component_records(assessment))
    return verdict_json(assessment) | {"components": components}
