import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV

import sknlp
from sknlp import Entity, OpinionMiner, WordVectors
from sknlp.datasets import load_opinions
from sknlp.features.batch import Questions
from sknlp.nn.designs import AspectDesign
from sknlp.opinions.polarity import Judge

BOTH_WAYS = ["The food was great but the service was terrible.", "The food was terrible but the service was great."]


@pytest.mark.parametrize("kind", ["categories", "terms"])
@pytest.mark.parametrize("language", ["en", "zh"])
def test_it_learns_from_the_samples(language, kind):
    X, y = load_opinions(language, kind)
    model = OpinionMiner(random_state=0).fit(X[:150], y[:150])
    assert model.kind_ == kind and model.score(X[150:], y[150:]) > 0.35
    given = model.predict(X[:150], aspects=y[:150])
    assert [row if kind == "categories" else [term[:3] for term in row] for row in given][:20] == y[:20]


def test_opposite_texts_get_opposite_answers(miners):
    categories, terms = (miners[kind].predict(BOTH_WAYS) for kind in ("categories", "terms"))
    assert categories.tolist() == [
        {"food": "positive", "service": "negative"},
        {"food": "negative", "service": "positive"},
    ]
    assert [[(term.text, term.label) for term in row] for row in terms] == [list(row.items()) for row in categories]
    assert all(isinstance(term, Entity) and BOTH_WAYS[0][term.start : term.end] == term.text for term in terms[0])


def test_named_aspects_are_answered_exactly_and_agree_with_the_probabilities(miners):
    model, named = miners["categories"], [["price", "food"], [], ["service"]]
    answers, chances = (method([*BOTH_WAYS, ""], aspects=named) for method in (model.predict, model.predict_proba))
    assert list(map(list, answers)) == list(map(list, chances)) == named
    assert {key: model.classes_[own.argmax()] for key, own in chances[0].items()} == answers[0]
    assert chances[2]["service"].sum() == pytest.approx(1) and chances[2]["service"].max() < 0.7

    model, named = miners["terms"], [[Entity(27, 34, "ORG", "service", 0.5), (4, 8), (3, 4)]]
    (terms,), (chances,) = model.predict(BOTH_WAYS[:1], named), model.predict_proba(BOTH_WAYS[:1], named)
    assert [term[:3] for term in terms[:2]] == [(27, 34, "negative"), (4, 8, "positive")]
    assert list(chances) == [(27, 34), (4, 8), (3, 4)] and terms[1].score == chances[4, 8].max()


@pytest.mark.parametrize("kind", ["categories", "terms"])
def test_an_answer_depends_on_neither_markup_nor_other_texts(miners, kind):
    model, text = miners[kind], BOTH_WAYS[0]
    dressed = "<p>The <b>food</b> was gre\u00adat but the **service** was terrible.</p>"
    rows = model.predict_proba([text, dressed, "", " \n", *["Nice place. " * 9] * 2000, text])
    assert rows[2] == rows[3] == {} and len(model.predict([])) == 0
    for row in rows[1], rows[-1], model.predict_proba([text])[0]:
        np.testing.assert_allclose(list(row.values()), list(rows[0].values()), atol=1e-5)


@pytest.mark.parametrize("kind", ["categories", "terms"])
def test_the_kernels_compute_what_the_torch_module_does(miners, kind):
    model, rng = miners[kind], np.random.default_rng(0)
    batch = model.featurizer_.transform(load_opinions("en")[0][:30])
    rows, design = np.sort(rng.integers(30, size=60)), AspectDesign(**model.architecture_)
    sizes = np.diff(batch.bounds)[rows]
    starts = rng.integers(sizes)
    asked = Questions(
        rows, rng.integers(design.n_categories or 1, size=60), 0 * rows, sizes, starts, np.minimum(starts + 2, sizes)
    )
    module, windows = design.module(0).eval(), batch.windows(np.arange(30))
    module.load_state_dict({name: torch.tensor(array) for name, array in model.weights_.items()})
    windows.questions = asked
    scores = Judge(design, model.weights_, model.linear_path_).scores(batch, asked)[0][0]
    np.testing.assert_allclose(scores, module(windows)[0].detach(), atol=1e-3)


def test_a_bad_parameter_is_blamed_on_the_miner():
    with pytest.raises(ValueError, match="OpinionMiner: dropout must be"):
        OpinionMiner(dropout=2).fit(*load_opinions("en"))


