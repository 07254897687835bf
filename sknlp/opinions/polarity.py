"""An aspect's polarity from the tokens near it: a network's votes, mixed with those of a support-vector machine.

Both are sums over a few views of the text, in each of which the tokens have other weights.
"""

from functools import partial
from operator import mul
from typing import NamedTuple

import numpy as np
from scipy import sparse

from sknlp.base.kernel import kernel
from sknlp.classify import svm
from sknlp.classify.labels import one_hot
from sknlp.classify.mixing import Truth
from sknlp.features.batch import UNKNOWN, FeatureBatch, Questions
from sknlp.nn.designs import N_GUIDES, AspectDesign, Weights
from sknlp.nn.examples import Examples
from sknlp.nn.forward import WindowNetwork
from sknlp.numeric.ragged import even_blocks
from sknlp.numeric.rows import add_rows_into

# The views: what the network attends to, where the aspect is, and the few words before it and after it.
_ATTENDED, _OWN, _BEFORE, _AFTER, N_VIEWS = range(5)
# To the support-vector machine, the usual length of each view's features and of the category's; and an error's cost.
_LENGTHS, _COST = np.array([1.4, 0.5, 0.7, 0.7, 0.3]), 0.15
# In the last two views, each token weighs so much of the one that is nearer to the aspect.
_FADING = 0.5
_TOKENS_PER_BLOCK = 20_000


class Views(NamedTuple):
    """A row for each question and each token that it reads."""

    tokens: np.ndarray
    weights: np.ndarray  # a column for each view
    bounds: np.ndarray  # of the questions


def questions_in(examples: Examples, n_polarities: int) -> tuple[FeatureBatch, Questions, Truth]:
    """The examples' own texts, the questions on them, and the right answers."""
    assert examples.questions
    asked, chosen = examples.questions.of_sentences(examples.rows)
    marks = one_hot(examples.labels[chosen], np.arange(n_polarities))
    truth = Truth(marks, examples.weights[examples.rows][asked.sentences], is_softmax=True)
    return examples.inputs.select(examples.rows), asked, truth


class Judge:
    """Fitted weights, and a table of the linear model's votes for each word feature, view and polarity."""

    def __init__(self, design: AspectDesign, weights: Weights, linear: dict[str, np.ndarray]) -> None:
        self.design, self.network, self.biases = design, WindowNetwork(design, weights), weights["aspect_biases"]
        self.linear = linear

    def views(self, batch: FeatureBatch, asked: Questions) -> tuple[Views, np.ndarray]:
        """The views, and the network's outputs for each token."""
        words, blocks = self.network.embed_words(batch), even_blocks(batch.bounds, _TOKENS_PER_BLOCK)
        outputs = np.concatenate([self.network.scores(batch, words, *block) for block in blocks])
        tokens, bounds = asked.tokens(batch.bounds)
        return Views(tokens, _weigh(outputs, self.design.n_categories, asked, tokens, bounds), bounds), outputs

    def scores(self, batch: FeatureBatch, asked: Questions) -> tuple[np.ndarray, np.ndarray]:
        """`(2, n_questions, n_polarities)` scores, of the network and of the linear model; and each aspect's token."""
        (views, outputs), n_polarities = self.views(batch, asked), self.design.n_polarities
        of_words = np.zeros((len(batch.word_features), N_VIEWS * n_polarities), np.float32)
        add_rows_into(of_words, self.linear["votes"], batch.word_features)
        scores = np.array([self.biases[asked.categories], self.linear["biases"][asked.categories]])
        places = _add_votes(views, outputs, self.design.n_categories + N_GUIDES, of_words, batch.token_words, scores)
        return scores, places

    def fit_linear(self, train: Examples, seed: int) -> None:
        """Fit the support-vector machine on the word features in each of the network's views, and on the category."""
        batch, asked, truth = questions_in(train, self.design.n_polarities)
        views, of_tokens = self.views(batch, asked)[0], _feature_matrix(batch)
        as_matrix = partial(sparse.csr_matrix, shape=(len(truth.marks), len(batch.token_words)))
        parts = [as_matrix((weights, views.tokens, views.bounds)) @ of_tokens for weights in _scaled(views).T]
        parts.append(sparse.eye(len(self.biases), format="csr")[asked.categories])
        scales = _LENGTHS / [np.sqrt(part.power(2).sum() / len(truth.marks)) or 1 for part in parts]
        matrix = sparse.hstack(list(map(mul, parts, scales)), "csr", np.float32)

        coefficients, intercepts = svm.solve(matrix, truth.marks, _COST * truth.weights, seed)
        tables = np.split(coefficients, of_tokens.shape[1] * np.arange(1, N_VIEWS + 1))
        *of_views, of_categories = map(mul, tables, scales.tolist())
        self.linear = {"votes": np.hstack(of_views), "biases": of_categories + intercepts}


