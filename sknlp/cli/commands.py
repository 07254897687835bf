"""The commands and their options. The library is imported only when one runs, so that help is quick."""

import sys
from contextlib import redirect_stdout
from enum import StrEnum
from pathlib import Path
from textwrap import shorten
from typing import Annotated, Any

import typer
from typer import Argument, Option

import sknlp
from sknlp.base.files import check_writable, replacing
from sknlp.cli.options import with_input_options, with_reading_options

_WIDEST_SETTING = 100
# What each task's files hold.

app = typer.Typer(
    help="Train, check, evaluate and run named-entity and sentiment models, in Chinese and English.",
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
    doccano = "doccano"
    label_studio = "label-studio"


ModelFile = Annotated[Path, Argument(help="A file from sknlp train or sknlp.save.", exists=True, dir_okay=False)]
_KINDS_OF_DATA = "a table, a column file, an annotation export or a brat folder"
Data = Annotated[list[Path], Argument(help=f"One or more, each {_KINDS_OF_DATA}.", exists=True)]
ModelOutput = Annotated[Path, Option("--output", "-o", help="The model file to write.", dir_okay=False)]
Vectors = Annotated[str | None, Option(help="A vector file, or a hub model's name or folder.")]
Settings = Annotated[
    list[str] | None, Option("--set", metavar="NAME=VALUE", help="Set a parameter, such as dropout=0.5.")
]
Seed = Annotated[int, Option(help="The seed of training and of the splits.", min=0)]
PatternFile = Annotated[
    Path | None,
    Option(
        help="For ner: names and /expressions/ that always match, under [LABEL] lines.", exists=True, dir_okay=False
    ),
]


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
    output: ModelOutput,
    dev: Annotated[
        Path | None, Option(help="Data to stop early and report on. By default a fifth is held out.", exists=True)
    ] = None,
    preset: Annotated[str | None, Option(help="cs224d for ner, or jospon for sentiment.")] = None,
    vectors: Vectors = None,
    contextual: Annotated[bool, Option("--contextual", help="Run the --vectors model as an encoder.")] = False,
    patterns: PatternFile = None,
    settings: Settings = None,
    grid: Annotated[
        list[str] | None, Option(metavar="NAME=A,B", help="Cross-validate values, such as hidden_sizes=64,128.")
    ] = None,
    seed: Seed = 0,
    *,
    files: Any,
) -> None:
    """Train a model, save it, and report on held-out data."""
    _check_output(output, *data, dev, patterns, vectors)
    if patterns and task != Task.ner:
        raise ValueError("--patterns is for ner.")
    from sknlp.cli.settings import build, read_grid
    from sknlp.ner.pattern_files import read_patterns
    from sknlp.report import trials

    always = read_patterns(patterns) if patterns else None
    labelled, held_out = _read(task, data, dev, files)
    estimator = build(task, seed, settings, vectors, contextual, preset)
    counts = trials.count_labels(estimator, labelled)
    # Reports of epochs and of the search are no results.
    with redirect_stdout(sys.stderr):
        model, evaluation = trials.train(estimator, labelled, held_out, read_grid(estimator, grid), always, seed, print)
    _save(model, output)
    evaluation.model_name, evaluation.data_name = str(output), str(dev or f"{', '.join(map(str, data))}, held out")
    print(f"{evaluation}\n\n{counts}")


@app.command()
@with_reading_options
def evaluate(
    model: ModelFile,
    data: Annotated[Path, Argument(help=f"{_KINDS_OF_DATA.capitalize()}.", exists=True)],
    as_json: Annotated[bool, Option("--json", help="Print the figures as JSON.")] = False,
    html: Annotated[Path | None, Option(help="Also write a report to this file.", dir_okay=False)] = None,
    patterns: PatternFile = None,
    *,
    files: Any,
) -> None:
    """Score a model on labelled data."""
    if html:
        _check_output(html, model, data, patterns)
    from sknlp import report
    from sknlp.output.annotations import to_json

    fitted = _load(model, patterns)
    X, y, *_ = _read(fitted.task, [data], None, files)[0]
    evaluation = report.evaluate(fitted, X, y, model_name=str(model), data_name=str(data))
    if html:
        with replacing(html) as temporary:
            temporary.write_text(evaluation.to_html(), encoding="utf-8", errors="replace")
    print(to_json(evaluation.to_dict()) if as_json else evaluation)


@app.command()
@with_input_options
def predict(
    model: ModelFile,
    file: Annotated[
        Path | None,
        Argument(
            help="Lines of text, a table or a column file. By default standard input, or a prompt.",
            exists=True,
            allow_dash=True,
        ),
    ] = None,
    output: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            help="Write your table, with predictions added, as .csv, .xlsx, .jsonl or .parquet.",
            dir_okay=False,
        ),
    ] = None,
    output_format: Annotated[Format | None, Option("--format", help="What to write; by default jsonl.")] = None,
    below: Annotated[
        float | None, Option(metavar="P", help="Keep only rows with a confidence under this.", min=0, max=1)
    ] = None,
    whole: Annotated[bool, Option("--whole", help="The input is one document.")] = False,
    tokens: Annotated[bool, Option("--tokens", help="The input is a column file, with or without tags.")] = False,
    patterns: PatternFile = None,
    *,
    files: Any,
) -> None:
    """Write one prediction for each input row, in order."""
    file = None if str(file) == "-" else file
    if output:
        _check_output(output, model, file or "/dev/stdin", patterns)
    from sknlp.cli.prediction import Request, choose_format, run

    request = Request(file, files, output, choose_format(output_format, output), tokens, whole, below)
    run(_load(model, patterns), request)


