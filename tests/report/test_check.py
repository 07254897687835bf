from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from sknlp import make_ner_pipeline, make_sentiment_pipeline
from sknlp.base.labelled import Labelled
from sknlp.models.entities import EntitiesInTokens
from sknlp.report import check
from sknlp.report.checking import find_rare_labels
from sknlp.splitting import splits, text_key


def bag_of_words():
    return make_pipeline(CountVectorizer(analyzer="char", ngram_range=(1, 4)), LogisticRegression())


def opinions():
    words = {"great": "positive", "lovely": "positive", "awful": "negative", "bland": "negative"}
    rows = list(product(["soup", "rice", "tea", "fish", "cake"], ["is", "was", "looks", "smells", "tastes"], words))
    return [" ".join(row) for row in rows], [words[row[-1]] for row in rows]


def test_changed_classes_come_first():
    (X, y), clean, changed = opinions(), opinions()[1], [3, 41, 78]
    for row in changed:
        y[row] = "negative" if y[row] == "positive" else "positive"
    doubts = check(make_sentiment_pipeline(random_state=0), X, y, folds=3).doubts
    assert sorted(doubt[:4] for doubt in doubts[:3]) == [(row, X[row], y[row], clean[row]) for row in changed]
    assert [doubt.confidence for doubt in doubts] == sorted((doubt.confidence for doubt in doubts), reverse=True)


@pytest.mark.parametrize("as_texts", [False, True])
def test_retyped_dropped_and_invented_entities_come_first(as_texts):
    names, places = ["Ana", "Bo", "Eva", "Ian", "Li", "Max"], ["Oslo", "Rome", "Lima", "Bern", "Riga"]
    X = list(map(list, product(names, ["left", "saw", "likes", "toured"], places)))
    clean = [["B-PER", "O", "B-LOC"]] * len(X)
    y = [*clean]
    y[0], y[47], y[118] = ["B-PER", "O", "B-PER"], ["O", "O", "B-LOC"], ["B-PER", "B-LOC", "B-LOC"]
    if as_texts:
        clean, y = (EntitiesInTokens.marks(Labelled.of(X, tags)) for tags in (clean, y))
        X = EntitiesInTokens.texts(X)
    doubts = sorted(check(make_ner_pipeline(random_state=0), X, y, folds=3).doubts[:3])
    assert [(doubt.row, doubt.suggested) for doubt in doubts] == [(row, clean[row]) for row in (0, 47, 118)]
    assert [doubt.change for doubt in doubts] == ["Oslo: PER → LOC", "Eva: no entity → PER", "toured: LOC → no entity"]


def test_conflicts_and_typos_follow_the_doubts():
    X, y = opinions()
    X, y = [*X, "so\nso", "so\nso", "really great"], [*y, "positive", "negative", "postive"]
    findings = check(bag_of_words(), X, y, places=[f"line {row + 2}" for row in range(len(X))])
    assert findings.doubts[0][:4] == (102, "really great", "postive", "positive")
    assert findings.conflicts == [("so\nso", {"positive": [100], "negative": [101]})]
    assert findings.rare_labels == [("postive", [102], "positive")]
    doubts, conflicts, rare = str(findings).split("\n\n")
    assert "1.000  line 104  postive → positive" in doubts and "so so\n       positive: line 102" in conflicts
    assert rare.endswith("postive (like positive): line 104")


def test_a_class_whose_every_row_is_doubted_is_still_learned():
    X = opinions()[0]
    findings = check(bag_of_words(), X, ["odd" if row in (7, 70) else "usual" for row in range(len(X))])
    assert {doubt.row for doubt in findings.doubts} >= {7, 70}


def test_a_small_class_is_no_typo_unless_it_is_tiny_or_looks_like_one():
    counts = {"negative": 1000, "Negative": 40, "neutral": 40, "x": 2}
    found = find_rare_labels([[label] for label, count in counts.items() for _ in range(count)])
    assert [(rare.label, rare.resembles) for rare in found] == [("x", None), ("Negative", "negative")]
    assert find_rare_labels([["a"], ["b"], ["b"]]) == []


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (make_pipeline(CountVectorizer(), LinearSVC()), {}, "predict_proba"),
        (bag_of_words(), {"folds": 1}, "folds"),
        (bag_of_words(), {"places": ["here"]}, "1 places"),
        (bag_of_words(), {}, "Nothing can be held out"),
    ],
)
def test_refusals(model, options, message):
    with pytest.raises(ValueError, match=message):
        check(model, ["good", "bad"] * 5, [1, 0] * 5, **options)


@given(st.lists(st.tuples(st.integers(0, 30), st.sampled_from(["{} 好吃", "{}好吃 ", "{} 好喫"]), st.booleans())))
def test_equal_texts_stay_on_one_side(extra):
    rows = [(f"{number} 好吃", number % 2 == 0) for number in range(31, 41)]
    X, y = zip(*rows, *((form.format(number), label) for number, form, label in extra), strict=True)
    parts = list(splits(X, y, 3, 0))
    assert sorted(row for _, held_out in parts for row in held_out) == list(range(len(X)))
    for train, held_out in parts:
        assert sorted(train + held_out) == list(range(len(X)))
        assert {X[row].replace(" ", "") for row in train}.isdisjoint(X[row].replace(" ", "") for row in held_out)


def test_texts_are_equal_whatever_their_case_width_script_and_tokens():
    assert text_key("東西 ＯＫ.") == text_key(["东", "西", "ok", "."]) != text_key("东西 ok")


def test_the_only_text_of_a_class_is_not_held_out():
    assert sorted(row for _, rows in splits(list("vwxyz"), list("abbcc"), 5, 0) for row in rows) == [1, 2, 3, 4]


def test_each_fold_has_its_share_of_each_class():
    y = np.array(["rare"] * 5 + ["common"] * 95)
    assert [(y[rows] == "rare").sum() for _, rows in splits(list(map(str, range(100))), y, 5, 0)] == [1] * 5
