"""The weeks after an earthquake, in simulated modes with planted softening and loads."""

import pytest

from app.db.schema import to_us
from app.services.events import log
from app.services.events.trigger import Shock
from models.shaking.softening import NEGLIGIBLE, RECOVERED_S, most_softening, softened_spells
from tests.frames import frame_of
from tests.monitoring.conftest import Building
from tests.service_fixtures import START, at

FAINTLY_SOFT = [0.02] * 5


def shake(building, hour):
    start_us, peaks = to_us(START) + round(hour * 3600e6), dict.fromkeys(building.document["channels"], 2.0)
    structure = building.service.structure(building.api.name)
    with building.service.database.write() as connection:
        event_id = log.record(connection, structure.id, Shock(start_us, start_us + 20_000_000, peaks, start_us))
        log.update(connection, event_id, complete=True, handed_us=start_us, wanted_us=None, due_at=None)


def learned(building):
    fit = building.api.items("/baselines")[0]["fit"]
    return fit["windows"], fit["first"], fit["last"]


def test_a_baseline_grows_again_only_once_the_structure_has_recovered(service):
    building = Building(service, baseline=None)
    building.feed(range(0, 24, 4))
    shake(building, 22)
    assert building.feed(range(24, 52, 4), FAINTLY_SOFT)["state"] == "normal"
    assert learned(building) == (6, at(0), at(20 * 3600))
    building.feed(range(500, 528, 4))
    assert learned(building) == (12, at(0), at(520 * 3600))


def test_a_first_baseline_of_softened_windows_serves_only_until_there_are_others(service):
    building = Building(service, baseline={"windows": 6})
    shake(building, 0.5)
    assert building.feed(range(1, 9), FAINTLY_SOFT)["state"] == "normal"
    building.feed(range(500, 508))
    assert learned(building) == (7, at(500 * 3600), at(506 * 3600))


def test_a_load_that_passes_for_softening_is_not_weighed_as_nothing(building):
    building.feed(range(26))
    shake(building, 25.5)
    heavier = {name: 1.1 * kg for name, kg in building.document["masses"].items()}
    building.frame = frame_of(building.document | {"masses": heavier})
    report = building.feed(range(26, 34))
    assert report["state"] == "changed" and report["softening_allowed"] > 0.1
    assert building.api.items("/series/added_mass_kg")[-1]["time"] < report["time"]
    assert "an added load would look the same" in building.api.items("/alerts", kind="change")[0]["message"]


def test_a_spell_of_softening_ends_with_its_allowance_and_daily_shaking_does_not_prolong_it_for_ever():
    ((_, last_s),) = softened_spells([(0, 0.8), (1e7, 0.1)])
    assert most_softening(0.8, last_s) == pytest.approx(NEGLIGIBLE)
    assert softened_spells([(day * 86_400, 1) for day in range(90)]).tolist() == [[0, RECOVERED_S]]
