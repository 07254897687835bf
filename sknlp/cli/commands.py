"""The commands and their options. The library is imported only when one runs, so that help is quick."""

import sys
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path
from textwrap import shorten
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

import sknlp
from sknlp.base.files import check_writable, replacing
from sknlp.cli.options import with_input_options, with_reading_options

_WIDEST_SETTING = 100
# What each task's files hold.
_WANTED = {"ner": ("spans", "tags"), "sentiment": ("labels",), "opinions": ("opinions",)}

app = typer.Typer(
    help="Train, check, evaluate and run models of entities, sentiment and opinions, in Chinese and English.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _file(description: str) -> Any:
    return Option(help=description, exists=True, dir_okay=False)


def _output(description: str) -> Any:
    return Option("--output", "-o", help=description, dir_okay=False)


Task = Literal["ner", "sentiment", "opinions"]
Format = Literal["jsonl", "csv", "conll", "doccano", "label-studio"]
ModelFile = Annotated[Path, Argument(help="A file from sknlp train or sknlp.save.", exists=True, dir_okay=False)]
_KINDS_OF_DATA = "a table, a column file, an annotation export or a brat folder"
Data = Annotated[list[Path], Argument(help=f"One or more, each {_KINDS_OF_DATA}.", exists=True)]
ModelOutput = Annotated[Path, _output("The model file to write.")]
Vectors = Annotated[str | None, Option(help="A vector file, or a hub model's name or folder.")]
Settings = Annotated[
    list[str] | None, Option("--set", metavar="NAME=VALUE", help="Set a parameter, such as dropout=0.5.")
]
Seed = Annotated[int, Option(help="The seed of training and of the splits.", min=0)]
PatternFile = Annotated[Path | None, _file("For ner: names and /expressions/ that always match, under [LABEL] lines.")]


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
    if patterns and task != "ner":
        raise ValueError("--patterns is for ner.")
    from sknlp.cli.settings import build, read_grid
    from sknlp.ner.patterns import read_patterns
    from sknlp.report import trials

    always = read_patterns(patterns) if patterns else None
    labelled, held_out = _read(task, data, dev, files)
    estimator = build(task, seed, settings, vectors, contextual, preset)
    counts = trials.count_labels(estimator, labelled)
    # Reports of epochs and of the search are no results.
    with redirect_stdout(sys.stderr):
        model, evaluation = trials.train(estimator, labelled, held_out, read_grid(estimator, grid), always, seed)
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
    _check_output(html, model, data, patterns)
    from sknlp.report import Evaluation

    fitted = _load(model, patterns)
    _show(Evaluation(fitted, _read_for(fitted, data, files), str(model), str(data)), as_json, html)


@app.command()
@with_reading_options
def compare(
    old: ModelFile,
    new: ModelFile,
    data: Annotated[Path, Argument(help=f"Data that neither has seen: {_KINDS_OF_DATA}.", exists=True)],
    as_json: Annotated[bool, Option("--json", help="Print the figures and all changed rows as JSON.")] = False,
    *,
    files: Any,
) -> None:
    """Tell whether a new model is really better than an old one."""
    from sknlp.report.evaluation import check_comparable, compare

    before, after = _load(old), _load(new)
    check_comparable(before, after)
    X, y, places, _ = _read_for(before, data, files)
    comparison = compare(before, after, X, y, places=places)
    comparison.old.model_name, comparison.new.model_name = str(old), str(new)
    _show(comparison, as_json)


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
        Path | None, _output("Write your table, with predictions added, as .csv, .xlsx, .jsonl or .parquet.")
    ] = None,
    output_format: Annotated[Format | None, Option("--format", help="What to write; by default jsonl.")] = None,
    below: Annotated[
        float | None, Option(metavar="P", help="Keep only rows with a confidence under this.", min=0, max=1)
    ] = None,
    next_: Annotated[
        int | None, Option("--next", metavar="N", help="Keep only the N rows most worth labelling, best first.", min=1)
    ] = None,
    whole: Annotated[bool, Option("--whole", help="The input is one document.")] = False,
    tokens: Annotated[bool, Option("--tokens", help="The input is a column file, with or without tags.")] = False,
    patterns: PatternFile = None,
    *,
    files: Any,
) -> None:
    """Write one prediction for each input row, in order."""
    file = None if str(file) == "-" else file
    _check_output(output, model, file or "/dev/stdin", patterns)
    from sknlp.cli.prediction import choose_format, run

    chosen_format = choose_format(output_format, output)
    run(_load(model, patterns), file, files, output, chosen_format, tokens=tokens, whole=whole, below=below, best=next_)


