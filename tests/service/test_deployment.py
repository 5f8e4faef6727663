"""The compose file's own commands, environment and health checks, run as local processes in place of containers."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import httpx
import numpy as np
import psutil
import pytest

from tests.pdfs import needs_pango, text_of
from tests.servers import (
    Kingpost,
    Postgres,
    Process,
    Redis,
    Server,
    Worker,
    free_port,
    has_ended,
    postgres_program,
    wait_for,
)
from tests.service.mast import FREQUENCIES_HZ, MAST, ambient
from tests.service_fixtures import Api

ROOT = Path(__file__).parents[2]
PASSWORD = "p@ss/word: with#signs"
PALISADEN_HZ = [1.882, 2.421, 2.689]  # From pyOMA2's documentation.


def compose_config(folder, **environment):
    if not shutil.which("docker-compose"):
        pytest.skip("docker-compose is not installed")
    shutil.copy(ROOT / "docker-compose.yml", folder)  # Away from any .env of the developer's.
    command = ["docker-compose", "config", "--format", "json"]
    return subprocess.run(
        command, cwd=folder, env={"PATH": os.environ["PATH"]} | environment, capture_output=True, text=True
    )


@pytest.fixture
def services(tmp_path):
    config = compose_config(tmp_path, POSTGRES_PASSWORD=PASSWORD)
    assert config.returncode == 0, config.stderr
    return json.loads(config.stdout.replace("$$", "$"))["services"]


def test_compose_has_no_default_password(tmp_path):
    config = compose_config(tmp_path)
    assert config.returncode != 0
    assert "POSTGRES_PASSWORD" in config.stderr


def test_compose_publishes_only_the_api_and_keeps_everything_running(services):
    published = {
        name: [port["host_ip"] for port in each["ports"]] for name, each in services.items() if "ports" in each
    }
    assert published == {"api": ["127.0.0.1"]}
    for name, service in services.items():
        assert name == "migrate" or (service["healthcheck"] and service["restart"] == "unless-stopped")
        assert "container_name" not in service  # It would prevent --scale.
    assert services["postgres"]["volumes"][0]["type"] == "volume"
    assert "\nUSER kingpost\n" in (ROOT / "Dockerfile").read_text()


class Containers:
    """Turns a service of the compose file into a local process, changing only its addresses and paths."""

    def __init__(self, services, folder, postgres, redis):
        self.services, self.folder, self.port = services, folder, free_port()
        self.changes = {"@postgres:": "@127.0.0.1:", "//redis:": "//127.0.0.1:", "0.0.0.0": "127.0.0.1"}
        self.ports = {"5432": postgres.port, "6379": redis.port, "8000": self.port}
        [entry] = [line for line in (ROOT / "Dockerfile").read_text().splitlines() if line.startswith("ENTRYPOINT")]
        self.entry = json.loads(entry.removeprefix("ENTRYPOINT"))

    def local(self, text, name):
        text = re.sub("|".join(self.ports), lambda port: str(self.ports[port[0]]), text)
        for old, new in (self.changes | {"/tmp/": f"{self.folder}/{name}-"}).items():
            text = text.replace(old, new)
        return text

    def process(self, name, command=None):
        service = self.services[name]
        folders = [Path(sys.executable).parent, Path(postgres_program("pg_isready")).parent, os.environ["PATH"]]
        environment = {key: self.local(value, name) for key, value in service.get("environment", {}).items()}
        environment["PATH"] = os.pathsep.join(map(str, folders))
        command = [self.local(part, name) for part in command or self.entry + service["command"]]
        return Process(command, self.folder / f"{name}.log", env=environment, cwd=self.folder)

    def is_healthy(self, name):
        kind, *test = self.services[name]["healthcheck"]["test"]
        return self.process(name, ["sh", "-c", *test] if kind == "CMD-SHELL" else test).start().popen.wait() == 0


def create_as_the_image_does(postgres, environment):
    user, database = environment["POSTGRES_USER"], environment["POSTGRES_DB"]
    postgres.execute(f"CREATE USER {user} PASSWORD '{environment['POSTGRES_PASSWORD']}'")
    postgres.execute(f"CREATE DATABASE {database} OWNER {user}")
    rules = postgres.folder / "data" / "pg_hba.conf"
    rules.write_text(f"host all {user} all scram-sha-256\n{rules.read_text()}")
    postgres.execute("SELECT pg_reload_conf()")


def finds_modes(url, key, document, record, expected_hz):
    """Post a record in 10 s batches, and look for the expected frequencies in its one whole window."""
    with httpx.Client(base_url=url, headers={"Authorization": f"Bearer {key}"}, timeout=60) as client:
        api = Api(client, document["name"]).put(document)
        api.stream(0, record)
        wait_for(lambda: api.get("/status")["pending_jobs"] == 0, "the jobs")
        assert api.get("/status")["failed_jobs"] == 0
        found = np.array([mode["frequency_hz"] for mode in api.items("/observations")[0]["modes"]])
    assert [found[np.abs(found - hz).argmin()] for hz in expected_hz] == pytest.approx(expected_hz, rel=0.015)


def finds_all_modes(url, key):
    finds_modes(url, key, MAST, ambient(60), FREQUENCIES_HZ)
    if folder := os.environ.get("KINGPOST_TEST_DATA"):
        building = {"name": "palisaden", "sample_rate_hz": 100, "window_s": 900, "channels": {n: {} for n in "123456"}}
        finds_modes(url, key, building, np.load(Path(folder, "records", "palisaden.npy")), PALISADEN_HZ)


def test_the_compose_files_commands_run_end_to_end(services, tmp_path):
    with ExitStack() as running:
        postgres = running.enter_context(Postgres())
        create_as_the_image_does(postgres, services["postgres"]["environment"])
        redis = running.enter_context(Redis(tmp_path, *services["redis"]["command"][1:]))
        containers = Containers(services, tmp_path, postgres, redis)
        assert containers.process("migrate").start().popen.wait() == 0
        assert not containers.is_healthy("worker")
        started = [running.enter_context(containers.process(name)) for name in ("api", "worker", "trainer", "sweeper")]
        for name in services.keys() - {"migrate"}:
            wait_for(lambda name=name: containers.is_healthy(name), f"{name} to be healthy")
        create = containers.process("api", [*containers.entry, "keys", "create", "--role", "admin"])
        finds_all_modes(f"http://127.0.0.1:{containers.port}", create.run())
        for process in started:
            process.popen.terminate()
        assert all(process.popen.wait(60) in (0, -signal.SIGTERM) for process in started)


def test_a_worker_brings_its_own_sweeper_and_replaces_it(postgres_service, tmp_path):
    mast = postgres_service.add(MAST)
    with (
        Redis(tmp_path) as redis,
        Worker(tmp_path, database_url=postgres_service.settings.database_url, broker_url=redis.url) as worker,
    ):
        [sweeper] = [child for child in worker.children() if "workers.broker" in child.cmdline()]
        sweeper.kill()
        mast.send(0, ambient(60))
        wait_for(lambda: mast.get("/status")["pending_jobs"] == 0, "the jobs")
        assert len(mast.items("/observations")) == 1
        children = worker.children()
        worker.kill(children=False)
        wait_for(lambda: all(map(has_ended, children)), "its children to end with it")


@needs_pango
def test_a_celery_worker_issues_a_report(postgres_service, tmp_path):
    mast = postgres_service.add(MAST)
    mast.post("/contract/reports", {"month": "2025-03"})
    settings = {"database_url": postgres_service.settings.database_url, "workers": 1}
    with Redis(tmp_path) as redis, Worker(tmp_path, broker_url=redis.url, **settings):
        wait_for(lambda: mast.get("/contract/reports/1")["state"] != "waiting", "the report")
    assert "March 2025" in text_of(mast.client.get(f"{mast.url}/contract/reports/1/pdf").content)


def test_the_embedded_service_runs_end_to_end_and_its_web_process_has_no_torch(tmp_path):
    key = Kingpost(tmp_path, "keys", "create", "--role", "admin").run()
    with Server(tmp_path) as server:
        finds_all_modes(server.url, key)
        assert not [each.path for each in psutil.Process(server.popen.pid).memory_maps() if "torch" in each.path]
        children = server.children()
        server.kill(children=False)
        assert wait_for(lambda: children and all(map(has_ended, children)), "the workers to end with their parent")
    assert {json.loads(line)["message"] for line in server.log.read_text().splitlines()[1:]} >= {"job done"}
