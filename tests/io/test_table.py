import csv
import io
import json
import os
import tracemalloc

import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

from sknlp.io import describe, read_spans, read_table
from sknlp.io.description import Options, Wanted
from sknlp.io.readers import open_rows

TEXTS = ["很好吃，下次再來", 'a "good", cheap;\nmeal', "NA", "null", "007", "=1+1", "<script>", " padded "]
LABELS = [1, 0, 1, 0, 1, 0, 1, 0]
ROWS = [["text", "label"], *map(list, zip(TEXTS, LABELS, strict=True))]
RECORDS = [{"id": 7, "text": text, "label": label} for text, label in ROWS[1:]]


def iter_texts(path, **options):
    with open_rows(path, Wanted(texts=True), Options(**options)) as (_, table):
        yield from (row.text for row in table.rows)


def delimited(rows, delimiter=",", **options):
    buffer = io.StringIO()
    csv.writer(buffer, delimiter=delimiter, **options).writerows(rows)
    return buffer.getvalue()


def task(text, *choices, cancelled=False):
    result = [{"from_name": "mood", "type": "choices", "value": {"choices": list(choices)}}]
    return {"id": 1, "data": {"said": text}, "annotations": [{"was_cancelled": cancelled, "result": result}]}


FORMS = {
    "commas": delimited(ROWS),
    "semicolons": delimited(ROWS, ";"),
    "tabs": delimited(ROWS, "\t"),
    "quoted tabs": delimited(ROWS, "\t", quoting=csv.QUOTE_ALL),
    "other headers": delimited([["評論", " Label"], *ROWS[1:]]),
    "title and empty rows": delimited([["Reviews"], ["March, all shops", ""], [], *ROWS, ["", ""], []], ";"),
    "repeated header": delimited([*ROWS[:3], ROWS[0], *ROWS[3:]]),
    "more columns": delimited([["cat", *ROWS[0], "id"], *(["x", *row, 3] for row in ROWS[1:])]),
    "no header": delimited(ROWS[1:]),
    "no header, tabs": delimited([row[::-1] for row in ROWS[1:]], "\t"),
    "JSON Lines": RECORDS,
    "JSON": json.dumps(RECORDS, indent=2),
    "zipped": {"README.md": "about", "reviews.csv": delimited(ROWS)},
    "doccano": {"admin.jsonl": [{"data": text, "label": [str(label)]} for text, label in ROWS[1:]]},
    "Label Studio": json.dumps([task(text, str(label)) for text, label in ROWS[1:]]),
    "spaCy": json.dumps([[text, {"cats": {"0": 1.0 - label, "1": label}}] for text, label in ROWS[1:]]),
    "Prodigy": [{"text": text, "accept": [label], "answer": "accept"} for text, label in ROWS[1:]],
    "tabs, every text quoted": "text\tlabel\n" + delimited(ROWS[1:], "\t", quoting=csv.QUOTE_NONNUMERIC),
    "spaces after commas": "label, text\n"
    + "".join(f'{n}, "{text.replace(chr(34), chr(34) * 2)}"\n' for text, n in ROWS[1:]),
    "no header, a last delimiter": delimited([[*row, ""] for row in ROWS[1:]]),
    "compound names": delimited([["tweet_text", "airline_sentiment"], *ROWS[1:]]),
    "prefixed labels": delimited([ROWS[0], *([text, f"__label__{label}"] for text, label in ROWS[1:])], "\t"),
    "JSON-MIN": json.dumps([{"said": text, "sentiment": label, "annotator": "a"} for text, label in ROWS[1:]]),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_rows(write, form):
    assert read_table(write(FORMS[form])) == (TEXTS, LABELS)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "gbk", "big5", "utf-16"])
def test_every_encoding_gives_the_same_rows(write, encoding):
    assert read_table(write(delimited(ROWS), encoding=encoding)) == (TEXTS, LABELS)


def test_cp1252(write):
    assert read_table(write("text,label\nIt’s a café,1\n", encoding="cp1252")) == (["It’s a café"], [1])


def test_workbooks(write, write_workbook):
    path = write_workbook(reviews=[[], ["Our reviews"], *ROWS, [], [42, 1.0]])
    expected = [*TEXTS, "42"], [*LABELS, 1]
    assert read_table(path) == expected
    assert read_table(write({"reviews.xlsx": path.read_bytes()})) == expected


