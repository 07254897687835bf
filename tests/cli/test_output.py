"""`predict --output`, `--below`, `--whole` and the formats for annotation tools."""

import csv
import datetime
import json
from pathlib import Path

import openpyxl
import pytest
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import Pipeline

import sknlp
from sknlp.io import read_spans, read_table

ORDERS = [
    ["order", "text", "refund", "note"],
    ["110101199003070011", "很好吃", "-12.5", "=1+1"],
    ["007", "", "0", "http://localhost/"],
    ["110101199003070012", 'terrible, "cold"\nfood', "", "<r>a</r>"],
]


def write_csv(name, rows):
    with Path(name).open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)


def read_csv(name):
    with Path(name).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def records(text):
    return list(map(json.loads, text.splitlines()))


def test_a_table_keeps_its_values_in_each_format(run, files):
    write_csv("orders.csv", ORDERS)
    for name in "out.csv", "out.xlsx", "out.jsonl":
        assert not run("predict", files / "sentiment", "orders.csv", "--output", name).out
    labels = ["predicted", "positive", "", "negative"]
    expected = [[*row, label] for row, label in zip(ORDERS, labels, strict=True)]

    table = read_csv("out.csv")
    assert [row[:-1] for row in table] == [[f"'{cell}" if cell == "=1+1" else cell for cell in row] for row in expected]
    assert table[0][-1] == "probability" and table[2][-1] == "" and 0.5 < float(table[1][-1]) <= 1

    cells = list(openpyxl.load_workbook("out.xlsx").active.iter_rows())
    assert [[cell.value or "" for cell in row[:-1]] for row in cells] == expected
    assert [cell.data_type for cell in cells[1]] == [*"sssss", "n"] and not cells[2][3].hyperlink

    found = records(Path("out.jsonl").read_text(encoding="utf-8"))
    assert [[value or "" for value in record.values()][:-1] for record in found] == expected[1:]
    assert found[1]["predicted"] is found[1]["probability"] is None


def test_json_values_are_kept(run, files):
    line = '{"id": 110101199003070011, "text": "great", "price": 0.10000000000000000001, "tags": ["a"], "gift": null'
    Path("in.jsonl").write_text(line + "}\n", encoding="utf-8")
    run("predict", files / "sentiment", "in.jsonl", "-o", "out.jsonl")
    assert Path("out.jsonl").read_text(encoding="utf-8").startswith(line + ', "predicted": "positive"')
    run("predict", files / "sentiment", "in.jsonl", "-o", "out.xlsx")
    row = list(openpyxl.load_workbook("out.xlsx").active.values)[1]
    assert row[:5] == ("110101199003070011", "great", "0.10000000000000000001", '["a"]', None)


def test_the_fields_of_label_studios_tasks_are_columns(run, files):
    tasks = [{"id": 1, "data": {"text": "great", "shop": "Soho"}, "annotations": []}]
    Path("in.json").write_text(json.dumps(tasks), encoding="utf-8")
    run("predict", files / "sentiment", "in.json", "-o", "out.csv")
    assert [row[:3] for row in read_csv("out.csv")] == [["text", "shop", "predicted"], ["great", "Soho", "positive"]]
    assert "Soho" in run("summarize", files / "sentiment", "in.json", "--by", "shop").out


def test_a_workbook_keeps_its_types_and_title(run, files):
    book, when = openpyxl.Workbook(), datetime.datetime(2024, 5, 1, 8, 30)
    rows = [("Orders in May", None, None, None), ("text", "when", "price", "paid"), ("great", when, 12.5, True)]
    for row in rows:
        book.active.append(row)
    book.save("in.xlsx")
    run("predict", files / "sentiment", "in.xlsx", "-o", "out.xlsx")
    assert [row[:4] for row in openpyxl.load_workbook("out.xlsx").active.values] == rows


def test_entities_are_one_column(run, files):
    write_csv("in.csv", [["id", "text"], ["a", "in London"]])
    run("predict", files / "ner", "in.csv", "-o", "out.csv")
    header, row = read_csv("out.csv")
    run("predict", files / "ner", "in.csv", "-o", "out.jsonl")
    (record,) = records(Path("out.jsonl").read_text(encoding="utf-8"))
    assert header == ["id", "text", "entities"] == list(record) and json.loads(row[2]) == record["entities"]
    assert [entity["text"] for entity in record["entities"]] == ["London"]


