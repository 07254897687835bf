import csv
import json

import pytest

import sknlp
from sknlp.datasets import load_opinions
from sknlp.io import read_opinions

TEXT = "The food was great but the service was terrible."


@pytest.fixture
def folder(miners, tmp_path):
    for kind, model in miners.items():
        sknlp.save(model, tmp_path / kind)
    with (tmp_path / "new.csv").open("w", encoding="utf-8", newline="") as file:
        rows = [(f"2026-0{1 + n % 2}-15", text) for n, text in enumerate([TEXT, "", *load_opinions("en")[0][:60]])]
        csv.writer(file).writerows([("day", "review"), *rows])


@pytest.mark.usefixtures("folder")
@pytest.mark.parametrize("kind", ["categories", "terms"])
@pytest.mark.parametrize("output", ["out.csv", "out.xlsx", "out.jsonl"])
def test_predictions_in_the_users_table_are_read_back(run, miners, kind, output):
    run("predict", kind, "new.csv", "-o", output)
    with pytest.warns(UserWarning, match="[Ss]kipped"):
        X, y = read_opinions(output)
    assert X[0] == TEXT and len(X) == 61 and miners[kind].score(X, y) == 1


@pytest.mark.usefixtures("folder")
@pytest.mark.filterwarnings("default::UserWarning")
@pytest.mark.parametrize("kind", ["categories", "terms"])
def test_the_loop_from_predictions_to_a_checked_model(run, kind):
    run("predict", kind, "new.csv", "--next", 40, "-o", "next.csv")
    assert "Opinion F1" in run("train", "opinions", "next.csv", "-o", "own", "--grid", "hidden_sizes=8,16").out
    assert json.loads(run("evaluate", kind, "next.csv", "--json", "--html", "page.html").out)["opinion_f1"] == 1
    assert json.loads(run("compare", kind, "own", "next.csv", "--json").out)["difference"] <= 0
    assert "Doubted rows among 40" in run("check", "opinions", "next.csv", "--set", "max_epochs=2").out
    assert "Task: opinions" in run("info", "own").out
    arguments = "--unlabelled", "new.csv", "--teacher", kind, "-o", "student"
    assert "Student and teacher agree" in run("distill", "opinions", *arguments).out
    assert "this model mines opinions" in run("predict", kind, "new.csv", "--format", "conll", status=1).err


@pytest.mark.usefixtures("folder")
def test_streams_name_aspects_and_polarities(run):
    record = json.loads(run("predict", "categories", stdin=TEXT.encode()).out)
    assert record["opinions"] == {"food": "positive", "service": "negative"}
    assert record["probabilities"].keys() == {"food", "service"}
    (row,) = csv.DictReader(run("predict", "categories", "--format", "csv", stdin=TEXT.encode()).out[1:].splitlines())
    assert {name: cell for name, cell in row.items() if cell} == {"text": TEXT, **record["opinions"]}
    terms = json.loads(run("predict", "terms", stdin=TEXT.encode()).out)["opinions"]
    assert [(term["text"], term["label"]) for term in terms] == list(record["opinions"].items())


@pytest.mark.usefixtures("folder")
def test_a_summary_by_month(run, tmp_path):
    printed = run("summarize", "categories", "new.csv", "--by", "day", "--html", "page.html")
    assert printed.out.startswith("61 texts") and "2026-02: 30 texts" in printed.out and "Read new.csv" in printed.err
    assert "2026-01" in (tmp_path / "page.html").read_text(encoding="utf-8")
    assert json.loads(run("summarize", "terms", "new.csv", "--json").out)["texts"] == 61
    assert "The input has ['day', 'review']" in run("summarize", "terms", "new.csv", "--by", "shop", status=1).err


@pytest.mark.usefixtures("folder")
@pytest.mark.parametrize("kind", ["categories", "terms"])
@pytest.mark.parametrize("tool", ["doccano", "label-studio"])
def test_accepted_pre_annotations_are_read_back(run, miners, tmp_path, kind, tool):
    written = run("predict", kind, "new.csv", "--next", 30, "--format", tool).out
    (tmp_path / "export.json").write_text(written.replace('"predictions"', '"annotations"'), encoding="utf-8")
    X, y = read_opinions("export.json")
    assert len(X) == 30 and miners[kind].score(X, y) == 1
