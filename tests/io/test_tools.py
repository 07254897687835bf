"""Files in the shapes that Label Studio, doccano, Prodigy, spaCy, `datasets` and pandas write."""

import json

import pytest

from sknlp.io import describe, read_conll, read_spans, read_table, write_conll, write_spans

FLAT = {"annotator": 1, "created_at": "2027-01-04T16:23:32Z", "lead_time": None}


def flat_csv(records):
    keys = sorted({key for record in records for key in record})
    cell = lambda value: value if isinstance(value, str) else "" if value is None else json.dumps(value)  # noqa: E731
    rows = [keys, *([cell(record.get(key)) for key in keys] for record in records)]
    return "".join(",".join('"' + cell.replace('"', '""') + '"' for cell in row) + "\r\n" for row in rows)


def flat(*records):
    return [{**record, **FLAT, "id": number, "annotation_id": number} for number, record in enumerate(records, 1)]


@pytest.mark.parametrize("form", [json.dumps, flat_csv])
class TestLabelStudiosFlatExports:
    @pytest.mark.parametrize("control", ["sentiment", "verdict"])
    def test_an_imported_label_never_replaces_the_annotation(self, write, form, control):
        records = flat(
            {"text": "great", "label": "bad", control: "good"}, {"text": "vile", "label": "good", control: "bad"}
        )
        with pytest.raises(ValueError, match="label_column="):
            read_table(write(form(records)))
        assert read_table(write(form(records)), label_column=control)[1] == ["good", "bad"]

    def test_nothing_ticked_means_no_label(self, write, form):
        records = flat({"text": "a"}, {"text": "b", "topic": {"choices": ["x", "y"]}}, {"text": "c", "topic": "x"})
        assert read_table(write(form(records))) == (["a", "b", "c"], [[], ["x", "y"], ["x"]])

    def test_a_taxonomy_gives_its_paths(self, write, form):
        records = flat(*({"text": text, "kind": [{"taxonomy": [["food", text]]}]} for text in ("hot", "cold")))
        assert read_table(write(form(records)))[1] == ["food > hot", "food > cold"]

    def test_entities(self, write, form):
        region = {"start": 2, "end": 5, "text": "Bob", "labels": ["PER"]}
        records = flat({"text": "😀 Bob\r\nleft", "label": [region]}, {"text": "nobody"})
        assert read_spans(write(form(records))) == (["😀 Bob\r\nleft", "nobody"], [[(2, 5, "PER")], []])

    def test_paths_of_uploads_are_no_texts(self, write, form):
        with pytest.raises(ValueError, match="paths of uploaded files"):
            read_table(write(form(flat({"text": "/data/upload/3/a.txt", "sentiment": "good"}))))


def test_a_taxonomy_comes_before_an_imported_label(write):
    result = {"from_name": "taxonomy", "type": "taxonomy", "value": {"taxonomy": [["new"]]}}
    task = {"data": {"text": "a", "label": "old"}, "annotations": [{"result": [result]}]}
    assert read_table(write(json.dumps([task]))) == (["a"], ["new"])


def test_doccano_gets_the_same_keys_in_each_record_and_no_span_twice(tmp_path):
    write_spans(tmp_path / "out", ["Ana", "😀Bo"], [[(0, 3, "PER"), (0, 3, "PER")], [(1, 3, "PER")]])
    first, second = map(json.loads, (tmp_path / "out").read_text("utf-8").splitlines())
    assert first.keys() == second.keys() and (first["label"], second["label"]) == ([[0, 3, "PER"]], [[2, 4, "PER"]])


@pytest.mark.parametrize(("emoji", "n_graphemes"), [("🫶🏽", 2), ("❤️‍🔥", 2), ("👍🏽", 1), ("👨‍👩‍👧", 1)])
def test_graphemes_are_counted_as_doccano_counts_them(write, emoji, n_graphemes):
    path = write([{"text": f"{emoji} Ana left", "label": [[n_graphemes + 1, n_graphemes + 4, "PER"]]}])
    (text,), [[(start, end, _)]] = read_spans(path, offset_unit="grapheme")
    assert text[start:end] == "Ana"


def test_prodigys_single_suggestions_are_not_complete(write):
    span = {"start": 0, "end": 3, "label": "PER", "score": 0.5, "source": "model"}
    path = write([{"text": "Ana met Bo", "spans": [span], "answer": "accept"}])
    with pytest.raises(ValueError, match=r"line 1: .*only whether one entity is right"):
        read_spans(path)
    assert read_spans(path, unannotated="keep")[1] == [[(0, 3, "PER")]]


def test_spacys_documents(write):
    document = {"text": "😀 Ana", "ents": [{"start": 2, "end": 5, "label": "PER"}], "sents": [{"start": 0, "end": 5}]}
    assert read_spans(write([{**document, "tokens": [{"id": 0, "start": 0, "end": 1}]}]))[1] == [[(2, 5, "PER")]]
    with pytest.raises(ValueError, match=r"DocBin.*to_json"):
        read_spans(write(b"x\x9c\xff", "train.spacy"))


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        (["['food' 'price']", "['food']", "[]"], [["food", "price"], ["food"], []]),
        (["[ 1 12]", "[0]"], [[1, 12], [0]]),
        (['"[1, 1, 0]"', '"[0, 0, 1]"'], [[1, 1, 0], [0, 0, 1]]),
        (["-1", "1"], [-1, 1]),
    ],
)
def test_labels_as_datasets_writes_them(write, cells, labels):
    assert read_table(write("text,labels\n" + "".join(f"a text,{cell}\n" for cell in cells)))[1] == labels


