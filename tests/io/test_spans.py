import io
import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from sknlp.entities.spans import Entity
from sknlp.io import read_spans, write_spans
from sknlp.io.exports import ToolWriter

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
    "spaCy": json.dumps([[TEXT, {"entities": [[3, 5, "LOC"]]}]], indent=1),
    "spaCy lines": [[TEXT, {"entities": [[3, 5, "LOC"]]}]],
    "CLUENER": [{"text": TEXT, "label": {"LOC": {"北京": [[3, 4]]}}}],
    "Prodigy": [{"text": TEXT, "spans": [{"start": 3, "end": 5, "label": "LOC"}], "answer": "accept"}],
    "brat": {"a/1.txt": TEXT, "a/1.ann": "T1\tLOC 3 5\t北京\n#1\tAnnotatorNotes T1\tsure\n", "a/annotation.conf": ""},
    "a region without a label": tasks([annotation(value(3, 5), {"start": 1, "end": 2, "text": "我", "labels": []})]),
    "JSON-MIN": json.dumps([{"said": TEXT, "ner": [value(3, 5)], "annotator": 1, "annotation_id": 1}]),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_code_point_spans(write, form):
    path = write(FORMS[form])
    assert read_spans(path) == EXPECTED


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


@pytest.mark.parametrize(("text", "span"), [("I ❤️ Oslo", (4, 8)), ("I ❤️ Oslo", (5, 9)), ("😀 Oslo is", (3, 7))])
def test_the_unit_that_gives_whole_words_wins(write, text, span):
    [(start, end, _)] = read_spans(write([{"text": text, "label": [[*span, "LOC"]]}]))[1][0]
    assert text[start:end] == "Oslo"


def test_graphemes_are_asked_about_where_the_file_cannot_settle_it(write):
    path = write([{"text": "❤️我爱北京啊", "label": [[3, 5, "LOC"]]}])
    with pytest.raises(ValueError, match="offset_unit='grapheme'"):
        read_spans(path)
    assert read_spans(path, offset_unit="grapheme")[1] == [[(4, 6, "LOC")]]
    assert read_spans(write([{"text": "好\r\n我爱北京啊", "label": [[5, 7, "LOC"]]}]))[1] == [[(5, 7, "LOC")]]


@pytest.mark.parametrize(
    ("text", "region", "found"),
    [
        ("in New\r\nYork.", value(3, 12, "New\\nYork"), "New\r\nYork"),
        ("in New  York.", value(3, 12, "New York "), "New  York"),
        ("in\r\nOslo.", value(3, 7, "Oslo"), "Oslo"),
    ],
)
def test_a_quote_may_differ_in_its_spaces(write, text, region, found):
    [(start, end, _)] = read_spans(write(tasks([annotation(region)], text=text)))[1][0]
    assert text[start:end] == found


def test_predictions_in_an_export_are_not_gold(write):
    exported = [{"data": {"text": TEXT}, "annotations": [], "predictions": [annotation(value(3, 5))]}]
    with pytest.raises(ValueError, match="no annotated text"):
        read_spans(write(exported))


def test_nested_spans_pass_through(write):
    spans = [(0, 4, "LOC"), (0, 9, "ORG"), (2, 7, "X")]
    assert read_spans(write([{"text": "Oslo Bank", "label": spans[::-1]}]))[1] == [spans]


MARKED, BARE = {"text": "Ana sleeps", "label": [[0, 3, "PER"]]}, {"text": "Bo too", "label": []}


@pytest.mark.parametrize(("step", "line"), [(1, 61), (-1, 1)])
def test_an_unfinished_export_asks(write, step, line):
    path = write(([MARKED, BARE, MARKED] * 20 + [BARE] * 140)[::step])
    with pytest.raises(ValueError, match=rf"line {line}: the \w+ 140 texts.*unannotated='skip'"):
        read_spans(path)
    assert len(read_spans(path, unannotated="keep")[0]) == 200
    with pytest.warns(UserWarning, match="skipped 140 record"):
        assert len(read_spans(path, unannotated="skip")[0]) == 60


def test_an_export_with_rare_entities_may_end_without_them(write):
    assert len(read_spans(write(([MARKED] + [BARE] * 30) * 5))[0]) == 155


def test_prodigy_answers(write):
    spans = [{"start": 0, "end": 3, "label": "PER"}]
    records = [{"text": "Ana", "spans": spans, "answer": answer} for answer in ("reject", "ignore")]
    with pytest.warns(UserWarning, match="skipped 2 record.* rejected or ignored"):
        assert read_spans(write([*records, {"text": "none", "answer": "accept"}])) == (["none"], [[]])


def test_an_invalid_span_is_named_and_can_be_skipped(write):
    path = write([MARKED, {"text": "Bo", "label": [[0, 3, "PER"]]}, MARKED])
    with pytest.raises(ValueError, match=r"line 2: the span \(0, 3\).*skip_invalid=True"):
        read_spans(path)
    with pytest.warns(UserWarning, match="skipped 1 record.* invalid span, the first at line 2"):
        assert read_spans(path, skip_invalid=True)[0] == ["Ana sleeps"] * 2


