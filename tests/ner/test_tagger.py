import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import is_classifier

from sknlp import EntityRecognizer, NERTagger, make_ner_pipeline
from sknlp.datasets import load_entities
from sknlp.entities.tags import Tagged, spans_of, tags_of
from sknlp.io import read_conll
from sknlp.metrics import entity_f1_score, entity_recall_score, entity_report, flatten
from sknlp.ner.states import label_tokens, make_states
from sknlp.report import evaluate

TOKENS = ["Ann", "de", "Vries", "saw", "New", "York", "Rome", "and", "Bob"]
SCHEMES = {
    "IOB1": "I-PER I-PER I-PER O I-LOC I-LOC B-LOC O I-PER",
    "IOB2": "B-PER I-PER I-PER O B-LOC I-LOC B-LOC O B-PER",
    "BIOES": "B-PER I-PER E-PER O B-LOC E-LOC S-LOC O S-PER",
    "BILOU": "B-PER I-PER L-PER O B-LOC L-LOC U-LOC O U-PER",
    "BMES": "B-PER M-PER E-PER O B-LOC E-LOC S-LOC O S-PER",
    "bare": "PER PER PER O LOC LOC LOC O PER",
}


def fit(X, y, **params):
    return make_ner_pipeline(random_state=0).set_params(**{f"net__{k}": v for k, v in params.items()}).fit(X, y)


def read(tags):
    return Tagged([tags])


@pytest.mark.parametrize("crf", [True, False])
@pytest.mark.parametrize("scheme", SCHEMES)
def test_tags_and_marginals_come_back_in_the_scheme_given(scheme, crf):
    tags = SCHEMES[scheme].split()
    pipeline = fit([TOKENS] * 20, [tags] * 20, crf=crf)
    assert pipeline[-1].scheme_ == scheme and set(tags) <= set(pipeline.classes_)
    assert pipeline.predict([TOKENS])[0] == tags
    marginals = pipeline.predict_proba([TOKENS])[0]
    np.testing.assert_allclose(marginals.sum(axis=1), 1)
    assert pipeline.classes_[marginals.argmax(axis=1)].tolist() == tags


@pytest.mark.parametrize("scheme", list(SCHEMES)[:-1])
def test_every_scheme_gives_the_same_entities(scheme):
    assert np.transpose(read(SCHEMES[scheme].split()).spans).tolist() == [[0, 3, 1], [4, 6, 0], [6, 7, 0], [8, 9, 1]]


@given(st.lists(st.tuples(st.sampled_from("OXY"), st.integers(1, 4)), max_size=8), st.sampled_from(list(SCHEMES)))
def test_schemes_round_trip_through_the_states(runs, scheme):
    tags, previous = SCHEMES[scheme].split() * 9, "O"
    for name, size in runs:
        first, middle, last, single = {"IOB1": "IIII", "IOB2": "BIIB", "BILOU": "BILU", "BMES": "BMES"}.get(
            scheme, "BIES"
        )
        if scheme == "IOB1" and name == previous:
            first = single = "B"
        prefixes = single if size == 1 else first + middle * (size - 2) + last
        tags += [name if name == "O" or scheme == "bare" else f"{prefix}-{name}" for prefix in prefixes]
        previous = name
    tagged = read(tags)
    states, classes = make_states(tagged.type_names, tagged.notation, tagged.tags, crf=True)
    path = label_tokens(states, tagged.targets(tagged.notation))
    assert tags_of(spans_of([tags])[0], len(tags), tagged.notation) == tags
    before = [len(states.roles), *path[:-1]]
    assert [classes[i] for i in states.class_of_step[before, path]] == tags
    assert states.legal[before, path].all()


@pytest.mark.parametrize("crf", [True, False])
def test_scores_that_favour_an_illegal_tag_give_a_legal_path(crf):
    pipeline = fit([TOKENS] * 2, [SCHEMES["IOB2"].split()] * 2, crf=crf, max_epochs=1)
    for state in range(len(pipeline[-1].weights_["output.bias"])):
        pipeline[-1].weights_["output.bias"][:] = 100 * (np.arange(len(pipeline[-1].weights_["output.bias"])) == state)
        predicted = pickle.loads(pickle.dumps(pipeline)).predict([TOKENS, TOKENS[:1]])
        assert entity_recall_score(predicted, predicted, strict=True) == 1
        assert all(
            tag[0] != "I" or (tags[i - 1][2:] == tag[2:] and i) for tags in predicted for i, tag in enumerate(tags)
        )


