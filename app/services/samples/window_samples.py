"""A window's batches, of whatever quantities and rates, as the arrays that each analysis needs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from app.formats.structure import Structure
from app.services.mode_shapes import Columns, leading
from app.services.samples import assembly
from app.services.samples.batch import Batch, Stamp
from app.services.samples.intervals import Interval


@dataclass(frozen=True)
class WindowSamples:
    """Rates are as the stamps show them.

    Attributes:
        lead: The channels that modes are identified from, and `accelerations` those of them that measure it.
        others: The other channels of the shapes, on the same clock.
        as_taken: Each gateway's channels, not resampled, since that would move their peaks.
        nominal_hz: The stated rate of the leading channels, and `doubt` how far theirs may be off, as a share.
        wrong_rates_hz: The shown and the stated rate of a gateway that is too far off for a clock's error. Its
            channels are not among those taken.
        is_timed: No channel of the shapes comes from such a gateway.
        lag: The part of `doubt` that comes of not knowing a slow clock from pauses.
    """

    lead: Columns
    accelerations: Columns
    others: list[Columns]
    as_taken: list[Columns]
    nominal_hz: float
    doubt: float
    wrong_rates_hz: tuple[float, float] | None
    is_timed: bool
    lag: float


def window_samples(
    file: Structure,
    batches: Sequence[Batch],
    period: Interval,
    usual_hz: float,
    surroundings: Callable[[], Sequence[Stamp]],
) -> WindowSamples:
    """`usual_hz` is the structure's rate when the window was cut."""
    rates = _rates(file, batches, usual_hz)
    modal = {name: rates[name] for name in file.modal_channels}
    lead = leading(file, modal, usual_hz)
    nominal_hz, alone = modal[lead[0]] if lead else usual_hz, len(set(modal.values())) < 2
    together, others, as_taken, wrong = {}, [], [], None
    for rate_hz in {nominal_hz, *rates.values()}:
        names = tuple(name for name in rates if rates[name] == rate_hz)
        streams = assembly.timed_streams([b for b in batches if b.layout.rate_hz == rate_hz], names, surroundings)
        in_shapes = [stream for stream in streams if not modal.keys().isdisjoint(stream.channels)]
        together[rate_hz] = record = assembly.on_one_clock(in_shapes, names, *period, rate_hz, alone)
        others.append(_columns(names, record).only([name for name in names if name in modal and name not in lead]))
        for stream in streams:
            is_all = alone and in_shapes and stream.channels == names
            own = record if is_all else assembly.on_one_clock([stream], stream.channels, *period, rate_hz)
            if own.wrong_rate_hz:
                wrong = wrong or (own.wrong_rate_hz, rate_hz)
            else:
                as_taken.append(_columns(stream.channels, own))
    first = _columns([name for name in rates if rates[name] == nominal_hz], together[nominal_hz]).only(lead)
    felt = first.only([name for name in lead if file.channels[name].quantity == "acceleration"])
    is_timed = not any(record.wrong_rate_hz for record in together.values())
    timing = together[nominal_hz]
    return WindowSamples(first, felt, others, as_taken, nominal_hz, timing.doubt, wrong, is_timed, timing.lag)


def _columns(channels: Sequence[str], record: assembly.Record) -> Columns:
    return Columns(tuple(channels), record.samples, record.rate_hz)


def _rates(file: Structure, batches: Sequence[Batch], usual_hz: float) -> dict[str, float]:
    """Each channel's nominal rate in the window, which is not the file's if that has been revised since."""
    layouts = dict.fromkeys(batch.layout for batch in batches)
    rates = {}
    for name, channel in file.channels.items():
        stated_hz = channel.sample_rate_hz or usual_hz
        sent = [each.rate_hz for each in layouts if name in each.channels]
        rates[name] = stated_hz if stated_hz in sent or not sent else sent[0]
    return rates
