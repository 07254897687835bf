"""scikit-learn estimators for named entities, sentiment and opinions, in Chinese and English."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sknlp.classify.dense import SentimentClassifier
    from sknlp.classify.descriptions import DescriptionClassifier
    from sknlp.classify.explanation import explain
    from sknlp.classify.window import WindowClassifier
    from sknlp.distillation import distill
    from sknlp.entities.spans import Entity
    from sknlp.features.mean_vectors import W2VSentenceVectorizer
    from sknlp.features.window import WindowFeaturizer
    from sknlp.ner.recognizer import EntityRecognizer
    from sknlp.ner.tagger import NERTagger
    from sknlp.opinions.miner import OpinionMiner
    from sknlp.persistence import load, save
    from sknlp.pipelines import make_ner_pipeline, make_sentiment_pipeline
    from sknlp.text.tokenizer import JiebaTokenizer
    from sknlp.vectors import ContextualVectors, WordVectors
    from sknlp.warming import warm_up

__version__ = "0.3.0"
__all__ = [
    "ContextualVectors",
    "DescriptionClassifier",
    "Entity",
    "EntityRecognizer",
    "JiebaTokenizer",
    "NERTagger",
    "OpinionMiner",
    "SentimentClassifier",
    "W2VSentenceVectorizer",
    "WindowClassifier",
    "WindowFeaturizer",
    "WordVectors",
    "distill",
    "explain",
    "load",
    "make_ner_pipeline",
    "make_sentiment_pipeline",
    "save",
    "warm_up",
]

# Names are imported on first use, so that `sknlp --help` does not wait for scikit-learn.
_MODULES = {
    "ContextualVectors": "vectors",
    "DescriptionClassifier": "classify.descriptions",
    "Entity": "entities.spans",
    "EntityRecognizer": "ner.recognizer",
    "JiebaTokenizer": "text.tokenizer",
    "NERTagger": "ner.tagger",
    "OpinionMiner": "opinions.miner",
    "SentimentClassifier": "classify.dense",
    "W2VSentenceVectorizer": "features.mean_vectors",
    "WindowClassifier": "classify.window",
    "WindowFeaturizer": "features.window",
    "WordVectors": "vectors",
    "distill": "distillation",
    "explain": "classify.explanation",
    "load": "persistence",
    "make_ner_pipeline": "pipelines",
    "make_sentiment_pipeline": "pipelines",
    "save": "persistence",
    "warm_up": "warming",
}


def __getattr__(name: str) -> Any:
    if name in ("datasets", "io", "metrics", "nn", "report"):
        return import_module(f"sknlp.{name}")
    if name not in _MODULES:
        raise AttributeError(f"module 'sknlp' has no attribute {name!r}")
    return getattr(import_module(f"sknlp.{_MODULES[name]}"), name)


def new_instance(name: str, *fields: Any) -> Any:
    """What pickles call to build a public class, so that they name no module that might move."""
    cls = __getattr__(name)
    return cls.__new__(cls, *fields)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
