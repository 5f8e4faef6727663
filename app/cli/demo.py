"""kingpost demo: the embedded service, fed a simulated campaign through its real HTTP routes."""

import signal
import tempfile
import time
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import click
import httpx
from tqdm import tqdm

from app.cli.serve import serving
from app.db.migrate import open_database
from app.examples import example_path
from app.formats.records.matching import Readings
from app.formats.structure import Structure, read_structure
from app.formats.structure_sensors import Baseline
from app.gateway.client import Gateway
from app.services import keys, sessions
from app.services.simulation import simulated_windows
from app.settings import Settings
from models.errors import KingpostError
from models.inversion.findings import CALLED
from models.simulation.records import Fault
from models.simulation.scenario import Scenario

WINDOWS_A_DAY = 6
# The simulation waits for the workers when this many jobs are pending, so that the page fills in step with it.
MOST_PENDING = 4


@dataclass(frozen=True)
class Story:
    """The month and the seed fix the weather, so that every run tells the same story. Dates are moved up to today."""

    damage: dict[str, float]
    flipped_channel: str
    snow_kg: float = 0.0
    month: int = 6
    seed: int = 0


STORIES = {
    "timber-hall": Story({"rafter-B4-B5": 0.3, "column-F3": 0.4, "purlin-D4-E4": 0.35}, "D1-x", 3600, 12, 18),
    "steel-truss": Story({"bottom-S4": 0.25, "diagonal-N2": 0.3}, "SL2-z"),
    "girder-bridge": Story({"girder-2-span-2b": 0.3, "foundation-1S": 0.4}, "S3.2-z"),
}


@click.command("demo")
@click.argument("example", type=click.Choice(list(STORIES)), default="timber-hall")
@click.option("--port", type=click.IntRange(0, 65_535), default=8000, show_default=True)
@click.option("--windows", type=click.IntRange(24), default=96, show_default=True, help="Half are the baseline.")
@click.option("--data-dir", type=click.Path(file_okay=False, path_type=Path), help="Keep the data in this new folder.")
@click.option("--exit", "then_exit", is_flag=True, help="Stop once all the data has been analysed.")
def command(example: str, port: int, windows: int, data_dir: Path | None, then_exit: bool) -> None:
    """Run the service on a simulated structure that meets weather, a sensor fault and then damage."""
    if data_dir and data_dir.exists() and any(data_dir.iterdir()):
        raise click.BadParameter(f"{data_dir} already holds files", param_hint="--data-dir")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the folder is removed either way.
    with tempfile.TemporaryDirectory(prefix="kingpost-demo-") as scratch, suppress(KeyboardInterrupt):
        # No setting is taken from the environment: a demo must not reach a real database or alert anyone.
        settings = Settings.model_construct(data_dir=data_dir or Path(scratch), silence_s=1e8, log_level="warning")
        with closing(open_database(settings)) as database, database.write() as connection:
            admin, key = keys.create(connection, "admin")
            link = sessions.sign_in_link(connection, admin, "", timedelta(hours=1))
        with serving(settings, port) as url:
            click.echo(f"Dashboard: {url}{link}\nAPI key:   {key}")
            _stream(example, windows, url, key)
            if not then_exit:
                click.echo("The service is still running. Press Ctrl-C to stop it.")
                while True:
                    time.sleep(3600)


def _stream(example: str, windows: int, url: str, key: str) -> None:
    story, (structure, scenario) = STORIES[example], _campaign(example, windows)
    shift = timedelta(days=(datetime.now(UTC) - scenario.start - timedelta(days=windows / WINDOWS_A_DAY)).days)
    planted = ", ".join(f"{name} {loss:.0%}" for name, loss in scenario.damage.items())
    click.echo(f"Simulating {windows} windows. Planted from window {scenario.damage_from + 1}: {planted}.")
    if story.snow_kg:
        first, last = scenario.snowy.start + 1, scenario.snowy.stop
        click.echo(f"Before that, {story.snow_kg:,.0f} kg of snow lies on the roof in windows {first} to {last}.")
    with (
        Gateway(url, structure.name, key) as gateway,
        httpx.Client(headers={"Authorization": f"Bearer {key}"}, timeout=120, trust_env=False) as http,
    ):
        http.put(gateway.url, json=structure.as_document()).raise_for_status()
        simulated = tqdm(simulated_windows(structure, scenario, story.seed), total=windows, disable=None)
        for count, (window, readings) in enumerate(simulated, start=1):
            for channel, value in readings.items():
                gateway.send_readings(Readings(channel, [window.time + shift], [value]))
            gateway.send_samples(window.samples, window.time + shift)
            _wait_for_jobs(http, gateway.url, MOST_PENDING)
            if story.snow_kg and count == scenario.snowy.stop:
                _wait_for_jobs(http, gateway.url, 0)
                simulated.write(_weighed(http.get(f"{gateway.url}/damage").json()))
        _wait_for_jobs(http, gateway.url, 0)
        report = http.get(f"{gateway.url}/damage").json()
    found = [_finding(each) for each in report["components"] if each["status"] == "damaged"]
    click.echo(f"Published: {report['state']}, by {report['method']}. Found: {', '.join(found) or 'nothing'}.")


def _weighed(report: dict[str, Any]) -> str:
    kg = sum(each["size"] for each in report["findings"] if each["kind"] == "mass")
    return f"Published under the snow: {report['state']}. Weighed: {kg:,.0f} kg."


def _finding(component: dict[str, Any]) -> str:
    others = component["confusable_with"] if component["probability"] < CALLED else []
    return f"{' or '.join([component['name'], *others])} {component['damage']:.0%}"


def _campaign(example: str, windows: int) -> tuple[Structure, Scenario]:
    """Half the windows are the baseline. Then any snow comes and goes, a sensor is flipped, and the damage comes."""
    story, structure = STORIES[example], read_structure(example_path(example))
    description = "Simulated. A stand-in structure with planted damage and a planted sensor fault."
    structure = structure.model_copy(update={"baseline": Baseline(windows=windows // 2), "description": description})
    flipped = Fault("flipped", list(structure.channels).index(story.flipped_channel))
    return structure, Scenario(
        start=datetime(2026, story.month, 1, tzinfo=UTC),
        windows=windows,
        rate_hz=structure.sample_rate_hz,
        window_s=structure.window_s,
        a_day=WINDOWS_A_DAY,
        damage=story.damage,
        damage_from=windows * 2 // 3,
        snow_kg=story.snow_kg,
        snowy=range(windows // 2, windows * 7 // 12),
        faults=[(flipped, range(windows * 5 // 8, windows))],
    )


def _wait_for_jobs(http: httpx.Client, url: str, most: int) -> None:
    while (status := http.get(f"{url}/status").json())["pending_jobs"] > most:
        time.sleep(0.1)
    if status["failed_jobs"]:
        raise KingpostError("a job failed; the log above says why")
