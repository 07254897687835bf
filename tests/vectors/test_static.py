import gzip
import pickle
import shutil

import joblib
import numpy as np
import pytest
from gensim.models import FastText, KeyedVectors, Word2Vec
from gensim.models.fasttext import save_facebook_model
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

from sknlp import W2VSentenceVectorizer, WordVectors, make_ner_pipeline, make_sentiment_pipeline

SENTENCES = [["好吃", "food", "très", "1"]] * 5


@pytest.fixture(scope="module")
def word2vec():
    return Word2Vec(SENTENCES, vector_size=6, workers=1)


WRITERS = {
    "text.txt": lambda model, path: model.wv.save_word2vec_format(path),
    "text.bin": lambda model, path: model.wv.save_word2vec_format(path),
    "text.vec.gz": lambda model, path: model.wv.save_word2vec_format(path),
    "glove.txt": lambda model, path: model.wv.save_word2vec_format(path, write_header=False),
    "binary.bin": lambda model, path: model.wv.save_word2vec_format(path, binary=True),
    "binary.bin.gz": lambda model, path: model.wv.save_word2vec_format(path, binary=True),
    "vectors.kv": lambda model, path: model.wv.save(path),
    "vectors.kv.gz": lambda model, path: model.wv.save(path),
    "whole.model": lambda model, path: model.save(path),
}


@pytest.mark.parametrize("name", WRITERS)
def test_formats(word2vec, name, tmp_path):
    WRITERS[name](word2vec, str(tmp_path / name))
    vectors = WordVectors.load(tmp_path / name)
    for word in SENTENCES[0]:
        np.testing.assert_allclose(vectors[word], word2vec.wv[word], rtol=1e-6)
    first_two = WordVectors.load(tmp_path / name, limit=2)
    assert [word in first_two for word in word2vec.wv.index_to_key] == [True, True, False, False]


@pytest.mark.parametrize("name", ["fast.bin", "fast.bin.gz"])
def test_fasttext_knows_only_its_vocabulary(name, tmp_path):
    model = FastText(SENTENCES, vector_size=6, bucket=50, workers=1)
    save_facebook_model(model, str(tmp_path / "fast.bin"))
    (tmp_path / "fast.bin.gz").write_bytes(gzip.compress((tmp_path / "fast.bin").read_bytes()))
    np.testing.assert_allclose(WordVectors.load(tmp_path / name)["food"], model.wv["food"], rtol=1e-5)
    assert not W2VSentenceVectorizer(model.wv).fit_transform(["foods"]).any()


def test_vocabulary_with_a_bare_matrix(tmp_path):
    (tmp_path / "vocab.txt").write_bytes(b"\xef\xbb\xbfUUUNKKK\r\nthe\r\nDGDG.DG\r\n")
    np.savetxt(tmp_path / "matrix.txt", [[1.5, 2], [3, 4], [5, 6]])
    vectors = WordVectors.load(tmp_path / "matrix.txt", vocabulary=tmp_path / "vocab.txt")
    features = make_ner_pipeline("cs224d", vectors=vectors)[0].fit_transform([["The", "37.5", "other"]])
    assert features.word_vectors.tolist() == [[3, 4], [5, 6], [0, 0]]
    with pytest.raises(ValueError, match="pass vocabulary="):
        WordVectors.load(tmp_path / "matrix.txt")
    (tmp_path / "vocab.txt").write_text("a\n")
    with pytest.raises(ValueError, match=r"lists 1 words, but .* has 3 rows"):
        WordVectors.load(tmp_path / "matrix.txt", vocabulary=tmp_path / "vocab.txt")


@pytest.mark.parametrize("header", ["", "\ufeff5 2\r\n"])
def test_odd_keys_and_repeated_rows(header, tmp_path):
    (tmp_path / "v.txt").write_bytes(f"{header}ice cream 1 1\r\n甲\u3000乙 2 2 \na 3 3\na 4 4\nb 5 5".encode())
    vectors = WordVectors.load(tmp_path / "v.txt")
    assert [vectors[word][0] for word in ("ice cream", "甲\u3000乙", "a", "b")] == [1, 2, 3, 5]


def test_repeated_rows_in_a_binary_file(tmp_path):
    rows = [word + b" " + np.float32([n, n]).tobytes() for n, word in enumerate([b"a", b"a", b"b"])]
    (tmp_path / "v.bin").write_bytes(b"3 2\n" + b"\n".join(rows))
    assert WordVectors.load(tmp_path / "v.bin")["b"].tolist() == [2, 2]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a 1 2\nb 1\n", "line 2: expected a word and 2 numbers"),
        (b"a 1 2\nb 0.125 1 2\n", "line 2: expected a word and 2 numbers"),
        (b"3 2\na 1 2\n", "cut short"),
        (b"2 2\na \0\0\0", "damaged"),
        (b"a 1 2\nb nan 2\n", "'b' .* NaN"),
        ("a 1 2\n好 1 2\n".encode("gbk"), "line 2: not utf-8"),
        (b"", "no word vectors"),
        (pickle.dumps([1]), "is a pickle"),
    ],
)
def test_bad_files(content, message, tmp_path):
    (tmp_path / "v.txt").write_bytes(content)
    with pytest.raises(ValueError, match=message):
        WordVectors.load(tmp_path / "v.txt")


def test_memory_mapping(word2vec, tmp_path):
    word2vec.wv.save(str(tmp_path / "v.kv"), sep_limit=0)
    vectors = WordVectors.load(tmp_path / "v.kv", mmap=True)
    np.load(tmp_path / "v.kv.vectors.npy", mmap_mode="r+")[:] = 7
    assert (vectors["food"] == 7).all()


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
    keyed = KeyedVectors(4)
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