@pytest.mark.parametrize("tags", [["B-人名", "B-PER.NAM", "B-creative-work"], ["E-mail", "PER", "O"], ["O", "O", "O"]])
def test_labels_are_kept_whole(tags):
    pipeline = pickle.loads(pickle.dumps(fit([["a", "b", "c"]] * 20, [tags] * 20)))
    assert pipeline.predict([["a", "b", "c"]])[0] == tags and pipeline.score([["a", "b", "c"]], [tags]) == 1


def test_empty_sentences_and_equal_lengths(ner):
    assert not is_classifier(NERTagger())
    predicted = ner.predict([["a", "b"], ["c", "d"]])
    assert predicted.shape == (2,) and type(predicted[0]) is list
    assert ner.predict([[], ["", "a"], []])[::2].tolist() == [[], []]
    assert ner.predict_proba([[]])[0].shape == (0, len(ner.classes_)) and len(ner.predict([])) == 0
    assert fit([[], ["a"]], [[], ["B-X"]]).predict([["a"]])[0] == ["B-X"]


def test_a_dev_set_with_types_that_training_lacks():
    features = fit([TOKENS], [SCHEMES["IOB2"].split()], max_epochs=1)[0].transform([TOKENS])
    dev_tags = [["B-NEW", "I-NEW", "O", "B-LOC", "I-LOC", "I-LOC", "O", "B-PER", "B-PER"]]
    tagger = NERTagger(max_epochs=2).fit(features, [SCHEMES["IOB2"].split()], X_val=features, y_val=dev_tags)
    assert np.isfinite(tagger.history_[-1]["valid_loss"])


@pytest.mark.parametrize("crf", [True, False])
def test_weights_decide_between_conflicting_examples(crf):
    X, y = [["a"]] * 40, [["O"]] * 30 + [["B-X"]] * 10
    assert fit(X, y, crf=crf).predict([["a"]])[0] == ["O"]
    for weights in {"X": 10}, {"B-X": 10}, {"O": 0.1}:
        assert fit(X, y, crf=crf, class_weight=weights).predict([["a"]])[0] == ["B-X"]
    balanced = fit(X, y, crf=crf, class_weight="balanced", feature_dropout=0)
    assert balanced.predict_proba([["a"]])[0][0, 0] == pytest.approx(0.5, abs=0.1)
    weighted = fit(X, y, crf=crf).fit(X, y, net__sample_weight=[1] * 30 + [10] * 10)
    assert weighted.predict([["a"]])[0] == ["B-X"]


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        ([["a"], ["b", "c"]], [["O"], ["O"]], "Sentence 1 has 2 tokens but 1 tags"),
        ([["a"]], [[1]], "Sentence 0 has the tag 1"),
        (["a b"], [["O", "O"]], "EntityRecognizer"),
        ([["a"] * 300], [[f"B-{i}" for i in range(300)]], "the limit is 250"),
    ],
)
def test_errors(X, y, message):
    with pytest.raises(ValueError, match=message):
        fit(X, y)


def test_raw_strings_point_to_the_recognizer(ner):
    with pytest.raises(ValueError, match="EntityRecognizer"):
        ner.predict(["我在北京"])


def test_accuracy_on_real_dev_sets(corpus):
    for train, dev, least in (
        ("conll2003/eng.train", "conll2003/eng.testa", 0.9),
        ("resume/train.char.bmes", "resume/dev.char.bmes", 0.925),
    ):
        X, y = read_conll(corpus(dev))
        predicted = fit(*read_conll(corpus(train))).predict(X)
        assert entity_f1_score(y, predicted, strict=True) > least
        assert {tag[0] for tag in flatten(predicted)} <= {tag[0] for tag in flatten(y)}


def test_a_dev_set_does_not_stop_training_too_soon(corpus):
    X, y = read_conll(corpus("conll2003/eng.testa"))
    features = make_ner_pipeline()[0].fit(X[:2000])
    train, dev = features.transform(X[:2000]), features.transform(X[2000:])
    plain = NERTagger(random_state=0).fit(train, y[:2000])
    stopped = NERTagger(random_state=0).fit(train, y[:2000], X_val=dev, y_val=y[2000:])
    assert stopped.score(dev, y[2000:]) > plain.score(dev, y[2000:]) - 0.01


