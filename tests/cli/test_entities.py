"""Patterns, nested entities and unknown tags in the commands."""

import json
from itertools import product
from pathlib import Path

import pytest

import sknlp
from sknlp.io import write_conll

PATTERNS = "# Ours\n\n[PRODUCT]\nMate 60 Pro\n#MeToo\n[ ORDER ]\n  /ord-\\d{6}/i\n"
TEXT = b"my Mate 60 Pro is ORD-123456\n"


def found(printed):
    return [(entity["text"], entity["label"], entity["score"]) for entity in json.loads(printed.out)["entities"]]


@pytest.mark.parametrize("data", ["tagged", "doccano.jsonl"])
def test_patterns_are_saved_by_train_and_replaced_by_predict(run, files, data):
    Path("patterns.txt").write_text(PATTERNS.replace("\n", "\r\n"), encoding="utf-8-sig")
    Path("other.txt").write_text("[CODE]\n/\\d{6}/\n", encoding="utf-8")
    run("train", "ner", files / data, "-o", "model", "--patterns", "patterns.txt", "--set", "max_epochs=1")
    assert {("Mate 60 Pro", "PRODUCT", 1), ("ORD-123456", "ORDER", 1)} <= set(
        found(run("predict", "model", stdin=TEXT))
    )
    assert "Patterns: 2 for PRODUCT, 1 for ORDER" in run("info", "model").out
    replaced = found(run("predict", "model", "--patterns", "other.txt", stdin=TEXT))
    assert ("123456", "CODE", 1) in replaced and "PRODUCT" not in str(replaced)


def test_patterns_reach_column_files(run, files):
    Path("patterns.txt").write_text("[PRODUCT]\nMate 60 Pro\n[CODE]\n/(?<=x)yz/\n", encoding="utf-8")
    tokens, tags = ["in", "Mate", "60", "Pro"], ["O", "B-PRODUCT", "I-PRODUCT", "I-PRODUCT"]
    write_conll("test.conll", [tokens], [tags])
    options = ["--patterns", "patterns.txt"]
    assert json.loads(run("predict", files / "ner", "test.conll", *options).out)["tags"] == tags
    assert json.loads(run("evaluate", files / "ner", "test.conll", "--json", *options).out)["entity_f1"] == 1
    assert "x\tO\nyz\tB-CODE\n" in run("predict", files / "ner", "--format", "conll", *options, stdin=b"in xyz").out


@pytest.mark.parametrize(
    ("model", "patterns", "message"),
    [
        ("ner", "Oslo\n", "line 1: 'Oslo' has no label"),
        ("ner", "[A]\n/(/\n", "line 2: /(/ is no valid regular expression"),
        ("ner", "[A]\nOslo\n[B]\nOslo\n", "line 4: 'Oslo' is under [B] here, and under [A] in line 2"),
        ("ner", "[A]\n", "has no patterns"),
        ("sentiment", PATTERNS, "classifies texts"),
    ],
)
def test_faulty_patterns(run, files, model, patterns, message):
    Path("patterns.txt").write_text(patterns, encoding="utf-8")
    assert message in run("predict", files / model, "--patterns", "patterns.txt", status=1).err


def test_nested_entities(run):
    records = []
    for verb, body, city in product(
        ["saw", "left", "joined", "sued"], ["Bank", "Port", "Zoo"], ["Oslo", "Rome", "Lima"]
    ):
        text = f"we {verb} {body} of {city}"
        spans = [[text.index(body), len(text), "ORG"], [text.index(city), len(text), "LOC"]]
        records.append(json.dumps({"text": text, "label": spans}))
    Path("nested.jsonl").write_text("\n".join(records), encoding="utf-8")
    assert run("train", "ner", "nested.jsonl", "-o", "model").out.startswith("Entity F1 1.0000")
    assert {"Task: ner, with nested entities", "Labels: LOC, ORG"} <= set(run("info", "model").out.splitlines())
    stdin = b"we saw Bank of Oslo"
    assert [entity[:2] for entity in found(run("predict", "model", stdin=stdin))] == [
        ("Bank of Oslo", "ORG"),
        ("Oslo", "LOC"),
    ]
    assert len(json.loads(run("predict", "model", "--format", "doccano", stdin=stdin).out)["label"]) == 2
    assert "cannot hold" in run("predict", "model", "--format", "conll", stdin=stdin, status=1).err
    assert "cannot hold" in run("predict", "model", "--tokens", stdin=stdin.replace(b" ", b"\n"), status=1).err

    page = sknlp.report.evaluate(sknlp.load("model"), [stdin.decode()], [[(7, 19, "ORG")]]).to_html()
    assert "Oslo: no entity → LOC" in page and page.count("<mark") == 3


def test_unknown_tags_in_a_column_file(run, files):
    Path("half.conll").write_text("in\tO\nLondon\tB-LOC\n\nin\tO\nLondon\t?\n", encoding="utf-8")
    figures = json.loads(run("evaluate", files / "ner", "half.conll", "--json").out)
    assert figures["entity_f1"] == 1 and figures["scores"]["LOC"]["support"] == 1
