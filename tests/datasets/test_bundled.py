import pytest

from sknlp.datasets import load_entities, load_opinions, load_reviews, load_spans


@pytest.mark.parametrize("language", ["zh", "en"])
def test_samples(language):
    reviews, labels = load_reviews(language)
    assert len(set(reviews)) == len(labels) == 300 and set(labels) == {"positive", "negative"}
    for text, spans, tokens, tags in zip(*load_spans(language), *load_entities(language), strict=True):
        assert "".join(tokens) == text.replace(" ", "")
        named = "".join(token for token, tag in zip(tokens, tags, strict=True) if tag != "O")
        assert named == "".join(text[start:end] for start, end, _ in spans).replace(" ", "")


@pytest.mark.parametrize("language", ["zh", "en"])
def test_opinions(language):
    (texts, categories), (same, terms) = load_opinions(language), load_opinions(language, kind="terms")
    assert texts == same and len(set(texts)) == 200 and not set("[]()") & set("".join(texts))
    assert {aspect for row in categories for aspect in row} == {"food", "service", "price", "place"}
    assert sum(len(set(row.values())) > 1 for row in categories) > 100
    for text, row, spans in zip(texts, categories, terms, strict=True):
        assert all(text[start:end].strip() and polarity in row.values() for start, end, polarity in spans)
    with pytest.raises(ValueError, match="'categories' or 'terms'"):
        load_opinions(language, kind="words")


def test_unknown_language():
    with pytest.raises(ValueError, match="'zh' or 'en'"):
        load_reviews("fr")
