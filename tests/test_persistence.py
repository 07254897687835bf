import copy
import inspect
import json
import pickle
import pickletools
import re
import zipfile
from pathlib import Path

import joblib
import numpy as np
import pytest
import skops.io
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC
from skorch.callbacks import Callback

import sknlp
from sknlp import JiebaTokenizer, SentimentClassifier, make_sentiment_pipeline

SAVED = Path(__file__).parent / "saved"


@pytest.mark.parametrize(
    "path", sorted([*SAVED.glob("*/*.sknlp"), *SAVED.glob("*/*.joblib")]), ids=lambda path: "/".join(path.parts[-2:])
)
def test_models_of_every_released_format_predict_the_same(path):
    model = sknlp.load(path) if path.suffix == ".sknlp" else joblib.load(path)
    texts, expected = json.loads((path.parent / "expected.json").read_text(encoding="utf-8"))[path.stem]
    assert any(expected)
    if path.stem == "miner":
        assert model.predict(texts).tolist() == expected
        return
    predicted = model.predict(texts) if path.stem == "recognizer" else model.predict_proba(texts)
    for row, wanted in zip(predicted, expected, strict=True):
        assert [item for entity in row for item in np.ravel(np.array(entity, object))] == pytest.approx(
            [item for entity in wanted for item in np.ravel(np.array(entity, object))], abs=1e-4
        )


def test_a_new_process_needs_no_files_and_no_torch_and_trains_the_same(task, python, tmp_path, probabilities):
    pipeline, X, y = task
    (tmp_path / "words.txt").write_text("很好吃\n欢迎来\n", encoding="utf-8")
    (tmp_path / "vectors.txt").write_text("很好吃 1 2\nthe 3 -1\n好 0 1\n", encoding="utf-8")
    joblib.dump((pipeline, X, y), tmp_path / "unfitted")
    plain = probabilities(pipeline.fit(X, y), X)
    pipeline.set_params(
        features__tokenizer=JiebaTokenizer(user_words=tmp_path / "words.txt"),
        features__vectors=tmp_path / "vectors.txt",
    )
    pipeline.fit(X, y)
    for name in "words.txt", "vectors.txt":
        (tmp_path / name).unlink()
    joblib.dump((pipeline, X), tmp_path / "fitted")
    sknlp.save(pipeline, tmp_path / "safe")
    code = """
import joblib, sys, sknlp
model, X = joblib.load("fitted")
results = [model.predict_proba(X)]
assert not {"torch", "skorch", "gensim"} & set(sys.modules)
results.append(sknlp.load("safe").predict_proba(X))
assert not {"torch", "skorch", "gensim"} & set(sys.modules)
model, X, y = joblib.load("unfitted")
joblib.dump([*results, model.fit(X, y).predict_proba(X)], "results")
"""
    python("-W", "error", "-c", code, cwd=tmp_path)
    for result, expected in zip(
        joblib.load(tmp_path / "results"), [probabilities(pipeline, X)] * 2 + [plain], strict=True
    ):
        np.testing.assert_array_equal(np.vstack(list(result)), expected)


def test_pickles_name_only_public_classes(recognizer, sentiment):
    strings = {
        argument
        for _, argument, _ in pickletools.genops(pickle.dumps((recognizer, sentiment)))
        if isinstance(argument, str)
    }
    assert {name for name in strings if name.startswith(("sknlp", "torch", "skorch"))} == {"sknlp"}


def test_save_makes_parameters_plain_and_leaves_the_model_alone(reviews, tmp_path):
    keyed = pytest.importorskip("gensim.models").KeyedVectors(2)
    keyed.add_vectors(["good", "bad"], np.eye(2))
    X, y = reviews[0], [label == "positive" for label in reviews[1]]
    pipeline = make_sentiment_pipeline(vectors=keyed).set_params(
        memory=joblib.Memory(tmp_path, verbose=0),
        net__callbacks=[Callback()],
        net__class_weight={False: 1, True: 3},
        net__random_state=np.random.RandomState(0),
    )
    search = GridSearchCV(pipeline, {"net__max_epochs": np.array([1])}, cv=2).fit(X, y)
    sknlp.save(search, tmp_path / "model")
    loaded = sknlp.load(tmp_path / "model")
    assert loaded[-1].class_weight == {False: 1, True: 3} and loaded[-1].callbacks is None
    assert loaded[-1].history_ == search.best_estimator_[-1].history_ and search.best_estimator_[-1].callbacks
    np.testing.assert_array_equal(loaded.predict_proba(X), search.predict_proba(X))
    assert loaded.fit(X, y).predict(X).dtype == bool


