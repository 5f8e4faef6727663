"""Fine-tune the shipped policy for one structure, and hold the trial that the service would.

python -m benchmarks.self_training [--example lanl-frame] [--frequencies-only]
"""

import argparse
import time
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.common import print_row
from benchmarks.sites import modelled
from models.learning import promotion, trainers
from models.learning.weights import Weights, shipped_path
from models.modal import Evidence, as_pooled
from models.simulation.tasks import MODE_COUNT, NOISE_LEVELS, observe
from models.structure.solver import solve


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--example", default="lanl-frame")
    parser.add_argument("--frequencies-only", action="store_true", help="as if no shapes were measured")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    model, rng, began = modelled(options.example), np.random.default_rng(options.seed), time.process_time()

    def measured():
        found = observe(model.frame, solve(model.frame, MODE_COUNT), NOISE_LEVELS["week"], rng)
        bare = replace(found, modes=tuple(replace(mode, shape=None) for mode in found.modes))
        return as_pooled(bare if options.frequencies_only else found)

    baseline, shipped = measured(), Weights.read(shipped_path("policy"))
    windows = [Evidence(measured(), baseline) for _ in range(16)]
    run = trainers.begin("policy", trainers.Request(model, windows[:12], shipped, options.seed))
    while len(run.curves) < run.rounds:
        run.advance()
    verdict = promotion.judge(run.weights(), shipped, model, windows[12:], options.seed)
    print_row("weights", *verdict.scores["candidate"], header=True)
    for name in ("candidate", "incumbent"):
        print_row(name, *verdict.scores[name].values())
    print(f"\n{'Promoted' if verdict.promoted else 'Rejected'}: {verdict.reason}.")
    print(f"{time.process_time() - began:.0f} CPU s")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
