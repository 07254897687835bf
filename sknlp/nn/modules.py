"""The networks. `sknlp.nn.forward` computes the same functions without torch."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from sknlp.features.batch import MEAN_SCALE, Layout, Windows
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
)
from sknlp.numeric.rows import share_ids

# The embeddings of context features learn this many times faster than the dense layers.
_CONTEXT_RATE = 12.0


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