def test_a_failed_save_keeps_the_old_file(sentiment, tmp_path, monkeypatch):
    path = tmp_path / "model"
    sknlp.save(sentiment, path)
    before = path.read_bytes()
    with pytest.raises(NotFittedError):
        sknlp.save(make_sentiment_pipeline(), path)
    with pytest.raises(ValueError, match=r"builtins\.abs"):
        sknlp.save(
            make_pipeline(FunctionTransformer(abs), SentimentClassifier(max_epochs=1)).fit(np.eye(2), [0, 1]), path
        )
    assert path.read_bytes() == before and list(tmp_path.iterdir()) == [path]


def with_manifest(path, content, version):
    skops.io.dump(content, path)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("sknlp.json", json.dumps({"format_version": version}))


def flip_a_byte(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 3] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:-50]), "damaged or truncated"),
        (flip_a_byte, "damaged or truncated"),
        (lambda path: path.write_bytes(b""), "not a model file"),
        (lambda path: joblib.dump([1], path), "joblib.load"),
        (lambda path: skops.io.dump([1], path), "not a model file"),
        (lambda path: with_manifest(path, [1], 99), "format version 99.*upgrade"),
        (lambda path: with_manifest(path, FunctionTransformer(print), 1), r"does not trust: builtins\.print"),
    ],
)
def test_bad_files(sentiment, tmp_path, spoil, message):
    sknlp.save(sentiment, tmp_path / "model")
    spoil(tmp_path / "model")
    with pytest.raises(ValueError, match=message):
        sknlp.load(tmp_path / "model")


def test_a_pickle_of_a_newer_format_is_refused(sentiment):
    with pytest.raises(ValueError, match="upgrade"):
        SentimentClassifier().__setstate__(sentiment[-1].__getstate__() | {"_format_version": 99})


def test_public_classes_show_their_source():
    for name in sknlp.__all__:
        assert re.search(rf"(class|def) {name}\b", inspect.getsource(getattr(sknlp, name)))


def test_a_kernel_svm_on_sparse_features_is_saved(reviews, tmp_path):
    model = make_pipeline(TfidfVectorizer(), SVC()).fit(*reviews)
    sknlp.save(model, tmp_path / "model")
    np.testing.assert_array_equal(sknlp.load(tmp_path / "model").predict(reviews[0]), model.predict(reviews[0]))


@pytest.mark.parametrize(
    ("step", "attribute", "key", "spoil"),
    [
        (0, "word_keys_", None, lambda keys: keys[:-1]),
        (1, "weights_", "encoder.embeddings.weight", lambda table: table[:-1]),
        (1, "weights_", "encoder.window.weight", lambda matrix: matrix * np.nan),
        (1, "weights_", "transitions", lambda matrix: matrix[1:, 1:]),
        (1, "states_", "class_of_step", lambda numbers: numbers + 100),
        (1, "temperature_", None, lambda _: np.nan),
    ],
)
def test_arrays_that_do_not_fit_are_refused_on_loading(ner, tmp_path, step, attribute, key, spoil):
    model = copy.deepcopy(ner)
    holder, name = (vars(model[step]), attribute) if key is None else (getattr(model[step], attribute), key)
    holder[name] = spoil(holder[name])
    with pytest.raises(ValueError, match="is damaged"):
        pickle.loads(pickle.dumps(model))
    with pytest.raises(ValueError, match="is damaged"):
        sknlp.save(model, tmp_path / "model")