@pytest.mark.parametrize(
    ("spelled", "name"),
    [
        ("B_LOC I_LOC O B_LOC B_LOC", "LOC"),
        ("LOC-B LOC-I O LOC-B LOC-B", "LOC"),
        ("LOC_B LOC_E O LOC_S LOC_S", "LOC"),
        ("b-loc i-loc o b-loc b-loc", "loc"),
        ("B I O B B", "ENTITY"),
    ],
)
def test_every_spelling_gives_the_same_entities(spelled, name):
    X, y = [["New", "York", "or", "Rome", "Oslo"]], [spelled.split()]
    assert spans_of(y) == [[(0, 2, name), (3, 4, name), (4, 5, name)]]
    assert entity_report(y, y, output_dict=True)[name]["support"] == 3
    pipeline = fit(X * 20, y * 20)
    assert pickle.loads(pickle.dumps(pipeline)).predict(X).tolist() == y
    assert evaluate(pipeline, X, y).to_dict()["scores"][name]["support"] == 3
    assert [e.text for e in EntityRecognizer.from_fitted(pipeline).predict(["New York or"])[0]] == ["New York"]


@pytest.mark.parametrize(
    "names", [["E_MAIL", "B_CELL"], ["B_CELL", "T_CELL"], ["E_MAIL"], ["S", "M", "L"], ["PLAN-B", "PER"]]
)
def test_names_that_only_look_marked_stay_bare(names):
    assert [span[2] for span in spans_of([[*names, "O"]])[0]] == names


def test_mixed_spellings_are_refused():
    with pytest.raises(ValueError, match=r"mix schemes: 'B_PER'.*'MISC'"):
        spans_of([["B_PER", "I_PER", "MISC"]])


def test_a_type_seen_only_with_two_tokens_can_have_one():
    pipeline = fit([["New", "York", "is", "big"]] * 20, [["B-LOC", "E-LOC", "O", "O"]] * 20)
    assert pipeline.predict_proba([["York"]])[0][0, list(pipeline.classes_).index("S-LOC")] > 0


@pytest.mark.parametrize("case", [str.lower, str.upper, str.title])
def test_other_casings_are_read(case):
    X, y = load_entities("en")
    pipeline, recased = fit(X[:240], y[:240]), [list(map(case, tokens)) for tokens in X[240:]]
    without = make_ner_pipeline(random_state=0).set_params(features__features=("shape", "affixes", "bigrams"))
    assert pipeline.score(recased, y[240:]) > without.fit(X[:240], y[:240]).score(recased, y[240:]) + 0.03


def test_case_can_be_the_label():
    rng = np.random.default_rng(0)
    words = ["".join(rng.choice(list("abcdefgh"), 3)) for _ in range(400)]
    X = [["buy", word.upper() if i % 4 else word, "now"] for i, word in enumerate(words)]
    y = [["O", "B-TICKER" if tokens[1].isupper() else "O", "O"] for tokens in X]
    assert fit(X[:300], y[:300]).score(X[300:], y[300:]) == 1


@pytest.mark.parametrize("crf", [True, False])
@pytest.mark.parametrize("scheme", SCHEMES)
def test_sentences_that_are_each_half_known_teach_the_whole(scheme, crf):
    tags, rng = SCHEMES[scheme].split(), np.random.default_rng(0)
    y = [[tag if rng.random() < 0.5 else None for tag in tags] for _ in range(80)]
    pipeline = fit([TOKENS] * 80, y, crf=crf)
    assert pipeline[-1].scheme_ == scheme and pipeline.predict([TOKENS])[0] == tags
    assert pipeline.score([TOKENS] * 80, y) == 1


def test_unknown_tags_are_not_outside():
    X = [["Oslo", "is", "big"]] * 40
    assert fit(X, [[None, "O", "O"]] * 36 + [["B-LOC", "O", "O"]] * 4).predict(X[:1])[0] == ["B-LOC", "O", "O"]
    with pytest.raises(ValueError, match="none has a known tag"):
        fit(X, [[None] * 3] * 40)


def test_a_dev_set_sets_the_temperature():
    X, y = load_entities("en")
    features = make_ner_pipeline()[0].fit(X)
    train, dev = features.transform(X[:200]), features.transform(X[200:])
    swapped = [[tag.replace("LOC", "ORG") for tag in tags] for tags in y[200:]]
    right, wrong = (
        NERTagger(early_stopping=False, random_state=0).fit(train, y[:200], X_val=dev, y_val=tags).temperature_
        for tags in (y[200:], swapped)
    )
    assert wrong > 1.3 * right
