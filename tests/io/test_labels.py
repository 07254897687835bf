import csv
import io
import json

import pytest

from sknlp.io import read_table

TEXTS, LISTS = ["one", "two", "both"], [["a"], ["b"], ["a", "b"]]
ROWS = list(zip(TEXTS, LISTS, strict=True))


def table(labels, texts=None):
    buffer = io.StringIO()
    csv.writer(buffer).writerows([("text", "label"), *zip(texts or "x" * len(labels), labels, strict=True)])
    return buffer.getvalue()


def task(data, **controls):
    result = [{"from_name": name, "value": {"choices": choices}} for name, choices in controls.items()]
    return {"data": data, "annotations": [{"result": result}]}


def pretty(labels):
    """Label Studio's JSON-MIN and CSV give a single choice bare."""
    return labels[0] if len(labels) == 1 else {"choices": labels}


FORMS = {
    "doccano": [{"text": text, "label": labels} for text, labels in ROWS],
    "Label Studio": [task({"text": text}, topic=labels) for text, labels in ROWS],
    "JSON-MIN": [{"text": text, "topic": pretty(labels), "annotation_id": 1} for text, labels in ROWS],
    "Label Studio CSV": table(["a", "b", json.dumps(pretty(["a", "b"]))], TEXTS),
    "pandas": table(list(map(repr, LISTS)), TEXTS),
    "fastText": "__label__a one\n__label__b two\n__label__a __label__b both\n",
    "fastText with commas": "__label__a one\n__label__b two\n__label__a, __label__b both\n",
}


@pytest.mark.parametrize("form", FORMS)
def test_formats_that_hold_lists_need_no_option(write, form):
    assert read_table(write(FORMS[form])) == (TEXTS, LISTS)


@pytest.mark.parametrize("separator", ["#", ",", "; ", "、", " "])
def test_joined_labels_ask(write, separator):
    joined = [separator.join(labels) for labels in LISTS]
    path = write(table(joined))
    with pytest.raises(ValueError, match=f"line 4: .*multilabel='{separator[0]}'"):
        read_table(path)
    assert read_table(path, multilabel=separator[0])[1] == LISTS
    assert read_table(path, multilabel="")[1] == joined


def test_the_same_parts_in_another_order_ask(write):
    with pytest.raises(ValueError, match="multilabel='#'"):
        read_table(write(table(["a#b", "b#a"])))


@pytest.mark.parametrize("labels", [["C#", "C", "F#"], ["FOOD#QUALITY", "FOOD#PRICES", "FOOD"], ["[spam]", "ham"]])
def test_labels_with_symbols_stay_classes(write, labels):
    assert read_table(write(table(labels)))[1] == labels


def test_multilabel_always_gives_lists(write):
    assert read_table(write(table(["1", "2|2", "[]"])), multilabel="|")[1] == [[1], [2], []]


def test_an_empty_list_means_no_label_applies_and_a_blank_is_skipped(write):
    records = [*FORMS["doccano"], {"text": "neither", "label": []}, {"text": "unseen", "label": None}]
    with pytest.warns(UserWarning, match="1 without a label, the first at line 5"):
        assert read_table(write(records))[1] == [*LISTS, []]


def test_an_unfinished_multilabel_export_asks(write):
    path = write(FORMS["doccano"] * 10 + [{"text": "unseen", "label": []}] * 50)
    with pytest.raises(ValueError, match=r"line 31: the last 50.*unannotated="):
        read_table(path)
    with pytest.warns(UserWarning, match="50 that nobody annotated"):
        assert read_table(path, unannotated="skip")[1] == LISTS * 10


@pytest.mark.parametrize("content", [[{"text": "x", "label": [{"rating": 5}]}], table(['[{"rating": 5}]'])])
def test_a_rating_is_its_number(write, content):
    assert read_table(write(content))[1] == [5]


@pytest.mark.parametrize("control", ["text", "sentiment"])
def test_a_control_may_be_named_like_a_field(write, control):
    path = write([task({"text": "good", "sentiment": "stale"}, **{control: ["pos"]})])
    assert read_table(path) == read_table(path, label_column=control) == (["good"], ["pos"])


def test_several_controls_ask(write):
    path = write([task({"text": "good"}, mood=["pos"]), task({"text": "cold"}, mood=["neg"], topic=["food"])])
    with pytest.raises(ValueError, match=r"'mood', 'topic'.*label_column="):
        read_table(path)
    assert read_table(path, label_column="mood")[1] == ["pos", "neg"]


def test_prodigys_rejection_is_a_class_only_where_one_label_was_asked_about(write):
    records = [{"text": answer, "label": "SPAM", "answer": answer} for answer in ("accept", "reject", "ignore")]
    with pytest.warns(UserWarning, match="1 that the annotator rejected or ignored"):
        assert read_table(write(records)) == (["accept", "reject"], ["SPAM", "not SPAM"])
    assert read_table(write(records), label_column="answer")[1] == ["accept", "reject", "ignore"]
    with pytest.warns(UserWarning, match="2 that the annotator rejected or ignored"):
        assert read_table(write([*records, {"text": "a", "label": "HAM", "answer": "accept"}]))[1] == ["SPAM", "HAM"]


def test_gaps_among_words_are_no_labels(write):
    with pytest.warns(UserWarning, match="4 without a label"):
        assert read_table(write(table(["good", "#N/A", "nan", "NULL", "#REF!", "none"])))[1] == ["good", "none"]


def test_width_and_unicode_variants_are_one_class(write):
    labels = ["ｇｏｏｄ", "good\u200b", "cafe\u0301", "café", "好（中）"]
    assert read_table(write(table(labels)))[1] == ["good", "good", "café", "café", "好（中）"]


def test_labels_that_differ_by_case_ask(write):
    path = write(table(["good", "Good", "good"]))
    with pytest.raises(ValueError, match=r"'good' \(2\) and 'Good' \(1\).*label_case='merge'"):
        read_table(path)
    assert read_table(path, label_case="merge")[1] == ["good"] * 3
    assert read_table(path, label_case="keep")[1] == ["good", "Good", "good"]
