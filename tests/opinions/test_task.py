import json

import pytest

from sknlp import OpinionMiner, distill
from sknlp.datasets import load_opinions
from sknlp.report import check, compare, evaluate, suggest

KINDS = pytest.mark.parametrize("kind", ["categories", "terms"])
FLIPPED = {"positive": "negative", "negative": "positive", "neutral": "neutral"}


def flipped(row):
    if isinstance(row, dict):
        return {aspect: FLIPPED[polarity] for aspect, polarity in row.items()}
    return [(start, end, FLIPPED[polarity]) for start, end, polarity in row]


@KINDS
def test_reports_agree_with_the_score(miners, kind):
    (X, y), model = load_opinions("en", kind), miners[kind]
    wrong = [*map(flipped, y[:30]), *y[30:]]
    evaluation = evaluate(model, X, wrong)
    assert evaluation.headline == ("Opinion F1", pytest.approx(model.score(X, wrong)))
    assert "Most confident mistakes" in evaluation.to_html() and json.dumps(evaluation.to_dict())
    weak = OpinionMiner(random_state=0).fit(X[:40], y[:40])
    assert compare(weak, model, X, y).interval[0] > 0
    assert sum(row >= 40 for row in suggest(weak, X, 20)) > 16
    with pytest.raises(ValueError, match="this model learned"):
        evaluate(model, *load_opinions("en", "terms" if kind == "categories" else "categories"))


@KINDS
def test_check_doubts_a_flipped_row(kind):
    X = [
        f"the {aspect} is {word} on day {n}"
        for n in range(15)
        for aspect in ("food", "room")
        for word in ("fine", "vile")
    ]
    y = [{text[4:8]: "positive" if "fine" in text else "negative"} for text in X]
    y = y if kind == "categories" else [[(4, 8, *row.values())] for row in y]
    y[7] = flipped(y[7])
    doubt = check(OpinionMiner(random_state=0), X, y, folds=2).doubts[0]
    assert (doubt.row, doubt.suggested) == (7, flipped(y[7]))


@KINDS
def test_a_student_learns_under_the_users_names(miners, kind):
    X, y = load_opinions("en", kind)
    names = {"positive": "good", "neutral": None} | ({"food": "dishes"} if kind == "categories" else {})
    student = distill(miners[kind], X, labels=names)
    assert student.classes_.tolist() == ["good", "negative"] and ("dishes" in student.categories_) == ("food" in names)
    assert distill(miners[kind], X[20:], X[:20], y[:20], labels={"neutral": "neutral"}).score(X[20:], y[20:]) > 0.8
    with pytest.raises(ValueError, match="labels maps"):
        distill(miners[kind], X, labels={"parking": None})


def test_a_category_that_the_teacher_lacks_is_still_learned(miners):
    X, y = load_opinions("en")
    texts, parking = (
        [f"Parking is {word} here." for word in ("easy", "hard")] * 10,
        [{"parking": "positive"}, {"parking": "negative"}] * 10,
    )
    student = distill(
        miners["categories"],
        [*X[100:], *(f"Parking is easy at {n}." for n in range(40))],
        X[:100] + texts,
        y[:100] + parking,
    )
    assert student.predict(["Parking is easy at 99."])[0].get("parking") == "positive"
