import importlib
import os
import sys

import joblib
import numpy as np
import pytest
from numba.core import caching

from sknlp.base.kernel import kernel


def test_kernels_run_where_no_folder_can_hold_their_cache(monkeypatch):
    monkeypatch.setattr(caching._CacheLocator, "ensure_cache_path", lambda self: open("/", "w"))  # noqa: PTH123, SIM115

    @kernel
    def double(number):
        return 2 * number

    assert double(2) == 4 and double.stats.cache_path is None


@pytest.mark.parametrize("fault", ["empty index", "empty data", "full disk"])
def test_a_faulty_cache_costs_only_a_compilation(fault, tmp_path, monkeypatch):
    (tmp_path / "doubling.py").write_text(
        "from sknlp.base.kernel import kernel\n@kernel\ndef double(n): return 2 * n\n"
    )
    monkeypatch.syspath_prepend(tmp_path)

    def full(*_):
        raise OSError(28, "No space left on device")

    if fault == "full disk":
        monkeypatch.setattr(caching.IndexDataCacheFile, "_open_for_write", full)
    for _ in range(3):
        assert importlib.import_module("doubling").double(2) == 4
        del sys.modules["doubling"]
        files = list(tmp_path.rglob("*.nbi" if fault == "empty index" else "*.nbc"))
        assert bool(files) == (fault != "full disk")
        for file in files:
            file.write_bytes(b"")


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
from sknlp.text import dictionary, engines
entries = "北京 9 ns\\n王小明 5 nr\\n好吃 9 a\\n大学 9 nt\\n汤姆 2 nrt\\n"
dictionary.standard_entries = engines.standard_entries = lambda: (entries, "")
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