def test_labels_that_differ_by_case_ask(write):
    path = write([MARKED, MARKED, {"text": "Bo", "label": [[0, 2, "Per"]]}])
    with pytest.raises(ValueError, match="label_case="):
        read_spans(path)
    assert read_spans(path, label_case="merge")[1][2] == [(0, 2, "PER")]


def test_brat_folders_and_pairs(write, tmp_path):
    text = "Ana\nSilva met Bo and Al Reyes"
    write(text, "b.txt")
    write("T1\tPER 0 3;4 9\tAna Silva\r\nT2\tPER 14 16\tBo\r\nR1\tKnows Arg1:T1 Arg2:T2\r\n", "b.ann")
    expected = [text], [[(0, 9, "PER"), (14, 16, "PER")]]
    assert read_spans(tmp_path) == read_spans(tmp_path / "b.ann") == read_spans(tmp_path / "b.txt") == expected
    write("not opened yet", "a.txt")
    write(text, "c.txt")
    write("T1\tPER 14 16;24 29\tBo Reyes\n", "c.ann")
    with pytest.warns(UserWarning, match="1 without a text or an annotation and 1 discontinuous.* file a.txt"):
        assert read_spans(tmp_path)[1] == [*expected[1], []]


@pytest.mark.parametrize(
    ("text", "offsets"),
    [("\ufeffin Oslo", "4 8"), ("\ufeffin Oslo", "3 7"), ("in\r\nOslo", "3 7"), ("in\r\nOslo", "4 8")],
)
def test_brat_texts_saved_on_windows(write, text, offsets):
    [text], [[(start, end, _)]] = read_spans(write({"a.txt": text, "a.ann": f"T1\tLOC {offsets}\tOslo\n"}))
    assert text[start:end] == "Oslo"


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
        ([{"text": "abc", "label": {"X": {"ab": [[0, 2]]}}}], "covers 'abc', not 'ab'"),
        ([{"classes": ["X"], "annotations": [["abc", {"entities": []}]]}], "Expected records such as"),
        ('[{"text": "a", "label": []}\n{"text": "b"}]', "line 2: not valid JSON"),
        ({"a.ann": ""}, "a.ann has no a.txt"),
        ({"a.txt": "abc", "a.ann": "T1\tX 0 2\tab\nT2\tX\n"}, "file a.txt: line 2 of its .ann"),
        ("Ada\tB-PER\n", "read_conll"),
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


TEXTS = ["😀我在北京啊", "nothing\nhere", "I ❤️ Oslo Bank\ud800"]
SPANS = [[(3, 5, "LOC")], [], [(5, 9, "LOC"), (5, 14, "ORG")]]


@pytest.mark.parametrize("tool", ["doccano", "label-studio"])
def test_written_spans_are_read_back(tmp_path, tool):
    for texts, spans in [(TEXTS, SPANS), *(([text], [row]) for text, row in zip(TEXTS, SPANS, strict=True))]:
        write_spans(tmp_path / "out", texts, spans, tool)
        assert read_spans(tmp_path / "out") == (texts, spans)


def test_each_tool_gets_its_own_shape_and_unit():
    streams, entities = [io.StringIO(), io.StringIO()], [[Entity(3, 5, "LOC", "北京", 0.5)]]
    write_spans(streams[0], [TEXT], entities, "doccano")
    write_spans(streams[1], [TEXT], entities, "label-studio")
    assert json.loads(streams[0].getvalue()) == {"text": TEXT, "label": [[4, 6, "LOC"]], "offset_unit": "utf16"}
    result = {"id": "e0", "from_name": "label", "to_name": "text", "type": "labels", "value": value(3, 5), "score": 0.5}
    assert json.loads(streams[1].getvalue()) == [
        {"data": {"text": TEXT}, "predictions": [{"model_version": "sknlp", "result": [result]}]}
    ]


@pytest.mark.parametrize("tool", ["doccano", "label-studio"])
def test_batches_make_the_same_file(tool):
    whole, batched = io.StringIO(), io.StringIO()
    write_spans(whole, TEXTS, SPANS, tool)
    with ToolWriter(batched, tool) as writer:
        for batch in (slice(0), slice(1), slice(1, 3)):
            writer.write(TEXTS[batch], SPANS[batch])
    assert batched.getvalue() == whole.getvalue()


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        (["ab"], [[(0, 3, "X")]], "Text 0: expected"),
        (["ab"], [["B-X"]], "Text 0: expected"),
        (["ab"], [None], "Text 0: expected"),
        ([["a"]], [[]], "write_conll"),
        (["a"], [], "1 texts but y has 0"),
    ],
)
def test_faulty_spans_are_refused_and_the_old_file_kept(write, X, y, message):
    path = write("old")
    with pytest.raises(ValueError, match=message):
        write_spans(path, X, y)
    assert path.read_text() == "old"
