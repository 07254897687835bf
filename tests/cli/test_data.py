import datetime
import json
import subprocess
import sys

import openpyxl
import pytest

from sknlp.cli.options import as_options
from sknlp.io.description import Options, Wanted
from sknlp.io.readers import open_rows, read_corpus, read_unlabelled
from sknlp.io.records import to_json


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(name, content):
        (tmp_path / name).write_text(content, encoding="utf-8")
        return (tmp_path / name).relative_to(tmp_path)

    return write


@pytest.mark.parametrize(
    ("content", "entities", "lines"),
    [
        ('text,label\n"a\nb",1\n\nc,0\n', False, [2, 5]),
        ("# id = 1\nAna\tB-PER\n\nBo\tB-PER\nis\tO\n", True, [2, 4]),
        ('{"text": "a", "label": []}\n\n{"text": "b", "label": []}\n', True, [1, 3]),
        ('{"tokens": ["a"], "ner_tags": [0]}\n{"tokens": ["b"], "ner_tags": [1]}\n', True, [1, 2]),
    ],
)
def test_each_sample_has_its_place(write, content, entities, lines):
    labelled = read_corpus(
        [write("data", content)],
        Wanted(spans=True, tags=True) if entities else Wanted(labels=True),
        Options(tag_names=["O", "B-X"]),
        print,
    )[0]
    assert labelled.places == [f"data, line {line}" for line in lines]


def test_brat_is_read_for_training_and_for_predicting(write):
    write("a.ann", "T1\tPER 0 3\tAna\n")
    folder = write("a.txt", "Ana\nsleeps").parent
    assert read_corpus([folder], Wanted(spans=True, tags=True), Options(), print)[0][:3] == (
        ["Ana\nsleeps"],
        [[(0, 3, "PER")]],
        ["., file a.txt"],
    )
    assert read_unlabelled(folder, Wanted(texts=True, tokens=True), Options(), print) == ["Ana\nsleeps"]


@pytest.mark.parametrize(
    "content",
    [
        "Ana hired a U-Haul\n",
        "Ana hired a U-Haul\nBo sent an E-mail\n",
        "I like plan B\nMy type is O\n",
        "Send B-roll\n",
        "Ana hired a\tU-Haul\n",
        "I am\nI do\n",
        '{"text": "Ana", "tokens": ["Ana"]}\n',
    ],
)
def test_texts_are_not_taken_for_column_files(write, content):
    assert isinstance(
        read_unlabelled(write("in.txt", content), Wanted(texts=True, tokens=True), Options(), print)[0], str
    )


@pytest.mark.parametrize(
    "content",
    [
        "Ana\tB-PER\n",
        "Ana B_PER\nsleeps O\n",
        "Ana PER\nis O\nhere O\n",
        "B-PER Ana\nO sleeps\n",
        "token\ttag\nAna\t?\nsleeps\tO\n",
        "Ana NNP I-NP I-PER\nsleeps VBZ I-VP O\n",
        '{"tokens": ["Ana"]}\n',
    ],
)
def test_column_files_have_a_sign(write, content):
    path = write("in.txt", content)
    assert read_unlabelled(path, Wanted(texts=True, tokens=True), Options(), print)[0][0] == "Ana"


def test_a_table_keeps_every_row_and_cell(write):
    with open_rows(write("in.csv", "March\nid;text\n007;good\n\n8;\n"), Wanted(texts=True), Options()) as (_, table):
        assert table[:2] == ([["March"]], ["id", "text"])
        assert list(table.rows) == [(["007", "good"], "good"), ([""], ""), (["8", ""], "")]


def test_json_values_come_back_exactly(write):
    line = '{"id": 123456789012345678901, "text": "好", "more": [{"price": 0.12345678901234567890}, NaN, null]}'
    with open_rows(write("in.jsonl", line), Wanted(texts=True), Options()) as (_, table):
        assert [(to_json(row.cells), row.text) for row in table.rows] == [(line, "好")]
    assert json.loads(to_json("\ud800")) == "\ud800"


def test_workbook_cells_keep_their_types(tmp_path):
    workbook, cells = openpyxl.Workbook(), [7, 1.5, True, datetime.date(2024, 1, 2), "007", 42]
    workbook.active.append(["a", "b", "c", "d", "e", "text"])
    workbook.active.append(cells)
    workbook.save(tmp_path / "in.xlsx")
    with open_rows(tmp_path / "in.xlsx", Wanted(texts=True), Options()) as (_, table):
        [row] = table.rows
    assert (list(map(repr, row.cells)), row.text) == (list(map(repr, cells)), "42")


def test_errors_name_options():
    message = "Pass header=False, skip_invalid=True, multilabel='#' or text_column=."
    assert as_options(message) == "Pass --no-header, --skip-invalid, --multilabel '#' or --text-column."


def test_reading_imports_nothing_heavy():
    code = "import sys, sknlp.cli; print(*sorted({'numpy', 'chardet', 'regex'} & sys.modules.keys()))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""
