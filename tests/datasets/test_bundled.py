import pytest

from sknlp.datasets import load_entities, load_reviews, load_spans


@pytest.mark.parametrize("language", ["zh", "en"])
def test_samples(language):
    reviews, labels = load_reviews(language)
    assert len(set(reviews)) == len(labels) == 300 and set(labels) == {"positive", "negative"}
    for text, spans, tokens, tags in zip(*load_spans(language), *load_entities(language), strict=True):
        assert "".join(tokens) == text.replace(" ", "")
        named = "".join(token for token, tag in zip(tokens, tags, strict=True) if tag != "O")
        assert named == "".join(text[start:end] for start, end, _ in spans).replace(" ", "")


def test_unknown_language():
    with pytest.raises(ValueError, match="'zh' or 'en'"):
        load_reviews("fr")
