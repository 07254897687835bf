"""The networks. `sknlp.nn.forward` and `sknlp.opinions.polarity` compute the same functions without torch."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from sknlp.features.batch import MEAN_SCALE, Layout, Questions, Windows
from sknlp.nn.designs import N_GUIDES
from sknlp.nn.layers import (
    ACTIVATIONS,
    Dense,
    Dropout,
    FeatureTable,
    HiddenLayers,
    Matrix,
    Pool,
    SumRows,
    beside,
    take_rows,
    zeros,
)
from sknlp.numeric.ragged import row_numbers
from sknlp.numeric.rows import share_ids

# The embeddings of context features learn this many times faster than the dense layers.
_CONTEXT_RATE = 12.0
# Before training, nearness falls by a factor of e over so many tokens, and a token is unlikely to be a category's.
_FIRST_REACH, _FIRST_LOG_ODDS = 6, -3.0
# So often, training hides which aspect is asked about, so that its usual polarity does not stand in for the text's.
_ASPECT_DROPOUT = 0.3
# As a logarithm, a factor that makes anything vanish.
_NEVER = 1000.0


class FeedForward(nn.Module):
    """Hidden layers and an output layer: `(n_samples, n_inputs)` in, `(n_samples, n_outputs)` logits out.

    Inputs are first standardised as `(X - center) / scale`.
    """

    center: Tensor
    scale: Tensor

    def __init__(
        self,
        n_inputs: int,
        n_outputs: int,
        hidden_sizes: Sequence[int] = (128,),
        activation: str = "relu",
        dropout: float = 0.0,
        center: Any = 0.0,
        scale: Any = 1.0,
        random_state: int | None = None,
    ) -> None:
        super().__init__()
        self.register_buffer("center", torch.tensor(center, dtype=torch.float32))
        self.register_buffer("scale", torch.tensor(scale, dtype=torch.float32))
        self.dropout = Dropout(dropout, np.random.default_rng(random_state))
        sizes = [n_inputs, *hidden_sizes]
        self.hidden = HiddenLayers(sizes, activation, self.dropout)
        self.output = Dense(sizes[-1], n_outputs, self.dropout.rng)

    def forward(self, X: Tensor) -> Tensor:
        return self.output(self.dropout(self.hidden((X - self.center) / self.scale)))


class WindowEncoder(nn.Module):
    """A batch from `collate` in, `(n_tokens, hidden_sizes[-1])` out.

    A token is the sum of its features' embeddings, plus a projection of its pretrained vector if there is
    one. `layout` is a fitted `WindowFeaturizer`'s `layout_`. Under the estimators' own training, the embeddings
    of word features learn `embedding_rate` times as fast as the dense layers.
    """

    vector_scale: Tensor

    def __init__(
        self,
        layout: Layout | Mapping[str, int],
        embedding_size: int = 64,
        hidden_sizes: Sequence[int] = (128,),
        activation: str = "relu",
        dropout: float = 0.0,
        vector_scale: float = 1.0,
        embedding_rate: float = 20.0,
        random_state: int | None = None,
    ) -> None:
        super().__init__()
        self.window_size, sentence_mean, n_word_features, n_context_features, vector_size, _ = Layout.of(layout)
        self.rng = rng = np.random.default_rng(random_state)
        self.activation, self.n_outputs = activation, hidden_sizes[-1]
        self.dropout = Dropout(dropout, rng)
        self.input_dropout = Dropout(0.75 * dropout, rng)
        # Beside pretrained vectors, a random start is only noise.
        spread = 0.01 if vector_size else 0.1
        self.embeddings = FeatureTable(n_word_features, embedding_size, spread, embedding_rate, rng)
        self.contexts = FeatureTable(n_context_features, embedding_size, 0.0, _CONTEXT_RATE, rng)
        if vector_size:
            self.projection = Dense(vector_size, embedding_size, rng)
            self.register_buffer("vector_scale", torch.tensor(vector_scale, dtype=torch.float32))
        self.window = Dense(self.window_size * embedding_size, hidden_sizes[0], rng)
        self.sentence = Matrix(embedding_size, hidden_sizes[0], rng) if sentence_mean else None
        self.hidden = HiddenLayers(hidden_sizes, activation, self.dropout)

    def forward(self, X: Windows) -> Tensor:
        weight = self.window.weight
        words = self.embeddings(X.word_features).to(weight.device)
        if X.word_vectors is not None:
            words = words + self.projection(self.input_dropout(beside(X.word_vectors, words) * self.vector_scale))
        centres = X.starts + self.window_size // 2
        if X.line_features.size:
            line = take_rows(words, X.line_words) + self.contexts(X.line_features).to(weight.device)
            embedded = self.input_dropout(line)
            hidden = self.window(take_rows(embedded, X.places(self.window_size)).view(-1, len(weight)))
        else:
            # The layer is linear, so each word's share from each place in a window is computed once.
            embedded, centres = self.input_dropout(words), X.line_words[centres]
            shares = (embedded @ weight.view(self.window_size, words.shape[1], -1)).flatten(0, 1)
            ids = share_ids(X.starts, X.line_words, self.window_size, len(words))
            hidden = SumRows.apply(shares, ids, None) + self.window.bias
        if self.sentence is not None:
            means = MEAN_SCALE * Pool.apply(take_rows(embedded, centres), X.bounds)[:, 1]
            hidden = hidden + self.sentence(means).repeat_interleave(beside(np.diff(X.bounds), means), 0)
        hidden = ACTIVATIONS[self.activation](hidden)
        return self.hidden(self.dropout(hidden)) if self.hidden.layers else hidden


class TaggerModule(nn.Module):
    """Scores for each token's state. Returns `(scores, transitions, sentence bounds)`, for `TaggerLoss`.

    `legal` is a `(n_states + 1, n_states + 1)` mask of steps from row to column, the last state being the
    sentence's edge. Other keywords go to `WindowEncoder`.
    """

    mask: Tensor

    def __init__(self, layout: Layout | Mapping[str, int], legal: Any, crf: bool = True, **encoder: Any) -> None:
        super().__init__()
        self.encoder = WindowEncoder(layout, **encoder)
        self.output = Dense(self.encoder.n_outputs, len(legal) - 1, self.encoder.rng)
        self.register_buffer("mask", torch.from_numpy(np.where(legal, 0, -np.inf).astype(np.float32)))
        self.transitions = nn.Parameter(torch.zeros_like(self.mask), requires_grad=crf)

    def forward(self, X: Windows) -> tuple[Tensor, Tensor, Tensor]:
        scores = self.output(self.encoder.dropout(self.encoder(X)))
        return scores, self.transitions + self.mask, torch.from_numpy(X.bounds)


class PooledModule(nn.Module):
    """`(n_sentences, n_outputs)` logits from the max and mean of a `WindowEncoder`, given the keywords."""

    def __init__(self, layout: Layout | Mapping[str, int], n_outputs: int, **encoder: Any) -> None:
        super().__init__()
        self.encoder = WindowEncoder(layout, **encoder)
        self.output = Dense(2 * self.encoder.n_outputs, n_outputs, self.encoder.rng)

    def forward(self, X: Windows) -> Tensor:
        return self.output(self.encoder.dropout(Pool.apply(self.encoder(X), X.bounds).flatten(1)))


class AspectModule(nn.Module):
    """Finds where each aspect is, lets nearness spread from there, and pools the tokens' votes by it.

    All aspects share the votes, so what "terrible" means is learned once. Other keywords go to `WindowEncoder`.
    """

    def __init__(self, layout: Mapping[str, int], n_categories: int, n_polarities: int, **encoder: Any) -> None:
        super().__init__()
        self.encoder = WindowEncoder(layout, **encoder)
        self.aspect_dropout = Dropout(_ASPECT_DROPOUT, self.encoder.rng)
        self.widths = [n_categories, N_GUIDES, n_polarities, n_polarities]
        self.output = Dense(self.encoder.n_outputs, sum(self.widths), self.encoder.rng)
        self.aspect_biases = zeros(max(n_categories, 1), n_polarities)
        category_biases, guide_biases, *_ = self.output.bias.data.split(self.widths)
        category_biases[:], guide_biases[:2] = _FIRST_LOG_ODDS, np.log(np.expm1(1 / _FIRST_REACH))
        self.output.weight.data.split(self.widths, dim=1)[1].zero_()

    def forward(self, X: Windows) -> tuple[Tensor, Tensor]:
        """The logits for each question and polarity, and the loss of detecting the categories."""
        assert X.questions
        asked, outputs = X.questions, self.output(self.encoder.dropout(self.encoder(X)))
        # From here on there is a row for each question and each token that it reads.
        tokens, bounds = asked.tokens(X.bounds)
        owners = row_numbers(bounds).astype(np.int64)
        places, groups = np.arange(len(tokens)) - bounds[owners], beside(owners, outputs)
        rows = take_rows(functional.pad(outputs, (0, 0, 1, 0)), tokens.astype(np.int32) + 1)
        of_categories, guides, near_votes, own_votes = rows.split(self.widths, dim=1)

        if self.widths[0]:
            scores = of_categories.gather(1, beside(asked.categories[owners, None], rows))[:, 0]
        else:
            is_outside = (places < asked.term_starts[owners]) | (places >= asked.term_ends[owners])
            scores = -_NEVER * beside(is_outside, rows).float()
        location = _log_softmax(scores, groups)
        attention = _log_softmax(_log_nearness(location, guides[:, :2], places == 0) + guides[:, 2], groups)
        keep = self.aspect_dropout(rows.new_ones(len(asked.sentences), 1))
        votes = attention.exp()[:, None] * near_votes + (keep[groups] * location.exp()[:, None]) * own_votes
        logits = (keep * self.aspect_biases[beside(asked.categories, rows)]).index_add(0, groups, votes)
        return logits, self._detection_loss(outputs, X.bounds, asked)

    def _detection_loss(self, outputs: Tensor, bounds: np.ndarray, asked: Questions) -> Tensor:
        """A text has a category if any of its tokens does. Training asks for all that it has."""
        if not self.widths[0]:
            return outputs.new_zeros(())
        highest = Pool.apply(outputs[:, : self.widths[0]], bounds)[:, 0]
        flags = np.zeros(highest.shape, np.float32)
        flags[asked.sentences, asked.categories] = 1
        total = functional.binary_cross_entropy_with_logits(highest, beside(flags, highest), reduction="sum")
        return total / len(flags)


def _log_softmax(scores: Tensor, groups: Tensor) -> Tensor:
    """Within each of the `groups`, which are numbered in order."""
    nothing = scores.new_zeros(int(groups[-1]) + 1)
    scores = scores - nothing.scatter_reduce(0, groups, scores.detach(), "amax", include_self=False)[groups]
    return scores - nothing.index_add(0, groups, scores.exp()).log()[groups]


def _log_nearness(location: Tensor, barriers: Tensor, is_first: np.ndarray) -> Tensor:
    """How much of the `location` reaches each token from either side, if each step keeps `sigmoid(-barrier)` of it."""
    steps = functional.softplus(barriers).double() + _NEVER * beside(is_first, location)[:, None]
    rightward, leftward = steps.cumsum(dim=0).T
    from_left = (location + rightward).logcumsumexp(dim=0) - rightward
    from_right = (location - leftward).flip(0).logcumsumexp(dim=0).flip(0) + leftward
    return torch.logaddexp(from_left, from_right).float()
