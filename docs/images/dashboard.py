"""Make dashboard.png again: `python -m docs.images.dashboard` in a clone, with Chromium on the PATH.

The bridge is simulated. Its members are 5% off the model, and its modes carry weather and identification errors.
"""

import io
import tempfile
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx
import numpy as np
from PIL import Image

from app.cli.serve import serving
from app.db.migrate import open_database
from app.examples import example_path
from app.formats.frame import build_frame
from app.formats.observations import observation_json
from app.formats.structure import Structure, read_structure
from app.services import keys
from app.settings import Settings
from models.simulation.histories import UNEVENNESS, observe, schedule, true_modes
from models.simulation.structures import as_built
from models.simulation.weather import Response, simulate_weather
from models.structure.frame import assemble
from tests.dashboard.browsing import chromium, sign_in, visit

DAMAGED, LOSS = "girder-1-span-2b", 0.3
DESCRIPTION = f"Simulated. An invented road bridge, with a loss of {LOSS:.0%} planted in one girder."
A_DAY, BASELINE, DAMAGE_FROM, WINDOWS = 6, 84, 108, 144
WIDTH = 1560


def observations(structure: Structure) -> list[dict]:
    """They end now, so that the page does not call them stale."""
    rng = np.random.default_rng(0)
    frame = assemble(as_built(build_frame(structure).parts, 0.05, rng))
    times = schedule(datetime.now(UTC).replace(minute=0, second=0, microsecond=0), WINDOWS, A_DAY)[0]
    times = [each - timedelta(days=(WINDOWS - 1) / A_DAY) for each in times]
    weather = simulate_weather(schedule(datetime(2026, 6, 1, tzinfo=UTC), WINDOWS, A_DAY)[1], rng)
    planted = np.array([LOSS * (name == DAMAGED) for name in frame.parts.components])
    exposure = UNEVENNESS * rng.standard_normal(len(planted))
    stages = [int(window >= DAMAGE_FROM) for window in range(WINDOWS)]
    truth = true_modes(frame, 12, Response().log_stiffness(weather), exposure, np.array([0 * planted, planted]), stages)
    return [observation_json(each) for each in observe(truth, tuple(structure.channels), times, weather, rng)]


def feed(url: str, key: str) -> None:
    structure = read_structure(example_path("girder-bridge"))
    document = structure.as_document() | {"description": DESCRIPTION, "baseline": {"windows": BASELINE}}
    bridge = f"{url}/api/v1/structures/girder-bridge"
    with httpx.Client(headers={"Authorization": f"Bearer {key}"}, timeout=120, trust_env=False) as http:
        http.put(bridge, json=document).raise_for_status()
        http.post(f"{bridge}/observations", json=observations(structure)).raise_for_status()
        while http.get(f"{bridge}/status").json()["pending_jobs"]:
            time.sleep(1)


def photograph(url: str, key: str) -> Image.Image:
    with chromium() as browser:
        page = browser.new_page(base_url=url, viewport={"width": WIDTH, "height": 800}, device_scale_factor=1.2)
        sign_in(page, url, key)
        visit(page, "/structures/girder-bridge")
        title, model = (page.locator(part).bounding_box() for part in ("h1", "#model"))
        top = title["y"] - 12
        clip = {"x": 0, "y": top, "width": WIDTH, "height": model["y"] + model["height"] + 10 - top}
        return Image.open(io.BytesIO(page.screenshot(clip=clip, full_page=True))).convert("RGB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        settings = Settings.model_construct(data_dir=Path(folder), workers=1, log_level="warning")
        with closing(open_database(settings)) as database, database.write() as connection:
            _, key = keys.create(connection, "admin")
        with serving(settings) as url:
            feed(url, key)
            picture = photograph(url, key)
    picture.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=2).save(Path(__file__).with_suffix(".png"), optimize=True)
