"""The loads by which a SAP2000 model tensions its cables beyond their drawn shape.

A target force is the tension at the end of the nonlinear case or stage that applies it, times that case's scale factor.
Any other such load gives a tension that only the analysis knows.
"""

from collections import defaultdict
from dataclasses import dataclass

from app.formats.fe_import.model import UnsupportedError
from app.formats.fe_import.sap.database import Database, Row

_PATTERN = ("LoadPat", "LoadCase")
_PASSING = ("live", "wind", "quake", "snow", "temperature")
"""Words in the design types of loads that come and go."""

_REMEDY = "; draw them at their final tension, and delete those loads"


@dataclass(frozen=True)
class Target:
    """A tension, and where the cable has it, as a share of the way from its first joint."""

    force: float
    place: float


class Tensioning:
    def __init__(self, database: Database) -> None:
        self.cases = database.by("Case", "LOAD CASE DEFINITIONS", "ANALYSIS CASE DEFINITIONS")
        self.patterns = database.by("LoadPat", "LOAD PATTERN DEFINITIONS")
        self.stages = database.rows("CASE - STATIC 6 - NONLINEAR STAGE DATA")
        self.applied = database.rows("CASE - STATIC 1 - LOAD ASSIGNMENTS") + self.stages
        self.loads: dict[str, dict[str, list[Row]]] = defaultdict(dict)
        for kind in ("TARGET FORCE", "STRAIN", "DEFORMATION", "TEMPERATURE"):
            self.loads[kind] = database.grouped("Cable", f"CABLE LOADS - {kind}", f"FRAME LOADS - {kind}")

    def target(self, cable: str) -> Target | None:
        """Return the cable's target force, if it has one. Refuse a cable whose tension the file leaves open."""
        if self.loads["STRAIN"][cable] or self.loads["DEFORMATION"][cable]:
            raise UnsupportedError(f"cables with a strain or deformation load{_REMEDY}")
        if any(not _passes(self.patterns[row.text(*_PATTERN)]) for row in self.loads["TEMPERATURE"][cable]):
            raise UnsupportedError(f"cables with a permanent temperature load{_REMEDY}")
        rows = [row for row in self.loads["TARGET FORCE"][cable] if row.yes("IncludeP", default=True)]
        if not rows:
            return None
        uses = [use for use in self.applied if self._applies(use, rows[0].text(*_PATTERN))]
        if not uses:
            raise UnsupportedError(f"cables whose target force no nonlinear case applies{_REMEDY}")
        factors = {use.number("LoadSF", default=1) for use in uses}
        if len(rows) > 1 or len(factors) > 1 or len({use.text("Case") for use in uses}) < len(uses):
            raise UnsupportedError(f"cables with several target forces{_REMEDY}")
        if any(map(self._is_followed, uses)):
            raise UnsupportedError(f"cables whose target force a later stage or case may change{_REMEDY}")
        return Target(factors.pop() * rows[0].number("P", default=None), rows[0].number("RelLocP", default=None))

    def _applies(self, use: Row, pattern: str) -> bool:
        is_nonlinear = "stage" in use or self.cases[use.text("Case")].word("Type") == "nonstatic"
        return is_nonlinear and use.word("LoadName") == pattern.lower()

    def _is_followed(self, use: Row) -> bool:
        case = use.text("Case")
        if any(row.text("Case") == case and row.number("Stage") > use.number("Stage") for row in self.stages):
            return True
        later = (each for each in self.cases.values() if each.word("InitialCond") == case.lower())
        return any(each.word("Type") == "nonstatic" and not _passes(each) for each in later)


def _passes(definition: Row) -> bool:
    return any(word in definition.word("DesignType") for word in _PASSING)