def test_lines_and_column_files_become_tables(run, files):
    run("predict", files / "sentiment", "-o", "out.csv", stdin=b"great\n")
    assert [row[:2] for row in read_csv("out.csv")] == [["text", "predicted"], ["great", "positive"]]
    run("predict", files / "ner", "--tokens", "-o", "out.csv", stdin=b"in\nLondon\n")
    assert read_csv("out.csv") == [["tokens", "tags"], ["in London", "O B-LOC"]]


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (ORDERS, "-o in.csv", "overwritten"),
        ([["text", "probability"], ["good", "1"]], "-o out.csv", "already has a column 'probability'"),
        ([["text", "a", "a"], ["good", "1", "2"]], "-o out.jsonl", "2 columns named 'a'"),
        ([["id", "text"], ["1", "good " * 7000]], "-o out.xlsx", "Row 2 does not fit a workbook"),
        (ORDERS, "-o out.doc", "--format"),
        (ORDERS, "-o out.xlsx --format csv", "does not fit"),
        (ORDERS, "--whole --text-column text", "--whole"),
    ],
)
def test_a_refusal_writes_nothing(run, files, tmp_path, rows, options, message):
    write_csv("in.csv", rows)
    assert message in run("predict", files / "sentiment", "in.csv", *options.split(), status=1).err
    assert [path.name for path in tmp_path.iterdir()] == ["in.csv"] and read_csv("in.csv") == rows


def test_below_keeps_the_unsure_rows(run, files):
    stdin = "很好吃\n\nthe table\nterrible food\nmaybe\n".encode()
    every = records(run("predict", files / "sentiment", stdin=stdin).out)
    limit = sorted(row["probability"] for row in every if row["text"])[2] - 0.0001
    unsure = [row for row in every if row["text"] and row["probability"] < limit]
    assert records(run("predict", files / "sentiment", "--below", limit, stdin=stdin).out) == unsure
    assert "2 of 5 rows" in run("predict", files / "sentiment", "--below", limit, "-o", "out.csv", stdin=stdin).err
    assert [row[0] for row in read_csv("out.csv")[1:]] == [row["text"] for row in unsure]


def test_below_goes_by_the_least_sure_entity(run, files):
    stdin = b"in London\nZork met Quux in London\nnothing\n"
    sure, unsure, _ = records(run("predict", files / "ner", stdin=stdin).out)
    limit = sure["entities"][0]["score"] - 0.001
    assert records(run("predict", files / "ner", "--below", limit, stdin=stdin).out) == [unsure]


def test_whole_is_one_document(run, files):
    text = "text,label\r\nWe flew to London.\r\n\r\nThen to Paris.\r\n"
    Path("letter.csv").write_bytes(text.encode("utf-16"))
    (row,) = records(run("predict", files / "ner", "letter.csv", "--whole").out)
    assert row["text"] == text and "London" in [text[entity["start"] : entity["end"]] for entity in row["entities"]]


def test_pre_annotations_of_entities(run, files):
    stdin = "😀 in London\n".encode()
    run("predict", files / "ner", "--format", "doccano", "-o", "doccano.jsonl", stdin=stdin)
    assert records(Path("doccano.jsonl").read_text(encoding="utf-8"))[0]["label"][-1] == [6, 12, "LOC"]
    assert read_spans("doccano.jsonl", offset_unit="utf16")[1][0][-1] == (5, 11, "LOC")
    (task,) = json.loads(run("predict", files / "ner", "--format", "label-studio", "--tokens", stdin=b"in\nLondon").out)
    assert task["data"] == {"text": "in London"}
    assert task["predictions"][0]["result"][0]["value"] == {"start": 3, "end": 9, "text": "London", "labels": ["LOC"]}


