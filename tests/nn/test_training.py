"""The training core, through each estimator that uses it."""

import pickle
import signal
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
import sklearn
import torch
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from skorch.callbacks import Callback, EarlyStopping, EpochScoring, GradientNormClipping, LRScheduler

from sknlp import SentimentClassifier, WindowFeaturizer, make_ner_pipeline, make_sentiment_pipeline
from sknlp.nn.examples import Examples
from sknlp.nn.net import Scores
from sknlp.numeric.ragged import expand


class Interrupt(Callback):
    def on_epoch_end(self, net, **kwargs):
        # A background job starts with this signal ignored.
        before = signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            signal.raise_signal(signal.SIGINT)
        finally:
            signal.signal(signal.SIGINT, before)


class Snapshots(Callback):
    def on_epoch_end(self, net, **kwargs):
        vars(self).setdefault("weights", []).append(net.weights())


def test_silent_and_leaves_no_trace(task, capfd, tmp_path, monkeypatch):
    pipeline, X, y = task
    clone(pipeline).fit(X, y)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))

    def global_state():
        return pickle.dumps(np.random.get_state()), torch.get_rng_state().tolist(), torch.get_num_threads()  # noqa: NPY002

    before = global_state()
    pipeline.set_params(net__random_state=None).fit(X, y).predict(X)
    assert global_state() == before
    assert capfd.readouterr() == ("", "")
    assert not list(tmp_path.iterdir())
    assert [row["epoch"] for row in pipeline[-1].history_] == [1, 2, 3]
    assert {"train_loss", "train_acc", "lr", "dur"} <= pipeline[-1].history_[0].keys()


def test_progress_bar_goes_to_standard_error(task, capsys):
    pipeline, X, y = task
    pipeline.set_params(net__verbose=1).fit(X, y)
    printed = capsys.readouterr()
    assert "100%" in printed.err and not printed.out


def test_threads_give_the_serial_results(task, probabilities):
    pipeline, X, y = task
    expected = probabilities(pipeline.fit(X, y), X)
    cold = pickle.loads(pickle.dumps(pipeline))
    with ThreadPoolExecutor(8) as pool:
        predicted = list(pool.map(lambda _: probabilities(cold, X), range(16)))
        fitted = list(pool.map(lambda _: probabilities(clone(pipeline).fit(X, y), X), range(3)))
    for result in predicted + fitted:
        np.testing.assert_array_equal(result, expected)
    assert not np.array_equal(probabilities(pipeline.set_params(net__random_state=1).fit(X, y), X), expected)


def test_ctrl_c_propagates_and_leaves_nothing_fitted(task):
    pipeline, X, y = task
    pipeline.fit(X, y).set_params(net__callbacks=[Interrupt()], net__early_stopping=True)
    with pytest.raises(KeyboardInterrupt):
        pipeline.fit(X[:60], y[:60])
    assert not [name for name in vars(pipeline[-1]) if name.endswith("_")]
    with pytest.raises(NotFittedError):
        pipeline.predict(X)


def test_ctrl_c_inside_a_kernel_stays_an_interruption(tagged):
    class InterruptKernel(Callback):
        def on_epoch_end(self, net, **kwargs):
            sys.setprofile(interrupt)
            expand(np.zeros(1, np.int64), np.ones(1, np.int64))

    def interrupt(frame, event, argument):
        if frame.f_code.co_name == "_numba_unpickle":
            sys.setprofile(None)
            raise KeyboardInterrupt

    try:
        with pytest.raises(KeyboardInterrupt):
            make_ner_pipeline().set_params(net__callbacks=[InterruptKernel()], net__max_epochs=1).fit(*tagged)
    finally:
        sys.setprofile(None)


def test_divergence_raises(task):
    pipeline, X, y = task
    with pytest.raises(ValueError, match=r"diverged.*learning_rate"):
        pipeline.set_params(net__learning_rate=1e12).fit(X, y)


