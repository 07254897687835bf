"""Both pipelines inside scikit-learn, and the presets."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_val_score, learning_curve
from sklearn.pipeline import Pipeline

from sknlp import JiebaTokenizer, NERTagger, WindowFeaturizer, make_ner_pipeline, make_sentiment_pipeline


def test_parallel_search_trains_the_searched_sizes_and_equals_the_serial_one(task):
    pipeline, X, y = task
    grid = {"net__hidden_sizes": [(7,), (9, 5)], "features__tokenizer": [None, JiebaTokenizer(user_words=["很好吃"])]}

    def width(model, X, y):
        return model[-1].to_skorch().module_.output.weight.shape[0]

    scoring = {"score": lambda model, X, y: model.score(X, y), "width": width}
    serial, parallel = (
        GridSearchCV(pipeline, grid, scoring=scoring, refit="score", cv=2, n_jobs=n).fit(X, y) for n in (1, 2)
    )
    np.testing.assert_array_equal(serial.cv_results_["mean_test_score"], parallel.cv_results_["mean_test_score"])
    widths = parallel.cv_results_["mean_test_width"]
    np.testing.assert_allclose(widths / widths[0], [1, 5 / 7, 1, 5 / 7])


def test_cross_val_predict_and_learning_curve(task):
    pipeline, X, y = task
    predicted = cross_val_predict(pipeline, X, y, cv=2)
    assert predicted.shape == (len(X),) and list(map(np.shape, predicted)) == list(map(np.shape, y))
    assert np.isfinite(learning_curve(pipeline, X, y, cv=2, train_sizes=[0.5, 1.0], error_score="raise")[2]).all()


def test_memory_gives_the_same_model(task, tmp_path, probabilities):
    pipeline, X, y = task
    expected = probabilities(clone(pipeline).fit(X, y), X)
    for _ in range(2):
        np.testing.assert_array_equal(
            probabilities(clone(pipeline).set_params(memory=str(tmp_path)).fit(X, y), X), expected
        )


def test_memory_notices_changed_files(reviews, tmp_path):
    vectors, words = tmp_path / "vectors.txt", tmp_path / "words.txt"
    pipeline = make_sentiment_pipeline("jospon", vectors=vectors)
    pipeline.set_params(memory=str(tmp_path), features__tokenizer=JiebaTokenizer(user_words=words), net__max_epochs=1)
    for vector, word, expected in (
        ("1 2", "还不错吃", [1, 2]),
        ("3 4.5", "还不错吃", [3, 4.5]),
        ("3 4.5", "别的", [0, 0]),
    ):
        if not vectors.exists() or vector not in vectors.read_text(encoding="utf-8"):
            vectors.write_text(f"还不错吃 {vector}\n", encoding="utf-8")
        words.write_text(word, encoding="utf-8")
        assert clone(pipeline).fit(*reviews)[0].transform(["还不错吃"]).tolist() == [expected]


@pytest.mark.parametrize(
    "wrap",
    [
        iter,
        tuple,
        lambda rows: pd.Series(rows, index=np.arange(len(rows))[::-1]),
        lambda rows: pd.DataFrame({"text": rows}),
        lambda rows: np.fromiter(rows, object),
    ],
)
def test_any_container_gives_the_same_model(task, wrap, probabilities):
    pipeline, X, y = task
    expected = probabilities(clone(pipeline).fit(X, y), X)
    labels = y if isinstance(wrap(y), pd.DataFrame) else wrap(y)
    np.testing.assert_array_equal(probabilities(pipeline.fit(wrap(X), labels), wrap(X)), expected)


@pytest.mark.parametrize("bad", [None, np.nan, 3])
def test_bad_rows_are_named(task, bad):
    pipeline, X, y = task
    with pytest.raises(ValueError, match="Row 2 of X"):
        clone(pipeline).fit([*X[:2], bad, *X[3:]], y)
    with pytest.raises(ValueError, match="a list is expected"):
        pipeline.fit(X, y).predict("好吃")


def test_pandas_output_does_not_break_the_pipeline(task):
    pipeline, X, y = task
    expected = clone(pipeline).fit(X, y).predict(X).tolist()
    with sklearn.config_context(transform_output="pandas"):
        assert clone(pipeline).fit(X, y).predict(X).tolist() == expected
    assert pipeline.set_output(transform="pandas").fit(X, y).predict(X).tolist() == expected


def test_predicting_changes_no_attribute_and_the_notebook_repr_works(task):
    pipeline, X, y = task
    before = [dict(vars(step)) for step in pipeline.fit(X, y)]
    pipeline.predict(X)
    assert "hidden_sizes" in pipeline._repr_html_()
    for step, attributes in zip(pipeline, before, strict=True):
        assert vars(step).keys() == attributes.keys() and all(vars(step)[k] is v for k, v in attributes.items())


def test_a_head_can_be_cross_validated_on_features(tagged):
    features = WindowFeaturizer().fit_transform(tagged[0])
    assert cross_val_score(NERTagger(random_state=0), features, tagged[1], cv=2).min() > 0.6


def test_the_default_is_the_bare_pipeline():
    bare = Pipeline([("features", WindowFeaturizer()), ("net", NERTagger())])
    assert repr(make_ner_pipeline()) == repr(bare)
    assert make_sentiment_pipeline().transform_input == bare.transform_input
    with pytest.raises(ValueError, match="'cs224d'"):
        make_ner_pipeline("jospon")


def test_cs224d(tagged, capsys):
    X, y = tagged[0], [[tag.split("-")[-1] for tag in tags] for tags in tagged[1]]
    pipeline = (
        make_ner_pipeline("cs224d", random_state=0).set_params(net__max_epochs=2).fit([*X, ["1996"]], [*y, ["O"]])
    )
    shapes = {name: array.shape for name, array in pipeline[-1].weights_.items()}
    assert shapes["encoder.window.weight"] == (3 * 50, 100) and shapes["output.weight"] == (100, 4)
    assert not pipeline[-1].weights_["transitions"].any()
    assert pipeline.classes_.tolist() == ["LOC", "O", "ORG", "PER"]
    the, upper, number, other_number, unknown, other = pipeline[0].transform(
        [["the", "THE", "1996", "2047", "qzx", "zzk"]]
    )[0][:, 1]
    assert the == upper != number == other_number != unknown == other
    printed = capsys.readouterr().out
    assert printed.count("Confusion matrix") == printed.count("training loss") == printed.count("precision") == 2


def test_jospon(reviews, capsys):
    pipeline = make_sentiment_pipeline("jospon", random_state=0).set_params(features__epochs=1).fit(*reviews)
    matrices = [array.shape for name, array in pipeline[-1].weights_.items() if name.endswith("weight")]
    assert matrices == [(200, 150), (150, 100), (100, 1)]
    assert [row["lr"] for row in pipeline[-1].history_] == pytest.approx(np.repeat(0.009 * 0.65 ** np.arange(5), 10))
    assert capsys.readouterr().out.count("learning rate") == 50
    assert pipeline.set_params(net__max_epochs=70).fit(*reviews)[-1].history_[-1]["lr"] == 0.001
