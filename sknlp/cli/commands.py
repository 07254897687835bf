"""The commands and their options. The library is imported only when one runs, so that help is quick."""

import json
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import sknlp
from sknlp.base.files import replacing
from sknlp.cli.data import Reading, with_input_options, with_reading_options

app = typer.Typer(
    help="Train, evaluate and run named-entity and sentiment models, in Chinese and English.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


class Task(StrEnum):
    ner = "ner"
    sentiment = "sentiment"


class Format(StrEnum):
    jsonl = "jsonl"
    csv = "csv"
    conll = "conll"


Model = Annotated[Path, Argument(help="A file from sknlp train or sknlp.save.", exists=True, dir_okay=False)]
Data = Annotated[Path, Argument(help="A table, a column file or an annotation export.", exists=True, dir_okay=False)]


@app.callback(invoke_without_command=True)
def start(
    context: typer.Context, version: Annotated[bool, Option("--version", help="Show the version.")] = False
) -> None:
    if version:
        print(sknlp.__version__)
        raise typer.Exit
    if context.invoked_subcommand is None:
        print(context.get_help())


@app.command()
@with_reading_options
def train(
    task: Task,
    data: Data,
    output: Annotated[Path, Option("--output", "-o", help="The model file to write.", dir_okay=False)],
    dev: Annotated[
        Path | None,
        Option(help="Data to stop early and report on. By default a fifth is held out.", exists=True, dir_okay=False),
    ] = None,
    preset: Annotated[str | None, Option(help="cs224d for ner, or jospon for sentiment.")] = None,
    vectors: Annotated[str | None, Option(help="A vector file, or a hub model's name or folder.")] = None,
    contextual: Annotated[bool, Option("--contextual", help="Run the --vectors model as an encoder.")] = False,
    settings: Annotated[
        list[str] | None, Option("--set", metavar="NAME=VALUE", help="Set a parameter, such as dropout=0.5.")
    ] = None,
    grid: Annotated[
        list[str] | None, Option(metavar="NAME=A,B", help="Cross-validate values, such as hidden_sizes=64,128.")
    ] = None,
    seed: Annotated[int, Option(help="The seed of training and of the held-out split.", min=0)] = 0,
    *,
    reading: Reading,
) -> None:
    """Train a model, save it, and report on held-out data."""
    from sknlp.cli.training import build, run

    _check_output(output, data, dev, Path(vectors) if vectors else None)
    labelled, held_out = (path and reading.labelled(path, task == Task.ner)[:2] for path in (data, dev))
    assert labelled
    pipeline, choices = build(task == Task.ner, preset, vectors, contextual, settings or [], grid or [], seed)
    model, evaluation = run(pipeline, choices, labelled, held_out or None, seed)
    sknlp.save(model, output)
    print(f"Saved {output}", file=sys.stderr)
    print(evaluation)


@app.command()
@with_reading_options
def evaluate(
    model: Model,
    data: Data,
    as_json: Annotated[bool, Option("--json", help="Print the figures as JSON.")] = False,
    html: Annotated[Path | None, Option(help="Also write a report to this file.", dir_okay=False)] = None,
    *,
    reading: Reading,
) -> None:
    """Score a model on labelled data."""
    from sknlp import report
    from sknlp.report.unwrapping import as_recognizer

    if html:
        _check_output(html, model, data)
    fitted = sknlp.load(model)
    evaluation = report.evaluate(fitted, *reading.labelled(data, as_recognizer(fitted) is not None)[:2])
    if html:
        with replacing(html) as temporary:
            temporary.write_text(evaluation.to_html(), encoding="utf-8", errors="replace")
    print(json.dumps(evaluation.to_dict(), ensure_ascii=False) if as_json else evaluation)


@app.command()
@with_input_options
def predict(
    model: Model,
    file: Annotated[
        Path | None,
        Argument(
            help="Lines of text, a table or a column file. By default standard input, or a prompt.",
            exists=True,
            dir_okay=False,
            allow_dash=True,
        ),
    ] = None,
    output_format: Annotated[Format, Option("--format", help="What to write.")] = Format.jsonl,
    tokens: Annotated[bool, Option("--tokens", help="The input is a column file, with or without tags.")] = False,
    *,
    reading: Reading,
) -> None:
    """Write one prediction for each input row, in order."""
    from sknlp.cli.prediction import run

    run(sknlp.load(model), None if str(file) == "-" else file, reading, output_format.value, tokens)


def _check_output(output: Path, *inputs: Path | None) -> None:
    """Fail before the work is done, not after."""
    if not output.absolute().parent.is_dir():
        raise ValueError(f"Cannot write {output}: there is no folder {output.parent}.")
    if output.exists() and any(path and path.exists() and output.samefile(path) for path in inputs):
        raise ValueError(f"{output} is also an input, and would be overwritten. Choose another name.")