def test_one_of_several_sheets_must_be_chosen(write_workbook):
    assert read_table(write_workbook(notes=[["hello"]], reviews=ROWS)) == (TEXTS, LABELS)
    path = write_workbook(older=ROWS[:2], reviews=ROWS)
    with pytest.raises(ValueError, match=r"'older', 'reviews'.*sheet="):
        read_table(path)
    assert read_table(path, sheet="reviews") == (TEXTS, LABELS)


def test_sheet_rows_are_numbered_as_on_screen(write_workbook):
    with pytest.warns(UserWarning, match="first at row 5"):
        read_table(write_workbook(reviews=[[], [], *ROWS[:2], ["unlabelled"]]))


@pytest.mark.parametrize("prefix", ["", "__label__"])
def test_label_first_lines(write, prefix):
    path = write(f'{prefix}1 fine , "text" , label\n{prefix}0 2 hours , cold\n')
    assert read_table(path) == (['fine , "text" , label', "2 hours , cold"], [1, 0])


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (["1", "1.0", " -1", "+1", "１", "1.000e+00"], [1, 1, -1, 1, 1, 1]),
        (["pos", "pos ", "1.0", "1"], ["pos", "pos", "1", "1"]),
        (["01", "1"], ["01", "1"]),
        (["1.1", "1.10"], ["1.1", "1.10"]),
        (["TRUE", "false"], ["True", "False"]),
        (["NA", "EU"], ["NA", "EU"]),
    ],
)
def test_labels(write, written, expected):
    assert read_table(write("text,label\n" + "".join(f"x,{label}\n" for label in written)))[1] == expected


def test_json_numbers_are_labels_as_typed(write):
    path = write('{"text": "a", "label": 1.1}\n{"text": 1.50, "label": 1.10}\n')
    assert read_table(path) == (["a", "1.50"], ["1.1", "1.10"])


def test_incomplete_rows_are_counted_in_one_warning(write):
    with pytest.warns(UserWarning, match=r"1 row.* text and 4 without a label, the first at line 4") as caught:
        assert read_table(write('text,label\n"a\nb",1\n ,0\nc,\nd\ne,NaN\nf,#DIV/0!\ntotal,0\n')) == (
            ["a\nb", "total"],
            [1, 0],
        )
    assert len(caught) == 1


def test_cancelled_tasks_are_skipped(write):
    with pytest.warns(UserWarning, match="1 without a label, the first at record 2"):
        assert read_table(write(json.dumps([task("a", "x"), task("b", "y", cancelled=True)]))) == (
            ["a"],
            ["x"],
        )


def test_unclear_columns_are_listed_and_can_be_chosen(write):
    path = write("id,said,shop,felt\n1,good,A,x\n2,bad,B,y\n")
    with pytest.raises(ValueError, match=r"'id', 'said', 'shop', 'felt'.*text_column="):
        read_table(path)
    with pytest.raises(ValueError, match=r"label_column='mood' does not pick"):
        read_table(path, text_column="said", label_column="mood")
    assert read_table(path, text_column="Said", label_column=3) == (["good", "bad"], ["x", "y"])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('label,text\n1,"open\n0,b\n', "line 2: a quote"),
        ('label,text\n1,"open\n0,b\n1,"c, d"\n', "line 2: a quote"),
        ("label,text\n1,a\n0,b, c\n", "line 3: 3 cells"),
        ("label,text\n,a\n", "no row has both"),
        ("", "holds no rows"),
        ("id,text\n1,a\n", "label_column="),
        ("text,text,label\na,b,1\n", "text_column="),
        ('{"text": "a", "label": 1}\n{"text": \n', "line 2: not valid JSON"),
        ('{"text": "a", "label": 1}\n[1]\n', "line 2: expected a JSON object"),
        ([{"text": "a", "label": [[0, 1, "X"]]}], "read_spans"),
    ],
)
def test_mistakes_are_named(write, content, message):
    with pytest.raises(ValueError, match=message):
        read_table(write(content))


def test_two_stray_quotes_do_not_swallow_rows_silently(write):
    with pytest.warns(UserWarning, match="line 2: a quoted text runs over 3 lines"):
        read_table(write('label,text\n1,"open\n0,b\n1,a 12"\n0,c\n'))


def test_quotes_in_unquoted_tsv_survive(write):
    texts = [
        '"Great" film',
        '"open',
        "plain, this",
        'a 12"',
        '"Wow"',
        '"Yes, really"',
        '"never closed',
        "end",
    ]
    assert read_table(write("label\ttext\n" + "".join(f"1\t{text}\n" for text in texts)))[0] == texts


