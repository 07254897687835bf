r"""The file behind `--patterns`: under each `[LABEL]`, a name or a `/regular expression/` on each line.

# A comment starts with a hash and a space.
[PRODUCT]
Mate 60 Pro
[ORDER]
/ord-\d{6}/i
"""

import re
from pathlib import Path

from sknlp.base.files import read_text

Patterns = dict[str, list[str | re.Pattern[str]]]

_HEADING = re.compile(r"\[\s*([^\[\]]*[^\[\]\s])\s*\]")
_EXPRESSION = re.compile(r"/(.+)/([adgimsuxy]*)")
_FLAGS = {"i": re.IGNORECASE, "a": re.ASCII}


def read_patterns(path: Path) -> Patterns:
    patterns: Patterns = {}
    first_seen: dict[str, tuple[str, int]] = {}
    label = None
    for number, line in enumerate(map(str.strip, read_text(path).splitlines()), 1):
        place = f"{path}, line {number}"
        if not line or line.split()[0] == "#":
            continue
        if heading := _HEADING.fullmatch(line):
            label = heading[1]
            continue
        if label is None:
            raise ValueError(f"{place}: {line!r:.60} has no label. Put a line such as [PRODUCT] above it.")
        other, other_number = first_seen.setdefault(line, (label, number))
        if other != label:
            raise ValueError(
                f"{place}: {line!r:.60} is under [{label}] here, and under [{other}] in line {other_number}."
            )
        patterns.setdefault(label, []).append(_as_pattern(line, place))
    if not patterns:
        raise ValueError(f"{path} has no patterns: expected a line such as [PRODUCT], then a name on each line.")
    return patterns


def _as_pattern(line: str, place: str) -> str | re.Pattern[str]:
    if not (expression := _EXPRESSION.fullmatch(line)):
        return line
    if unknown := set(expression[2]) - _FLAGS.keys():
        raise ValueError(
            f"{place}: {line:.60} has the flag {min(unknown)!r}. The flags are i, to ignore case, and a, so that \\b, "
            "\\w and \\d know only ASCII. Every match is found without any."
        )
    try:
        return re.compile(expression[1], sum(_FLAGS[flag] for flag in set(expression[2])))
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"{place}: {line:.60} is no valid regular expression: {error}.") from None
