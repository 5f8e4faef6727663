from dataclasses import replace

import numpy as np
import pytest

from benchmarks.stay_records import resonances
from models.cables.force import LEAST_ODDS, estimate_force
from models.cables.numbering import number
from models.cables.peaks import Peaks
from models.cables.stay import Stay, frequency_ratios
from models.vibration.levels import centred, faded
from tests.levels.stays import STAYS, record_of, stated

EACH_STAY = pytest.mark.parametrize("stay", STAYS, ids=lambda stay: f"{stay['length_m']}m-{stay['ends']}")


def force_from(samples, stay, machines_hz=(), **changes):
    return estimate_force(faded(centred(samples), 100)[0], 100, Stay(**stated(stay) | changes), machines_hz)


def tones(frequencies_hz, seed=0):
    rng, count = np.random.default_rng(seed), len(frequencies_hz)
    return resonances(rng, frequencies_hz, np.full(count, 0.002), np.ones(count), 100, 900) + rng.normal(size=90_000)


@EACH_STAY
def test_the_even_harmonics_are_those_of_opensees(stay):
    """Sag leaves them alone."""
    known, numbers = Stay(**stated(stay)), np.array([2, 4])
    slenderness = known.length_m * np.sqrt(stay["force_n"] / known.bending_stiffness_nm2)
    string_hz = np.sqrt(stay["force_n"] / known.mass_kg_m) / (2 * known.length_m)
    expected = np.array(stay["frequencies_hz"])[numbers - 1]
    assert string_hz * frequency_ratios(numbers, slenderness, known.fixity) == pytest.approx(expected, rel=1e-3)


@EACH_STAY
@pytest.mark.parametrize("lowest", [1, 2])
def test_the_force_is_that_of_opensees_amid_deck_modes_with_or_without_the_fundamental(stay, lowest):
    guess = 1.6 * stay["bending_stiffness_nm2"]
    found = force_from(record_of(stay, lowest, lowest=lowest), stay, bending_stiffness_nm2=guess)
    assert found.force_n == pytest.approx(stay["force_n"], rel=0.01)
    assert found.force_low_n < stay["force_n"] < found.force_high_n < 1.05 * found.force_n
    assert found.sag_m == pytest.approx(stay["mass_kg_m"] * 9.81 * stay["length_m"] ** 2 / 8 / stay["force_n"], 0.01)


def test_the_bending_stiffness_is_measured_where_none_is_stated():
    found = force_from(record_of(STAYS[3], 0), STAYS[3], bending_stiffness_nm2=None)
    assert found.bending_stiffness_nm2 == pytest.approx(STAYS[3]["bending_stiffness_nm2"], rel=0.05)


@pytest.mark.parametrize("stay", STAYS[:2], ids=["pinned", "clamped"])
def test_the_interval_allows_for_ends_that_are_not_stated(stay):
    found = force_from(record_of(stay, 0), stay, ends=None)
    assert found.force_low_n < stay["force_n"] < found.force_high_n


def test_a_sensor_at_mid_length_hears_only_the_odd_harmonics_and_numbers_them_so():
    found = force_from(tones(STAYS[4]["frequencies_hz"][:14:2]), STAYS[4])
    assert list(found.harmonics) == [1, 3, 5, 7, 9, 11, 13]


@EACH_STAY
def test_even_harmonics_alone_are_not_taken_for_a_whole_row_at_four_times_the_force(stay):
    found = force_from(tones(stay["frequencies_hz"][1:16:2]), stay)
    assert isinstance(found, str) or found.force_n == pytest.approx(stay["force_n"], rel=0.01)


def test_the_recent_force_casts_doubt_on_another_numbering_but_does_not_hide_a_loss():
    stay = STAYS[4]
    own = tones(stay["frequencies_hz"][:8])
    assert isinstance(force_from(own, stay, bending_stiffness_nm2=None, recent_force_n=stay["force_n"] / 4), str)
    assert force_from(own, stay, recent_force_n=1.6 * stay["force_n"]).force_n == pytest.approx(stay["force_n"], 0.02)


def test_deck_modes_that_line_up_by_chance_do_not_overturn_the_recent_force():
    """The peaks of a simulated two-minute record. Only the second and third are the stay's, whose first is 1.283 Hz."""
    frequencies_hz = np.array([0.857, 2.565, 3.849, 4.229, 5.983, 9.456])
    peaks = Peaks(frequencies_hz, np.array([1.41, 0.55, 0.37, 0.44, 0.24, 0.24]) / 100, np.ones(6), np.full(6, 0.01))
    stay = Stay(100, 40, 1e5, "pinned")
    alone = number(peaks, stay)
    assert alone.string_hz == pytest.approx(0.853, rel=0.01) and alone.evidence > np.log(LEAST_ODDS)
    assert number(peaks, replace(stay, recent_force_n=40 * (200 * 1.283) ** 2)).evidence < np.log(LEAST_ODDS)


@pytest.mark.parametrize("left", [0.95, 0.7, 0.4, 0.25])
def test_a_sudden_loss_of_force_is_given_at_once(left):
    stay = STAYS[4]
    found = force_from(record_of(stay, 0), stay, recent_force_n=stay["force_n"] / left)
    assert found.force_n == pytest.approx(stay["force_n"], rel=0.01)


def test_a_long_faint_row_is_not_preferred_to_a_short_loud_one():
    own, rng = np.array(STAYS[4]["frequencies_hz"]), np.random.default_rng(0)
    loud = resonances(rng, own[[0, 1, 2, 5]], np.full(4, 0.002), np.full(4, 4.0), 100, 900)
    assert "two rows" in force_from(tones(0.834 * own[:14]) + loud, STAYS[4])


def test_two_rows_of_like_strength_give_no_force():
    own = np.array(STAYS[4]["frequencies_hz"][:10])
    assert "two rows" in force_from(tones(np.r_[own, 1.17 * own]), STAYS[4])


def test_footfall_and_a_machines_tones_are_not_taken_for_harmonics():
    rng, multiples = np.random.default_rng(0), np.arange(1, 5)
    footfall = resonances(rng, 1.93 * multiples, np.full(4, 0.012), np.ones(4), 100, 900)
    hum = np.sin(2 * np.pi * np.outer(np.arange(90_000) / 100, 2.471 * multiples)).sum(axis=1)
    for forced in (footfall, hum):
        assert isinstance(force_from(forced + 0.1 * rng.normal(size=90_000), STAYS[4]), str)


def test_a_stiffness_in_the_wrong_unit_does_not_bias_the_force():
    found = force_from(record_of(STAYS[1], 0), STAYS[1], bending_stiffness_nm2=110)
    assert found.force_n == pytest.approx(STAYS[1]["force_n"], rel=0.01)


def test_a_declared_machine_is_not_taken_for_the_stay():
    machine = 3.3 * np.arange(1, 9)
    found = force_from(tones(np.r_[STAYS[2]["frequencies_hz"][:6], machine]), STAYS[2], machine)
    assert found.force_n == pytest.approx(STAYS[2]["force_n"], rel=0.01)


@pytest.mark.parametrize(
    "frequencies_hz",
    [[], [2.83, 5.68], [0.9, 1.7, 2.2, 3.9, 4.4, 7.1, 9.6, 13.0], 1.4 * np.arange(1, 6) ** 2],
    ids=["noise", "two harmonics", "a deck", "a beam"],
)
def test_peaks_that_are_no_row_of_harmonics_give_no_force(frequencies_hz):
    assert isinstance(force_from(tones(frequencies_hz), STAYS[2]), str)
