"""A model given as another program's matrices, in Matrix Market form.

On disk, a structure file names the matrices' files. Reading it puts them inside, as the base64 of their gzipped text,
so that a revision is one whole document and the service never opens a path that it was sent.
"""

import base64
import io
import re
from pathlib import Path
from typing import Any

import numpy as np
from isal import igzip
from scipy import sparse
from scipy.io import mminfo, mmread

from app.errors import FormatError
from app.formats.structure import Structure
from app.formats.structure_model import PACKED
from app.formats.tables import Column, Table, read_table
from app.formats.tables.archives import read_bytes, unpack
from models.arrays import Indices
from models.structure.matrices import Matrices
from models.structure.parts import AXES

# A component is drawn as about this many of its nodes.
NODES_DRAWN = 100
ASYMMETRY = 1e-6
_AXES = {name: axis for number, axis in enumerate(AXES, 1) for name in (axis, str(number), axis.removeprefix("u"))}
_HEAD = re.compile(rb"\A(?:\xef\xbb\xbf)?\s*(%%MatrixMarket[^\n]*\n)(?:[ \t\r]*(?:%[^\n]*)?\n)*", re.IGNORECASE)
_NUMBER = rb"-?+(?:\d++\.?+\d*+|\.\d++)(?:[eE][-+]?+\d++)?"
_BAD_LINE = {
    layout: re.compile(rb"\n(?![ \t]*+(?:" + indices + _NUMBER + rb")?[ \t\r]*+\n|\Z)(.{0,80})")
    for layout, indices in (("coordinate", rb"\d++[ \t]++\d++[ \t]++"), ("array", b""))
}


