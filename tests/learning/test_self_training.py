from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest

from app.db.monitoring import reports
from app.db.policies import policies
from app.db.schema import now
from app.services.policies import job, runs, versions, windows
from models.learning.matd3 import evaluation, training, trial
from models.learning.matd3.policy import Policy
from models.learning.matd3.settings import Settings
from models.learning.matd3.theory import TheoryActor
from models.learning.weights import Weights, shipped_path
from tests.monitoring.conftest import Building
from tests.service_fixtures import Api
from workers.runner import run_next

STOREY_2 = (0, 0.3, 0, 0, 0)
BRIEF = Settings(rounds=2, plays=3, updates=5, episodes=8, horizon=2, real_from=0, actor_rate=1e-2, final_rate=0.5)
BRIEF = replace(BRIEF, changes=4, belief_updates=2, belief_rate=0)


@pytest.fixture(autouse=True)
def brief(monkeypatch):
    monkeypatch.setattr(training, "FINE_TUNING", BRIEF)
    monkeypatch.setattr(job, "SLICE_CPU_S", 0)
    for module, name, count in [
        (evaluation, "VIRTUAL_TASKS", 8),
        (evaluation, "REAL_TASKS", 4),
        (trial, "VIRTUAL_TASKS", 600),
        (trial, "FULL_MODEL_TASKS", 4),
        (trial, "CHANGES", 4),
    ]:
        monkeypatch.setattr(module, name, count)


def monitored(service):
    building = Building(service)
    building.feed(range(28))
    return building


def give_poor_weights(building):
    """As if an earlier run had been promoted: untrained weights, which a little training really beats."""
    seeker = Policy.of(Weights.read(shipped_path("policy"))).seeker
    weights = replace(training.untrained(TheoryActor(blocks=2, width=16, sweeps=3), 0), seeker=seeker).weights()
    structure = building.service.structure("building")
    row = {"revision": structure.revision, "state": "promoted", "actor": "test", "version": weights.version}
    row |= {"structure_id": structure.id, "parent": versions.shipped_record()["version"], "weights": weights.to_bytes()}
    with building.service.database.write() as connection:
        run_id = connection.execute(policies.insert().values(**row).returning(policies.c.id)).scalar_one()
        versions.choose(connection, structure.id, run_id, pinned=False)
    return weights.version


def one_slice(service):
    assert run_next(service.database, service.settings, "train", ["train"])


def test_a_better_policy_is_trained_in_slices_promoted_named_in_reports_and_rolled_back(either_service):
    building = monitored(either_service)
    api, shipped = building.api, building.api.get("/policy/shipped")["version"]
    assert api.get("/damage")["policy_version"] == api.get("/policy")["version"] == shipped
    poor = give_poor_weights(building)

    started = api.post("/policy/runs")
    assert (started.status_code, api.post("/policy/runs").json()["id"]) == (202, started.json()["id"])
    assert api.get("/status")["pending_jobs"] == 0
    one_slice(either_service)
    assert api.get("/policy")["training"]["rounds_done"] == 1
    building.feed([28])
    either_service.work(queue="train")

    run = api.get(f"/policy/runs/{started.json()['id']}")
    assert (run["state"], run["parent"], len(run["curves"])) == ("promoted", poor, 2), str(run["scores"])
    assert run["scores"]["tasks"]["real"] == 2
    assert run["scores"]["candidate"]["damage_error"] < run["scores"]["incumbent"]["damage_error"]
    assert Weights.read(api.client.get(f"{api.url}/policy/runs/{run['id']}/weights").content).version == run["version"]
    assert building.feed([29])["policy_version"] == run["version"]

    assert [api.post("/policy/rollback").json()["version"] for _ in range(2)] == [poor, shipped]
    assert building.feed([30])["policy_version"] == shipped
    assert api.post("/policy/rollback").status_code == 409
    assert api.post("/policy/rollback", {"version": "policy-0"}).status_code == 404
    assert api.post("/policy/rollback", {"version": run["version"]}).json()["version"] == run["version"]


def test_a_worse_policy_is_kept_on_record_but_never_used(service, monkeypatch):
    monkeypatch.setattr(training, "FINE_TUNING", replace(BRIEF, rounds=1, plays=2, actor_rate=0.3))
    api = monitored(service).api
    api.post("/policy/runs")
    service.work(queue="train")
    [run] = api.items("/policy/runs")
    assert (run["state"], run["reason"]) == ("rejected", "its errors on held-out tasks are not clearly lower")
    assert api.get("/policy")["version"] == run["parent"] != run["version"]
    assert api.post("/policy/rollback", {"version": run["version"]}).status_code == 404
    assert [(row.checkpoint, row.evidence) for row in service.rows(policies)] == [(None, None)]


