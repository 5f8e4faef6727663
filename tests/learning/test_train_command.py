import numpy as np
import orjson
import pytest

from app.formats.observations import observation_json
from models.learning.matd3 import evaluation, training
from models.learning.matd3.settings import Settings
from models.simulation.tasks import observe
from models.structure.solver import solve
from tests.frames import frame_of, shear_building

QUICK = ("train", "building.json", "--rounds", 2, "--tasks", 2, "--json")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(evaluation, "VIRTUAL_TASKS", 8)
    monkeypatch.setattr(evaluation, "REAL_TASKS", 4)
    for name in ("FINE_TUNING", "PAPER"):
        monkeypatch.setattr(
            training, name, Settings(plays=1, updates=2, episodes=4, real_from=0, changes=2, belief_updates=1)
        )
    (tmp_path / "building.json").write_bytes(orjson.dumps(shear_building()))
    frame = frame_of(shear_building())
    modes = solve(frame, 5, np.array([0, 0.3, 0, 0, 0]))
    lines = [orjson.dumps(observation_json(observe(frame, modes, 1, np.random.default_rng(n)))) for n in range(3)]
    (tmp_path / "seen.jsonl").write_bytes(b"\n".join(lines))
    return tmp_path


@pytest.mark.parametrize("options", [("--observations", "seen.jsonl", "--agents", 7), ("--actor", "paper")])
def test_trained_weights_come_with_their_record_and_estimate_uses_them(run, folder, options):
    result = orjson.loads(run(*QUICK, *options).stdout)
    record = orjson.loads((folder / "building-policy.json").read_bytes())
    assert (record["version"], len(record["curves"]), len(record["scores"])) == (result["version"], 2, 8)
    assert run(*record["command"].split()[1:]).stdout.count(result["version"]) == 1
    reports = run("estimate", "building.json", "seen.jsonl", "--weights", result["weights"], "--no-fallback", "--json")
    assert orjson.loads(reports.stdout.splitlines()[0])["policy_version"] == result["version"]


def test_an_interrupted_run_is_kept_and_resumes_to_the_same_weights(run, monkeypatch):
    unbroken, advance = orjson.loads(run(*QUICK, "--output", "a.safetensors").stdout), training.Training.advance

    def interrupted(self):
        if self.curves:
            raise KeyboardInterrupt
        return advance(self)

    with monkeypatch.context() as patch:
        patch.setattr(training.Training, "advance", interrupted)
        assert run(*QUICK).exit_code == 1
    assert "add --resume" in run(*QUICK).stderr
    assert orjson.loads(run(*QUICK, "--resume").stdout)["version"] == unbroken["version"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((), "STRUCTURE or --general"),
        (("building.json", "--output", "building.safetensors"), "would overwrite building.json"),
        (("building.json", "--output", "nowhere/a.safetensors"), "no folder nowhere"),
        (("building.json", "--resume"), "to resume from"),
        (("building.json", "--start", "seen.jsonl"), "does not hold weights"),
        (("building.json", "--baseline", "seen.jsonl"), "--observations"),
        (("--general", "--actor", "paper"), "needs one structure"),
    ],
)
def test_a_bad_request_is_refused_before_any_training(run, arguments, cause):
    result = run("train", *arguments)
    assert result.exit_code == 2
    assert cause in result.stderr