def test_pre_annotations_of_classes(run, files):
    stdin = b"great\nterrible\n"
    doccano = records(run("predict", files / "sentiment", "--format", "doccano", stdin=stdin).out)
    assert doccano == [{"text": "great", "label": ["positive"]}, {"text": "terrible", "label": ["negative"]}]
    tasks = json.loads(run("predict", files / "sentiment", "--format", "label-studio", stdin=stdin).out)
    choices = [task["predictions"][0]["result"][0]["value"]["choices"] for task in tasks]
    assert choices == [["positive"], ["negative"]]
    assert json.loads(run("predict", files / "sentiment", "--format", "label-studio").out) == []


def test_a_pipeline_with_a_threshold_gives_its_own_answers(run, reviews):
    features, net = sknlp.make_sentiment_pipeline(random_state=0)
    last = FixedThresholdClassifier(net, threshold=0.99, response_method="predict_proba")
    model = Pipeline([("features", features), ("net", last)]).fit(reviews[0][:100], reviews[1][:100])
    sknlp.save(model, "model")
    texts = reviews[0][100:200]
    own, likeliest = model.predict(texts).tolist(), model.classes_[model.predict_proba(texts).argmax(axis=1)].tolist()
    answers = records(run("predict", "model", stdin="\n".join(texts).encode()).out)
    assert [answer["label"] for answer in answers] == own != likeliest


def test_a_line_that_ends_like_a_tag_is_a_text(run, files):
    Path("line.txt").write_text("Ana hired a U-Haul\n", encoding="utf-8")
    assert json.loads(run("predict", files / "ner", "line.txt").out)["text"] == "Ana hired a U-Haul"


@pytest.mark.parametrize("tool", ["doccano", "label-studio"])
@pytest.mark.parametrize("model", ["sentiment", "ner"])
def test_other_columns_go_along_to_a_tool(run, files, model, tool):
    write_csv("in.csv", [["ticket", "text", "label"], ["007", "Ana left", "old"], ["8", "很好吃", ""]])
    printed = run("predict", files / model, "in.csv", "--format", tool)
    records = json.loads(printed.out) if tool == "label-studio" else map(json.loads, printed.out.splitlines())
    kept = [(fields["ticket"], fields["source_label"]) for fields in (each.get("data", each) for each in records)]
    assert kept == [("007", "old"), ("8", "")]
    assert printed.err == "Read in.csv: delimited, 2 rows, utf-8, delimiter ',', texts in 'text'\n"


@pytest.mark.parametrize("labels", [["+1", "=x"], [["+1", "b"], ["c"]], [["a"], []]])
@pytest.mark.parametrize("arguments", [["--format", "csv"], ["--output", "out.csv"]])
def test_our_own_csv_is_read_as_it_was_written(run, labels, arguments):
    texts = ["@ana is kind", "-cold rice"]
    sknlp.save(sknlp.make_sentiment_pipeline(random_state=0).fit(texts * 30, labels * 30), "model")
    write_csv("in.csv", [["text"], *([text] for text in texts)])
    if printed := run("predict", "model", "in.csv", *arguments).out:
        Path("out.csv").write_text(printed, encoding="utf-8")
    assert read_table("out.csv") == (texts, labels)


@pytest.mark.filterwarnings("always:.*plain values")
def test_what_a_workbook_loses_is_said(run, files):
    workbook = openpyxl.Workbook()
    for row in ["text", "zip", "price"], ["good", 2134, "#N/A"]:
        workbook.active.append(row)
    workbook.active["B2"].number_format, workbook.active["A2"].hyperlink = "00000", "http://localhost/"
    workbook.create_sheet("notes").append(["a note"])
    workbook.save("in.xlsx")
    said = run("predict", files / "sentiment", "in.xlsx", "--output", "out.xlsx").err
    assert all(loss in said for loss in ("#N/A", "00000", "links", "other sheets"))


def test_parquet_comes_back_with_its_types(run, files):
    arrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    parquet.write_table(arrow.table({"id": [7, None], "text": ["很好吃", "terrible"]}), "in.parquet")
    run("predict", files / "sentiment", "in.parquet", "--output", "out.parquet")
    table = parquet.read_table("out.parquet").to_pydict()
    assert (table["id"], table["predicted"]) == ([7, None], ["positive", "negative"])
