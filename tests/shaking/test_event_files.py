"""`kingpost event`, and the files of strong-motion networks."""

import json
import zipfile
from datetime import UTC, datetime

import numpy as np
import pytest
from pymseed import MS3Record

from app.errors import FormatError
from app.formats.records import ReadOptions, read_record
from app.formats.structure import parse_structure
from tests.shaking.motions import RATE_HZ, earthquake, storey

GROUND = earthquake(peak_m_s2=4)
ROOF, DRIFT_M = storey(GROUND, 2)
START = datetime(2022, 12, 20, 10, 34, 1, 500_000, UTC)
FILE = {
    "name": "shed",
    "channels": {"1": {"ground": True}, "2": {}},
    "drifts": {"wall": {"upper": "2", "lower": "1", "height_m": 4}},
    "limits": {"cracks": {"series": "wall.peak", "above": 0.002}, "harm": {"series": "wall.peak", "above": 0.1}},
}


def rows(values, columns, style):
    return "".join(
        "".join(format(each, style) for each in values[at : at + columns]) + "\n"
        for at in range(0, len(values), columns)
    )


def csmip(number, values):
    """Large negative numbers touch, as they do in the agency's files."""
    spacing = "data equally spaced at  .010 sec, in"
    return (
        f"Corrected accelerogram   00001-A-22354.05       Chan {number:2}:  Tran       from\n"
        "00001-A-22354.05                 Start time: 12/20/22, 10:34: 1.5 UTC (GPS)\n"
        f"Chan {number:2}:  Tran                      Location: Roof\n"
        f"{len(values):6} points of accel {spacing} cm/sec2. (8f10.4)\n{rows(100 * values, 8, '10.4f')}"
        f"{len(values):6} points of veloc {spacing} cm/sec.  (8f10.6)\n{rows(0 * values, 8, '10.6f')}"
        f"/&  ----------  End of data for channel {number:2}  ----------\n"
    )


def cosmos(number, values, counts=False):
    reals = np.full(100, -999.0)
    reals[[21, 33, 41, 61]] = 0.3, 0.005, 1.25, 10  # µV a count, the recorder's step, V/g, and the series' step in ms.
    data = f"units=cm/sec2(04),Format=(1E15.6)\n{rows(100 * values, 1, '15.6E')}"
    if counts:
        data = f"units=counts (50),Format=(10I9)\n{rows(np.round(values / 9.80665 * 1.25 / 0.3e-6), 10, '9.0f')}"
    return (
        "Corrected acceleration    (Format v01.20 with 13 text lines)\n"
        "Rcrd start time:12/20/2022, 10:34:01.500 UTC (Q=5) RcrdId: 1\n"
        f"Sta Chan  {number}: 360 deg (Rcrdr Chan  7) Location:Roof\n"
        f" 100 Real-header values follow on  17 lines, Format= (6F13.6)\n{rows(reals, 6, '13.6f')}"
        '   1 Comment line(s) follow, each starting with a "|":\n| Made up\n'
        f"{len(values):8} acceleration pts, approx  70 secs, {data}End-of-data for Chan  {number} acceleration\n"
    )


def both(write):
    return write(1, GROUND) + write(2, ROOF)


@pytest.mark.parametrize(
    "text",
    [both(csmip), "\ufeff" + both(csmip).replace("\n", "  \r\n"), both(cosmos), both(lambda *one: cosmos(*one, True))],
    ids=["csmip", "csmip from windows", "cosmos", "cosmos in counts"],
)
def test_a_networks_file_gives_its_accelerations_rate_and_time(tmp_path, text):
    (tmp_path / "record").write_bytes(text.encode())
    record = read_record(tmp_path / "record")
    assert (record.channels, record.rate_hz, record.start) == (("1", "2"), RATE_HZ, START)
    np.testing.assert_allclose(record.samples, np.column_stack([GROUND, ROOF]), atol=1e-5)


@pytest.mark.parametrize("write", [csmip, cosmos])
def test_a_file_that_is_cut_short_damaged_or_doubled_is_refused(tmp_path, write):
    path, text = tmp_path / "record", write(1, GROUND)
    path.write_text(text[: text.index("\n", 40_000) - 3])
    with pytest.raises(FormatError, match="truncated: channel 1 has"):
        read_record(path)
    whole = read_record(path, options=ReadOptions(partial=True)).samples[:, 0]
    np.testing.assert_allclose(whole, GROUND[: len(whole)], atol=1e-5)
    lines = text.splitlines(keepends=True)
    unclear = [text, write(2, ROOF).replace(f" {len(ROOF)} ", " **** ")]
    for spoilt, cause in ((lines[:200] + lines[201:], "is not numbers"), (lines * 2, "2 times"), (unclear, "unclear")):
        path.write_text("".join(spoilt))
        with pytest.raises(FormatError, match=cause):
            read_record(path)


