"""Small samples for demos and tests. They are fictional and model-labelled, and are no benchmark."""

import re
from pathlib import Path

from sknlp.entities.spans import Span
from sknlp.io import read_table
from sknlp.ner.documents import read_documents, spans_to_tags
from sknlp.numeric.ragged import split

_ENTITY = re.compile(r"\[([^]]+)\]\((\w+)\)")


def _path(pattern: str, language: str) -> Path:
    if language not in ("zh", "en"):
        raise ValueError(f"language must be 'zh' or 'en', got {language!r}.")
    return Path(__file__).parent / "samples" / pattern.format(language)


def load_reviews(language: str = "en") -> tuple[list[str], list]:
    """300 short reviews in `"en"` or `"zh"`, each `"positive"` or `"negative"`. Model-labelled; no benchmark."""
    return read_table(_path("reviews_{}.tsv", language), encoding="utf-8")


def load_spans(language: str = "en") -> tuple[list[str], list[list[Span]]]:
    """300 sentences in `"en"` or `"zh"` with PER, LOC and ORG spans. Model-labelled; no benchmark."""
    texts, spans = [], []
    for line in _path("entities_{}.txt", language).read_text(encoding="utf-8").splitlines():
        starts = {match: len(_ENTITY.sub(r"\1", line[: match.start()])) for match in _ENTITY.finditer(line)}
        texts.append(_ENTITY.sub(r"\1", line))
        spans.append([(start, start + len(match[1]), match[2]) for match, start in starts.items()])
    return texts, spans


def load_entities(language: str = "en") -> tuple[list[list[str]], list[list[str]]]:
    """The sentences of `load_spans` as tokens and IOB2 tags, Chinese by character. Model-labelled; no benchmark."""
    texts, spans = load_spans(language)
    documents = read_documents(texts)
    tags, _ = spans_to_tags(documents, texts, spans)
    return documents.tokens.to_rows(documents.bounds), split(tags, documents.bounds).tolist()