def test_a_text_of_millions_of_characters_leaves_the_csv_limit_alone(write):
    limit, text = csv.field_size_limit(), "long, " * 500_000
    assert read_table(write(delimited([["text", "label"], [text, 1]]))) == ([text], [1])
    assert csv.field_size_limit() == limit


@settings(
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(
    st.lists(st.text("a1好😀 ,;|\t\"'\n\r\u2028\\{").filter(str.strip), min_size=1, max_size=6),
    st.sampled_from([",", ";", "\t", "json"]),
)
def test_round_trip(write, texts, form):
    # In TSV, a quoted cell with both a tab and a line break can also be read as two rows with stray quotes.
    assume(form != "\t" or not any("\t" in text and {"\r", "\n"} & set(text) for text in texts))
    rows = [[text, "pos"] for text in texts]
    records = [{"text": text, "label": label} for text, label in rows]
    path = write(records if form == "json" else delimited([["text", "label"], *rows], form))
    assert read_table(path) == (texts, ["pos"] * len(texts))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("in.txt", 'a, "b"\r\n\r\n好\u2028吃'),
        ("in.csv", 'review\n"a, ""b"""\n\n好\u2028吃\n'),
        ("in.csv", 'id;said\n1;"a, ""b"""\n2;\n3;好\u2028吃\n'),
        ("in.tsv", 'label\ttext\n\ta, "b"\n1\n\t好\u2028吃\n'),
        ("in.jsonl", [{"text": 'a, "b"'}, {"text": None}, {"text": "好\u2028吃"}]),
        ("in.zip", {"in.txt": 'a, "b"\n\n好\u2028吃\n'}),
    ],
)
def test_iter_texts_keeps_every_row(write, name, content):
    assert list(iter_texts(write(content, name))) == ['a, "b"', "", "好\u2028吃"]


def test_iter_texts_reads_workbooks_and_tables_in_streams(write_workbook):
    assert list(iter_texts(write_workbook(new=[["評論"], ["好"], [], [7]]))) == ["好", "", "7"]
    assert list(iter_texts(io.BytesIO(delimited(ROWS).encode()), text_column="text")) == TEXTS


def test_a_doubtful_header_can_be_stated(write):
    path = write("said\ngood\n", "in.csv")
    assert list(iter_texts(path)) == ["said", "good"]
    assert list(iter_texts(path, text_column="said")) == list(iter_texts(path, header=True)) == ["good"]
    path = write("good,x\nbad,y\n")
    assert read_table(path, text_column=0, label_column=1, header=False) == (["good", "bad"], ["x", "y"])


@pytest.mark.parametrize(
    "content",
    [
        "a1,Good soup\na2,Cold rice\n",
        "unknown,Good soup\n1,Cold rice\n",
        "a1,I was amazed at\na2,Rice\n",
        "said,felt\ngood,pos\nbad,neg\nfine,pos\n",
    ],
)
def test_a_first_row_is_never_dropped_on_a_guess(write, content):
    path, cells = write(content, "in.csv"), [line.split(",")[1] for line in content.splitlines()]
    with pytest.raises(ValueError, match=r"first row.*header=True.*header=False"):
        list(iter_texts(path, text_column=1))
    assert list(iter_texts(path, text_column=1, header=False)) == cells
    assert list(iter_texts(path, text_column=1, header=True)) == cells[1:]


@pytest.mark.parametrize(
    ("content", "texts"),
    [
        ("said,felt\ngood,1\nbad,0\n", ["good", "bad"]),
        ("said,felt,id\ngood,x,a1\nbad,y,a2\n", ["good", "bad"]),
        ("Sales rose .,up\nSales fell .,down\n", ["Sales rose .", "Sales fell ."]),
        ("why,topic\nwhen,time\nhow,topic\n", ["why", "when", "how"]),
    ],
)
def test_a_header_needs_a_sign(write, content, texts):
    assert read_table(write(content), text_column=0, label_column=1)[0] == texts


def test_a_header_far_down_is_not_a_class(write):
    with pytest.raises(ValueError, match=r"line 1: 50 row.* above the header"):
        read_table(write("Good soup,1\n" * 50 + "text,label\nFine,1\n"))


def test_data_above_the_header_is_asked_about_and_counted(write):
    path = write("Our shop\nGood soup,1\nCold rice,0\ntext,label\nFine,1\n", "in.csv")
    for read in (describe, read_table, read_spans, lambda path: list(iter_texts(path))):
        with pytest.raises(ValueError, match=r"line 2: 2 row.* above the header.*header=True"):
            read(path)
    with pytest.warns(UserWarning, match="2 above the header, the first at line 2"):
        assert read_table(path, header=True) == (["Fine"], [1])