def test_a_new_model_ends_the_run_and_returns_to_the_shipped_weights(service):
    building = monitored(service)
    poor = give_poor_weights(building)
    building.api.post("/policy/runs")
    building.api.put(building.document | {"masses": dict.fromkeys(building.document["masses"], 3e4)})
    service.work()
    service.work(queue="train")
    assert building.api.items("/policy/runs")[-1]["state"] == "abandoned"
    assert building.api.get("/policy")["version"] == versions.shipped_record()["version"]
    assert building.api.post("/policy/rollback", {"version": poor}).status_code == 409


def test_a_rollback_during_a_slice_is_not_undone_by_it(service, monkeypatch):
    building = monitored(service)
    give_poor_weights(building)
    building.api.post("/policy/runs")

    def overtaken(*_):
        building.api.post("/policy/rollback")
        return {"state": "promoted"}

    monkeypatch.setattr(job, "_slice", overtaken)
    service.work(queue="train")
    assert building.api.items("/policy/runs")[-1]["state"] == "abandoned"
    assert building.api.get("/policy")["version"] == versions.shipped_record()["version"]


@pytest.mark.parametrize("fault", ["does not hold weights", "earlier release"])
def test_promoted_weights_that_no_longer_fit_stay_stored_and_give_way_to_the_shipped_ones(service, fault):
    building, shipped = monitored(service), versions.shipped_record()["version"]
    poor, released = give_poor_weights(building), replace(training.untrained(TheoryActor(), 0), seeker=None)
    stored = released.weights().to_bytes() if "release" in fault else b"corrupt"
    with service.database.write() as connection:
        connection.execute(policies.update().values(weights=stored))
    report = building.feed(range(28, 40), STOREY_2)
    assert (report["state"], report["method"], report["policy_version"]) == ("damaged", "policy", shipped)
    [entry] = [
        each for each in service.client.get("/api/v1/audit").json()["items"] if each["action"] == "policy.retired"
    ]
    assert (entry["details"]["before"], entry["details"]["version"]) == (poor, shipped)
    assert fault in entry["details"]["reason"]
    assert [row.weights for row in service.rows(policies)] == [stored]
    assert building.api.post("/policy/rollback", {"version": poor}).status_code == 409


def test_training_starts_once_an_interval_if_the_fallback_is_often_needed_unless_a_version_is_pinned(service):
    building = monitored(service)

    def runs_after_sweep():
        runs.schedule_training(service.database, service.settings)
        return len(service.rows(policies))

    assert runs_after_sweep() == 0
    long_ago = now() - timedelta(days=service.settings.train_every_days + 1)
    with service.database.write() as connection:
        connection.execute(reports.update().values(created_at=long_ago))
    assert runs_after_sweep() == 0  # Nothing new has come in since.
    building.feed([28])
    assert runs_after_sweep() == 0  # The policy has answered every time.
    with service.database.write() as connection:
        connection.execute(reports.update().values(fell_back=True))
    assert (runs_after_sweep(), runs_after_sweep()) == (1, 1)
    building.api.post("/policy/rollback", {"version": "shipped"})
    with service.database.write() as connection:
        connection.execute(policies.update().values(created_at=long_ago))
    assert runs_after_sweep() == 1


def test_a_run_trains_on_the_evidence_that_the_monitor_pooled(service):
    monitored(service)
    with service.database.read() as connection:
        structure = service.structure("building")
        latest = windows.latest_watch(connection, structure).monitor.evidence()
        evidence = windows.unpack(windows.pack(windows.recent_evidence(connection, structure)))
    assert len(evidence) == 8
    np.testing.assert_allclose(evidence[-1].current.frequencies_hz, latest.current.frequencies_hz)
    np.testing.assert_allclose(evidence[-1].baseline.shape_covariances, latest.baseline.shape_covariances)


def test_runs_belong_to_their_structure_and_need_a_model(service):
    building = Building(service)
    give_poor_weights(building)
    other = Api(service.client, "mast").put({"name": "mast", "sample_rate_hz": 100, "channels": {"top": {}}})
    assert other.post("/policy/runs").status_code == 409
    for path in ("/policy/runs/1", "/policy/runs/1/weights"):
        assert [service.client.get(api.url + path).status_code for api in (building.api, other)] == [200, 404]