def _feature_matrix(batch: FeatureBatch) -> sparse.csr_matrix:
    """A row for each token, with a 1 for each of its word's features."""
    ids = batch.word_features[batch.token_words]
    arrays = (ids != UNKNOWN).ravel(), ids.ravel(), np.arange(len(ids) + 1) * ids.shape[1]
    return sparse.csr_matrix(arrays, (len(ids), batch.layout.n_word_features), np.float32)


@kernel
def _weigh(
    outputs: np.ndarray, n_categories: int, asked: Questions, tokens: np.ndarray, bounds: np.ndarray
) -> np.ndarray:
    weights = np.zeros((len(tokens), N_VIEWS), np.float32)
    rightward, leftward, salience = n_categories, n_categories + 1, n_categories + 2
    for question in range(len(bounds) - 1):
        first, end = bounds[question], bounds[question + 1]
        if n_categories:
            weights[first:end, _OWN] = 1
            _share_out(weights, _OWN, first, end, outputs, tokens, asked.categories[question])
        else:
            size = asked.term_ends[question] - asked.term_starts[question]
            weights[first + asked.term_starts[question] : first + asked.term_ends[question], _OWN] = 1 / max(size, 1)
        near = beside = 0.0
        for row in range(first, end):
            near = near / (1 + np.exp(outputs[tokens[row], rightward])) + weights[row, _OWN]
            weights[row, _ATTENDED], weights[row, _AFTER] = near, beside
            beside = _FADING * beside + weights[row, _OWN]
        near = beside = 0.0
        for row in range(end - 1, first - 1, -1):
            weights[row, _ATTENDED] += near + weights[row, _OWN]
            weights[row, _BEFORE] = beside
            near = (near + weights[row, _OWN]) / (1 + np.exp(outputs[tokens[row], leftward]))
            beside = _FADING * beside + weights[row, _OWN]
        _share_out(weights, _ATTENDED, first, end, outputs, tokens, salience)
    return weights


@kernel
def _share_out(
    weights: np.ndarray, view: int, first: int, end: int, outputs: np.ndarray, tokens: np.ndarray, column: int
) -> None:
    """Multiply a view's weights by the exponentials of one of the outputs, and make them sum to 1."""
    highest, total = np.float32(-np.inf), 1e-30
    for row in range(first, end):
        if weights[row, view] > 0:
            highest = max(highest, outputs[tokens[row], column])
    for row in range(first, end):
        weights[row, view] *= np.exp(min(outputs[tokens[row], column] - highest, np.float32(0)))
        total += weights[row, view]
    for row in range(first, end):
        weights[row, view] /= total


@kernel
def _scaled(views: Views) -> np.ndarray:
    """The weights as the linear model reads them: each question's are a vector of length 1 in the first two views."""
    weights = views.weights.copy()
    for question in range(len(views.bounds) - 1):
        for view in _ATTENDED, _OWN:
            square = 1e-30
            for row in range(views.bounds[question], views.bounds[question + 1]):
                square += weights[row, view] ** 2
            for row in range(views.bounds[question], views.bounds[question + 1]):
                weights[row, view] /= np.sqrt(square)
    return weights


@kernel
def _add_votes(
    views: Views,
    outputs: np.ndarray,
    first_vote: int,
    of_words: np.ndarray,
    token_words: np.ndarray,
    scores: np.ndarray,
) -> np.ndarray:
    (tokens, weights, bounds), scaled, n_polarities = views, _scaled(views), scores.shape[2]
    places = np.zeros(len(bounds) - 1, np.int64)
    for question in range(len(places)):
        most = 0.0
        for row in range(bounds[question], bounds[question + 1]):
            token = np.uint64(tokens[row])
            if weights[row, _OWN] > most:
                most, places[question] = weights[row, _OWN], token
            for polarity in range(n_polarities):
                near, own = outputs[token, first_vote + polarity], outputs[token, first_vote + n_polarities + polarity]
                scores[0, question, polarity] += weights[row, _ATTENDED] * near + weights[row, _OWN] * own
                for view in range(N_VIEWS):
                    vote = of_words[np.uint32(token_words[token]), view * n_polarities + polarity]
                    scores[1, question, polarity] += scaled[row, view] * vote
    return places