def test_early_stopping_on_a_dev_set_restores_the_best_weights(task):
    pipeline, X, y = task
    snapshots = Snapshots()
    pipeline.set_params(net__max_epochs=200, net__patience=2, net__schedule="constant", net__callbacks=[snapshots])
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline.set_params(transform_input=["X_val"]).fit(X[:60], y[:60], X_val=X[60:], y_val=y[60:])
        predicted = pipeline.predict(X[60:])
    best = np.argmin([row["valid_loss"] for row in pipeline[-1].history_])
    assert len(pipeline[-1].history_) == best + 3
    np.testing.assert_equal(pipeline[-1].weights_, snapshots.weights[best])
    assert not np.array_equal(snapshots.weights[best]["output.weight"], snapshots.weights[-1]["output.weight"])
    true, commonest = np.hstack(y[60:]), Counter(np.hstack(y[:60])).most_common(1)[0][0]
    assert np.mean(np.hstack(predicted) == true) > np.mean(commonest == true)


def test_early_stopping_on_a_held_out_share(task):
    pipeline, X, y = task
    pipeline.set_params(net__max_epochs=200, net__early_stopping=True, net__patience=1).fit(X, y)
    assert len(pipeline[-1].history_) < 200 and "valid_acc" in pipeline[-1].history_[0]


def test_untransformed_dev_set_shows_the_right_call(task):
    pipeline, X, y = task
    with pytest.raises(ValueError, match=r'transform_input=\["X_val"\]'):
        pipeline.set_params(transform_input=None).fit(X, y, net__X_val=X, net__y_val=y)


def test_rows_of_weight_zero_teach_nothing(task, probabilities):
    pipeline, X, y = task
    other = [*y[:100], *(["O"] * len(row) if isinstance(row, list) else y[0] for row in y[100:])]
    weights = np.arange(len(X)) < 100
    first, second = (
        probabilities(clone(pipeline).fit(X, labels, net__sample_weight=weights), X) for labels in (y, other)
    )
    np.testing.assert_allclose(first, second, atol=1e-6)


def test_l2_shrinks_the_weights(task):
    pipeline, X, y = task
    norms = [np.linalg.norm(pipeline.set_params(net__l2=l2).fit(X, y)[-1].weights_["output.weight"]) for l2 in (0, 10)]
    assert norms[1] < norms[0]


@pytest.mark.parametrize(
    ("name", "value"),
    [("hidden_sizes", (0,)), ("dropout", 1), ("schedule", "cosine"), ("max_epochs", 2.5), ("device", "tpu")],
)
def test_bad_parameters_are_named(task, name, value):
    pipeline, X, y = task
    with pytest.raises(ValueError, match=f"{name} must be"):
        pipeline.set_params(**{f"net__{name}": value}).fit(X, y)


@pytest.fixture
def sorted_blobs():
    y = np.repeat([0, 1], 500)
    return np.random.default_rng(0).normal(y[:, None], 1, (1000, 3)), y


def test_batches_are_shuffled(sorted_blobs):
    class Mixed(Callback):
        def on_batch_begin(self, net, batch, **kwargs):
            seen.append(batch[1].float().mean().item())

    seen = []
    SentimentClassifier(max_epochs=1, callbacks=[Mixed()], random_state=0).fit(*sorted_blobs)
    assert 0.2 < min(seen) < max(seen) < 0.8


def test_a_thread_that_first_uses_torch_during_a_fit_is_unaffected(sorted_blobs):
    def count_in_a_new_thread():
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(torch.get_num_threads).result()

    class Ask(Callback):
        def on_epoch_end(self, net, **kwargs):
            counts.extend([torch.get_num_threads(), count_in_a_new_thread()])

    counts, before = [], torch.get_num_threads()
    torch.set_num_threads(3)
    try:
        SentimentClassifier(max_epochs=1, callbacks=[Ask()]).fit(*sorted_blobs)
        assert counts == [1, 3] and torch.get_num_threads() == count_in_a_new_thread() == 3
    finally:
        torch.set_num_threads(before)


def test_unknown_labels_are_not_scored():
    scores = Scores(["a", "b"]).initialize()
    net = SimpleNamespace(criterion_=SimpleNamespace(decode=np.array))
    scores.on_epoch_begin(net)
    scores.on_batch_end(net, (None, torch.tensor([0, -1, 1, 2, -100])), y_pred=[0, 1, 0, 1, 0])
    assert scores.confusion().tolist() == [[1, 0], [1, 0]]