def test_the_command_gives_the_figures_of_an_agencys_archive(run, tmp_path):
    with zipfile.ZipFile(tmp_path / "station.zip", "w") as archive:
        for name, text in (("CHAN002.V2", csmip(2, ROOF)), ("CHAN001.V2", csmip(1, GROUND)), ("CHAN001.V3", "spectra")):
            archive.writestr(name, text)
    (tmp_path / "shed.json").write_text(json.dumps(FILE))
    arguments = ("event", tmp_path / "station.zip", "--structure", tmp_path / "shed.json")
    event = json.loads(run(*arguments, "--json").stdout)
    assert event["channels"]["1"]["peak_acceleration_m_s2"] == pytest.approx(4, rel=1e-3)
    assert event["drifts"]["wall"]["peak"] == pytest.approx(np.abs(DRIFT_M).max() / 4, rel=0.02)
    assert (event["drifts"]["wall"]["limit"], event["drifts"]["wall"]["level"]) == (0.002, "warning")
    assert list(event["spectra"]) == ["1"] and event["frequencies"][0]["method"] == "input-output"
    assert 25 < (datetime.fromisoformat(event["start"]) - START).total_seconds() < 30 and 15 < event["duration_s"] < 30
    assert "in wall, past its warning limit" in run(*arguments).stdout


def test_the_command_names_a_channel_that_the_record_lacks(run, tmp_path):
    (tmp_path / "record").write_text(csmip(1, GROUND))
    (tmp_path / "shed.json").write_text(json.dumps(FILE))
    assert (
        "Nothing was recorded on 2." in run("event", tmp_path / "record", "--structure", tmp_path / "shed.json").stdout
    )


def test_the_command_assumes_no_unit(run, tmp_path):
    np.save(path := tmp_path / "record.npy", GROUND[:, None] / 9.80665)
    refused = run("event", path, "--rate", "100")
    assert refused.exit_code == 2 and "give --unit" in refused.stderr
    event = json.loads(run("event", path, "--rate", "100", "--unit", "g", "--json").stdout)
    assert event["channels"]["1"]["peak_acceleration_m_s2"] == pytest.approx(4, rel=1e-3)


def stationxml(*epochs, prologue=""):
    channels = "".join(
        f'<Channel code="HNE" locationCode="" {dates}><Response><InstrumentSensitivity><Value>{gain}</Value>'
        "<InputUnits><Name>M/S**2</Name></InputUnits></InstrumentSensitivity></Response></Channel>"
        for dates, gain in epochs
    )
    return (
        f'{prologue}<FDSNStationXML xmlns="http://www.fdsn.org/xml/station/1"><Network code="XX">'
        f'<Station code="SHED">{channels}</Station></Network></FDSNStationXML>'
    )


@pytest.fixture
def counts(tmp_path):
    record = MS3Record()
    record.sourceid, record.samprate, record.starttime = "FDSN:XX_SHED__H_N_E", RATE_HZ, int(START.timestamp() * 1e9)
    (tmp_path / "counts.mseed").write_bytes(b"".join(record.generate(np.round(GROUND * 2e5).astype(np.int32), "i")))
    return tmp_path / "counts.mseed"


def test_counts_take_the_gain_of_their_own_time_from_stationxml(run, tmp_path, counts):
    (tmp_path / "shed.json").write_text(json.dumps({"name": "shed", "channels": {"HNE": {}}}))
    (gains := tmp_path / "station.xml").write_text(
        stationxml(('endDate="2020-01-01T00:00:00"', 4e5), ('startDate="2020-01-01T00:00:00.0000Z"', 2e5))
    )
    for more in ((), ("--structure", tmp_path / "shed.json")):
        assert "--stationxml" in run("event", counts, *more).stderr
        (found,) = json.loads(run("event", counts, *more, "--stationxml", gains, "--json").stdout)["channels"].values()
        assert found["peak_acceleration_m_s2"] == pytest.approx(4, rel=1e-3)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (stationxml(('endDate="2020-01-01T00:00:00"', 1)), "no sensitivities on 2022-12-20"),
        (stationxml(("", 1), ("", 2)), "2 sensitivities"),
        (stationxml(), "none of the channels"),
        (stationxml(("", "&a;"), prologue='<!DOCTYPE x [<!ENTITY a "1">]>'), "cannot be read"),
        (stationxml(("", 1))[:-9], "cannot be read"),
        ("<html/>", "not FDSN"),
    ],
    ids=["too early", "ambiguous", "empty", "entities", "cut short", "other"],
)
def test_stationxml_that_does_not_settle_the_gain_is_refused(run, tmp_path, counts, text, cause):
    (tmp_path / "station.xml").write_text(text)
    result = run("event", counts, "--stationxml", tmp_path / "station.xml")
    assert result.exit_code == 2 and cause in result.stderr


@pytest.mark.parametrize(
    ("channels", "cause"),
    [
        ({"1": {}}, "no accelerometer '2'"),
        ({"1": {}, "2": {"quantity": "strain"}}, "no accelerometer '2'"),
        ({"1": {"direction": [1, 0, 0]}, "2": {"direction": [0, 1, 0]}}, "same direction"),
    ],
)
def test_a_drift_needs_two_accelerometers_along_one_direction(channels, cause):
    with pytest.raises(FormatError, match=cause):
        parse_structure(FILE | {"channels": channels})
