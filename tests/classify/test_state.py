import copy
import pickle

import numpy as np
import pytest

from sknlp import SentimentClassifier


def refuses(head, place, change):
    head = copy.deepcopy(head)
    *outer, name = place
    holder = vars(head)[outer[0]] if outer else vars(head)
    holder[name] = change(holder[name])
    with pytest.raises(ValueError, match="is damaged"):
        pickle.loads(pickle.dumps(head))
    return True


CHANGES = [lambda array: array[:-1], lambda array: array * np.nan]


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize(
    "place",
    [
        ["mixture_"],
        ["prior_"],
        ["gains_"],
        ["offsets_"],
        *(["linear_path_", n] for n in ("keys", "rarity", "coefficients")),
    ],
)
def test_a_damaged_window_classifier_is_refused(sentiment, place, change):
    assert refuses(sentiment[-1], place, change)


@pytest.fixture(scope="module")
def dense():
    X = np.random.default_rng(0).normal(size=(60, 20))
    return SentimentClassifier(max_epochs=1).fit(X, X[:, :3] > 0)


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize(
    "place",
    [
        ["threshold_"],
        ["blank_logits_"],
        *(["weights_", n] for n in ("center", "hidden.layers.0.weight", "output.bias")),
    ],
)
def test_a_damaged_dense_classifier_is_refused(dense, place, change):
    assert refuses(dense, place, change)


def test_a_missing_class_is_refused(sentiment, dense):
    assert refuses(sentiment[-1], ["classes_"], CHANGES[0]) and refuses(dense, ["classes_"], CHANGES[0])