def with_files_inside(document: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Return the document with the contents of the files that it names. Anything amiss is left to the schema."""
    given, document = dict(document["matrices"]), dict(document)
    if isinstance(given.get("unknowns"), str):
        table = read_table(folder / given["unknowns"], expected=("node", "axis", "dof"))
        given["unknowns"], nodes = _unknowns(table)
        if isinstance(listed := document.get("nodes", {}), dict):
            document["nodes"] = nodes | listed
    if not isinstance(unknowns := given.get("unknowns"), list):
        return document

    def inside(owner: dict[str, Any], field: str) -> sparse.coo_array | None:
        if not isinstance(name := owner.get(field), str) or name.startswith(PACKED):
            return None
        text = read_bytes(folder / name)
        owner[field] = PACKED + base64.b64encode(igzip.compress(text, 3, mtime=0)).decode()
        return parse_matrix(text, str(folder / name), len(unknowns))

    for field in ("stiffness", "mass"):
        inside(given, field)
    components = document.get("components")
    for component in components.values() if isinstance(components, dict) else ():
        if isinstance(component, dict) and (matrix := inside(component, "stiffness")) is not None:
            own = [unknowns[row] for row in np.unique(matrix.row)]
            nodes = list(dict.fromkeys(str(each[0]) for each in own if isinstance(each, list) and each))
            component.setdefault("nodes", nodes[:: len(nodes) // NODES_DRAWN + 1])
    return document | {"matrices": given}


def _unknowns(table: Table) -> tuple[list[list[str]], Any]:
    """Return the node and axis of each row, and the nodes' positions if the table has them."""
    node, axis = table.find("node", "joint"), table.find("axis", "dof", "direction")
    if not node or not axis:
        raise FormatError(f"{table.source}: the table of unknowns needs the columns node and axis")
    nodes, axes = table.texts(node), [_AXES.get(text.lower()) for text in table.texts(axis)]
    if None in axes:
        raise FormatError(f"{table.where(axes.index(None), axis)}: an axis is one of {', '.join(AXES)}, or 1 to 6")
    unknowns = [[node, str(axis)] for node, axis in zip(nodes, axes, strict=True)]
    columns: list[Column] = [column for name in "xyz" if (column := table.find(name))]
    if not columns:
        return unknowns, {}
    if len(columns) < 3 or any(column.unit not in (None, "m") for column in columns):
        raise FormatError(f"{table.source}: give all of x, y and z, in m, or none")
    positions: dict[str, list[float]] = {}
    for row, point in enumerate(np.column_stack([table.numbers(column) for column in columns]).tolist()):
        if not np.isfinite(point).all() or positions.setdefault(nodes[row], point) != point:
            raise FormatError(f"{table.where(row)}: node {nodes[row]!r} must have the same x, y and z in all its rows")
    return unknowns, positions


def parse_matrix(text: bytes, source: str, size: int) -> sparse.coo_array:
    """Read a real symmetric matrix of this many unknowns."""
    if not (head := _HEAD.match(text)):
        raise FormatError(f"{source}: not a Matrix Market file, which begins with %%MatrixMarket")
    # Fortran writes exponents with D. And the parser would cut 2.5e3 down to 2 in a file that calls itself integer.
    body = text[head.end() :].translate(bytes.maketrans(b"dD", b"ee")).rstrip() + b"\n"
    banner = head[1][len("%%MatrixMarket") :].lower().replace(b"integer", b"real")
    text = b"%%MatrixMarket" + banner + (body := body.replace(b" +", b" ").replace(b"\t+", b" "))
    try:
        rows, columns, entries, layout, field, symmetry = mminfo(io.BytesIO(text))
        if (rows, columns) != (size, size):
            raise ValueError(f"it is {rows} by {columns}, but there are {size} unknowns")
        if field not in ("real", "double") or symmetry not in ("general", "symmetric"):
            raise ValueError(f"it is {field} {symmetry}, and must be real, and general or symmetric")
        if entries > len(body):
            raise ValueError(f"it is too short for its {entries} entries")
        _check_entries(body, layout, head[0].count(b"\n"))
        listed = sparse.coo_array(mmread(io.BytesIO(text)), dtype=float)
    except (ValueError, OverflowError) as error:
        raise FormatError(f"{source}: {error}") from error
    matrix = listed.tocsr()
    if symmetry == "symmetric" and matrix.nnz < listed.nnz:
        raise FormatError(f"{source}: an entry is given twice; a symmetric file lists only one triangle")
    if not (abs(matrix.data) < 1e60).all():
        raise FormatError(f"{source}: a number is too large")
    if abs(matrix - matrix.T).max() > ASYMMETRY * abs(matrix).max():
        raise FormatError(f"{source}: it is not symmetric; if it lists one triangle, its first line must say symmetric")
    return sparse.coo_array((matrix + matrix.T) / 2)


def _check_entries(body: bytes, layout: str, lines_before: int) -> None:
    """The parser drops whatever follows a number, so it would take 1,5 or 1 500 or 1.5 E+09 for the first part."""
    if bad := _BAD_LINE[layout].search(body):
        line, wrong = lines_before + body.count(b"\n", 0, bad.end()) + 1, bad[1].strip()
        wanted = "a row, a column and a number" if layout == "coordinate" else "one number"
        raise ValueError(f"line {line} must be {wanted}, such as -1.5e9, but is {wrong.decode('latin-1')!r}")


def matrices_of(structure: Structure) -> tuple[Matrices, Indices]:
    """Return the matrices on the nodes' motions, and which of those motions are unknowns."""
    given, numbers = structure.matrices, {name: number for number, name in enumerate(structure.nodes)}
    assert given
    places = np.array([6 * numbers[node] + AXES.index(axis) for node, axis in given.unknowns], np.int32)

    def read(packed: str | None, source: str, factor: float) -> sparse.coo_array:
        try:
            content = base64.b64decode(str(packed).removeprefix(PACKED), validate=True)
        except ValueError as error:
            raise FormatError(f"{source}: not valid base64") from error
        matrix = parse_matrix(unpack(content, source), source, len(places))
        if not matrix.nnz:
            raise FormatError(f"{source}: the matrix is empty")
        return sparse.coo_array(
            (factor * matrix.data, (places[matrix.row], places[matrix.col])), (6 * len(numbers),) * 2
        )

    stiffness = read(given.stiffness, "matrices.stiffness", given.stiffness_factor)
    components = tuple(
        read(component.stiffness, f"components.{name}.stiffness", given.stiffness_factor)
        for name, component in structure.all_components().items()
    )
    return Matrices(stiffness, read(given.mass, "matrices.mass", given.mass_factor), components), places
