import os
import pickle
import shutil

import joblib
import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

from sknlp import W2VSentenceVectorizer, WordVectors, make_ner_pipeline, make_sentiment_pipeline

SENTENCES = [["好吃", "food", "très", "1"]] * 5


@pytest.fixture(scope="module")
def word2vec():
    return pytest.importorskip("gensim.models").Word2Vec(SENTENCES, vector_size=6, workers=1)


def test_a_mapped_file_may_be_touched_but_not_changed(word2vec, tmp_path):
    word2vec.wv.save(str(tmp_path / "v.kv"), sep_limit=0)
    vectors, path = WordVectors.load(tmp_path / "v.kv", mmap=True), tmp_path / "v.kv.vectors.npy"
    os.utime(path, (1, 1))
    np.testing.assert_array_equal(vectors["food"], word2vec.wv["food"])
    for matrix in np.zeros_like(word2vec.wv.vectors), []:
        np.save(path, matrix)
        with pytest.raises(ValueError, match="has changed since it was loaded"):
            vectors["food"]


def test_editing_the_source_changes_no_fitted_model():
    keyed, matrix = pytest.importorskip("gensim.models").KeyedVectors(2), np.ones((1, 2), np.float32)
    keyed.add_vectors(["a"], matrix.copy())
    fitted = [W2VSentenceVectorizer(source).fit(["a"]) for source in (WordVectors(["a"], matrix), keyed)]
    matrix[:] = keyed.vectors[:] = 7
    for model in *fitted, *pickle.loads(pickle.dumps(fitted)):
        assert model.transform(["a"]).tolist() == [[1, 1]]


@pytest.mark.parametrize(
    "damage",
    [
        {"matrix": np.ones((1, 2), np.float32)},
        {"matrix": np.ones(2, np.float32)},
        {"matrix": np.float32([[1, 2], [np.nan, 4]])},
        {"matrix": [[1, 2], [3, 4]]},
        {"sizes": np.int32([1, 9])},
        {"sizes": np.int32([-1, 4])},
        {"text": np.uint8([255, 255, 255])},
        {"replacements": np.uint32([[70000, 1]]), "splits_symbols": np.array([True]), "keeps_whole": np.array([True])},
        {"splits_symbols": np.array([True])},
    ],
)
def test_damaged_state_is_refused(damage):
    state = WordVectors(["a", "bc"], [[1, 2], [3, 4]]).__getstate__()
    with pytest.raises(ValueError, match="WordVectors are damaged"):
        WordVectors.__new__(WordVectors).__setstate__(state | damage)


def test_a_word_is_looked_up_as_written_first():
    vectors = WordVectors(["後", "后", "Apple", "apple", "東西"], np.arange(5)[:, None])
    assert [vectors[word][0] for word in ("後", "后", "Apple", "APPLE", "东西")] == [0, 1, 2, 3, 4]


def test_clones_share_the_table_and_hashes_follow_content(word2vec):
    first, same, other = (WordVectors(["a"], [[value]]) for value in (1, 1, 2))
    assert "a" in first and first == same != other and hash(first) == hash(same)
    assert joblib.hash(first) == joblib.hash(same) != joblib.hash(other)
    for vectors in first, word2vec.wv:
        for pipeline in (make_ner_pipeline(vectors=vectors), make_sentiment_pipeline("jospon", vectors=vectors)):
            assert clone(pipeline)[0].vectors is vectors


def test_a_search_loads_a_file_once(task, word2vec, tmp_path, monkeypatch):
    pipeline, X, y = task
    word2vec.wv.save_word2vec_format(str(tmp_path / "v.txt"))
    loads, load = [], WordVectors.load
    monkeypatch.setattr(WordVectors, "load", lambda path: loads.append(path) or load(path))
    GridSearchCV(pipeline.set_params(features__vectors=tmp_path / "v.txt"), {"net__dropout": [0, 0.1]}, cv=2).fit(X, y)
    assert len(loads) == 1


@pytest.mark.parametrize("preset", [None, "jospon", "ner"])
@pytest.mark.parametrize("scale", [0.3, 100])
def test_words_unseen_in_training_use_their_vectors_with_the_file_gone(preset, scale, tmp_path):
    words, signs = (
        [f"w{chr(97 + i % 26)}{chr(97 + i // 26)}" for i in range(300)],
        np.random.default_rng(0).choice([-1, 1], 300),
    )
    keyed = pytest.importorskip("gensim.models").KeyedVectors(4)
    keyed.add_vectors(words, scale * np.random.default_rng(1).normal(signs[:, None], 0.3, (300, 4)))
    (tmp_path / "files").mkdir()
    keyed.save_word2vec_format(path := str(tmp_path / "files" / "v.txt"))
    pipeline, X, y = make_sentiment_pipeline(None if preset == "ner" else preset), words, signs
    if preset == "ner":
        pipeline, X, y = (
            make_ner_pipeline(),
            [[word] for word in words],
            [["B-X" if sign > 0 else "O"] for sign in signs],
        )
    pipeline.set_params(features__vectors=path, net__random_state=0).fit(X[:250], y[:250])
    shutil.rmtree(tmp_path / "files")
    assert pickle.loads(pickle.dumps(pipeline)).score(X[250:], y[250:]) > 0.9
