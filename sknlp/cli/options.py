"""The options that say how to read a file, declared once. A command takes them all as its argument `files`."""

import functools
import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Annotated, Any, Literal

from typer import Option

Command = Callable[..., None]


def _option(description: str, **settings: Any) -> Any:
    return Option(help=description, show_default=False, **settings)


@dataclass(frozen=True)
class FileOptions:
    """How to read files. Each field is an option, and a parameter of the same name in `sknlp.io`."""

    text_column: Annotated[
        list[str] | None,
        _option("The texts' column: a name, or a position from 0. Repeat it to join several.", metavar="<str>"),
    ] = None
    label_column: Annotated[
        list[str] | None,
        _option("The labels' column, likewise. Repeat it for a column for each label or aspect.", metavar="<str>"),
    ] = None
    aspect_column: Annotated[str | None, _option("The aspects' column, in a table with a row for each opinion.")] = None
    kind: Annotated[Literal["terms", "categories"] | None, _option("Which opinions to read, if a file has both.")] = (
        None
    )
    missing_labels: Annotated[
        Literal["skip", "keep"] | None, _option("Whether labels such as null mean none, or are classes.")
    ] = None
    multilabel: Annotated[str | None, _option("The string between several labels in one cell.")] = None
    label_case: Annotated[
        Literal["keep", "merge"] | None, _option("Whether labels that differ only by case are one class.")
    ] = None
    delimiter: Annotated[str | None, _option(r"The string between a table's cells; \t is a tab.")] = None
    header: Annotated[bool | None, _option("Whether a table starts with a header row.")] = None
    sheet: Annotated[str | None, _option("The sheet of a workbook.")] = None
    token_column: Annotated[
        str | None, _option("The tokens' position in a column file, from 0, or their JSON key.")
    ] = None
    tag_column: Annotated[str | None, _option("The tags' position in a column file, from 0, or their JSON key.")] = None
    tag_names: Annotated[
        str | None, _option("The tags that the numbers 0, 1, ... stand for.", metavar="O,B-PER,...")
    ] = None
    offset_unit: Annotated[
        Literal["codepoint", "utf16", "grapheme"] | None, _option("What an export's offsets count.")
    ] = None
    unannotated: Annotated[
        Literal["keep", "skip"] | None, _option("What to do with a long run of unlabelled texts at an export's end.")
    ] = None
    skip_invalid: Annotated[bool, Option("--skip-invalid", help="Skip and count the texts whose spans do not fit.")] = (
        False
    )
    encoding: Annotated[str | None, _option("The file's encoding, if it is not detected.")] = None


_OPTIONS = {field.name: field for field in fields(FileOptions)}
_INPUT_OPTIONS = ("text_column", "delimiter", "header", "sheet", "token_column", "encoding")
_PARAMETER = re.compile(rf"\b({'|'.join(_OPTIONS)})=(True|False|(?=(['\"\w\[-]?)))")


def _value(name: str, given: Any) -> Any:
    """What an option's text stands for."""
    if not given:
        return None if given == [] else given
    if isinstance(given, list):
        return [_value(name, item) for item in given]
    if name.endswith("_column") and given.removeprefix("-").isdecimal():
        return int(given)
    if name == "tag_names":
        # They may be pasted as a Python or JSON list.
        return [tag.strip(" '\"") for tag in given.strip("[]").split(",")]
    return "\t" if (name, given) == ("delimiter", r"\t") else given


def with_reading_options(command: Command) -> Command:
    """Replace a command's `files` parameter by every reading option."""
    return _with_options(command, tuple(_OPTIONS))


def with_input_options(command: Command) -> Command:
    """Replace a command's `files` parameter by the options that input without labels needs."""
    return _with_options(command, _INPUT_OPTIONS)


def _with_options(command: Command, names: tuple[str, ...]) -> Command:
    @functools.wraps(command)
    def run(*arguments: Any, **options: Any) -> None:
        from sknlp.io.description import Options

        files = Options(**{name: _value(name, options.pop(name)) for name in names})
        command(*arguments, files=files, **options)

    parameters = [own for own in inspect.signature(command).parameters.values() if own.name != "files"]
    parameters += [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=field.default, annotation=field.type)
        for name, field in _OPTIONS.items()
        if name in names
    ]
    # typer reads both of these.
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def as_options(message: str) -> str:
    """Rewrite ``text_column='a'`` as ``--text-column 'a'``, ``header=False`` as ``--no-header``, and so on."""

    def rewrite(found: re.Match[str]) -> str:
        name, flag, value_start = found.groups()
        return f"--{'no-' * (flag == 'False')}{name.replace('_', '-')}{' ' * bool(value_start)}"

    message = re.sub(r"labels=\{'?(.*?)'?: None\}", r"--labels '\1='", message).replace("to None to", "to nothing to")
    return _PARAMETER.sub(rewrite, re.sub(r"^labels\b|\blabels=", "--labels", message))
