"""The same words give the same answer, however they are dressed."""

import re
import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sknlp import EntityRecognizer, make_ner_pipeline, make_sentiment_pipeline
from sknlp.text.plain import PlainTexts

AROUND_WORDS = [("", ""), ("<b>", "</b>"), ('<a href="/x">', "</a>"), ("**", "**"), ("~~", "~~"), ("\u200e", "\u2060")]
AROUND_TEXTS = [("", ""), ("<div>\n<p>", "</p></div>"), ("> ", ""), ("* ", ""), ("## ", "\n\n---"), ("| ", " |")]


@pytest.fixture(scope="module", params=["spans", "tokens"])
def reader(request, recognizer, ner):
    return recognizer if request.param == "spans" else EntityRecognizer.from_fitted(ner)


def learn(texts, spans):
    return EntityRecognizer(make_ner_pipeline(random_state=0)).fit(texts, spans)


def names(reader, text):
    return [entity.text for entity in reader.predict([text])[0]]


def dressed(text, random, marks=AROUND_WORDS):
    def dress(word):
        opening, closing = random.choice(marks)
        return opening + random.choice(["", "\u00ad", "\u200b"]).join(word[0]) + closing

    opening, closing = random.choice(AROUND_TEXTS)
    return opening + unicodedata.normalize("NFD", re.sub("[A-Za-z]{2,}(?![\\w'’])|[一-鿿]{2}", dress, text)) + closing


@given(st.randoms(use_true_random=False))
def test_layout_leaves_the_words_of_entities_unchanged(reader, spanned, random):
    text = random.choice(spanned[0])
    other = dressed(text, random, [*AROUND_WORDS, ("", "👍🏽")])
    plain, found = reader.predict([text, other])
    assert [(re.sub("<.*?>|\\W", "", unicodedata.normalize("NFC", e.text)), e.label) for e in found] == [
        (re.sub(r"\W", "", entity.text), entity.label) for entity in plain
    ]
    assert all(other[e.start : e.end] == e.text and e.text[0].isalnum() and e.text[-1] not in "*>~🏽" for e in found)


@given(st.randoms(use_true_random=False))
def test_layout_changes_no_probability(sentiment, reviews, random):
    text = random.choice(reviews[0])
    chances = sentiment.predict_proba([text, dressed(text, random)])
    np.testing.assert_allclose(*chances, atol=1e-6)


@given(
    st.lists(st.sampled_from([*"“”«»—…•→★😀✅©§¶#$%&*+/=@^~,.()", " ", "\n", "Ana ", "Oslo", "北京"]), max_size=25).map(
        "".join
    )
)
def test_no_entity_is_only_punctuation(reader, text):
    assert all(any(map(str.isalnum, name)) for name in names(reader, text))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("He visited London,Oslo;Lisbon.", ["London", "Oslo", "Lisbon"]),
        ("We met Ana Silva(London) today.", ["Ana Silva", "London"]),
        ("We met Emma. Peter Clark said nothing.", ["Emma", "Peter Clark"]),
        ("We met Ana Sil-\nva in London.", ["Ana Sil-\nva", "London"]),
        ("> Last week, after a long and rainy day, we finally met Ana\n> Silva in Oslo.", ["Ana\n> Silva", "Oslo"]),
        ("| Name | City |\n|---|---|\n| Emma Clark | London |", ["Emma Clark", "London"]),
        ("We met “Emma Clark” in London 😀 ✅", ["Emma Clark", "London"]),
        ("他说 ，很好。\n李明 复旦大学 硕士", ["李明", "复旦大学"]),
    ],
)
def test_text_as_it_comes(reader, text, expected):
    assert [name for name in names(reader, text) if name not in ("Name", "City")] == expected


@pytest.mark.parametrize("count", [96, 104])
def test_cutting_does_not_depend_on_how_many_spans_there_are(count):
    texts = [f"see AB-{1000 + n} , then AB-{2000 + n}" for n in range(count // 2)]
    recognizer = learn(texts, [[(4, 11, "ID"), (19, 26, "ID")]] * len(texts))
    assert names(recognizer, "see AB-7001,AB-7002") == ["AB-7001", "AB-7002"]


def test_only_the_type_that_crosses_lines_may(spanned):
    streets = ["5 High St\nLeeds", "12 Mill Road\nBath", "7 Park Lane\nYork"]
    texts, spans = (
        [f"Ship to {street}" for street in streets],
        [[(8, 8 + len(street), "ADDRESS")] for street in streets],
    )
    recognizer = learn(spanned[0] + texts * 3, spanned[1] + spans * 3)
    assert recognizer.crossings_.keys() == {"ADDRESS"}
    assert names(recognizer, "Ship to 9 Mill Lane\nLeeds") == ["9 Mill Lane\nLeeds"]
    assert names(recognizer, "Emma Clark\nNora Patel\nYuki Tanaka") == ["Emma Clark", "Nora Patel", "Yuki Tanaka"]


@pytest.mark.parametrize(
    ("text", "name", "other", "expected"),
    [
        ("I like C++ a lot", "C++", None, None),
        ("买*ST白露了", "*ST白露", "买*ST白露了，买*ST白露了", ["*ST白露"] * 2),
        ("use <div> here", "<div>", "use <span> here", ["<span>"]),
        ("call __init__ first", "__init__", None, None),
        ("so ❤️ it", "❤️", None, None),
        ("私はソニーがすきです", "ソニー", None, None),
        ("ฉันไปกรุงเทพวันนี้", "กรุงเทพ", None, None),
        ("나는 서울에서 산다", "서울", None, None),
    ],
)
def test_what_training_marks_is_learned(text, name, other, expected):
    recognizer = learn([text] * 20, [[(text.index(name), text.index(name) + len(name), "X")]] * 20)
    assert names(recognizer, text) == [name]
    assert other is None or names(recognizer, other) == expected


def test_spans_in_dressed_training_texts_are_learned_as_words():
    text = "<p>by <b>Ana</b> Sil\u00adva now</p>"
    recognizer = learn([text] * 20, [[(9, 23, "X")]] * 20)
    assert names(recognizer, "by Ana Silva now") == ["Ana Silva"] and PlainTexts.of([text]).changes


@pytest.mark.parametrize("preset", [None, "jospon"])
def test_contractions_read_alike_typed_or_split(reviews, preset):
    model = make_sentiment_pipeline(preset, random_state=0).set_params(net__verbose=0, net__max_epochs=3)
    model.fit([*reviews[0][:80], "I do n't love it"], [*reviews[1][:80], "negative"])
    chances = model.predict_proba(
        ["I do n't love it , I 'm sure", "I don't love it, I'm sure", "I don’t love it, I’m sure"]
    )
    np.testing.assert_allclose(chances, chances[[0, 0, 0]], atol=1e-6)


def test_tokens_are_respelled_too(ner):
    marginals = ner.predict_proba([["Müller", "left", "Oslo"], ["Mu\u0308ller", "le\u00adft", "Oslo"]])
    np.testing.assert_array_equal(*marginals)
