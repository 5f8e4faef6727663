"""The `identify` job: from a window's samples to its stored observation, and its levels."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
from sqlalchemy import Connection, Row, select

from app.db.core import observations as observation_rows
from app.db.core import windows
from app.db.schema import from_us
from app.formats.identification import diagnostics_json, report_json
from app.formats.levels import series_of_window
from app.formats.structure import Structure
from app.services import alerts, channel_alerts, events, fatigue, jobs, levels, modelling, observations, structures
from app.services.jobs import Job, LeaseLost
from app.services.mode_shapes import identify_all
from app.services.samples import layouts, storage
from app.services.samples.batch import Batch, Stamp
from app.services.samples.clock import FEWEST_SLIPS, LARGEST_DOUBT
from app.services.samples.window_samples import WindowSamples, window_samples
from app.services.series import recording, store
from app.services.structures import StoredStructure
from models.modal import Observation
from models.oma.identify import report_on

NOISE_WINDOWS = 24
FEWEST_NOISE_WINDOWS = 5
RATE_SUBJECT = "sample rate"
_SHAKEN: dict[str, Any] = {"flags": ["shaking"], "channels": {}}

SURROUNDINGS_US = 900_000_000
"""Long enough to give the rate to 0.02% from stamps every ten seconds that jitter by 50 ms."""


def run(job: Job) -> None:
    with job.database.read() as connection:
        structure = structures.get(connection, job.structure_id)
        window = connection.execute(select(windows).where(windows.c.id == int(job.subject))).first()
        if window is None:  # It has been voided, and its job with it.
            raise LeaseLost
        file, period, time = structure.file, (window.start_us, window.end_us), from_us(window.start_us)
        former = layouts.former_names(connection, structure)
        batches = storage.load(connection, structure.id, *period, (*file.channels, *former))
        usual_noise = _usual_noise(connection, structure, window)
        learned = events.learned_levels(connection, structure.id, window.start_us)
        recent_n = _recent_forces(connection, structure, window.start_us) if file.cables else {}
        is_shaken = events.shaken_during(connection, structure.id, period)
    if former:
        batches = [replace(batch, layout=batch.layout.renamed(former)) for batch in batches]
    surroundings = cache(partial(_surroundings, job, period, batches, former))
    samples = window_samples(file, batches, period, window.rate_hz, surroundings)
    felt = samples.accelerations
    peaks = events.peaks_of(felt.samples, felt.channels)
    shocks = events.shocks_in_window(
        job.settings, file, learned, period[0], felt.samples, felt.rate_hz, peaks, felt.channels
    )
    measured = levels.measure(file, samples.as_taken, recent_n)
    if is_shaken or shocks:  # The structure may not be the same before and after, and no sensor is at fault.
        observation, diagnostics = Observation(tuple(file.modal_channels), ()), _SHAKEN.copy()
    else:
        observation, diagnostics = identify_window(file, samples, usual_noise)
    with job.publish() as connection:
        if file.modal_channels or not observations.are_posted(connection, structure.id, time):
            diagnostics |= {"start": time, "end": from_us(window.end_us)}
            observation = replace(observation, time=time)
            observations.store_identified(connection, structure, window.id, observation, diagnostics, job.priority)
        _report_rate(connection, window, samples)
        _record_levels(connection, job, window, measured, diagnostics["channels"])
        events.learn(connection, window, peaks)
        for shock in shocks:
            events.record(connection, structure.id, shock)
        events.revisit(connection, structure.id, period)
        events.compare(connection, structure)
        latest = structures.get(connection, structure.id).file
        if latest.channels.keys() - file.channels.keys() or latest.cables.keys() - file.cables.keys():  # Renamed since?
            jobs.enqueue(connection, job.kind, structure.id, job.subject, priority=job.priority)


def _recent_forces(connection: Connection, structure: StoredStructure, before_us: int) -> dict[str, float]:
    cables = {f"{name}.force_n": name for name in structure.file.cables}
    found = store.latest(connection, structure.id, cables, before_us)
    return {cables[name]: float(np.median(values["value"])) for name, values in found.items() if len(values)}


def _record_levels(
    connection: Connection, job: Job, window: Row[Any], measured: levels.Measured, reports: dict[str, Any]
) -> None:
    """Against the limits as they are now, which a revision may have moved meanwhile."""
    structure = structures.get(connection, job.structure_id)
    values = {name: measured.values.get(name) for name in series_of_window(structure.file)}
    recording.record_at(connection, structure, from_us(window.start_us), values)
    fatigue.store(connection, structure, (window.start_us, window.end_us), measured.counts, job.id)
    channel_alerts.follow(connection, structure, window, measured, reports)


def _surroundings(
    job: Job, period: tuple[int, int], batches: Sequence[Batch], former: Mapping[str, str]
) -> list[Stamp]:
    reach_us = max(SURROUNDINGS_US, (FEWEST_SLIPS + 1) * max(batch.length_us for batch in batches))
    with job.database.read() as connection:
        stamps = storage.stamps(connection, job.structure_id, period[0] - reach_us, period[1] + reach_us)
    return [stamp._replace(layout=stamp.layout.renamed(former)) for stamp in stamps] if former else stamps


def identify_window(
    file: Structure, samples: WindowSamples, usual_noise: dict[str, float | None]
) -> tuple[Observation, dict[str, Any]]:
    lead, band_hz = samples.lead, modelling.band_hz(file)
    if not samples.is_timed:
        return Observation(tuple(file.modal_channels), ()), {"flags": ["wrong_rate"], "channels": {}}
    reports = {
        name: report_json(report_on(name, values))
        for record in samples.as_taken
        for name, values in zip(record.channels, record.samples.T, strict=True)
        if name not in lead.channels
    }
    if not lead.channels:
        return Observation((), ()), {"flags": [observations.LEVELS_ONLY], "channels": reports}
    found = identify_all(
        file,
        lead,
        samples.others,
        band_hz=band_hz and (band_hz[0], min(band_hz[1], lead.rate_hz / 2)),  # The window may date from a lower rate.
        harmonics_hz=file.harmonics_hz,
        usual_noise=[usual_noise[name] for name in lead.channels],
    )
    diagnostics: dict[str, Any] = diagnostics_json(found) | {"rate_hz": lead.rate_hz}
    for name, report in diagnostics["channels"].items():
        report["usual_noise"] = usual_noise[name]
    diagnostics["channels"] |= reports
    modes = found.observation.modes
    if samples.doubt > LARGEST_DOUBT:
        diagnostics["flags"] = [*diagnostics["flags"], "uncertain_rate"]
        stds_hz = (math.hypot(mode.frequency_std_hz or 0, samples.doubt * mode.frequency_hz) for mode in modes)
        modes = tuple(replace(mode, frequency_std_hz=std) for mode, std in zip(modes, stds_hz, strict=True))
    return replace(found.observation, modes=modes), diagnostics


def _usual_noise(connection: Connection, structure: StoredStructure, window: Row[Any]) -> dict[str, float | None]:
    """Each channel's median noise level over the windows before this one in which it was not noisy.

    Where those are too few, the level of the last window is carried on, so that a lasting fault never becomes usual.
    """
    time = observation_rows.c.time
    earlier = select(observation_rows.c.quality).where(
        observations.is_current(structure.id), time < from_us(window.start_us)
    )
    recent = [
        quality["channels"]
        for quality in connection.scalars(earlier.order_by(time.desc()).limit(NOISE_WINDOWS))
        if quality
    ]
    usual = {}
    for channel in structure.file.channels:
        reports = [each[channel] for each in recent if channel in each]
        quiet = [each["noise_level"] for each in reports if each["noise_level"] and "noisy" not in each["faults"]]
        before = reports[0].get("usual_noise") if reports else None
        usual[channel] = float(f"{np.median(quiet):.4g}") if len(quiet) >= FEWEST_NOISE_WINDOWS else before
    return usual


def _report_rate(connection: Connection, window: Row[Any], samples: WindowSamples) -> None:
    implied_hz, stated_hz = samples.wrong_rates_hz or (samples.lead.rate_hz, samples.nominal_hz)
    if samples.wrong_rates_hz:
        message = (
            f"The times of the batches imply {implied_hz:.4g} Hz, but sample_rate_hz is {stated_hz:g}. "
            "They give no modes or levels until these agree. A gateway that pauses between them should state rate_hz."
        )
    elif samples.lag:
        message = (
            f"The batches fall behind by {samples.lag:.2%}, and every frequency may be as far off. Either the gateway "
            "pauses between them, and should pad its pauses with missing samples, or its clock is slow, and "
            f"sample_rate_hz should be {stated_hz / (1 + samples.lag):.5g}. The samples do not show which."
        )
    elif samples.doubt > LARGEST_DOUBT:
        message = (
            f"The batches jitter, step or pause so that the sample rate, taken as {implied_hz:.5g} Hz, "
            f"and with it every frequency, may be {samples.doubt:.2%} off. Check the gateway's clock."
        )
    else:
        alerts.clear(connection, window.structure_id, "sensor", RATE_SUBJECT)
        return
    rates = {"implied_rate_hz": implied_hz, "sample_rate_hz": stated_hz}
    time = from_us(window.start_us)
    alerts.open(connection, window.structure_id, "sensor", RATE_SUBJECT, message, time=time, details=rates)
