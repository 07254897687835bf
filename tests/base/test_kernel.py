import importlib
import os
import sys
import threading
import time
import warnings
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from numba.core import caching

from sknlp.base import kernel as kernels
from sknlp.base import stored as storing
from sknlp.base.kernel import compiling, may_run_plain, size_of, work_on

SOURCE = """
import numpy as np
from sknlp.base.kernel import kernel
from sknlp.base.stored import stored

built, inputs = [], ["one"]

@kernel
def double(n): return 2 * n

@kernel
def halve(n): return double(n) // 4

@stored(lambda: inputs[0])
def squares():
    built.append(1)
    return np.arange(1000) ** 2
"""


@pytest.fixture
def fresh(tmp_path, monkeypatch):
    """Import a module of two kernels and a table, as a new process would."""
    (tmp_path / "doubling.py").write_text(SOURCE)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(kernels.config, "CACHE_DIR", "")
    monkeypatch.setattr(kernels, "user_cache_dir", lambda *_, **__: tmp_path / "home")
    monkeypatch.setattr(kernels, "_always_compiles", False)
    monkeypatch.setattr(kernels, "_patience", 100)
    monkeypatch.setattr(storing, "_unsaved", [])

    def load():
        kernels.source_stamp.cache_clear()
        sys.modules.pop("doubling", None)
        return importlib.import_module("doubling")

    return load


@may_run_plain
def predict(module, X):
    return module.double(4), module.halve(4)


def compiled(module):
    return [bool(each.signatures) for each in (module.double, module.halve)]


def refuse(*_, **__):
    raise OSError(30, "Read-only file system")


def test_a_small_call_compiles_nothing_and_a_large_one_all(fresh):
    module = fresh()
    assert predict(module, ["short"]) == (8, 2) and compiled(module) == [False, False]
    assert predict(module, ["long" * 1000]) == (8, 2) and compiled(module) == [True, True]


def test_a_small_call_compiles_for_large_work_inside_it(fresh):
    module = fresh()
    with work_on("short"):
        with work_on(np.zeros(10**5)):
            module.double(1)
        module.halve(4)
    assert compiled(module) == [True, False]


def test_small_calls_that_go_on_compile_one_kernel_each(fresh, monkeypatch):
    module, states = fresh(), []
    monkeypatch.setattr(kernels, "_patience", 1e-9)
    while len(states) < 10**5 and not all(compiled(module)):
        assert predict(module, ["short"]) == (8, 2)
        states.append(sum(compiled(module)))
    assert states[-2:] == [1, 2]


def test_after_a_fit_nothing_runs_plain(fresh, task):
    task[0][0].fit(task[1])
    module = fresh()
    assert predict(module, ["short"]) == (8, 2) and all(compiled(module))


@pytest.mark.parametrize(
    ("inputs", "size"),
    [
        (["ab", "c"], 5),
        ([[("ab", "N")], ["c"]], 7),
        (pd.DataFrame({"text": ["abc"], "stars": [5]}), 5),
        (np.array(["abc"]), 4),
        (np.zeros((3, 4)), 12),
        (iter(["a"]), np.inf),
    ],
)
def test_the_size_of_an_input(inputs, size):
    assert size_of(inputs) == size


def test_kernels_run_where_no_folder_can_hold_their_cache(fresh, tmp_path, monkeypatch):
    monkeypatch.setattr(Path, "mkdir", refuse)
    module = fresh()
    assert module.double(2) == 4 and module.squares()[3] == 9
    storing.save_tables()
    assert not list(tmp_path.rglob("*.n[bp][iz]"))


def test_a_read_only_cache_is_read_and_what_it_lacks_goes_to_the_users_own(fresh, tmp_path, monkeypatch):
    fresh().double(2)
    write = caching.IndexDataCacheFile._open_for_write
    monkeypatch.setattr(
        caching.IndexDataCacheFile,
        "_open_for_write",
        lambda self, path: refuse() if "__pycache__" in path else write(self, path),
    )
    fresh().halve(4)
    module = fresh()
    assert predict(module, ["short"]) == (8, 2)
    assert module.double.stats.cache_hits and module.halve.stats.cache_hits
    assert [path.name.split("-")[0] for path in (tmp_path / "home").rglob("*.nbi")] == ["doubling.halve"]


