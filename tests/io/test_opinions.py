import json

import pytest

from sknlp.io import describe, read_opinions
from sknlp.io.description import Options, Wanted
from sknlp.io.readers import open_rows, read_corpus

X = ["Good soup, rude staff", "We came at noon"]
CATEGORIES = [{"food": "positive", "service": "negative"}, {}]
TERMS = [[(5, 9, "positive"), (16, 21, "negative")], []]
SPANS = [{"start": start, "end": end, "label": label} for start, end, label in TERMS[0]]

XML_2014 = """<?xml version="1.0" encoding="UTF-8"?>
<sentences><sentence id="1"><text>Good soup, rude staff</text>
<aspectTerms><aspectTerm term="soup" polarity="positive" from="5" to="9"/>
<aspectTerm term="staff" polarity="negative" from="16" to="21"/></aspectTerms>
<aspectCategories><aspectCategory category="food" polarity="positive"/>
<aspectCategory category="service" polarity="negative"/></aspectCategories></sentence>
<sentence id="2"><text>We came at noon</text></sentence></sentences>"""
XML_2016 = """<Reviews><Review rid="1"><sentences><sentence><text>Good soup, rude staff</text><Opinions>
<Opinion target="soup" category="food" polarity="positive" from="5" to="9"/>
<Opinion target="NULL" category="food" polarity="positive" from="0" to="0"/>
<Opinion target="staff" category="service" polarity="negative" from="16" to="21"/></Opinions></sentence>
<sentence><text>We came at noon</text></sentence></sentences></Review></Reviews>"""
BOTH_IN_ROWS = """id;Sentence;Aspect Term;category;polarity;from;to
1;Good soup, rude staff;soup;food;positive;5;9
2;We came at noon;;;;;
1;Good soup, rude staff;staff;service;negative;16;21
"""


@pytest.mark.parametrize("content", [XML_2014, XML_2016, BOTH_IN_ROWS])
def test_a_file_with_both_kinds_asks(write, content):
    assert read_opinions(write(content), "terms") == (X, TERMS)
    assert read_opinions(write(content, encoding="utf-16"), "categories") == (X, CATEGORIES)
    with pytest.raises(ValueError, match=r"both terms and categories. Pass kind="):
        read_opinions(write(content))


@pytest.mark.parametrize(
    ("content", "y"),
    [
        ("text;aspect;sentiment\n{0};food;positive\n{1};;\n{0} ;service;negative\n", CATEGORIES),
        (
            "Our survey\n\nid;shop;review;stars;food;service\n1;Soho;{0};4;positive;negative\n2;Soho;{1};3;;\n",
            CATEGORIES,
        ),
        (
            "category;text;sentiment;food;service\nbar;{0};neutral;positive;negative\nbar;{1};neutral;N/A;-\n",
            CATEGORIES,
        ),
        ("text;food;service\n{0};5.0;1\n{1}\n", [{"food": 5, "service": 1}, {}]),
        ("text;shop;stars;food\n{0};Soho;3;5\n{1};Soho;4;\n", [{"food": 5}, {}]),
        ("text;food;service\n{0};good;awful\n{1};awful;\n", [{"food": "good", "service": "awful"}, {"food": "awful"}]),
        ("评论;口味;服务\n{0};好评;差评\n{1};未提及;\n", [{"口味": "好评", "服务": "差评"}, {}]),
        ("text;term;polarity\n{0};staff;negative\n{0};soup;positive\n{1};;\n", TERMS),
        ("text;aspect;start;end;rating\n{0};soup;5;9;5\n{1};;;;\n", [[(5, 9, 5)], []]),
        ('text,opinions\n"{0}","[[5, 9, ""positive""], [16, 21, ""negative""]]"\n{1},\n', TERMS),
        ([{"text": X[0], "opinions": CATEGORIES[0]}, {"text": X[1], "opinions": {"food": None}}], CATEGORIES),
        ([{"text": X[0], "entities": [[0, 4, "X"]], "opinions": SPANS}, {"text": X[1], "opinions": []}], TERMS),
        ([{"text": X[0], **CATEGORIES[0]}, {"text": X[1]}], CATEGORIES),
        ([{"text": text, "label": spans} for text, spans in zip(X, TERMS, strict=True)], TERMS),
        (
            {"a.txt": X[0], "a.ann": "T1\tpositive 5 9\tsoup\nT2\tnegative 16 21\tstaff", "b.txt": X[1], "b.ann": ""},
            TERMS,
        ),
    ],
)
def test_shapes(write, content, y):
    assert read_opinions(write(content.format(*X) if isinstance(content, str) else content)) == (X, y)


def test_a_workbook_and_a_rare_aspect(write_workbook):
    rows = [["text", "food", "parking"], *([f"Dish {n}", 4, None] for n in range(1100)), ["No space", None, 1]]
    assert read_opinions(write_workbook(reviews=rows))[1][-2:] == [{"food": 4}, {"parking": 1}]


def test_what_our_csv_guards_from_a_spreadsheet_comes_back(write):
    assert read_opinions(write('"text","food"\n"\'@ana yum","\'+1"\n')) == (["@ana yum"], [{"food": 1}])


