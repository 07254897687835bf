"""Every `python` and `console` block in the manual runs: a page's blocks in order, in one empty folder.

Each `output` block must appear in what the page prints.
"""

import doctest
import inspect
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import sknlp

ROOT = Path(__file__).parent.parent
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
MODULES = sknlp, sknlp.datasets, sknlp.io, sknlp.metrics, sknlp.nn, sknlp.report
NAMES = {name: getattr(module, name) for module in MODULES for name in module.__all__}
# Fetchers need a network, and the others are shown by the functions that return or use them.
WITH_EXAMPLES = [
    name
    for name, value in NAMES.items()
    if (inspect.isfunction(value) or name in sknlp.__all__) and not name.startswith("fetch_")
]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def loosely(text):
    """Scores differ from one machine to another, and so may the padding around them."""
    return " ".join(re.sub(r"\d+\.\d*", "0.0", text).split())


def anchors(page):
    prose = re.sub(r"(?ms)^```.*?^```", "", page.read_text(encoding="utf-8"))
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in re.findall(r"(?m)^#+ (.+)", prose)}


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "(?:python|console)")], ids=lambda page: page.name
)
def test_code_runs(page, tmp_path):
    code = "\n".join(blocks(page, "python"))
    if "sentence-transformers/" in code and not os.environ.get("SKNLP_TEST_HUB"):
        pytest.skip("downloads a model; set SKNLP_TEST_HUB=1")
    commands = [line[2:] for block in blocks(page, "console") for line in block.splitlines() if line.startswith("$ ")]
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "MPLBACKEND": "agg",
    }
    printed = ""
    for command in [sys.executable, "-c", code], *commands:
        done = subprocess.run(
            command,
            shell=isinstance(command, str),
            cwd=tmp_path,
            env=environment,
            capture_output=True,
            encoding="utf-8",
        )
        assert done.returncode == 0, done.stderr
        printed += done.stderr + done.stdout
    for shown in blocks(page, "output"):
        assert re.search(".*".join(map(re.escape, map(loosely, shown.split("...")))), loosely(printed)), printed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{path}#{anchor}"


@pytest.mark.parametrize("name", WITH_EXAMPLES)
def test_each_public_name_has_an_example_that_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runner = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE)
    example = doctest.DocTestParser().get_doctest(NAMES[name].__doc__, NAMES, name, None, 0)
    if "sentence-transformers/" in example.docstring and not os.environ.get("SKNLP_TEST_HUB"):
        pytest.skip("downloads a model; set SKNLP_TEST_HUB=1")
    runner.run(example)
    assert runner.tries and not runner.failures


def test_the_reference_names_everything_public():
    reference = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    names = set(NAMES) | {
        parameter for name in sknlp.__all__ for parameter in inspect.signature(getattr(sknlp, name)).parameters
    }
    assert sorted(name for name in names if not re.search(rf"\b{name}\b", reference)) == []
