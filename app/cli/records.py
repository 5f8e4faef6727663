"""The arguments of the commands that analyse one record."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click

from app.cli.options import EXISTING_FILE
from app.formats.records.matching import Hints
from app.formats.structure import read_structure

POSITIVE = click.FloatRange(min=0, min_open=True)

Command = Callable[..., Any]

channel_option = click.option(
    "--channel", "channels", multiple=True, metavar="NAME", help="Use this channel. May be repeated."
)


def record_options(structure_help: str) -> Callable[[Command], Command]:
    """Add them to a command, which receives `record_file`, `structure` or None, and `hints`."""
    options = (
        click.argument("record_file", metavar="RECORD", type=EXISTING_FILE),
        click.option("--structure", "structure_file", type=EXISTING_FILE, help=structure_help),
        click.option("--rate", type=POSITIVE, metavar="HZ", help="The sample rate, if the file states none."),
        click.option(
            "--map",
            "renamed",
            multiple=True,
            metavar="COLUMN=CHANNEL",
            help="The structure's name for a column. May be repeated.",
        ),
        click.option("--by-order", is_flag=True, help="Take the columns in the order of the structure's channels."),
    )

    def decorate(command: Command) -> Command:
        @wraps(command)
        def with_record(
            structure_file: Path | None, rate: float | None, renamed: tuple[str, ...], by_order: bool, **others: Any
        ) -> Any:
            structure = read_structure(structure_file) if structure_file else None
            if (renamed or by_order) and not (structure and structure.channels):
                raise click.UsageError("--map and --by-order need a --structure that lists channels")
            hints = Hints(rate, renamed=dict(pair.rpartition("=")[::2] for pair in renamed), by_order=by_order)
            return command(structure=structure, hints=hints, **others)

        decorated: Command = with_record
        for option in reversed(options):
            decorated = option(decorated)
        return decorated

    return decorate
