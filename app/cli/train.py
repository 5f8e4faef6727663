import math
import shlex
import time
from pathlib import Path
from typing import Any

import click
import numpy as np
from tqdm import tqdm

from app.cli.estimate import evidence_source
from app.cli.options import EXISTING_FILE, NEW_FILE, echo_json, json_option
from app.formats.frame import build_frame
from app.formats.observations import read_observations
from app.formats.structure import read_structure
from models.errors import WeightsError
from models.inversion.reference import DamageModel
from models.learning import trainers
from models.learning.dbn.cases import cases_for
from models.learning.estimators import load
from models.learning.scores import measure
from models.learning.weights import Weights, shipped_path
from models.modal import Evidence
from models.simulation.structures import KINDS, LEFT_OUT
from models.structure.frame import assemble

METHOD = click.Choice(list(trainers.TRAINERS), case_sensitive=False)
SCORED_STRUCTURES = 5
MOST_WINDOWS = 200
# The methods that an option is for, where it is not for all.
ONLY_FOR: dict[str, tuple[str, ...]] = dict.fromkeys(("general", "actor", "agents"), ("policy",)) | {
    "start": ("policy", "maml")
}
ONLY_FOR |= dict.fromkeys(("samples", "noise", "uncertainty"), ("dbn", "ann"))


@click.command("train")
@click.argument("structure_file", metavar="[STRUCTURE]", type=EXISTING_FILE, required=False)
@click.option("--method", type=METHOD, default="policy", show_default=True)
@click.option("--output", type=NEW_FILE, help="By default NAME-METHOD.safetensors. A .json record goes beside it.")
@click.option("--general", is_flag=True, help="Train on random structures, for any structure, in place of STRUCTURE.")
@click.option("--observations", type=EXISTING_FILE, help="Measured windows to train on as well, oldest first.")
@click.option("--baseline", type=EXISTING_FILE, help="Their reference state. By default, the model.")
@click.option("--start", type=EXISTING_FILE, help="Weights to fine-tune. By default the policy's shipped ones.")
@click.option("--from-scratch", is_flag=True, help="Start from random weights.")
@click.option("--actor", type=click.Choice(["theory", "paper"]), default="theory", show_default=True)
@click.option("--agents", type=click.IntRange(1, 64), default=3, show_default=True)
@click.option("--samples", type=click.IntRange(1000, 2_000_000), help="For dbn and ann. By default 260,000.")
@click.option(
    "--noise", type=click.FloatRange(0, 0.2), help="In their shapes, as 0.02. By default as observed, or none."
)
@click.option("--uncertainty", type=click.FloatRange(0, 0.2), default=0.0, help="The scatter in their stiffness.")
@click.option("--rounds", type=click.IntRange(1, 100_000), help="How long to train. By default, as the method needs.")
@click.option("--tasks", type=click.IntRange(1, 10_000), default=25, show_default=True, help="For each case scored.")
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, show_default=True)
@click.option("--resume", is_flag=True, help="Go on from the checkpoint that the same command left when it stopped.")
@json_option
def command(structure_file: Path | None, method: str, output: Path | None, as_json: bool, **options: Any) -> None:
    """Train an estimator's weights, and score them on simulated tasks that they were not trained on."""
    _refuse_strays(method)
    if bool(structure_file) == options["general"]:
        raise click.UsageError("give either STRUCTURE or --general")
    output = _checked(output or Path(f"{structure_file.stem if structure_file else 'general'}-{method}.safetensors"))
    request, began = _request(structure_file, method, options), time.process_time()
    run = trainers.begin(method, request)
    _carry_out(run, output.with_suffix(".checkpoint"), options["resume"])
    weights, cpu_s = run.weights(), time.process_time() - began

    rng = np.random.default_rng(options["seed"])
    left_out = (DamageModel(assemble(KINDS[LEFT_OUT](rng))) for _ in range(SCORED_STRUCTURES))
    models = [request.model] if request.model else list(left_out)
    estimator, cases = load(method, models[0].frame, weights.to_bytes()), cases_for(weights, models[0].frame)
    scores = measure(models, estimator, options["tasks"], options["seed"], cases)
    record = {
        "command": _as_typed(),
        "started_from": request.start and request.start.version,
        "cpu_s": None if options["resume"] else round(cpu_s),
        "scored_on": f"{options['tasks']} simulated tasks a case, of "
        + (structure_file.name if structure_file else f"a kind of structure left out of training ({LEFT_OUT})"),
        "scores": scores,
    }
    weights.write(output, record | {"curves": run.curves})
    output.with_suffix(".checkpoint").unlink()
    if as_json:
        echo_json({"version": weights.version, "weights": str(output)} | record)
    else:
        _describe(f"{weights.version} is in {output}. Scores on {record['scored_on']}:", scores)


