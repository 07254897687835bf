import copy
import pickle
import re
import threading

import pytest
from sklearn.base import clone

import sknlp
from sknlp import EntityRecognizer, make_ner_pipeline
from sknlp.ner.patterns import Patterns, read_patterns


def matches(recognizer, patterns, text):
    entities = copy.copy(recognizer).set_params(patterns=patterns).predict([text])[0]
    assert all(entity.text == text[entity.start : entity.end] for entity in entities)
    return [(entity.text, entity.label) for entity in entities if entity.label in patterns and entity.score == 1]


@pytest.mark.parametrize(
    ("names", "text", "expected"),
    [
        (["acme"], "ACME, Ａｃｍｅ's and acmeist or xacme acme2", ["ACME", "Ａｃｍｅ"]),
        (["東方"], "去东方明珠和東方", ["东方", "東方"]),
        (["new  york"], "New\nYork, New   York, NewYork, New\tYork", ["New\nYork", "New   York"]),
        (["杭州"], "去杭\n州，杭 州", ["杭\n州"]),
        (["C++", "AT&T"], "at&t likes C++.", ["at&t", "C++"]),
        (["IBM"], "😀在IBM工作", ["IBM"]),
        (["York", "New York Times", "New York"], "the New York Times of New York", ["New York Times", "New York"]),
        ([re.compile(r"\d{4}"), re.compile("^x*")], "tel13800001", ["1380", "0001"]),
        ([], "nothing", []),
        (["US", "WHO", "IT"], "Tell us who did it. It was the WHO. so it is in the us", ["WHO", "it", "us"]),
        (["US", "us"], "Tell us", ["us"]),
        (
            ["Müller", "Griﬃn", "co-op"],
            "mu\u0308ller, griffin, co\u2011op",
            ["mu\u0308ller", "griffin", "co\u2011op"],
        ),
        (
            ["hot pot", re.compile(r"ord-\d\d")],
            "**hot** <i>p\u00adot</i>, ord-1\u200b2",
            ["hot** <i>p\u00adot", "ord-1\u200b2"],
        ),
        (["__init__", re.compile("<.>")], "see __init__ <b>", ["__init__", "<b>"]),
        (["ソニー"], "私はソニーがすき", ["ソニー"]),
    ],
)
def test_what_matches(recognizer, names, text, expected):
    assert matches(recognizer, {"X": names}, text) == [(name, "X") for name in expected]


def test_a_name_gives_way_to_a_longer_entity_and_an_expression_holds(recognizer):
    text = "Nora Patel moved to Lisbon."
    changed = copy.copy(recognizer).set_params(patterns={"BRAND": ["patel", "lisbon"]})
    assert [entity[2:4] for entity in changed.predict([text])[0]] == [("PER", "Nora Patel"), ("BRAND", "Lisbon")]
    changed.set_params(patterns={"BRAND": [re.compile("Patel")]})
    assert [entity[2:4] for entity in changed.predict([text, "Nora"])[0]] == [("BRAND", "Patel"), ("LOC", "Lisbon")]
    assert changed.predict_tokens([["Nora", "Patel"], []])[0] == [(1, 2, "BRAND", "Patel", 1.0)]
    assert changed.set_params(patterns=None).predict([text])[0] == recognizer.predict([text])[0]


def test_an_entry_replaced_in_place_counts_at_once(recognizer):
    changed = copy.copy(recognizer).set_params(patterns={"X": ["soup"]})
    assert changed.predict(["soup and rice"])[0][0].text == "soup"
    changed.patterns["X"][0] = "rice"
    for model in changed, pickle.loads(pickle.dumps(changed)):
        assert [entity.text for entity in model.predict(["soup and rice"])[0] if entity.label == "X"] == ["rice"]


def test_expressions_run_in_the_calling_thread(recognizer, spanned, monkeypatch):
    threads, match = set(), Patterns.in_texts
    monkeypatch.setattr(Patterns, "in_texts", lambda *given: (threads.add(threading.get_ident()), match(*given))[1])
    copy.copy(recognizer).set_params(patterns={"X": [re.compile("Inc")]}).predict(spanned[0] * 8)
    assert threads == {threading.get_ident()}


def test_one_huge_match_replaces_many_small_ones(recognizer):
    found = matches(recognizer, {"X": [re.compile("(?s).+"), "a"]}, "a " * 100_000)
    assert [len(text) for text, _ in found] == [200_000]


def test_the_flags_of_a_patterns_file(tmp_path):
    (path := tmp_path / "patterns.txt").write_text("[ID]\n/\\b[A-Z]\\d{9}\\b/ai\n/usr/bin", encoding="utf-8")
    expression, name = read_patterns(path)["ID"]
    assert expression.search("身份证a123456789号") and name == "/usr/bin"
    path.write_text("[ID]\n/ord-\\d{6}/gi", encoding="utf-8")
    with pytest.raises(ValueError, match=r"line 2: .* the flag 'g'"):
        read_patterns(path)


def test_a_match_may_lie_inside_an_entity_where_entities_nest():
    text = "the Bank of Oslo fell"
    nested = EntityRecognizer(make_ner_pipeline(random_state=0), {"CITY": ["Oslo"]})
    nested.fit([text] * 20, [[(4, 16, "ORG"), (12, 16, "LOC")]] * 20)
    assert [entity[:3] for entity in nested.predict([text])[0]] == [(4, 16, "ORG"), (12, 16, "CITY")]


def test_patterns_travel_in_both_kinds_of_file(ner, tmp_path):
    patterns = {"ID": [re.compile(r"sku-\d+", re.IGNORECASE), "甲乙"]}
    model = EntityRecognizer.from_fitted(ner, patterns)
    sknlp.save(model, tmp_path / "model")
    for loaded in sknlp.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        assert loaded.patterns == patterns == clone(loaded).patterns
        assert [entity.text for entity in loaded.predict(["buy SKU-12 甲乙"])[0] if entity.label == "ID"] == [
            "SKU-12",
            "甲乙",
        ]


@pytest.mark.parametrize(
    ("patterns", "message"),
    [
        (["a"], "must be a dict"),
        ({"X": "abc"}, "a list of names"),
        ({"X": ["a", " "]}, "Entry 1"),
        ({1: []}, "label 1"),
    ],
)
def test_errors(patterns, message):
    with pytest.raises(ValueError, match=message):
        EntityRecognizer(patterns=patterns).fit(["a"], [[]])


@pytest.mark.parametrize("malformed", [["Patel"], {"X": 5}])
def test_malformed_patterns_are_refused_after_good_ones(recognizer, malformed):
    changed = copy.copy(recognizer).set_params(patterns={"X": ["Patel"]})
    changed.predict(["Nora Patel"])
    with pytest.raises(ValueError, match=r"patterns.* names and re\.Pattern"):
        changed.set_params(patterns=malformed).predict(["Nora Patel"])
