import csv
import json
from pathlib import Path

import openpyxl
import pytest

import sknlp
from sknlp.io import read_conll
from sknlp.report import compare, suggest


def write_table(name, rows):
    with Path(name).open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)


@pytest.fixture
def texts(run, reviews, spanned):
    texts = [*reviews[0][:40], *spanned[0][:40]] * 2
    write_table("orders.csv", [("order", "text"), *enumerate(texts)])
    return texts


@pytest.mark.parametrize("name", ["sentiment", "ner"])
@pytest.mark.parametrize("form", ["jsonl", "csv", "doccano", "label-studio"])
def test_next_writes_what_suggest_chooses(run, files, texts, name, form):
    printed = run("predict", files / name, "orders.csv", "--next", 7, "--format", form)
    if form == "csv":
        written = [row[0] for row in csv.reader(printed.out.splitlines()[1:])]
    elif form == "label-studio":
        written = [task["data"]["text"] for task in json.loads(printed.out)]
    else:
        written = [json.loads(line)["text"] for line in printed.out.splitlines()]
    assert written == [texts[row] for row in suggest(sknlp.load(files / name), texts, 7)]
    assert "Wrote 7 of 160 rows" in printed.err


def test_next_keeps_the_other_cells_of_its_rows(run, files, texts, sentiment):
    run("predict", files / "sentiment", "orders.csv", "--next", 5, "-o", "next.xlsx")
    rows = list(openpyxl.load_workbook("next.xlsx").active.values)[1:]
    assert [int(row[0]) for row in rows] == suggest(sentiment, texts, 5)


def test_next_reads_and_writes_column_files(run, files, ner, tagged):
    run("predict", files / "ner", files / "tagged", "--tokens", "--next", 4, "-o", "next.conll")
    assert read_conll("next.conll")[0] == [tagged[0][row] for row in suggest(ner, tagged[0], 4)]


def test_next_on_standard_input_with_too_few_rows(run, files):
    printed = run("predict", files / "sentiment", "--next", 5, stdin=b"good\n\nGood!\nbad\n")
    assert len(printed.out.splitlines()) == 2 and "Wrote 2 of 4 rows" in printed.err
    assert "--next" in run("predict", files / "sentiment", "--next", 0, status=2).err


def test_compare(run, files, sentiment, reviews):
    X, y = reviews[0][:200], reviews[1][:200]
    old = sknlp.make_sentiment_pipeline(random_state=0).fit(X[:20], y[:20])
    sknlp.save(old, "old")
    write_table("test.csv", [("text", "label"), *zip(X, y, strict=True)])
    expected, arguments = compare(old, sentiment, X, y), ["compare", "old", files / "sentiment", "test.csv"]
    figures = json.loads(run(*arguments, "--json").out)
    assert figures["old"]["model"] == "old" and figures["fixed"] == expected.fixed
    assert (figures["difference"], *figures["interval"]) == (expected.difference, *expected.interval)
    printed = run(*arguments).out
    assert printed.startswith("The new model is better") and f"test.csv, line {expected.fixed[0] + 2}: " in printed
    assert "cannot be compared" in run("compare", files / "ner", "old", "test.csv", status=1).err