def _refuse_strays(method: str) -> None:
    context = click.get_current_context()
    for name, methods in ONLY_FOR.items():
        if method not in methods and context.get_parameter_source(name) is click.core.ParameterSource.COMMANDLINE:
            raise click.UsageError(f"--{name} is for {' and '.join(methods)}, not {method}")
        if isinstance(value := context.params[name], float) and math.isnan(value):
            raise click.UsageError(f"--{name} must be a number")


def _checked(output: Path) -> Path:
    """Refuse now what would otherwise fail, or overwrite another kind of file, after the training."""
    if output.suffix != ".safetensors":
        raise WeightsError(f"the output's name must end in .safetensors, and {output} does not")
    if not output.parent.is_dir():
        raise WeightsError(f"there is no folder {output.parent} to write the weights in")
    if output.with_suffix(".json").exists() and not output.exists():
        raise WeightsError(f"the record of {output} would overwrite {output.with_suffix('.json')}; choose another name")
    return output


def _request(structure_file: Path | None, method: str, options: dict[str, Any]) -> trainers.Request:
    if options["baseline"] and not options["observations"]:
        raise click.UsageError("--baseline is the reference for --observations, which is missing")
    if options["observations"] and not structure_file:
        raise click.UsageError("--observations needs the STRUCTURE that they were measured on")
    if options["start"] and options["from_scratch"]:
        raise click.UsageError("give either --start or --from-scratch")
    model, start = None, options["start"]
    evidence: list[Evidence] = []
    if structure_file:
        structure = read_structure(structure_file)
        model = DamageModel(build_frame(structure))
        if not model.components or not structure.modal_channels:
            raise WeightsError(f"{structure.name} needs both components and channels to be trained for")
        if options["observations"]:
            windows = read_observations(options["observations"], list(structure.modal_channels))
            windows = windows[:: math.ceil(len(windows) / MOST_WINDOWS) or 1]
            evidence = list(map(evidence_source(structure, options["baseline"]), windows))
        if method == "policy" and options["actor"] == "theory" and not options["from_scratch"]:
            start = start or shipped_path(method)
    choices = {name: options[name] for name in ("seed", "rounds", "actor", "agents", "samples", "noise", "uncertainty")}
    return trainers.Request(model, evidence, Weights.read(start) if start else None, **choices)


def _carry_out(run: trainers.Run, checkpoint: Path, resume: bool) -> None:
    if resume and not checkpoint.exists():
        raise WeightsError(f"there is no {checkpoint} to resume from")
    if resume:
        run.resume(checkpoint.read_bytes())
    elif checkpoint.exists():
        raise WeightsError(f"{checkpoint} holds an unfinished run: add --resume to go on with it, or delete it")
    with tqdm(total=run.rounds, initial=len(run.curves), unit="round") as progress:
        while len(run.curves) < run.rounds:
            row = run.advance()
            partial = checkpoint.with_suffix(".partial")
            partial.write_bytes(run.checkpoint())
            partial.replace(checkpoint)
            progress.set_postfix({name: value for name, value in row.items() if isinstance(value, float)}, False)
            progress.update()


def _as_typed() -> str:
    """The command that gives these weights again."""
    context, words = click.get_current_context(), ["kingpost", "train"]
    for parameter in context.command.params:
        name = str(parameter.name)
        if name != "resume" and context.get_parameter_source(name) is click.core.ParameterSource.COMMANDLINE:
            words += parameter.opts if isinstance(parameter, click.Option) else []
            words += [] if context.params[name] is True else [str(context.params[name])]
    return shlex.join(words)


def _describe(title: str, scores: list[dict[str, Any]]) -> None:
    click.echo(title)
    click.echo(f"  {'case':<14} {'method':<8} {'converged':>9} {'R²':>6} {'mean error':>10}")
    for row in scores:
        click.echo("  {case:<14} {method:<8} {converged:>9.0%} {r2:>6.2f} {mean_error:>10.4f}".format(**row))
