import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from sknlp import make_ner_pipeline, make_sentiment_pipeline
from sknlp.report import check
from sknlp.report.findings import find_rare_labels
from sknlp.report.splits import splits, text_key


def bag_of_words():
    return make_pipeline(CountVectorizer(analyzer="char", ngram_range=(1, 4)), LogisticRegression())


def test_changed_classes_come_first(reviews):
    X, y, changed = reviews[0], list(reviews[1]), range(0, 600, 50)
    for row in changed:
        y[row] = "negative" if y[row] == "positive" else "positive"
    doubts = check(make_sentiment_pipeline(random_state=0), X, y, folds=3).doubts
    found = [doubt for doubt in doubts[: len(changed)] if doubt.row in changed]
    assert len(found) >= 9 and all(doubt[1:4] == (X[doubt.row], y[doubt.row], reviews[1][doubt.row]) for doubt in found)
    assert [doubt.confidence for doubt in doubts] == sorted((doubt.confidence for doubt in doubts), reverse=True)


@pytest.mark.parametrize("form", ["tagged", "spanned"])
def test_retyped_dropped_and_invented_entities_come_first(request, form):
    X, clean = request.getfixturevalue(form)
    y, rows = [list(row) for row in clean], [row for row in range(len(X)) if "LOC" in str(clean[row])][:6]
    for row in rows[:3]:
        y[row] = [
            label.replace("LOC", "PER") if form == "tagged" else (*label[:2], label[2].replace("LOC", "PER"))
            for label in y[row]
        ]
    for row in rows[3:]:
        y[row] = ["O"] * len(y[row]) if form == "tagged" else []
    X = [*X, ["in", "the", "London"] if form == "tagged" else "in the London"]
    y.append(["B-PER", "O", "B-LOC"] if form == "tagged" else [(0, 2, "PER"), (7, 13, "LOC")])
    doubts = {doubt.row: doubt for doubt in check(make_ner_pipeline(random_state=0), X, y, folds=3).doubts[:12]}
    found = doubts.keys() & rows
    assert len(found) >= 5 and all(doubts[row].suggested == list(clean[row]) for row in found)
    assert doubts[len(X) - 1].change == "in: PER → no entity"


def test_conflicts_and_typos_follow_the_doubts(reviews):
    X, y = (
        [*reviews[0][:100], "so\nso", "so\nso", "really great"],
        [*reviews[1][:100], "positive", "negative", "postive"],
    )
    findings = check(bag_of_words(), X, y, places=[f"line {row + 2}" for row in range(len(X))])
    assert findings.doubts[0][:4] == (102, "really great", "postive", "positive")
    assert findings.conflicts == [("so\nso", {"positive": [100], "negative": [101]})]
    assert findings.rare_labels == [("postive", [102], "positive")]
    doubts, conflicts, rare = str(findings).split("\n\n")
    assert "1.000  line 104  postive → positive" in doubts and "so so\n       positive: line 102" in conflicts
    assert rare.endswith("postive (like positive): line 104")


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


def test_each_fold_has_its_share_of_each_class():
    y = np.array(["rare"] * 5 + ["common"] * 95)
    assert [(y[rows] == "rare").sum() for _, rows in splits(list(map(str, range(100))), y, 5, 0)] == [1] * 5