def test_ratings_vectors_missing_values_and_overlaps():
    X, y = load_opinions("en")
    stars = {"negative": 1, "neutral": 3, "positive": 5}
    rated = pd.DataFrame([{aspect: stars[polarity] for aspect, polarity in row.items()} for row in y])
    vectors = WordVectors(["great", "terrible"], [[1, 0], [0, 1]])
    model = OpinionMiner(vectors, n_networks=2, random_state=0).fit(X, rated.to_dict("records"))
    assert model.classes_.tolist() == [1, 3, 5] and model.predict(BOTH_WAYS[:1])[0] == {"food": 5, "service": 1}

    texts, terms = ["good fried rice", "bad fried rice"] * 20, [[(11, 15, 1), (5, 15, 5)], [(4, 14, 1)]] * 20
    assert [term[:3] for term in OpinionMiner(random_state=0).fit(texts, terms).predict(texts[:1])[0]] == [(5, 15, 5)]


def test_an_aspect_that_every_text_has_is_always_given():
    y = [{"food": "good"}, {"food": "bad"}] * 30
    model = OpinionMiner(random_state=0).fit([f"{word} soup {n}" for n in range(30) for word in ("fine", "vile")], y)
    assert model.predict(["vile soup", ""]).tolist() == [{"food": "bad"}, {}]


def test_a_search_and_a_seed(miners):
    X, y = load_opinions("en")
    search = GridSearchCV(OpinionMiner(max_epochs=2, random_state=0), {"hidden_sizes": [(8,), (16, 8)]}, cv=2).fit(X, y)
    assert search.best_estimator_.architecture_["hidden_sizes"] == list(search.best_params_["hidden_sizes"])
    again = clone(search.best_estimator_).fit(X, y)
    np.testing.assert_equal(again.predict_proba(X[:9]).tolist(), search.predict_proba(X[:9]).tolist())


def test_saved_models_answer_alike_without_torch_and_damage_is_caught(miners, tmp_path):
    for kind, model in miners.items():
        sknlp.save(model, tmp_path / kind)
        assert pickle.loads(pickle.dumps(model)).predict(BOTH_WAYS).tolist() == model.predict(BOTH_WAYS).tolist()
    script = (
        f"import sys, sknlp; print([sknlp.load(path).predict({BOTH_WAYS}).tolist() for path in sys.argv[1:]]);"
        "assert 'torch' not in sys.modules"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, *(tmp_path / kind for kind in miners)], text=True)
    assert printed.strip() == str([model.predict(BOTH_WAYS).tolist() for model in miners.values()])
    state = model.__getstate__()
    with pytest.raises(ValueError, match="damaged"):
        OpinionMiner().__setstate__(state | {"linear_path_": state["linear_path_"] | {"votes": np.zeros((2, 2))}})


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([{"food": "good"}, [(0, 3, "bad")]], "Row 1 of y .* a dict from aspect to polarity is expected"),
        ([[(0, 3, "bad")], {"food": "good"}], "Row 1 of y .* a list of"),
        (["good", "bad"], "Row 0 of y is 'good'"),
        ([[(0, 3, "bad")], [(5, 40, "good")]], r"Row 1 of y has \(5, 40, 'good'\), which is no range"),
        ([[(0, 3, "bad")], [(0, 3)]], "Row 1 of y .* a term is"),
        ([[(0, 3, "bad")], [(0, 3, None)]], "Row 1 .* no polarity"),
        ([{"food": ["good", "bad"]}, {}], "Row 0 .* one polarity"),
        ([{"food": "good"}, {"food": 1}], "mixes strings and numbers"),
        ([{"food": "good"}, {"food": "good"}], "at least two polarities"),
        ([{}, {}], "at least two polarities"),
        ([{"food": "good"}], "2 texts but 1 rows"),
        (pd.DataFrame({"food": ["good", "bad"]}), "to_dict"),
    ],
)
def test_bad_labels_are_named(y, message):
    model = OpinionMiner()
    with pytest.raises(ValueError, match=message):
        model.fit(["bad soup", "good rice"], y)
    with pytest.raises(NotFittedError):
        model.predict(["soup"])


@pytest.mark.parametrize(
    ("kind", "aspects", "message"),
    [
        ("categories", [["parking"]], "Row 0 of aspects has the unknown aspect 'parking'.*'food'"),
        ("categories", ["food"], "a list of categories"),
        ("categories", [[(0, 4)]], "unknown aspect"),
        ("categories", [["food"], []], "1 texts but 2 rows"),
        ("terms", [["food"]], "a term is"),
        ("terms", [[(2, 99)]], "no range of its text's 9 characters"),
    ],
)
def test_bad_aspects_are_named(miners, kind, aspects, message):
    with pytest.raises(ValueError, match=message):
        miners[kind].predict(["good food"], aspects=aspects)