@pytest.mark.parametrize(
    ("content", "question", "options", "y"),
    [
        ("text,shop,guests,food\nYum,Soho,2,5\n", "label_column=", {"label_column": ["food"]}, [{"food": 5}]),
        ("text,food\nYum,liked\n", "label_column=", {"label_column": "food"}, [{"food": "liked"}]),
        ("text,about,label\nYum,food,good\n", "aspect_column=", {"aspect_column": "about"}, [{"food": "good"}]),
        ("text,aspect,verdict\nYum,food,good\n", "label_column=", {"label_column": 2}, [{"food": "good"}]),
        ("text,food,price\nYum,1,-2\n", "missing_labels='skip'", {"missing_labels": "skip"}, [{"food": 1}]),
        ("text,a,b\nYum,good,Good\n", "label_case=", {"label_case": "merge"}, [{"a": "Good", "b": "Good"}]),
    ],
)
def test_an_ambiguous_table_asks(write, content, question, options, y):
    with pytest.raises(ValueError, match=question):
        read_opinions(write(content))
    assert read_opinions(write(content), **options) == (["Yum"], y)


@pytest.mark.parametrize(
    ("content", "kind", "problem"),
    [
        ('<!DOCTYPE a [<!ENTITY e "soup">]><sentences>&e;</sentences>', None, "entities, which are not expanded"),
        (XML_2014[:-5], None, r"not valid XML \(.*line 7"),
        (XML_2014.replace('to="9"', 'to="8"'), "terms", "sentence 1: the span .* covers 'sou', not 'soup'"),
        (XML_2014.replace(' polarity="negative"', ""), "categories", "sentence 1: a category has no polarity"),
        ("<sentences><sentence><text>Yum</text></sentence></sentences>", None, "no <sentence> has"),
        ("text,food\nYum,good\n", "terms", "holds categories, not terms"),
        ("text,food\nYum,good\n", "words", "kind must be"),
        ("text,aspect,label\nYum,food,good\nYum,price,\n", None, "line 3: 'price' has no polarity"),
        ("text,term,label\nsoup and soup,soup,good\n", None, "line 2: the term 'soup' .* 2 times"),
        (
            [{"text": X[0], "opinions": SPANS}, {"text": X[0], "opinions": CATEGORIES[0]}],
            None,
            "line 2: expected terms",
        ),
    ],
)
def test_errors_name_the_cause(write, content, kind, problem):
    with pytest.raises(ValueError, match=problem):
        read_opinions(write(content), kind)


def test_a_column_of_mostly_other_words_is_not_dropped_silently(write):
    with pytest.raises(ValueError, match="name them all with label_column="):
        read_opinions(write("text,food,price\nA,tasty,bad\nB,tasty,\nC,good,\n"))


def test_texts_that_are_left_out_are_counted(write):
    path = write("text,aspect,label\nHm,food,good\nYum,food,good\nHm,food,bad\n,food,bad\n")
    with pytest.warns(UserWarning, match="1 text.s. that are empty and 1 with two polarities .* line 2") as caught:
        assert read_opinions(path) == (["Yum"], [{"food": "good"}])
    assert caught[0].filename == __file__


def test_a_long_run_without_opinions_asks(write):
    path = write("text,food\n" + "Yum,good\n" * 30 + "Later,\n" * 30)
    with pytest.raises(ValueError, match="line 32: the last 30 texts have no opinions"):
        read_opinions(path)


def test_several_files_agree_in_kind_and_spelling(write):
    said, wanted = [], Wanted(opinions=True)
    paths = [write("text,aspect,label\nYum,food,5\n", "a"), write("text,food\nHm,good\n", "b"), write(XML_2016, "c")]
    parts = read_corpus(paths[:2], wanted, Options(), said.append)
    assert [part.y for part in parts] == [[{"food": "5"}], [{"food": "good"}]]
    assert said[0].endswith("texts in 'text', categories in 'aspect', polarities in 'label'")
    with pytest.raises(ValueError, match="one kind of opinions"):
        read_corpus([paths[0], write([{"text": X[0], "opinions": SPANS}], "d")], wanted, Options(), said.append)


def test_xml_is_described_and_predicted_on(write):
    assert describe(write(XML_2016), kind="terms").holds == "terms"
    with open_rows(write(XML_2016), Wanted(texts=True), Options()) as (description, table):
        assert description.format == "xml" and [row.text for row in table.rows] == X


def test_each_of_a_tools_controls_is_an_aspect(tmp_path):
    def task(text, **choices):
        results = [{"from_name": name, "type": "choices", "value": {"choices": [own]}} for name, own in choices.items()]
        return {"data": {"text": text}, "annotations": [{"result": results}]}

    tasks = [task("Good soup, slow staff", food="positive", staff="negative"), task("Bad rice", food="negative")]
    (tmp_path / "export.json").write_text(json.dumps(tasks))
    assert read_opinions(tmp_path / "export.json")[1] == [
        {"food": "positive", "staff": "negative"},
        {"food": "negative"},
    ]