def flip_a_bit(content):
    return content[: len(content) // 2] + bytes([content[len(content) // 2] ^ 1]) + content[len(content) // 2 + 1 :]


@pytest.mark.parametrize(
    ("pattern", "damage"),
    [("*.nbi", lambda _: b""), ("*.nbc", lambda _: b""), ("*.nbc", flip_a_bit), ("*.py", lambda old: old + b"# new")],
)
def test_a_damaged_or_stale_cache_costs_one_compilation(pattern, damage, fresh, tmp_path):
    fresh().double(2)
    (file,) = tmp_path.rglob(pattern)
    file.write_bytes(damage(file.read_bytes()))
    for is_mended in False, True:
        double = fresh().double
        assert double(2) == 4 and bool(double.stats.cache_hits) == is_mended


@pytest.mark.parametrize("fault", [None, "bit", "pickle", "inputs"])
def test_a_stored_table_is_read_only_if_it_is_sound(fault, fresh, tmp_path):
    fresh().squares()
    storing.save_tables()
    (file,), module = tmp_path.rglob("*.npz"), fresh()
    if fault == "bit":
        file.write_bytes(flip_a_bit(file.read_bytes()))
    elif fault == "pickle":
        with np.load(file) as archive:
            stamp = archive["stamp"]
        np.savez(file, stamp=stamp, table=np.array([{}]))
    elif fault == "inputs":
        module.inputs[0] = "two"
    np.testing.assert_array_equal(module.squares(), np.arange(1000) ** 2)
    assert len(module.built) == bool(fault)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_another_threads_compilation_holds_up_neither_a_small_call_nor_a_child(fresh, monkeypatch):
    module, has_begun, has_answered = fresh(), threading.Event(), threading.Event()
    monkeypatch.setattr(kernels, "_patience", 0)

    def compile_slowly():
        with kernels.without_collections():
            has_begun.set()
            has_answered.wait(60)
            time.sleep(0.1)

    thread = threading.Thread(target=compile_slowly)
    thread.start()
    has_begun.wait()
    assert predict(module, ["short"]) == (8, 2) and not any(compiled(module))
    has_answered.set()
    # Python 3.12 warns of any fork beside threads.
    with warnings.catch_warnings(action="ignore"):
        child = os.fork()
    if not child:
        try:
            with compiling():
                os._exit(module.double(21) if kernels._lock.acquire(timeout=10) else 1)
        finally:
            os._exit(1)
    thread.join()
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 42


def test_ctrl_c_as_a_kernel_returns_reaches_a_search_as_such(ner, tagged):
    def interrupt(frame, event, argument):
        if frame.f_code.co_name == "_numba_unpickle":
            sys.setprofile(None)
            raise KeyboardInterrupt

    ner.predict(tagged[0][:3])
    sys.setprofile(interrupt)
    try:
        with pytest.raises(KeyboardInterrupt):
            ner.predict(tagged[0][:3])
    finally:
        sys.setprofile(None)


def test_compiled_kernels_agree_with_the_same_code_interpreted(python, tmp_path):
    """The compiler's integer arithmetic decides the keys in saved models, so a slip there must not pass."""
    code = """
import sys, joblib, numpy as np, sknlp
from sknlp.features import ngrams
texts = ["王小明在北京大學, at McDonald's in the U.S. now!", "AAAAAA 3.5 New York 好吃。Then Rome", "", "x"] * 2
vectors = sknlp.WordVectors(["a", " ne", "##w", "好"], np.eye(4))
words = sknlp.JiebaTokenizer(user_words=["New York"])
options = {"features__tokenizer": words, "net__max_epochs": 2, "net__hidden_sizes": 3, "net__embedding_size": 2}
ner = sknlp.make_ner_pipeline(vectors=vectors, random_state=0).set_params(**options)
recognizer = sknlp.EntityRecognizer(ner).fit(texts, [[(0, 3, "PER")], [(11, 19, "LOC")], [], []] * 2)
features, tagger = recognizer.tagger_
sentiment = sknlp.make_sentiment_pipeline(random_state=0).set_params(**options).fit(texts, [0, 1, 2, 2] * 2)
batch = sentiment[0].transform(texts)
exact = features.word_keys_, features.context_keys_, *ngrams.count_ngrams(batch, 0, 4)
scores = [entity.score for row in recognizer.predict(texts) for entity in row]
marginals = recognizer.tagger_.predict_proba([list(texts[0])])[0]
joblib.dump((exact, [scores, marginals, sentiment.predict_proba(texts)]), sys.argv[1])
"""
    for mode in "01":
        python("-c", code, tmp_path / mode, env=os.environ | {"NUMBA_DISABLE_JIT": mode})
    (exact, close), (plain_exact, plain_close) = (joblib.load(tmp_path / mode) for mode in "01")
    np.testing.assert_equal(exact, plain_exact)
    for compiled, interpreted in zip(close, plain_close, strict=True):
        np.testing.assert_allclose(compiled, interpreted, atol=1e-3)