@pytest.mark.parametrize(
    ("content", "delimiter", "columns"),
    [
        ("good , cheap .@pos\nbad , cold .@neg\nfine , hot .@pos\n", "@", (0, 1)),
        ("1_!_pos_!_good , cheap ._!_a,b\n2_!_neg_!_bad , cold ._!_a,b\n3_!_pos_!_fine , hot ._!_c,b\n", "_!_", (2, 1)),
        ("pos|||good , cheap .\nneg|||bad , cold .\npos|||fine , hot .\n", "|||", (1, 0)),
        ("good , cheap .;pos\nbad , cold .;neg\nfine , hot .;pos\n", ";", (0, 1)),
        ("pos good , cheap .\nneg bad , cold .\npos fine , hot .\n", " ", (1, 0)),
    ],
)
def test_a_doubtful_delimiter_is_asked_for(write, content, delimiter, columns):
    path = write(content)
    with pytest.raises(ValueError, match="delimiter="):
        read_table(path)
    assert read_table(path, delimiter=delimiter, text_column=columns[0], label_column=columns[1]) == (
        ["good , cheap .", "bad , cold .", "fine , hot ."],
        ["pos", "neg", "pos"],
    )


def test_several_text_columns_are_joined(write):
    path = write("title,body,label\nWow,Good soup,1\n,Cold rice,0\n")
    assert read_table(path, text_column=["title", 1])[0] == ["Wow\nGood soup", "Cold rice"]


@pytest.mark.parametrize("name", ["airline_sentiment", "情感倾向", "用户情绪值", "goldLabel"])
def test_the_only_name_like_a_label_is_found(write, name):
    assert read_table(write(f"user,{name},sentiment_confidence,text\nkim,pos,0.9,good\n")) == (["good"], ["pos"])


def test_two_names_like_a_label_ask(write):
    with pytest.raises(ValueError, match="label_column="):
        read_table(write("gold_label,predicted_label,text\na,b,good\n"))


@pytest.mark.parametrize(
    "line",
    [
        "__label__a\tgood, cheap",
        "__label__a  good, cheap\r",
        "good, cheap __label__a",
        "good, __label__a cheap",
        '"__label__a good, cheap __comment__checked"',
        '__label__a,"good, cheap"',
    ],
)
def test_a_fasttext_label_is_any_word_with_the_prefix(write, line):
    assert read_table(write(f"{line}\n")) == (["good, cheap"], ["a"])


def test_doccano_quotes_its_fasttext_lines(write):
    path = write(delimited([["__label__a plain "], ['__label__b two\nlines, "quoted" '], [" no label, yet "]]))
    with pytest.warns(UserWarning, match="1 without a label, the first at line 4"):
        assert read_table(path) == (["plain", 'two\nlines, "quoted"'], ["a", "b"])


def test_texts_that_start_with_numbers_are_not_label_first_lines(write):
    assert read_table(write("text,label\n" + "5 stars,1\n" * 30)) == (["5 stars"] * 30, [1] * 30)


def test_iter_texts_yields_each_line_as_it_arrives():
    reading, writing = os.pipe()
    with os.fdopen(reading, "rb") as stream, os.fdopen(writing, "wb", buffering=0) as writer:
        texts = iter_texts(stream)
        for text in ["a", "", "很好吃", "b"]:
            writer.write(f"{text}\n".encode())
            assert next(texts) == text


def test_iter_texts_runs_in_flat_memory(write):
    path = write("id,text\n" + f"1,{'long ' * 100}\n" * 40_000, "in.csv")
    tracemalloc.start()
    try:
        assert sum(1 for _ in iter_texts(path)) == 40_000
        assert tracemalloc.get_traced_memory()[1] < path.stat().st_size / 3
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("content", "texts"),
    [
        ("评论\t情感\r\n好吃\t好评\r\n".encode("utf-16"), ["好吃"]),
        ("id\ttext\n7\tfine\n", ["fine"]),
        ("review,label\nfine,1\n", ["fine"]),
        ("id,text\n7,fine\n", ["fine"]),
        ("__label__a fine\n", ["fine"]),
        ([{"data": {"said": "fine"}, "annotations": []}], ["fine"]),
        ([["fine", {"entities": []}]], ["fine"]),
        ("Review, please\nfine\n", ["Review, please", "fine"]),
    ],
)
def test_a_text_file_is_a_table_if_it_has_a_header(write, content, texts):
    assert list(iter_texts(write(content, "saved.txt"))) == texts
