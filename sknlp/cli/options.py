"""The options that say how to read a file, declared once. A command takes them all as its argument `files`."""

import functools
import re
from collections.abc import Callable
from inspect import Parameter, Signature, signature
from typing import Annotated, Any, Literal

from typer import Option

Command = Callable[..., None]


def _option(name: str, kind: Any, description: str, **settings: Any) -> Parameter:
    annotation = Annotated[kind | None, Option(help=description, show_default=False, **settings)]
    return Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def _columns(name: str, description: str) -> Parameter:
    return _option(name, list[str], description, metavar="<str>")


_SkipInvalid = Annotated[bool, Option("--skip-invalid", help="Skip and count the texts whose spans do not fit.")]
# Each is a parameter of the same name in `sknlp.io`.
_OPTIONS = [
    _columns("text_column", "The texts' column: a name, or a position from 0. Repeat it to join several."),
    _columns("label_column", "The labels' column, likewise. Repeat it for a column for each label or aspect."),
    _option("aspect_column", str, "The aspects' column, in a table with a row for each opinion."),
    _option("kind", Literal["terms", "categories"], "Which opinions to read, if a file has both."),
    _option("missing_labels", Literal["skip", "keep"], "Whether labels such as null mean none, or are classes."),
    _option("multilabel", str, "The string between several labels in one cell."),
    _option("label_case", Literal["keep", "merge"], "Whether labels that differ only by case are one class."),
    _option("delimiter", str, r"The string between a table's cells; \t is a tab."),
    _option("header", bool, "Whether a table starts with a header row."),
    _option("sheet", str, "The sheet of a workbook."),
    _option("token_column", str, "The tokens' position in a column file, from 0, or their JSON key."),
    _option("tag_column", str, "The tags' position in a column file, from 0, or their JSON key."),
    _option("tag_names", str, "The tags that the numbers 0, 1, ... stand for.", metavar="O,B-PER,..."),
    _option("offset_unit", Literal["codepoint", "utf16", "grapheme"], "What an export's offsets count."),
    _option(
        "unannotated", Literal["keep", "skip"], "What to do with a long run of unlabelled texts at an export's end."
    ),
    Parameter("skip_invalid", Parameter.KEYWORD_ONLY, default=False, annotation=_SkipInvalid),
    _option("encoding", str, "The file's encoding, if it is not detected."),
]
_NAMES = tuple(option.name for option in _OPTIONS)
_PARAMETER = re.compile(rf"\b({'|'.join(_NAMES)})=(True|False|(?=(['\"\w\[-]?)))")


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


def with_input_options(command: Command) -> Command:
    """Replace a command's `files` parameter by the options that input without labels needs."""
    return with_reading_options(command, ("text_column", "delimiter", "header", "sheet", "token_column", "encoding"))


def with_reading_options(command: Command, names: tuple[str, ...] = _NAMES) -> Command:
    """Replace a command's `files` parameter by reading options."""

    @functools.wraps(command)
    def run(*arguments: Any, **options: Any) -> None:
        from sknlp.io.description import Options

        files = Options(**{name: _value(name, options.pop(name)) for name in names})
        command(*arguments, files=files, **options)

    parameters = [own for own in signature(command).parameters.values() if own.name != "files"]
    parameters += [option for option in _OPTIONS if option.name in names]
    # typer reads both of these.
    run.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def as_options(message: str) -> str:
    """Rewrite ``text_column='a'`` as ``--text-column 'a'``, ``header=False`` as ``--no-header``, and so on."""

    def rewrite(found: re.Match[str]) -> str:
        name, flag, value_start = found.groups()
        return f"--{'no-' * (flag == 'False')}{name.replace('_', '-')}{' ' * bool(value_start)}"

    message = re.sub(r"labels=\{'?(.*?)'?: None\}", r"--labels '\1='", message).replace("to None to", "to nothing to")
    return _PARAMETER.sub(rewrite, re.sub(r"^labels\b|\blabels=", "--labels", message))
