import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from sknlp.io import is_span_export, read_spans

TEXT = "😀我在北京"
EXPECTED = [TEXT], [[(3, 5, "LOC")]]


def value(start, end, text="北京"):
    return {"start": start, "end": end, "text": text, "labels": ["LOC"]}


def annotation(*values, **flags):
    return {"result": [{"type": "labels", "value": value} for value in values], **flags}


def tasks(*annotation_lists, text=TEXT):
    return json.dumps([{"data": {"said": text}, "annotations": found} for found in annotation_lists])


FORMS = {
    "doccano": [{"id": 1, "text": TEXT, "label": [[4, 6, "LOC"]], "Comments": []}],
    "doccano 1.4": [{"data": TEXT, "label": [[4, 6, "LOC"]]}],
    "labels": [{"text": TEXT, "labels": [[4, 6, "LOC"]], "label": ["positive"]}],
    "entities": [{"text": TEXT, "entities": [{"start_offset": 4, "end_offset": 6, "label": "LOC"}]}],
    "zipped": {"all.jsonl": [{"text": TEXT, "label": [[4, 6, "LOC"]]}]},
    "Label Studio": tasks([annotation(value(3, 5), {"choices": ["positive"]})]),
    "old Label Studio": tasks([annotation(value(4, 6))]),
    "cancelled": tasks([annotation(value(3, 5)), annotation(value(1, 2, "我"), was_cancelled=True)]),
    "ground truth": tasks([annotation(value(3, 5), ground_truth=True), annotation()]),
    "JSON-MIN": json.dumps([{"said": TEXT, "ner": [value(3, 5)], "annotator": 1, "annotation_id": 1}]),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_code_point_spans(write, form):
    path = write(FORMS[form])
    assert read_spans(path) == EXPECTED
    assert is_span_export(path)


@pytest.mark.parametrize("content", ["{ O\n", "[ O\n{ O\n", {"ner.txt": "Ada\tPER\n"}])
def test_a_column_file_is_no_span_export(write, content):
    assert not is_span_export(write(content))


def test_an_open_unit_is_asked_for(write):
    path = write([{"text": TEXT, "label": [[3, 5, "LOC"]]}])
    with pytest.raises(ValueError, match=r"line 1: .*offset_unit="):
        read_spans(path)
    assert read_spans(path, offset_unit="codepoint") == EXPECTED
    assert read_spans(path, offset_unit="utf16")[1] == [[(2, 4, "LOC")]]
    with pytest.raises(ValueError, match="got 'bytes'"):
        read_spans(path, offset_unit="bytes")


def test_one_record_settles_the_unit_for_the_file(write):
    records = [{"text": TEXT, "label": [[*span, "X"]]} for span in [(3, 5), (4, 6), (1, 2)]]
    assert read_spans(write(records[:2]))[1] == [[(2, 4, "X")], [(3, 5, "X")]]
    with pytest.raises(ValueError, match="offset_unit="):
        read_spans(write(records[1:]))


def test_quoted_spans_may_mix_units(write):
    assert read_spans(write(tasks([annotation(value(3, 5))], [annotation(value(4, 6))])))[1] == EXPECTED[1] * 2


def test_unannotated_tasks_are_counted_and_texts_without_entities_kept(write):
    path = write(tasks([annotation()], [], [annotation(was_cancelled=True)]))
    with pytest.warns(UserWarning, match="skipped 2 .* first at record 2"):
        assert read_spans(path) == ([TEXT], [[]])
    assert read_spans(write([{"text": "a", "annotation_id": 1}])) == (["a"], [[]])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ([{"text": "abc", "label": [[1, 9, "X"]]}], r"line 1: the span \(1, 9\) does not fit"),
        ([{"text": "abc", "label": [[1, 1, "X"]]}], "does not fit"),
        ([{"text": "abc", "label": [[1, 2]]}], "line 1: expected an entity"),
        ([{"text": "abc", "label": ["positive"]}], "no annotated text"),
        ([{"a": "x", "b": "y", "label": []}], "'a', 'b'.*text_column="),
        (tasks([annotation(value(1, 3))]), "record 1: .*covers '我在', not '北京'"),
        ("Ada\tPER\n", "read_conll"),
    ],
)
def test_mistakes_are_named(write, content, message):
    with pytest.raises(ValueError, match=message):
        read_spans(write(content))


@settings(
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(st.lists(st.text("a好😀𠮷\r\n\u2028", min_size=1), min_size=3, max_size=3), st.booleans())
def test_round_trip(write, parts, in_utf16):
    text, start, end = "".join(parts), len(parts[0]), len(parts[0] + parts[1])
    offsets = [len(text[:index].encode("utf-16-le")) // 2 if in_utf16 else index for index in (start, end)]
    path = write([{"text": text, "label": [[*offsets, "X"]]}])
    assert read_spans(path, offset_unit="utf16" if in_utf16 else "codepoint") == (
        [text],
        [[(start, end, "X")]],
    )
