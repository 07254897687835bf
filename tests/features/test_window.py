import pickle

import numpy as np
import pytest

from sknlp import JiebaTokenizer, NERTagger, WindowFeaturizer, make_ner_pipeline
from sknlp.features import window


def test_items_show_windows_padded_at_sentence_edges():
    featurizer = WindowFeaturizer(3).fit([["a", "b"], ["c"]])
    first, empty, last = featurizer.transform([["a", "B", "new"], [], ["c"]])
    (pad, a, b), c, unknown = first[0], last[0, 1], first[2, 1]
    assert len({pad, a, b, c, unknown}) == 5
    assert first.tolist() == [[pad, a, b], [a, b, unknown], [b, unknown, pad]]
    assert empty.shape == (0, 3) and last.tolist() == [[pad, c, pad]]


def test_heads_accept_lists_of_items_from_several_batches(ner, tagged):
    X = tagged[0]
    items = [*ner[0].transform(X[:3]), *ner[0].transform(X[3:9])[::2]][::-1]
    expected = ner.predict([*X[:3], *X[3:9:2]][::-1]).tolist()
    assert ner[-1].predict(items).tolist() == ner[-1].predict(pickle.loads(pickle.dumps(items))).tolist() == expected


def test_chunks_do_not_change_the_result(ner, tagged, sentiment, reviews, probabilities, monkeypatch):
    cases = (ner, tagged[0]), (sentiment, reviews[0])
    expected = [probabilities(*case) for case in cases]
    monkeypatch.setattr(window, "_PART_SIZE", 30)
    for case, whole in zip(cases, expected, strict=True):
        np.testing.assert_array_equal(probabilities(*case), whole)


@pytest.mark.parametrize("split", [list, str.split])
def test_user_words_act_as_a_lexicon(split):
    rng = np.random.default_rng(0)
    alphabet = list("甲乙丙丁戊己庚辛壬癸子丑寅卯") if split is list else [f"{a}{b} " for a in "bcdf" for b in "aeio"]
    phrases = list(dict.fromkeys("".join(rng.choice(alphabet, 4)).strip() for _ in range(400)))
    X, y = (
        list(map(split, phrases)),
        [["O"] * 4 if i % 2 else ["B-X", "I-X", "I-X", "I-X"] for i in range(len(phrases))],
    )
    pipeline = make_ner_pipeline(random_state=0).set_params(features__tokenizer=JiebaTokenizer(user_words=phrases[::2]))
    assert pipeline.fit(X[:300], y[:300]).score(X[300:], y[300:]) > 0.95


def test_a_cue_outside_the_window_reaches_the_tagger_through_the_sentence_feature():
    X = [["Brazil", *["very"] * (5 + i % 4), cue] for i in range(100) for cue in ("goals", "rivers")]
    y = [["B-ORG" if tokens[-1] == "goals" else "B-LOC", *["O"] * (len(tokens) - 1)] for tokens in X]
    pipeline = make_ner_pipeline(random_state=0)
    assert pipeline.fit(X, y).score(X, y) == 1
    assert pipeline.set_params(features__features=("shape", "bigrams")).fit(X, y).score(X, y) == 0.5


def test_lexicon_entries_do_not_run_across_sentences():
    featurizer = WindowFeaturizer(tokenizer=JiebaTokenizer(user_words=["甲乙丙"])).fit([list("甲乙丙"), list("丙")] * 2)
    together = featurizer.transform([list("甲乙"), [], list("丙")]).context_features
    apart = [featurizer.transform([list(text)]).context_features for text in ("甲乙", "丙")]
    np.testing.assert_array_equal(together, np.vstack(apart))


def test_texts_are_cut_into_words_if_the_training_tokens_were():
    words = ["北京", "天气", "不错"]
    featurizer = WindowFeaturizer().fit([words])
    np.testing.assert_array_equal(featurizer.transform(["北京天气不错"])[0], featurizer.transform([words])[0])


def test_errors(ner):
    with pytest.raises(ValueError, match="window_size must be an odd"):
        WindowFeaturizer(4).fit([["a"]])
    with pytest.raises(ValueError, match="Token 1 in row 0"):
        ner.predict([["a", None]])
    with pytest.raises(ValueError, match="mixes strings and token lists"):
        ner.predict([["a"], "b"])
    with pytest.raises(ValueError, match="differently fitted"):
        ner[-1].predict(WindowFeaturizer().fit_transform([["a"]]))
    with pytest.raises(ValueError, match="output of a WindowFeaturizer"):
        NERTagger().fit([["a"]], [["O"]])


@pytest.mark.parametrize(
    ("tokenizer", "words"),
    [
        (None, ["研究生", "命", "起源"]),
        (JiebaTokenizer(), ["研究生", "命", "起源"]),
        (JiebaTokenizer(user_words=["杭研"]), ["研究", "生命", "起源"]),
    ],
)
def test_ngrams_take_the_longest_words_unless_a_dictionary_is_given(tokenizer, words):
    batch = WindowFeaturizer(tokenizer=tokenizer).fit_transform(["研究生命起源", "研究", "生 ok"])
    assert batch.joins.tolist() == [place > 0 for word in [*words, "研究", "生", "a"] for place in range(len(word))]


def test_words_that_pile_up_are_merged_on_the_way(ner, tagged, monkeypatch):
    X = tagged[0]
    whole = ner[0].transform(X)
    monkeypatch.setattr(window, "_PART_SIZE", 100)
    monkeypatch.setattr("sknlp.features.batch._MOST_REPEATED_WORDS", 50)
    merged = ner[0].transform(X)
    assert merged.words.tolist() == whole.words.tolist() and np.array_equal(merged.token_words, whole.token_words)
    assert np.array_equal(merged.word_features, whole.word_features)


def test_texts_may_have_more_tokens_than_characters(monkeypatch):
    """The ligature is spelled out as four words."""
    texts = ["好吃\ufdfa"] * 20
    featurizer = WindowFeaturizer().fit(texts)
    monkeypatch.setattr(window, "_PART_SIZE", 30)
    assert np.diff(featurizer.transform(texts).bounds).tolist() == [6] * 20
