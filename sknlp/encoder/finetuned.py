"""Hub models that were fine-tuned to classify tokens or texts, as teachers."""

import os
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import expit, softmax

from sknlp.base.inputs import as_texts
from sknlp.encoder import hub
from sknlp.encoder.passages import align, document_bounds, encodable, in_groups, passages_of
from sknlp.numeric.ragged import lengths
from sknlp.text.documents import Documents

if TYPE_CHECKING:
    from torch import Tensor
    from transformers import PretrainedConfig

    from sknlp.encoder.runner import Runner

_FOR_TOKENS, _FOR_TEXTS = "ForTokenClassification", "ForSequenceClassification"
_CHARACTERS_PER_PIECE = 2


class TokenClassifier:
    """A fine-tuned tagger.

    Attributes
    ----------
    tags : list of str
        As the model names them, in the order of the columns.
    """

    def __init__(self, runner: "Runner") -> None:
        self._runner = runner
        self.tags = _labels(runner.config)

    def tag_probabilities(self, documents: Documents) -> np.ndarray:
        """A float32 row for each token, from its first piece. A token without pieces is outside any entity."""
        bounds = document_bounds(documents)
        passages = passages_of(documents, bounds)
        probabilities = np.zeros((bounds[-1], len(self.tags)), np.float32)
        probabilities[:, self.tags.index("O") if "O" in self.tags else 0] = 1
        with in_groups("Tagging", np.diff(bounds)) as groups:
            for numbers, advance in groups:
                # The model has learned what capitals mean from its own corpus.
                aligned = align(self._runner.tokenizer, [passages[number] for number in numbers], recase=False)
                for window, (logits,) in self._runner.run([pieces.ids for pieces in aligned], _logits, advance):
                    (_, starts, ends), kept = aligned[window.sequence], window.kept
                    tokens = np.flatnonzero((starts < ends) & (kept.start <= starts) & (starts < kept.stop))
                    first_pieces = logits[window.kept_here][starts[tokens] - kept.start]
                    probabilities[bounds[numbers[window.sequence]] + tokens] = softmax(first_pieces, axis=1)
        return probabilities


class SequenceClassifier:
    """A fine-tuned text classifier.

    Attributes
    ----------
    classes_ : array of str
        As the model names them, in the order of the columns.
    is_multilabel : bool
    """

    def __init__(self, runner: "Runner") -> None:
        self._runner = runner
        self.classes_ = np.array(_labels(runner.config))
        self.is_multilabel = runner.config.problem_type == "multi_label_classification"

    def predict_proba(self, texts: Any) -> np.ndarray:
        """An array of shape `(n_texts, n_classes)`.

        A long text is read in windows. Each class gets their mean, by length; each of several labels, their maximum.
        """
        texts, tokenizer = as_texts(texts), self._runner.tokenizer
        scores = np.zeros((len(texts), len(self.classes_)))
        with in_groups("Classifying", lengths(texts) // _CHARACTERS_PER_PIECE + 1) as groups:
            for numbers, advance in groups:
                sequences = [tokenizer.encode(encodable(texts[n]), add_special_tokens=False).ids for n in numbers]
                for window, (logits,) in self._runner.run(sequences, _logits, advance):
                    row = scores[numbers[window.sequence]]
                    if self.is_multilabel:
                        np.maximum(row, expit(logits), out=row)
                    else:
                        row += max(window.n_kept, 1) * softmax(logits)
        if self.is_multilabel:
            return scores
        # A model without special pieces cannot be run on an empty text.
        scores[~scores.any(axis=1)] = 1
        return scores / scores.sum(axis=1, keepdims=True)


def _labels(config: "PretrainedConfig") -> list[str]:
    return [str(label) for _, label in sorted((config.id2label or {}).items())]


def _logits(output: Any) -> list["Tensor"]:
    return [output.logits]


def _task(config: "PretrainedConfig") -> str | None:
    names = config.architectures or []
    return next((task for task in (_FOR_TOKENS, _FOR_TEXTS) for name in names if name.endswith(task)), None)


def is_finetuned(name: str | os.PathLike[str]) -> bool:
    """Whether a hub model or a folder has a head for classifying tokens or texts. No weights are read."""
    return _task(hub.load_config(hub.locate(name), None)) is not None


def load_finetuned(name: str | os.PathLike[str], precision: str = "auto") -> TokenClassifier | SequenceClassifier:
    """A fine-tuned model by name or folder. `precision` is that of `ContextualVectors`."""
    name = hub.locate(name)
    config = hub.load_config(name, None)
    task = _task(config)
    if task is None:
        raise ValueError(
            f"{name!r} is not fine-tuned to classify tokens or texts, so it has no labels to give. "
            f"Fit a pipeline with vectors=ContextualVectors({name!r}) on labelled data, and use that."
        )
    is_regression = config.problem_type == "regression" or (config.num_labels == 1 and config.problem_type is None)
    if is_regression:
        raise ValueError(f"{name!r} predicts a number, not a class.")
    # Decoders find a text's last piece by the padding after it, and many name no piece for that.
    if getattr(config, "pad_token_id", None) is None and task == _FOR_TEXTS:
        config.pad_token_id = getattr(config, "eos_token_id", None)

    from sknlp.encoder.runner import Runner

    runner = Runner(hub.load_model(name, None, config, "AutoModel" + task), "auto", precision)
    if task == _FOR_TOKENS:
        return TokenClassifier(runner)
    # `</s>` in a text is text.
    runner.tokenizer.encode_special_tokens = True
    return SequenceClassifier(runner)
