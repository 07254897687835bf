"""Every public corpus, against a plain reading that knows the file's exact layout."""

import csv
import io
import os
import zipfile
from contextlib import nullcontext
from pathlib import Path

import pytest

from sknlp.datasets import fetch_goemotions
from sknlp.io import read_conll, read_spans, read_table


def load(name):
    path = Path(os.environ.get("SKNLP_DATA", "")) / name
    if not os.environ.get("SKNLP_DATA") or not path.exists():
        pytest.skip(f"SKNLP_DATA does not hold {name}")
    if path.suffix != ".zip":
        return path, path.read_bytes().decode()
    with zipfile.ZipFile(path) as archive:
        return path, archive.read(archive.namelist()[0]).decode()


@pytest.mark.parametrize(
    "name",
    [
        *(f"conll2003/eng.{part}" for part in ("train", "testa", "testb")),
        *(f"cs224d/{part}" for part in ("train", "dev", "test.masked")),
        *(f"resume/{part}.char.bmes" for part in ("train", "dev", "test")),
        *(f"uner_zh/zh_gsd-ud-{part}.iob2" for part in ("train", "dev", "test")),
        "msra/dh_msra.zip",
    ],
)
def test_column_corpora(name):
    path, text = load(name)
    token, tag, ignored = (1, 2, "#") if name.startswith("uner") else (0, -1, "-DOCSTART-")
    X, y = [], []
    for block in text.split("\n\n"):
        lines = [line for line in block.split("\n") if line and not line.startswith(ignored)]
        if rows := [line.split("\t" if "\t" in line else " ") for line in lines]:
            X.append([row[token] for row in rows])
            y.append([row[tag] for row in rows])
    assert read_conll(path) == (X, y)


@pytest.mark.parametrize(
    ("name", "text_column", "label_column", "label_type"),
    [
        ("waimai/waimai_10k.csv", "review", "label", int),
        ("waimai/waimai_10k_tw.csv", "review", "label", int),
        ("shopping/online_shopping_10_cats.zip", "review", "label", int),
        ("banking77/train.csv", "text", "category", str),
        ("banking77/test.csv", "text", "category", str),
    ],
)
def test_table_corpora(name, text_column, label_column, label_type):
    path, text = load(name)
    rows = [row for row in csv.DictReader(io.StringIO(text, newline="")) if row[text_column].strip()]
    with pytest.warns(UserWarning, match="skipped 1 row") if "shopping" in name else nullcontext():
        X, y = read_table(path)
    assert [row[text_column] for row in rows] == X
    assert y == [label_type(row[label_column]) for row in rows]


@pytest.mark.parametrize("part", ["train", "dev", "test"])
def test_sst2(part):
    path, text = load(f"sst2/stsa.binary.{part}")
    lines = text.splitlines()
    assert read_table(path) == ([line[2:] for line in lines], [int(line[0]) for line in lines])


@pytest.mark.parametrize("part", ["train", "dev", "test"])
def test_goemotions(part):
    names = load("goemotions/labels.txt")[1].split()
    lines = load(f"goemotions/{part}.tsv")[1].rstrip("\n").split("\n")
    texts, cells, _ = zip(*(line.split("\t") for line in lines), strict=True)
    X, y = fetch_goemotions(part)
    assert y == [[names[int(number)] for number in cell.split(",")] for cell in cells]
    assert [next(csv.reader([text]))[0] if text.startswith('"') else text for text in texts] == X


def test_litbank():
    path, _ = load("litbank/brat.zip")
    X, y = read_spans(path)
    with zipfile.ZipFile(path) as archive:
        names = sorted(name for name in archive.namelist() if name.endswith(".txt"))
        for name, text, spans in zip(names, X, y, strict=True):
            rows = [line.split() for line in archive.read(name[:-3] + "ann").decode().splitlines()]
            assert text == archive.read(name).decode()
            assert spans == sorted({(int(row[2]), int(row[3]), row[1]) for row in rows})
