"""A wrong gain in a building of which only the first mode is seen."""

import pytest

from tests.monitoring.conftest import Building


def first_mode(windows, roof_gain=1.0):
    for window in windows:
        del window["modes"][1:]
        window["modes"][0]["shape"]["floor-5"] *= roof_gain
    return windows


@pytest.fixture
def watched(service):
    building = Building(service)
    building.post(first_mode(building.observations(range(40))))
    return building


def test_a_wrong_gain_that_looks_like_a_loss_is_not_called_damage(watched):
    report = watched.post(first_mode(watched.observations(range(40, 60)), roof_gain=1.15))
    assert (report["state"], report["called"], watched.alerts()) == ("unexplained", [], [("change", "modes")])
    assert "floor-5 reading 1.1" in watched.api.items("/alerts")[0]["message"]


def test_the_loss_that_it_looks_like_is_called_since_it_moves_the_frequency(watched):
    report = watched.post(first_mode(watched.observations(range(40, 60), (0, 0, 0, 0, 0.65))))
    assert report["called"] == ["storey-5"]


def test_gains_that_go_wrong_after_a_loss_neither_add_a_damage_alert_nor_end_one(watched):
    loss = (0, 0.4, 0, 0, 0)
    watched.post(first_mode(watched.observations(range(40, 60), loss)))
    before = [each for each in watched.alerts() if each[0] == "damage"]
    report = watched.post(first_mode(watched.observations(range(60, 110), loss), roof_gain=1.15))
    assert set(report["called"]) <= {"storey-2"}
    assert [each for each in watched.alerts() if each[0] == "damage"] == before == [("damage", "storey-2")]