@app.command()
@with_input_options
def summarize(
    model: ModelFile,
    data: Annotated[Path, Argument(help="Lines of text, or a table.", exists=True)],
    by: Annotated[str | None, Option(metavar="COLUMN", help="Also split by this column; dates by month.")] = None,
    html: Annotated[Path | None, Option(help="Also write a page to this file.", dir_okay=False)] = None,
    as_json: Annotated[bool, Option("--json", help="Print all counts and quotes as JSON.")] = False,
    top: Annotated[int, Option(help="How many aspects, classes or entities to show.", min=1)] = 20,
    *,
    files: Any,
) -> None:
    """Count what unlabelled texts say: aspects by polarity, classes or entities."""
    _check_output(html, model, data)
    from sknlp.io.description import Wanted
    from sknlp.io.readers import open_rows
    from sknlp.report.summary import summary_of

    fitted = _load(model)
    with open_rows(data, Wanted(texts=True, tokens=fitted.takes_column_files), files) as (description, table):
        pairs = ((row.text, None) for row in table.rows) if by is None else table.with_cells(by)
        summary = summary_of(fitted, pairs, has_groups=by is not None)
    _say_read(description.summary(summary.n_texts))
    _show(summary, as_json, html, top)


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
    from sknlp.io.records import to_json
    from sknlp.output import write_json_lines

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
    descriptions: Annotated[
        Path | None,
        _file('For sentiment, with an encoder as the teacher: a JSON file of {"class": "a few words about it"}.'),
    ] = None,
    vectors: Vectors = None,
    settings: Settings = None,
    seed: Seed = 0,
    *,
    files: Any,
) -> None:
    """Train a fast model on a teacher's answers. --vectors and --set are for that student."""
    _check_output(output, *(data or ()), *unlabelled, dev, teacher, descriptions, vectors)
    if descriptions and task != "sentiment":
        raise ValueError("--descriptions is for sentiment, or any other classes of whole texts.")
    if descriptions and labels:
        raise ValueError(f"With --descriptions there is nothing for --labels to rename: edit {descriptions}.")
    from sknlp.cli.settings import build, described_teacher, open_teacher, read_label_map
    from sknlp.io.description import Wanted
    from sknlp.io.readers import read_unlabelled
    from sknlp.models.base import Model
    from sknlp.report.trials import Course

    names = read_label_map(labels or ())
    labelled, held_out = _read(task, data or [], dev, files)
    parts = [read_unlabelled(path, Wanted(texts=True, tokens=task == "ner"), files, _say_read) for path in unlabelled]
    any_texts = any(isinstance(part[0], str) for part in parts)
    rows = [row for part in parts for row in (Model.texts(part) if any_texts else part)]
    estimator = build(task, seed, settings, vectors)
    if descriptions:
        course = Course(estimator, *described_teacher(teacher, descriptions, labelled))
    else:
        course = Course(estimator, *open_teacher(teacher, task, bool(data), estimator, seed, names))
    with redirect_stdout(sys.stderr):
        student, table = course.run(rows, labelled, held_out, seed)
    _save(student, output)
    print(table)


@app.command()
def info(model: ModelFile) -> None:
    """Show a model's task, labels, settings, training size and format version."""
    from sknlp.models.estimators import steps_of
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

    wanted = Wanted(**dict.fromkeys(_WANTED[task], True))
    parts = read_corpus([*paths, dev] if dev else paths, wanted, files, _say_read)
    return Labelled.join(parts[: len(paths)]) if paths else None, parts[-1] if dev else None


def _read_for(model: Any, path: Path, files: Any) -> Any:
    """Labelled data to score a model on. Of a file with both kinds of opinions, the model's own kind is read."""
    if model.task == "opinions":
        files = replace(files, kind=files.kind or ("terms" if model.has_spans else "categories"))
    return _read(model.task, [path], None, files)[0]


def _show(report: Any, as_json: bool, html: Path | None = None, top: int | None = None) -> None:
    """Print a report, and write its page. Of a summary, both show the first `top` subjects."""
    from sknlp.io.records import to_json

    if html:
        with replacing(html) as temporary:
            temporary.write_text(report.to_html(top) if top else report.to_html(), encoding="utf-8", errors="replace")
    print(to_json(report.to_dict()) if as_json else report.to_text(top) if top else report)


def _say_read(summary: str) -> None:
    print(f"Read {summary}", file=sys.stderr)


def _load(path: Path, patterns: Path | None = None) -> Any:
    """A saved model behind the one interface, with any patterns in place of its own."""
    from sknlp.models.adapter import as_model
    from sknlp.ner.patterns import read_patterns

    always = read_patterns(patterns) if patterns else None
    model = as_model(sknlp.load(path))
    return model if always is None else model.with_patterns(always)


def _save(model: Any, path: Path) -> None:
    sknlp.save(model, path)
    print(f"Saved {path}", file=sys.stderr)


def _check_output(output: Path | None, *inputs: Path | str | None) -> None:
    """Fail before the work is done, not after."""
    if output is None:
        return
    if not output.absolute().parent.is_dir():
        raise ValueError(f"Cannot write {output}: there is no folder {output.parent}.")
    if output.is_file() and any(path and Path(path).exists() and output.samefile(path) for path in inputs):
        raise ValueError(f"{output} is also an input, and would be overwritten. Choose another name.")
    check_writable(output)