@app.command()
@with_reading_options
def check(
    task: Task,
    data: Data,
    as_json: Annotated[bool, Option("--json", help="Print one line of JSON for each doubted row.")] = False,
    top: Annotated[int | None, Option(help="How many rows to list; by default 20, or all as JSON.", min=1)] = None,
    vectors: Vectors = None,
    settings: Settings = None,
    seed: Seed = 0,
    *,
    files: Any,
) -> None:
    """List the rows whose labels are most likely wrong, by cross-validation."""
    from sknlp import report
    from sknlp.cli.settings import build
    from sknlp.output.annotations import to_json
    from sknlp.output.streams import write_json_lines

    X, y, places, _ = _read(task, data, None, files)[0]
    findings = report.check(build(task, seed, settings, vectors), X, y, places=places, random_state=seed)
    if not as_json:
        print(findings.to_text(top) if top else findings)
        return
    records = [
        doubt._asdict() | {"place": places[doubt.row]} | ({} if isinstance(X[0], str) else {"tokens": X[doubt.row]})
        for doubt in findings.doubts[:top]
    ]
    write_json_lines(sys.stdout, list(map(to_json, records)))


@app.command()
@with_reading_options
def distill(
    task: Task,
    unlabelled: Annotated[
        list[Path], Option(help="Text like that to come, in any file that predict reads.", exists=True)
    ],
    teacher: Annotated[
        str,
        Option(
            metavar="NAME_OR_MODEL",
            help="A model file, a fine-tuned hub model, a plain encoder to fit on DATA, or self for the fast model.",
        ),
    ],
    output: ModelOutput,
    data: Annotated[list[Path] | None, Argument(help=f"Labelled data, each {_KINDS_OF_DATA}.", exists=True)] = None,
    dev: Annotated[
        Path | None, Option(help="Labelled data to score on, which no model learns from.", exists=True)
    ] = None,
    labels: Annotated[
        list[str] | None, Option(metavar="OLD=NEW", help="Rename a label of the teacher, or drop it with OLD=.")
    ] = None,
    vectors: Vectors = None,
    settings: Settings = None,
    seed: Seed = 0,
    *,
    files: Any,
) -> None:
    """Train a fast model on a teacher's answers. --vectors and --set are for that student."""
    _check_output(output, *(data or ()), *unlabelled, dev, teacher, vectors)
    from sknlp.cli.settings import build, open_teacher, read_label_map
    from sknlp.io.description import Wanted
    from sknlp.io.readers import read_unlabelled
    from sknlp.models.base import Model
    from sknlp.report.trials import Course

    names = read_label_map(labels or ())
    labelled, held_out = _read(task, data or [], dev, files)
    parts = [
        read_unlabelled(path, Wanted(texts=True, tokens=task == Task.ner), files, _say_read) for path in unlabelled
    ]
    any_texts = any(isinstance(part[0], str) for part in parts)
    rows = [row for part in parts for row in (Model.texts(part) if any_texts else part)]
    estimator = build(task, seed, settings, vectors)
    course = Course(estimator, *open_teacher(teacher, task, bool(data), estimator, seed, names), print)
    with redirect_stdout(sys.stderr):
        student, table = course.run(rows, labelled, held_out, seed)
    _save(student, output)
    print(table)


@app.command()
def info(model: ModelFile) -> None:
    """Show a model's task, labels, settings, training size and format version."""
    from sknlp.models.base import steps_of
    from sknlp.persistence import format_version

    fitted = _load(model)
    for name, value in (fitted.facts() | {"Format version": format_version(model)}).items():
        print(f"{name}: {value}")
    for step in steps_of(fitted.estimator):
        print(f"\nSettings of {type(step).__name__}")
        for name, value in step.get_params(deep=False).items():
            print(f"  {name}={shorten(repr(value), _WIDEST_SETTING, placeholder='…')}")


@app.command()
def warm_up(model: ModelFile) -> None:
    """Compile all that a model's predictions need, and cache it on disk. Run this when an image is built."""
    sknlp.warm_up(sknlp.load(model))


def _read(task: str, paths: list[Path], dev: Path | None, files: Any) -> tuple[Any, Any]:
    """The labelled data of `paths`, joined, and that of `dev`; or None for either."""
    from sknlp.base.labelled import Labelled
    from sknlp.io.description import Wanted
    from sknlp.io.readers import read_corpus

    wanted = Wanted(spans=True, tags=True) if task == Task.ner else Wanted(labels=True)
    parts = read_corpus([*paths, dev] if dev else paths, wanted, files, _say_read)
    return Labelled.join(parts[: len(paths)]) if paths else None, parts[-1] if dev else None


def _say_read(summary: str) -> None:
    print(f"Read {summary}", file=sys.stderr)


def _load(path: Path, patterns: Path | None = None) -> Any:
    """A saved model behind the one interface, with any patterns in place of its own."""
    from sknlp.models.adapter import as_model
    from sknlp.ner.pattern_files import read_patterns

    always = read_patterns(patterns) if patterns else None
    model = as_model(sknlp.load(path))
    return model if always is None else model.with_patterns(always)


def _save(model: Any, path: Path) -> None:
    sknlp.save(model, path)
    print(f"Saved {path}", file=sys.stderr)


def _check_output(output: Path, *inputs: Path | str | None) -> None:
    """Fail before the work is done, not after."""
    if not output.absolute().parent.is_dir():
        raise ValueError(f"Cannot write {output}: there is no folder {output.parent}.")
    if output.is_file() and any(path and Path(path).exists() and output.samefile(path) for path in inputs):
        raise ValueError(f"{output} is also an input, and would be overwritten. Choose another name.")
    check_writable(output)
