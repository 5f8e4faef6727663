import gzip
import json

import numpy as np
import pytest
from scipy import sparse
from scipy.io import mmwrite

from app.documents.geometry import geometry
from app.formats.frame import build_frame
from app.formats.structure import parse_structure, read_structure
from app.services.commissioning.calibration import groups_of, scaled
from benchmarks.large_models import deck_document
from models.errors import KingpostError
from models.structure.parts import AXES
from models.structure.solver import solve
from models.structure.squares import squares

# Two masses of 1 kg on springs of 1 N/m: ω² = (3 ∓ √5) / 2.
CHAIN_HZ = np.sqrt((3 + np.sqrt(5) * np.array([-1, 1])) / 2) / (2 * np.pi)
HEAD = "%%MatrixMarket matrix coordinate real symmetric\n"
CHAIN = {
    "k.mtx": HEAD + "2 2 3\n1 1 2\n2 1 -1\n2 2 1\n",
    "m.mtx": HEAD + "2 2 2\n1 1 1\n2 2 1\n",
    "upper.mtx": HEAD + "2 2 3\n1 1 1\n2 1 -1\n2 2 1\n",
    "unknowns.csv": "node,axis,x,y,z\na,ux,0,0,1\nb,ux,0,0,2\n",
    "chain.yaml": "name: chain\nmatrices: {stiffness: k.mtx, mass: m.mtx, unknowns: unknowns.csv}\n"
    "components: {upper: {stiffness: upper.mtx}}\nchannels: {top: {node: b, direction: [1, 0, 0]}}\n",
}


def chain(folder, changes):
    for name, text in (CHAIN | changes).items():
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_structure(folder / "chain.yaml")


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {
            "k.mtx": "\ufeff"
            + (HEAD.upper() + "% K\n\n 2 2 3\n1 1 .2D+01\n1\t2\t-1.\n2 2 1e0\n\n").replace("\n", "\r\n")
        },
        {"k.mtx": "%%MatrixMarket matrix array real general\n2 2\n2\n-1\n-1\n1"},
        {"k.mtx": CHAIN["k.mtx"].replace("real", "integer").replace("1 1 2", "1 1 +0.2e1")},
        {"k.mtx": gzip.compress(CHAIN["k.mtx"].encode())},
        {"unknowns.csv": "Node;DOF;X [m];Y [m];Z [m]\r\na;1;0;0;1,0\r\nb;1;0;0;2,0\r\n"},
    ],
)
def test_matrices_as_programs_write_them_give_the_closed_form(tmp_path, changes):
    assert solve(build_frame(chain(tmp_path, changes)), 2).frequencies_hz == pytest.approx(CHAIN_HZ)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"k.mtx": "1 1 2\n"}, "k.mtx: not a Matrix Market file"),
        ({"k.mtx": CHAIN["k.mtx"].replace("symmetric", "general")}, "not symmetric"),
        ({"k.mtx": HEAD + "2 2 4\n1 1 2\n2 1 -1\n1 2 -1\n2 2 1\n"}, "given twice"),
        ({"k.mtx": CHAIN["k.mtx"].replace("1 1 2", "1 1 2,5")}, "line 3 must be .* but is '1 1 2,5'"),
        *(
            ({"k.mtx": CHAIN["k.mtx"].replace("1 1 2", f"1 {spoilt}")}, "line 3 must be")
            for spoilt in ("1 2.0+1", "1 2 500", "1 2.500.000", "1 2.5 E+03", "1 2.5E 03", "1.5")
        ),
        ({"k.mtx": CHAIN["k.mtx"].removesuffix("2 2 1\n")}, "k.mtx"),
        ({"k.mtx": CHAIN["k.mtx"].replace("2 2 1\n", "3 3 1\n")}, "k.mtx"),
        ({"k.mtx": HEAD + "2 2 9000000000\n1 1 1\n"}, "too short"),
        ({"m.mtx": HEAD + "3 3 1\n1 1 1\n"}, "3 by 3, but there are 2 unknowns"),
        ({"k.mtx": CHAIN["upper.mtx"]}, "mechanism"),
        ({"upper.mtx": HEAD + "2 2 1\n2 2 5\n"}, "less that of its components is negative"),
        ({"upper.mtx": HEAD + "2 2 1\n2 2 -1\n"}, "component 'upper' is negative"),
        ({"m.mtx": HEAD + "2 2 2\n1 1 1\n2 2 -1\n"}, "mass is negative"),
        ({"unknowns.csv": "node,axis,x,y,z\nb,ux,0,0,1\nb,ux,0,0,1\n"}, "listed twice"),
        ({"unknowns.csv": "node,axis,x,y,z\na,ux,0,0,1\nb,7,0,0,2\n"}, "line 3"),
        ({"unknowns.csv": "node,axis\na,ux\nb,ux\n"}, "there is no node"),
        ({"chain.yaml": CHAIN["chain.yaml"].replace("k.mtx", "lost.mtx")}, "lost.mtx"),
        ({"chain.yaml": CHAIN["chain.yaml"] + "masses: {a: 1}\n"}, "the matrices are the whole model"),
    ],
)
def test_bad_matrices_are_refused_by_their_cause(tmp_path, changes, cause):
    with pytest.raises(KingpostError, match=cause):
        build_frame(chain(tmp_path, changes))


