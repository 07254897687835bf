"""The first answer: the same without the compiler as with it, and nothing left to compile after `warm_up`."""

import os
import pickle
import re
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import sknlp
from sknlp.base import kernel as kernels
from sknlp.datasets import load_entities
from sknlp.numeric.hashing import build_index, look_up
from sknlp.text.strings import AS_WRITTEN, Strings, vocabulary_keys

SAVED = Path(__file__).parent / "saved"
SCRAPS = (  # noqa: SIM905
    "London|New York|Anna Q. Smith|ANNA|didn't|U.S.|3.5|1,234,56789|AB-1001|great|terrible|ice cream|5 kg|"
    "王小明|北京大學|杭州|很好吃|还不错吃|太难吃了|ＡＢＣ|。|，|！|、|한국어|ไทย|😀|❤\ufe0f|€|“|”|…|"
    "<b>|</p>|&amp;|**|[a](b)|https://example.com/a|a@example.com|\n> |\n- |-\n|\u00ad|\u200b|e\u0301|ﬃ|"
    " | | |  |. |, |; |\t|\n|\n\n|\r\n|\0|\ud800|\U0010ffff|"
    "a line that goes on for long enough to pass for one that was wrapped in New\n"
).split("|")
TEXTS = st.lists(st.lists(st.sampled_from(SCRAPS) | st.text(max_size=3), max_size=14).map("".join), max_size=3)
KINDS = ["recognizer", "nested", "tagger", "words", "classifier", "labels", "mean", "format 2", "categories", "terms"]


@pytest.fixture(scope="module", params=KINDS)
def model(request, reviews, spanned):
    """Between them, these reach every kernel of prediction but the encoders'."""
    if shared := {"recognizer": "recognizer", "tagger": "ner", "classifier": "sentiment"}.get(request.param):
        return request.getfixturevalue(shared)
    if request.param in ("categories", "terms"):
        return request.getfixturevalue("miners")[request.param]
    if request.param in ("mean", "format 2"):
        return sknlp.load(SAVED / "format-2" / ("mean.sknlp" if request.param == "mean" else "recognizer.sknlp"))
    tokenizer = sknlp.JiebaTokenizer(user_words=["ice cream", "还不错吃", "杭州 0"])
    options = {"features__tokenizer": tokenizer, "net__max_epochs": 4, "net__activation": "tanh"}
    vectors = sknlp.WordVectors(["great", " lon", "##don", "好"], np.eye(4))
    if request.param == "labels":
        y = [[label, "long"][: 1 + (len(text) > 20)] for text, label in zip(*reviews, strict=True)]
        return sknlp.make_sentiment_pipeline(vectors=vectors, random_state=0).set_params(**options).fit(reviews[0], y)
    tagger = sknlp.make_ner_pipeline(random_state=0).set_params(**options)
    if request.param == "words":
        words = [tokenizer("".join(characters)) for characters in load_entities("zh")[0]]
        tags = [["B-LOC" if word in ("北京", "上海") else "O" for word in row] for row in words]
        return sknlp.EntityRecognizer.from_fitted(tagger.fit(words, tags))
    y = [
        [*spans, *((start, start + 1, "HEAD") for start, _, _ in spans if text[start] > "\u4e00")]
        for text, spans in zip(*spanned, strict=True)
    ]
    patterns = {"FOOD": ["ice cream", "很好吃", re.compile(r"\d+ kg")]}
    return sknlp.EntityRecognizer(tagger, patterns).fit(spanned[0], y)


def answers(model, texts):
    """What must be equal, and what must be close."""
    if isinstance(model, sknlp.EntityRecognizer):
        rows = [*model.predict(texts), *model.predict_tokens([text.split() for text in texts])]
        return [[entity[:4] for entity in row] for row in rows], [entity.score for row in rows for entity in row]
    if isinstance(model, sknlp.OpinionMiner):
        rows = model.predict_proba([*texts, "great food"])
        return list(map(list, rows)), [chance for row in rows for chances in row.values() for chance in chances]
    rows = [text.split() for text in texts] if isinstance(model[-1], sknlp.NERTagger) else texts
    return model.predict(rows).tolist(), np.concatenate([np.ravel(row) for row in model.predict_proba(rows)])


