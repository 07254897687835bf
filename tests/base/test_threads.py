import multiprocessing
import os
import threading

import numpy as np
import pytest

from sknlp.base import threads


@pytest.fixture
def started(monkeypatch):
    """The threads that get started."""
    found, start = [], threading.Thread.start
    monkeypatch.setattr(threading.Thread, "start", lambda thread: (found.append(thread), start(thread))[1])
    monkeypatch.setattr(threads, "_count_cores", lambda _: 4)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    return found


@pytest.fixture(params=["ner", "recognizer", "sentiment"])
def large_call(request, tagged, spanned, reviews):
    model = request.getfixturevalue(request.param)
    X = {"ner": tagged, "recognizer": spanned, "sentiment": reviews}[request.param][0] * 8
    return (model.predict if request.param == "recognizer" else model.predict_proba), X


def test_results_do_not_depend_on_threads_and_small_calls_start_none(large_call, started, monkeypatch):
    predict, X = large_call
    predict(X[:20])
    assert not started
    shared = predict(X)
    assert started and not any(thread.is_alive() for thread in started)
    started.clear()
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    np.testing.assert_equal(list(predict(X)), list(shared))
    assert not started


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_process_predicts(ner, tagged, started):
    X = tagged[0] * 8
    expected = ner.predict(X).tolist()
    child = multiprocessing.get_context("fork").Process(target=lambda: os._exit(ner.predict(X).tolist() != expected))
    child.start()
    child.join(60)
    assert child.exitcode == 0


def test_an_error_in_a_part_reaches_the_caller(started):
    with pytest.raises(ZeroDivisionError):
        list(threads.map_parts(lambda part: 1 / part, range(-20, 20)))
    assert not any(thread.is_alive() for thread in started)