def test_hidden_labels_are_refused(write):
    with pytest.raises(ValueError, match="every label is -1"):
        read_table(write("text,label\na,-1\nb,-1\n"))


@pytest.mark.parametrize(
    ("content", "option"),
    [
        ("rating,verified_reviews,feedback\n5,Love it,1\n1,Broke,0\n", "text_column="),
        ("id,date,label\n1,2024-01-05,a\n2,31-Jul-18,b\n", "text_column="),
        ("1 star,neg\n5 stars,pos\n", "delimiter="),
    ],
)
def test_a_column_needs_fitting_contents(write, content, option):
    with pytest.raises(ValueError, match=option):
        read_table(write(content))


def test_classes_may_be_named_like_gaps(write):
    assert read_table(write("text,label\na,null\nb,#fail!\nc,ok\n"), missing_labels="keep")[1] == [
        "null",
        "#fail!",
        "ok",
    ]


def test_a_column_for_each_label(write):
    path = write("text,food,price\na,1,1\nb,0,0\nc,0,1.0\nd,2,0\n")
    with pytest.raises(ValueError, match="line 5: expected 0 or 1 in 'food'"):
        read_table(path, label_column=["food", "price"])
    path = write("text,food,price\na,1,1\nb,0,0\nc,0,1.0\n")
    assert read_table(path, label_column=["food", "price"])[1] == [["food", "price"], [], ["price"]]


@pytest.mark.parametrize("indent", [None, 2])
def test_records_under_a_key(write, indent):
    document = {"name": "corpus", "sentences": [{"text": "a", "intent": "x"}, {"text": "b", "intent": "y"}]}
    assert read_table(write(json.dumps(document, indent=indent))) == (["a", "b"], ["x", "y"])


def test_parquet(tmp_path, write):
    arrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    parquet.write_table(arrow.table({"text": ["a", "b"], "labels": [["x", "y"], []]}), tmp_path / "texts")
    parquet.write_table(arrow.table({"tokens": [["Ana"]], "ner_tags": [[1]]}), tmp_path / "tags")
    assert read_table(tmp_path / "texts") == (["a", "b"], [["x", "y"], []])
    assert read_table(write({"a.parquet": (tmp_path / "texts").read_bytes()})) == read_table(tmp_path / "texts")
    assert read_conll(tmp_path / "tags", tag_names=["O", "B-PER"]) == ([["Ana"]], [["B-PER"]])
    (tmp_path / "cut").write_bytes((tmp_path / "tags").read_bytes()[:-20])
    with pytest.raises(ValueError, match="damaged Parquet"):
        read_table(tmp_path / "cut")


def test_a_token_may_be_a_tab(write):
    assert read_conll(write("Ana\tB-PER\n\t\tO\nleft\tO\n")) == ([["Ana", "\t", "left"]], [["B-PER", "O", "O"]])


@pytest.mark.parametrize(
    ("content", "line"),
    [
        (
            "id;review;stars\n7;好吃;5\n".encode("utf-16"),
            "delimited, utf-16, delimiter ';', texts in 'review', labels in 'stars'",
        ),
        ("__label__a fine\n", "fasttext, utf-8, texts in 'text', labels in 'label'"),
        ("Ana NNP B-PER\nleft VBD O\n", "columns, utf-8, delimiter ' ', tokens in 0, tags in 2"),
        ([{"text": "Ana", "label": [[0, 3, "PER"]]}], "json, utf-8, texts in 'text', spans in 'label'"),
        ([{"tokens": ["Ana"], "ner_tags": ["B-PER"]}], "json, utf-8, tokens in 'tokens', tags in 'ner_tags'"),
        ("id,text\n1,Good soup\n", "delimited, utf-8, delimiter ',', texts in 'text'"),
        ("Good soup, and cheap.\nCold rice.\n", "lines, utf-8"),
    ],
)
def test_a_description_prints_as_one_line(write, content, line):
    path = write(content)
    assert str(describe(path)) == f"{path}: {line}"


def test_an_unknown_option_is_named(tmp_path):
    write_conll(tmp_path / "a", [["Ana"]], [["B-PER"]])
    with pytest.raises(TypeError, match="tag_colum"):
        read_conll(tmp_path / "a", tag_colum=1)


def test_an_option_of_another_reader_is_refused(tmp_path):
    with pytest.raises(TypeError, match=r"no option 'token_column'. It has text_column"):
        read_table(tmp_path / "reviews.csv", token_column=1)


def test_a_label_before_each_text_can_be_asked_for(tmp_path):
    (tmp_path / "a.txt").write_text("1 star,neg\n5 stars,pos\n2 stars,neg\n")
    assert read_table(tmp_path / "a.txt", delimiter=" ") == (["star,neg", "stars,pos", "stars,neg"], [1, 5, 2])