def test_plain_python_answers_as_machine_code_does(model):
    # The copy builds its own tables.
    twin = pickle.loads(pickle.dumps(model))

    @settings(max_examples=int(os.environ.get("SKNLP_TEST_EXAMPLES", "15")))
    @given(TEXTS.filter(len))
    @example(["".join(SCRAPS), " ".join(SCRAPS[:20]), ""])
    def check(texts):
        with kernels.compiling():
            labels, scores = answers(model, texts)
        with patch.object(kernels, "_call", kernels._Kernel._run_plain), patch.object(kernels, "_patience", 0):
            plain_labels, plain_scores = answers(twin, texts)
        assert plain_labels == labels
        np.testing.assert_allclose(plain_scores, scores, rtol=0, atol=1e-5)

    check()


def test_warm_up_reaches_every_kernel_that_predictions_do(model):
    reached, call = set(), kernels._call

    def record(kernel, *arguments):
        reached.add((kernel.__name__, *map(kernel.typeof_pyval, arguments)))
        return call(kernel, *arguments)

    texts = ["".join(SCRAPS), "Anna Smith left London. Smith is in New\nYork, not London.", "王小明在杭州", *SCRAPS]
    with patch.object(kernels, "_call", record):
        sknlp.warm_up(pickle.loads(pickle.dumps(model)))
        warmed, twin = set(reached), pickle.loads(pickle.dumps(model))
        for rows in texts * 100, *([text] for text in texts):
            answers(twin, rows)
    assert warmed and reached - warmed == set()


FIRST_ANSWER = """
import sys
from concurrent.futures import ThreadPoolExecutor
from numba.core import event
import sknlp

models, texts = [sknlp.load(path) for path in sys.argv[1:]], ["王小明在杭州 and London"]
with event.install_recorder("numba:compile") as compilations, ThreadPoolExecutor(2) as pool:
    for row, in pool.map(lambda model: model.predict(texts), models * 2):
        print(ascii(str(row) if isinstance(row, str) else [entity[:4] for entity in row]))
print(len(compilations.buffer), bool(sknlp.text.scanning._scan.signatures))

import rjieba
assert rjieba.cut("北京大学") == ["北京大学"]
"""


@pytest.mark.parametrize("is_warm", [False, True])
def test_a_new_process_answers_without_compiling(is_warm, python, recognizer, sentiment, tmp_path):
    paths, texts = [tmp_path / "ner", tmp_path / "sentiment"], ["王小明在杭州 and London"]
    for model, path in zip((recognizer, sentiment), paths, strict=True):
        sknlp.save(model, path)
        if is_warm:
            python("-m", "sknlp", "warm-up", path)
    environment = os.environ | ({} if is_warm else {"NUMBA_CACHE_DIR": str(tmp_path / "empty")})
    printed = python("-W", "error", "-c", FIRST_ANSWER, *paths, env=environment).splitlines()
    expected = [ascii([entity[:4] for entity in recognizer.predict(texts)[0]]), ascii(str(sentiment.predict(texts)[0]))]
    assert printed == [*expected, *expected, f"0 {is_warm}"]


def test_warm_up_takes_other_libraries_models_and_refuses_unfitted_ones(reviews):
    foreign = make_pipeline(TfidfVectorizer(), LogisticRegression())
    with pytest.raises(ValueError, match="not fitted"):
        sknlp.warm_up(foreign)
    sknlp.warm_up(foreign.fit(*reviews))
    dense = sknlp.SentimentClassifier(max_epochs=1).fit(np.eye(4), [0, 1, 0, 1])
    with pytest.raises(ValueError, match="X="):
        sknlp.warm_up(dense)
    sknlp.warm_up(dense, np.eye(4))


@given(st.lists(st.integers(-40, 40).map(lambda number: number * 16 + number % 2)))
def test_an_index_keeps_the_first_value_of_each_key(keys):
    index = build_index(np.array(keys, np.int64), np.arange(1, len(keys) + 1))
    wanted = [keys.index(key) + 1 if key and key in keys else 0 for key in range(-650, 650)]
    assert look_up(index, np.arange(-650, 650)).tolist() == wanted


@given(st.lists(st.text()))
def test_numpy_hashes_a_vocabulary_as_the_kernel_does(words):
    strings = Strings.of(words)
    np.testing.assert_array_equal(vocabulary_keys(*strings), strings.keys(AS_WRITTEN))
