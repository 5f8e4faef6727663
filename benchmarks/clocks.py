"""The sample rate that is recovered from the stamps of simulated gateways. Frequencies are off by the same share.

python -m benchmarks.clocks [--gateways N]
"""

import argparse

import numpy as np

from app.services.identification import LARGEST_DOUBT
from app.services.samples import assembly
from app.services.samples.batch import Batch, Layout
from benchmarks.common import print_row
from tests.service.gateways import drawn
from tests.service.mast import ambient

LAYOUT = Layout(("a",), ("m/s2",), None, 100, False)


def trial(seed, duration_s):
    """Whether any sample was lost or moved, the error of the rate, and whether there would be an alert."""
    rng = np.random.default_rng(seed)
    gateway, values = drawn(rng, duration_s), ambient(duration_s, seed)[:, :1]
    batches = [Batch(LAYOUT, round(each.stamp_s * 1e6), values[each.rows]) for each in gateway.batches]
    record = assembly.for_analysis(batches, ["a"], -5_000_000, (duration_s + 20) * 1_000_000, 100)
    lost = not np.array_equal(record.samples[~np.isnan(record.samples)], values[:, 0])
    return lost, abs(record.rate_hz / gateway.rate_hz - 1), bool(record.doubt > LARGEST_DOUBT or record.wrong_rate_hz)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gateways", type=int, default=1000)
    gateways = parser.parse_args().gateways
    print_row(
        "stamps over, s", "lost samples", "alerts, %", "over 0.05% with no alert", "worst with none, %", header=True
    )
    for duration_s in (60, 300, 900):
        lost, errors, alerts = (
            np.array(each) for each in zip(*(trial(n, duration_s) for n in range(gateways)), strict=True)
        )
        silent = errors[~alerts]
        print_row(
            duration_s, int(lost.sum()), 100 * alerts.mean(), int((silent > LARGEST_DOUBT).sum()), 100 * silent.max()
        )
