import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

from sknlp import EntityRecognizer, OpinionMiner, make_ner_pipeline, make_sentiment_pipeline
from sknlp.datasets import load_entities, load_opinions, load_reviews, load_spans

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=60)
settings.load_profile("seeded")

if not find_spec("gensim"):

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(item):
        """gensim has no wheels for the newest Pythons. A test that meets sknlp's message about it is skipped."""
        report = yield
        if report.failed and "need the gensim package" in report.longreprtext:
            report.outcome, report.longrepr = "skipped", (str(item.path), item.location[1], "needs gensim")
        return report


@pytest.fixture(scope="session")
def corpus():
    """The path of a public corpus under SKNLP_DATA; the test is skipped without it."""

    def find(name):
        path = Path(os.environ.get("SKNLP_DATA", "missing")) / name
        if not path.exists():
            pytest.skip(f"SKNLP_DATA does not hold {name}")
        return path

    return find


@pytest.fixture(scope="session")
def python():
    """Run Python in a new process, and return what it printed."""

    def run(*arguments, **options):
        done = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, encoding="utf-8", **options)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


def _bilingual(load):
    (X, y), (X_zh, y_zh) = load("en"), load("zh")
    order = np.random.default_rng(0).permutation(len(X) + len(X_zh))
    return [(X + X_zh)[i] for i in order], [(y + y_zh)[i] for i in order]


@pytest.fixture(scope="session")
def reviews():
    return _bilingual(load_reviews)


@pytest.fixture(scope="session")
def tagged():
    return _bilingual(load_entities)


@pytest.fixture(scope="session")
def spanned():
    return _bilingual(load_spans)


@pytest.fixture(scope="session")
def ner(tagged):
    return make_ner_pipeline(random_state=0).fit(*tagged)


@pytest.fixture(scope="session")
def recognizer(spanned):
    return EntityRecognizer(make_ner_pipeline(random_state=0)).fit(*spanned)


@pytest.fixture(scope="session")
def sentiment(reviews):
    return make_sentiment_pipeline(random_state=0).fit(*reviews)


@pytest.fixture(params=["ner", "window", "mean"])
def task(request, tagged, reviews):
    """Each kind of pipeline, unfitted and set to train briefly, with its data."""
    if request.param == "ner":
        pipeline, (X, y) = make_ner_pipeline(random_state=0), tagged
    elif request.param == "window":
        pipeline, (X, y) = make_sentiment_pipeline(random_state=0), reviews
    else:
        pipeline, (X, y) = make_sentiment_pipeline("jospon", random_state=0), reviews
        pipeline.set_params(features__epochs=2, features__vector_size=16, net__verbose=0, net__early_stopping="auto")
    return pipeline.set_params(net__max_epochs=3), X[:150], y[:150]


@pytest.fixture(scope="session")
def probabilities():
    """A pipeline's probabilities as one matrix, with a row for each text or each token."""
    return lambda model, X: np.vstack(list(model.predict_proba(X)))


@pytest.fixture(scope="session")
def miners():
    return {kind: OpinionMiner(random_state=0).fit(*load_opinions("en", kind)) for kind in ("categories", "terms")}
