import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from sknlp import SentimentClassifier, W2VSentenceVectorizer, explain
from sknlp.classify import explanation


@pytest.fixture(params=["window", "mean", "svm"])
def pipeline(request, sentiment, reviews):
    if request.param == "mean":
        return make_pipeline(
            W2VSentenceVectorizer(vector_size=32, random_state=0), SentimentClassifier(random_state=0)
        ).fit(*reviews)
    return (
        sentiment
        if request.param == "window"
        else make_pipeline(TfidfVectorizer(analyzer="char"), LinearSVC()).fit(*reviews)
    )


def test_removing_the_top_stretch_moves_the_score_more_than_a_random_one(pipeline, reviews):
    rng, drops = np.random.default_rng(0), []
    for text in reviews[0][:40]:
        stretches = explain(pipeline, text)
        assert stretches.label == pipeline.predict([text])[0]
        assert all(text[s.start : s.end] == s.text for s in stretches)
        chosen = max(stretches, key=lambda s: s.effect), stretches[rng.integers(len(stretches))]
        whole, *without = pipeline.decision_function([text, *(text[: s.start] + text[s.end :] for s in chosen)])
        drops.append(np.sign(whole) * (whole - np.array(without)))
    top, random = np.mean(drops, axis=0)
    assert top > 1.5 * abs(random)


def test_the_other_class_gets_opposite_effects(sentiment):
    good, bad = (explain(sentiment, "😀東西很好吃", label=label) for label in ("positive", "negative"))
    assert good[-1][:3] == (4, 6, "好吃") and good[-1].effect > 0
    assert [s.effect for s in good] == pytest.approx([-s.effect for s in bad])
    with pytest.raises(ValueError, match="label must be one of"):
        explain(sentiment, "a", label="neutral")


@pytest.mark.parametrize("pipeline", ["window", "svm"], indirect=True)
def test_a_long_text_gets_an_effect_for_each_word_at_a_small_cost(pipeline, reviews, monkeypatch):
    class Counting:
        classes_, predict, characters = pipeline.classes_, pipeline.predict, 0

        def decision_function(self, texts):
            self.characters += sum(map(len, texts))
            return pipeline.decision_function(texts)

    text, quick, full = " ".join(reviews[0])[:2000], Counting(), Counting()
    stretches = explain(quick, text)
    monkeypatch.setattr(explanation, "_CHARACTERS_IN_COPIES", 10**9)
    exact = explain(full, text)
    assert [s[:3] for s in stretches] == [s[:3] for s in exact] and quick.characters < full.characters / 5
    effects, exact_effects = (np.array([s.effect for s in found]) for found in (stretches, exact))
    assert np.corrcoef(effects, exact_effects)[0, 1] > 0.7
    assert effects.max() == pytest.approx(exact_effects[effects.argmax()], abs=1e-4)


def test_an_empty_text(sentiment):
    assert explain(sentiment, " ") == []


def test_notebook_display_escapes_the_text(sentiment):
    html = explain(sentiment, "<script>alert(1)</script> <i>great</i>")._repr_html_()
    assert "<script" not in html and ">great</mark>" in html
