import os

import joblib
import numpy as np
from numba.core import caching

from sknlp.base.kernel import kernel


def test_kernels_run_where_no_folder_can_hold_their_cache(monkeypatch):
    monkeypatch.setattr(caching._CacheLocator, "ensure_cache_path", lambda self: open("/", "w"))  # noqa: PTH123, SIM115

    @kernel
    def double(number):
        return 2 * number

    assert double(2) == 4 and double.stats.cache_path is None


def test_compiled_kernels_agree_with_the_same_code_interpreted(python, tmp_path):
    """The compiler's integer arithmetic decides the keys in saved models, so a slip there must not pass."""
    code = """
import sys, joblib, numpy as np, sknlp
from sknlp.features import ngrams
from sknlp.text import dictionary, engines
from sknlp.vectors import pieces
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
spelling = pieces.spelling_table(np.zeros((0, 2), np.uint32))
cuts = pieces.cut(*batch.words, vectors._index, spelling, True, ngrams.character_table())
exact = features.word_keys_, features.context_keys_, *ngrams.ngram_keys(batch, 0, 4), *cuts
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
