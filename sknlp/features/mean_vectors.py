"""Texts as the mean of their word vectors."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from sknlp.base.inputs import as_texts, column_of
from sknlp.base.kernel import may_run_plain
from sknlp.base.parameters import COUNT, SEED, check_parameters, private_generator
from sknlp.base.state import public, whole_fit
from sknlp.features.base import TextTransformer
from sknlp.text.documents import Documents
from sknlp.text.folding import fold_codes
from sknlp.text.strings import chunks
from sknlp.text.tokenizer import JiebaTokenizer, loaded_copy
from sknlp.vectors import WordVectors, resolve
from sknlp.vectors.formats import import_gensim

_RULES = {
    "vector_size": COUNT,
    "window": COUNT,
    "min_count": COUNT,
    "epochs": COUNT.or_else("auto"),
    "random_state": SEED,
}
# gensim ignores the rest of a longer sentence.
_LONGEST_SENTENCE = 10_000


@public
class W2VSentenceVectorizer(TextTransformer):
    """Turn each text into the plain mean of its known words' vectors, or zeros if it has none but punctuation.

    Parameters
    ----------
    vectors : WordVectors, ContextualVectors, KeyedVectors or path, default=None
        Pretrained vectors. If None, `fit` trains skip-gram word2vec with the parameters below.
    vector_size : int, default=200
    tokenizer : JiebaTokenizer, default=None
    window : int, default=5
        How far word2vec looks on each side of a word.
    min_count : int, default=1
        Rarer words get no vector.
    epochs : int or "auto", default="auto"
        `"auto"` gives small corpora more passes.
    random_state : int, RandomState or None, default=None
    column : str or list of str, default=None
        Where `X` is a pandas or polars DataFrame, the name of the column to read, or of several to join.

    Attributes
    ----------
    vectors_ : WordVectors or ContextualVectors
    tokenizer_ : JiebaTokenizer
        A copy that holds the contents of its dictionaries.

    Examples
    --------
    >>> vectors = WordVectors(["好吃", "快"], [[1, 0], [0, 1]])
    >>> W2VSentenceVectorizer(vectors).fit_transform(["好吃，快", "难吃"])
    array([[0.5, 0.5],
           [0. , 0. ]], dtype=float32)
    """

    def __init__(
        self,
        vectors: Any = None,
        vector_size: int = 200,
        tokenizer: JiebaTokenizer | None = None,
        *,
        window: int = 5,
        min_count: int = 1,
        epochs: int | str = "auto",
        random_state: Any = None,
        column: str | list[str] | None = None,
    ) -> None:
        self.vectors = vectors
        self.vector_size = vector_size
        self.tokenizer = tokenizer
        self.window = window
        self.min_count = min_count
        self.epochs = epochs
        self.random_state = random_state
        self.column = column

    @whole_fit
    def fit(self, X: Any, y: Any = None, unlabelled: Any = None) -> Self:
        """Train word2vec on the texts `X` and on any `unlabelled` ones, unless `vectors` is given."""
        check_parameters(self, _RULES)
        texts = self._texts(X) + ([] if unlabelled is None else self._texts(unlabelled, "unlabelled"))
        if unlabelled is not None and self.vectors is not None:
            raise ValueError("unlabelled texts are for training word2vec, but vectors are given: drop one.")
        self.needs_a_word_ = self.cuts_finely_ = True
        self.tokenizer_ = loaded_copy(self.tokenizer)
        vectors = resolve(self.vectors)
        self.vectors_ = self._train(texts) if vectors is None else vectors
        return self

    def fit_transform(self, X: Any, y: Any = None, unlabelled: Any = None) -> np.ndarray:
        texts = self._texts(X)
        return self.fit(texts, unlabelled=unlabelled)._means(texts)

    def _texts(self, X: Any, name: str = "X") -> list[str]:
        return as_texts(column_of(X, self.column), name)

    def _documents(self, texts: list[str]) -> Documents:
        return Documents.of_texts(texts, self.cuts_finely_, self.tokenizer_.cut_words)

    def _sentences(self, texts: list[str]) -> Iterator[list[str]]:
        for chunk in chunks(texts):
            documents = self._documents(chunk)
            words, bounds = documents.tokens, documents.sentence_bounds
            for sentence in words._replace(codes=fold_codes(words.codes)).to_rows(bounds):
                for start in range(0, len(sentence), _LONGEST_SENTENCE):
                    yield sentence[start : start + _LONGEST_SENTENCE]

    def _train(self, texts: list[str]) -> WordVectors:
        word2vec = import_gensim("models").Word2Vec
        sentences = list(self._sentences(texts))
        seed = int(private_generator(self.random_state).integers(2**31))
        # Only one worker gives the same vectors twice.
        model = word2vec(
            vector_size=self.vector_size, window=self.window, min_count=self.min_count, sg=1, workers=1, seed=seed
        )
        model.build_vocab(sentences)
        if not len(model.wv):
            raise ValueError(f"X has no word that occurs min_count={self.min_count} times: nothing to train on.")
        automatic = int(np.clip(20 * (100_000 / model.corpus_total_words) ** 0.6, 3, 200))
        model.train(
            sentences, total_examples=len(sentences), epochs=automatic if self.epochs == "auto" else self.epochs
        )
        return WordVectors(model.wv.index_to_key, model.wv.vectors)

    @may_run_plain
    def transform(self, X: Any) -> np.ndarray:
        """A float32 array of shape `(n_texts, vector_size)`."""
        self._check_fitted()
        return self._means(self._texts(X))

    def _means(self, texts: list[str]) -> np.ndarray:
        means = np.empty((len(texts), self.vectors_.vector_size), np.float32)
        done = 0
        for chunk in chunks(texts):
            means[done : done + len(chunk)] = self.vectors_.sentence_means(self._documents(chunk), self.needs_a_word_)
            done += len(chunk)
        return means

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        self._check_fitted()
        return np.array([f"w2vsentencevectorizer{i}" for i in range(self.vectors_.vector_size)], object)
