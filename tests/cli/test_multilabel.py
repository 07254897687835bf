"""Several labels a text, in the report and in each command."""

import csv
import json
from itertools import product
from pathlib import Path

import pandas as pd
import pytest
from sklearn.metrics import f1_score
from sklearn.preprocessing import MultiLabelBinarizer

import sknlp
from sknlp.report import check, evaluate

PARTS = [
    {"tasty soup": ["food"], "cold rice": ["food"], "well": []},
    {"late courier": ["delivery"], "quick driver": ["delivery"], "hmm": []},
    {"too expensive": ["price"], "cheap": ["price"], "you know": [], "anyway": []},
    {"today": [], "again": [], "as ever": []},
]
X = [", ".join(parts) for parts in product(*PARTS)]
Y = [
    sorted(label for part, labels in zip(parts, PARTS, strict=True) for label in labels[part])
    for parts in product(*PARTS)
]


@pytest.mark.parametrize("form", ["lists", "matrix", "frame"])
def test_the_report_equals_scikit_learns_figures(form):
    binarizer = MultiLabelBinarizer().fit(Y)

    def shaped(lists):
        matrix = binarizer.transform(lists)
        return {"lists": lists, "matrix": matrix, "frame": pd.DataFrame(matrix, columns=binarizer.classes_)}[form]

    model = sknlp.make_sentiment_pipeline(random_state=0).fit(X, shaped(Y))
    changed = [labels[1:] if row % 3 else labels for row, labels in enumerate(Y)]
    predicted = binarizer.transform(model.predict(X)) if form == "lists" else model.predict(X)
    evaluation = evaluate(model, X, shaped(changed).iloc[:, ::-1] if form == "frame" else shaped(changed))
    figures, true = evaluation.to_dict(), binarizer.transform(changed)
    for average in "micro", "macro":
        assert 1 > figures[f"{average}_f1"] == pytest.approx(f1_score(true, predicted, average=average))
    commonest = [true.sum(axis=0) == true.sum(axis=0).max()] * len(X)
    assert figures["majority_baseline"] == pytest.approx(f1_score(true, commonest, average="micro"))
    assert "No label taken for" in evaluation.to_html() and "spurious" in str(evaluation)


def test_check_suggests_a_row_of_the_matrix():
    clean = MultiLabelBinarizer().fit_transform(Y)
    y = clean.copy()
    y[7, 0] = 1 - y[7, 0]
    worst = check(sknlp.make_sentiment_pipeline(random_state=0), X, y, folds=3).doubts[0]
    assert (worst.row, worst.label, worst.suggested) == (7, y[7].tolist(), clean[7].tolist())


def test_a_model_of_single_labels_refuses_several(sentiment):
    with pytest.raises(ValueError, match=r"Row 1 has the labels .* exactly one"):
        evaluate(sentiment, ["good", "so so"], [["positive"], ["positive", "negative"]])


def test_commands(run):
    records = [{"text": text, "label": labels} for text, labels in zip(X, Y, strict=True)]
    records[0]["label"] = ["delivery", "food"]
    Path("topics.jsonl").write_text("\n".join(map(json.dumps, records)), encoding="utf-8")
    assert run("train", "sentiment", "topics.jsonl", "-o", "model", "--grid", "dropout=0.1").out.startswith("Micro F1")
    assert json.loads(run("evaluate", "model", "topics.jsonl", "--json").out)["micro_f1"] > 0.95

    answers = list(map(json.loads, run("predict", "model", "topics.jsonl").out.splitlines()))
    assert [answer["label"] for answer in answers] == sknlp.load("model").predict(X).tolist()
    assert all(len(answer["probability"]) == len(answer["label"]) for answer in answers)
    run("predict", "model", "topics.jsonl", "-o", "out.csv")
    with Path("out.csv").open(encoding="utf-8-sig") as file:
        assert [row["predicted"] for row in csv.DictReader(file)] == ["|".join(answer["label"]) for answer in answers]

    worst = json.loads(run("check", "sentiment", "topics.jsonl", "--json", "--top", "1").out)
    assert (worst["text"], worst["label"], worst["suggested"]) == (X[0], ["delivery", "food"], Y[0])
