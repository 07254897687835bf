import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline

from sknlp import SentimentClassifier, W2VSentenceVectorizer, WordVectors

VECTORS = WordVectors(["好吃", "快", "Good"], [[4, 0], [0, 2], [1, 1]])


def test_plain_mean_of_known_words_and_zeros_for_none():
    means = W2VSentenceVectorizer(VECTORS).fit_transform(["好吃，快，好吃，快", "GOOD unknown", "", "  ", "qzx"])
    assert means.dtype == np.float32
    assert means.tolist() == [[2, 1], [1, 1], [0, 0], [0, 0], [0, 0]]


def test_word2vec_learns_from_unlabelled_text_too(reviews):
    vectorizer = W2VSentenceVectorizer(vector_size=8, epochs=1, random_state=0)
    assert not vectorizer.fit(reviews[0]).transform(["zebra"]).any()
    pipeline = make_pipeline(vectorizer, SentimentClassifier(max_epochs=1))
    pipeline.fit(*reviews, w2vsentencevectorizer__unlabelled=["a  zebra \n"])
    assert vectorizer.transform(["zebra"]).any() and " " not in vectorizer.vectors_


def test_long_texts_are_trained_on_whole():
    texts = [" ".join(f"w{i}" for i in range(10_050))]
    few, many = (W2VSentenceVectorizer(vector_size=4, epochs=n, random_state=0).fit(texts) for n in (1, 2))
    assert not np.array_equal(few.vectors_["w10040"], many.vectors_["w10040"])


@pytest.mark.parametrize("column", ["text", ["text"]])
def test_beside_numeric_columns_with_names(column):
    frame = pd.DataFrame({"text": ["好吃", "快"] * 20, "price": np.arange(40) * 1000.0}, index=range(40, 0, -1))
    columns = make_column_transformer(
        (W2VSentenceVectorizer(VECTORS), column), remainder="passthrough", verbose_feature_names_out=False
    )
    result = columns.set_output(transform="pandas").fit_transform(frame)
    assert list(result.columns) == ["w2vsentencevectorizer0", "w2vsentencevectorizer1", "price"]
    assert result.index.equals(frame.index)
    y = [0, 1] * 20
    assert make_pipeline(columns, SentimentClassifier(random_state=0)).fit(frame, y).score(frame, y) == 1


def test_nothing_to_train_on():
    with pytest.raises(ValueError, match="nothing to train on"):
        W2VSentenceVectorizer().fit(["", " "])


def test_punctuation_alone_is_no_evidence():
    vectors = WordVectors(["好", "。", "👍"], np.eye(3))
    means = W2VSentenceVectorizer(vectors).fit_transform(["。", "齉。", "好。", "👍"])
    assert means.tolist() == [[0, 0, 0], [0, 0, 0], [0.5, 0.5, 0], [0, 0, 1]]


def test_without_gensim_only_what_needs_it_says_so(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "gensim", None)
    (tmp_path / "vectors.txt").write_text("good 1 2\n")
    (tmp_path / "vectors.bin").write_bytes(b"1 2\ngood " + np.array([1, 2], np.float32).tobytes())
    assert W2VSentenceVectorizer(vectors=tmp_path / "vectors.txt").fit_transform(["good"]).tolist() == [[1, 2]]
    for vectors in None, tmp_path / "vectors.bin":
        with pytest.raises(ImportError, match="pip install gensim"):
            W2VSentenceVectorizer(vectors=vectors).fit(["good"])
