"""Ready-made pipelines. A preset is only a choice of public parameters."""

from typing import Any

from sklearn.pipeline import Pipeline

from sknlp.classify.dense import SentimentClassifier
from sknlp.classify.window import WindowClassifier
from sknlp.features.mean_vectors import W2VSentenceVectorizer
from sknlp.features.window import WindowFeaturizer
from sknlp.ner.tagger import NERTagger


def make_ner_pipeline(preset: str | None = None, *, vectors: Any = None, random_state: Any = None) -> Pipeline:
    """A `WindowFeaturizer` named `"features"` feeding a `NERTagger` named `"net"`.

    Parameters
    ----------
    preset : {None, "cs224d"}, default=None
        None is the best recipe. `"cs224d"` is the window model of Stanford CS224d's second problem set,
        with sentence batches and sparse embedding updates; it prints a report after each epoch.
    vectors : WordVectors, ContextualVectors, KeyedVectors or path, default=None
    random_state : int, RandomState or None, default=None

    Examples
    --------
    >>> pipeline = make_ner_pipeline(random_state=0).fit([["Ana", "left"]] * 50, [["B-PER", "O"]] * 50)
    >>> pipeline.predict([["Ana", "left"]])[0]
    ['B-PER', 'O']
    """
    features, net = WindowFeaturizer(vectors=vectors), NERTagger(random_state=random_state)
    if preset == "cs224d":
        features.set_params(window_size=3, features=())
        net.set_params(
            hidden_sizes=(100,),
            embedding_size=50,
            activation="tanh",
            crf=False,
            feature_dropout=0.0,
            dropout=0.1,
            l2=0.0005,
            weight_decay=0.0,
            learning_rate=0.001,
            schedule="constant",
            batch_size=64,
            max_epochs=24,
            early_stopping=True,
            patience=3,
            verbose=2,
        )
    elif preset is not None:
        raise ValueError(f"preset must be None or 'cs224d' for NER, got {preset!r}.")
    return Pipeline([("features", features), ("net", net)])


def make_sentiment_pipeline(preset: str | None = None, *, vectors: Any = None, random_state: Any = None) -> Pipeline:
    """A `WindowFeaturizer` named `"features"` feeding a `WindowClassifier` named `"net"`.

    Parameters
    ----------
    preset : {None, "jospon"}, default=None
        None is the best recipe. `"jospon"` is the JOSPON review classifier, a `W2VSentenceVectorizer`
        feeding a `SentimentClassifier`; it prints a line after each epoch.
    vectors : WordVectors, ContextualVectors, KeyedVectors or path, default=None
    random_state : int, RandomState or None, default=None

    Examples
    --------
    >>> pipeline = make_sentiment_pipeline(random_state=0).fit(["很好吃", "太难吃"], ["good", "bad"])
    >>> pipeline.predict(["好吃"]).tolist()
    ['good']
    """
    if preset is None:
        features = WindowFeaturizer(vectors=vectors)
        return Pipeline([("features", features), ("net", WindowClassifier(random_state=random_state))])
    if preset != "jospon":
        raise ValueError(f"preset must be None or 'jospon' for sentiment, got {preset!r}.")
    net = SentimentClassifier(
        hidden_sizes=(150, 100),
        standardize=False,
        dropout=0.0,
        weight_decay=0.0,
        learning_rate=0.009,
        schedule={"factor": 0.65, "every": 10, "floor": 0.001},
        batch_size=200,
        max_epochs=50,
        early_stopping=False,
        random_state=random_state,
        verbose=2,
    )
    return Pipeline([("features", W2VSentenceVectorizer(vectors, 200, random_state=random_state)), ("net", net)])
