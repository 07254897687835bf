import numpy as np
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from sknlp import SentimentClassifier, WindowFeaturizer

EXPECTED_FAILURES = {
    f"check_sample_weight_equivalence_on_{form}_data": "The check reorders the rows, which changes the batches."
    for form in ("dense", "sparse")
}


@parametrize_with_checks([SentimentClassifier(random_state=0)], expected_failed_checks=lambda _: EXPECTED_FAILURES)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_a_handful_of_rows_is_trained_for_enough_steps():
    X, y = np.eye(8), [0, 1] * 4
    model = SentimentClassifier(random_state=0).fit(X, y)
    assert len(model.history_) > 100 and model.predict(X).tolist() == y


def test_one_nan_row_is_refused():
    with pytest.raises(ValueError, match="NaN"):
        SentimentClassifier().fit([[0.0], [np.nan]], [0, 1])


def test_window_features_point_to_the_other_head():
    with pytest.raises(ValueError, match="WindowClassifier"):
        SentimentClassifier().fit(WindowFeaturizer().fit_transform(["a", "b"]), [0, 1])