def test_a_loss_and_a_calibration_scale_the_given_stiffness(tmp_path):
    structure = chain(
        tmp_path, {"chain.yaml": CHAIN["chain.yaml"].replace("upper.mtx", "upper.mtx, initial_damage: 0.5")}
    )
    stiffer = build_frame(scaled(structure, dict.fromkeys(groups_of(structure), 4.0)))
    expected = np.sqrt(4 * np.linalg.eigvalsh([[1.25, -0.25], [-0.25, 0.25]])) / (2 * np.pi)
    assert solve(stiffer, 2, np.array([0.5])).frequencies_hz == pytest.approx(expected)
    assert geometry(structure)["knots"] == [[0, 0, 0], [1, 1, 0]]


def test_the_service_takes_matrices_inside_the_file_and_opens_no_path(service, run, tmp_path):
    chain(tmp_path, {})
    named = service.client.put(
        "/api/v1/structures/chain", content=CHAIN["chain.yaml"], headers={"Content-Type": "application/yaml"}
    )
    assert named.status_code == 422
    assert "kingpost convert" in named.text
    assert run("convert", tmp_path / "chain.yaml", "-o", tmp_path / "packed.json").exit_code == 0
    packed = json.loads((tmp_path / "packed.json").read_text())
    assert service.add(packed).get() == packed


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    """A deck of shells, and the same as matrices. Its last component is left in the rest."""
    folder, document = tmp_path_factory.mktemp("matrices"), deck_document(4)
    frame = build_frame(parse_structure(document))
    places = frame.node_motions.tocsc().indices
    names = {f"c{each}": 1.0 * (frame.owners == each) for each in range(len(frame.parts.components) - 1)}
    matrices = {name: squares(frame.strains, own) for name, own in names.items()}
    for name, matrix in (matrices | {"k": frame.stiffness(), "m": frame.mass}).items():
        mmwrite(folder / f"{name}.mtx", sparse.tril(matrix), symmetry="symmetric", precision=14)
    unknowns = [[frame.parts.nodes.names[place // 6], AXES[place % 6]] for place in places]
    given = {name: document[name] for name in ("name", "nodes", "channels")} | {
        "window_s": 20,
        "matrices": {"stiffness": "k.mtx", "mass": "m.mtx", "unknowns": unknowns},
        "components": {name: {"stiffness": f"{name}.mtx"} for name in names},
    }
    (folder / "given.json").write_text(json.dumps(given))
    return folder / "given.json", document, frame


def test_the_commands_work_on_matrices_with_truth_from_the_shells(exported, run, tmp_path):
    path, document, frame = exported

    def output(*arguments):
        result = run(*arguments, "--json")
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout)

    def measured(name, changes):
        (tmp_path / f"{name}.json").write_text(json.dumps(document | changes))
        (tmp_path / f"{name}.jsonl").write_text(json.dumps(output("modes", tmp_path / f"{name}.json")))
        return tmp_path / f"{name}.jsonl"

    checked = [mode["frequency_hz"] for mode in output("check", path)["modes"]]
    assert checked == pytest.approx(solve(frame, 12).frequencies_hz, rel=1e-7)
    shells = np.array(frame.parts.shells.names)[frame.parts.shells.owners == 12].tolist()
    cracked = measured("cracked", {"components": {"a": {"shells": shells, "initial_damage": 0.4}}})
    damaged = [each for each in output("estimate", path, cracked)["components"] if each["status"] == "damaged"]
    assert [(each["name"], each["damage"]) for each in damaged] == [("c12", pytest.approx(0.4, abs=0.02))]

    concrete = {
        name: value * (1 if name == "density" else 0.8) for name, value in document["materials"]["concrete"].items()
    }
    fitted = output(
        "calibrate", path, measured("soft", {"materials": {"concrete": concrete}}), "--output", tmp_path / "new.json"
    )
    assert fitted["factors"][0]["factor"] == pytest.approx(0.8, abs=0.005)
    assert output("modes", tmp_path / "new.json")["modes"][0]["frequency_hz"] == pytest.approx(
        checked[0] * 0.8**0.5, rel=0.003
    )
    assert len(output("plan", path, "--add", 1)["new_sensors"]) == 1
    assert run("simulate", path, "--output", tmp_path / "records").exit_code == 0