@pytest.mark.parametrize("kind", ["dense", "texts", "tokens"])
def test_equal_rows_stay_on_one_side_of_a_split(kind):
    rng = np.random.default_rng(0)
    numbers = rng.permutation(np.repeat(np.arange(200), 3))
    inputs = numbers[:, None] / np.array([3, 7], np.float32)
    if kind != "dense":
        inputs = WindowFeaturizer().fit_transform([[rng.choice(["Row", "row"]), str(n)] for n in numbers])
    labels = rng.integers(2, size=1200 if kind == "tokens" else 600)
    examples = Examples(inputs, np.arange(600), labels, np.ones(600), labels_tokens=kind == "tokens")
    train, held_out = examples.split(0.2, rng)
    assert len(train) + len(held_out) == 600 and len(held_out) == pytest.approx(120, abs=3)
    assert not set(numbers[train.rows]) & set(numbers[held_out.rows])


def test_skorchs_own_callbacks_work(sorted_blobs):
    callbacks = [
        EpochScoring("accuracy", name="accuracy", on_train=True, lower_is_better=False),
        GradientNormClipping(1.0),
        LRScheduler("StepLR", step_size=1, gamma=0.5),
        EarlyStopping("train_loss", patience=1, threshold=0.9),
    ]
    history = SentimentClassifier(schedule="constant", callbacks=callbacks, random_state=0).fit(*sorted_blobs).history_
    assert len(history) == 2
    assert history[1]["lr"] == history[0]["lr"] / 2
    assert history[1]["accuracy"] == history[1]["train_acc"]


def test_linear_schedule_warms_up_then_decays(sorted_blobs):
    rates = [row["lr"] for row in SentimentClassifier(max_epochs=40, batch_size=500).fit(*sorted_blobs).history_]
    assert rates[0] < max(rates) and rates[2:] == sorted(rates[2:], reverse=True) and rates[-1] < max(rates) / 20


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_cuda_without_a_gpu(sorted_blobs):
    with pytest.raises(ValueError, match="no CUDA GPU"):
        SentimentClassifier(device="cuda").fit(*sorted_blobs)
    assert SentimentClassifier(device="auto", max_epochs=3).fit(*sorted_blobs).score(*sorted_blobs) > 0.7


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_model_trained_on_a_gpu_predicts_without_one(task, python, tmp_path, monkeypatch):
    pipeline, X, y = task
    pipeline.set_params(net__device="cuda").fit(X, y)
    assert pipeline[-1].net_.module_.output.weight.is_cuda
    (tmp_path / "model").write_bytes(pickle.dumps((pipeline, X)))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    code = "import pickle; model, X = pickle.load(open('model', 'rb')); print(model.predict(X).tolist())"
    assert python("-c", code, cwd=tmp_path).strip() == str(pipeline.predict(X).tolist())


def test_the_penalty_and_the_decay_are_independent(task):
    pipeline, X, y = task

    def norm(l2, decay):
        return np.linalg.norm(
            pipeline.set_params(net__l2=l2, net__weight_decay=decay).fit(X, y)[-1].weights_["output.weight"]
        )

    assert norm(1e-12, 0) == pytest.approx(norm(0, 0)) and norm(1e-12, 3) == pytest.approx(norm(0, 3))
    assert norm(0, 0) > norm(0, 3) > norm(10, 3)


@pytest.mark.parametrize("hidden_sizes", [(8,), (8, 5)])
def test_several_networks_give_the_mean_of_their_scores(task, hidden_sizes):
    class Keep(Callback):
        def on_train_end(self, net, **kwargs):
            nets.append(net)

    def scores(net):
        return torch.cat([output[0] if isinstance(output, tuple) else output for output in net.forward_iter(features)])

    nets, (pipeline, X, y) = [], task
    pipeline.set_params(net__n_networks=3, net__hidden_sizes=hidden_sizes, net__callbacks=[Keep()]).fit(X, y)
    features, head = pipeline[0].transform(X), pipeline.set_params(net__callbacks=None)[-1]
    assert len(nets) == head.recipe_["n_networks"] == 3
    merged = pickle.loads(pickle.dumps(head)).to_skorch()
    np.testing.assert_allclose(scores(merged), sum(map(scores, nets)) / 3, atol=1e-4)


def test_conflicting_repeats_change_no_setting(reviews):
    X, y = reviews
    recipes = [
        make_sentiment_pipeline().fit(X[:200] + X[:200], labels)[-1].recipe_["max_epochs"]
        for labels in (y[:200] + y[:200], y[:200] + y[200:400])
    ]
    assert recipes[1] <= recipes[0]
