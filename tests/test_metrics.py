import numpy as np
import pytest
import seqeval.metrics
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len
from seqeval.scheme import BILOU, IOB2, IOBES
from seqscore.encoding import get_encoding
from sklearn.metrics import ConfusionMatrixDisplay, classification_report
from sklearn.model_selection import cross_validate

from sknlp import Entity, make_ner_pipeline, metrics
from sknlp.io import read_conll
from sknlp.metrics import entity_confusion_matrix, entity_f1_score, entity_report, flatten


def pairs_of(prefixes):
    tag = st.sampled_from(["O", *(f"{prefix}-{name}" for prefix in prefixes for name in "XY")])
    sentences = st.lists(st.lists(st.tuples(tag, tag), min_size=1, max_size=8), min_size=1, max_size=4)
    # The first sentence fixes the scheme, and gives both sides an entity.
    opening = [f"{prefixes[0]}-X", *(f"{prefix}-X" for prefix in prefixes[1:3]), "O"]
    return sentences.map(lambda rows: [[opening * 40, *([p[side] for p in row] for row in rows)] for side in (0, 1)])


def assert_same_report(ours, theirs):
    for name, row in theirs.items():
        assert ours[name] == pytest.approx(row)


@given(pairs_of("BI") | pairs_of("BIES"))
def test_agrees_with_seqeval(pair):
    theirs = seqeval.metrics.classification_report(*pair, output_dict=True, zero_division=0)
    assert_same_report(entity_report(*pair, output_dict=True), theirs)


@pytest.mark.parametrize(("prefixes", "scheme"), [("BI", IOB2), ("BIES", IOBES), ("BILU", BILOU)])
@given(data=st.data())
def test_agrees_with_strict_seqeval(prefixes, scheme, data):
    pair = data.draw(pairs_of(prefixes))
    theirs = seqeval.metrics.classification_report(
        *pair, output_dict=True, zero_division=0, mode="strict", scheme=scheme
    )
    assert_same_report(entity_report(*pair, output_dict=True, strict=True), theirs)


def seqscore_f1(true, predicted, name, repair=None):
    encoding = get_encoding(name)
    sides = [
        {
            (row, mention)
            for row, tags in enumerate(side)
            for mention in encoding.decode_labels(encoding.repair_labels(tags, repair) if repair else tags)
        }
        for side in (true, predicted)
    ]
    return 2 * len(sides[0] & sides[1]) / (len(sides[0]) + len(sides[1]))


@given(pairs_of("BI"))
def test_agrees_with_seqscore(pair):
    assert entity_f1_score(*pair) == pytest.approx(seqscore_f1(*pair, "BIO", "conlleval"))
    assert entity_f1_score(*pair, strict=True) == pytest.approx(seqscore_f1(*pair, "BIO", "discard"))


@pytest.mark.parametrize(
    ("name", "scheme"),
    [("conll2003/eng.testa", "IOB"), ("resume/dev.char.bmes", "BMES"), ("uner_zh/zh_gsd-ud-dev.iob2", "BIO")],
)
def test_agrees_with_both_on_real_predictions(corpus, name, scheme):
    X, y = read_conll(corpus(name))
    predicted = make_ner_pipeline(random_state=0).set_params(net__max_epochs=4).fit(X[:200], y[:200]).predict(X)
    ours = entity_f1_score(y, predicted)
    assert 0.1 < ours < 1 and ours == pytest.approx(seqscore_f1(y, predicted, scheme))
    sides = ([[tag.replace("M-", "I-") for tag in tags] for tags in side] for side in (y, predicted))
    assert ours == pytest.approx(seqeval.metrics.f1_score(*sides))


def test_ill_formed_tags():
    assert entity_f1_score([["B-X", "I-X"]], [["I-X", "I-X"]]) == 1
    assert entity_f1_score([["B-X", "I-X"]], [["I-X", "I-X"]], strict=True) == 0
    assert entity_f1_score([["B-LOC", "E-LOC"]], [["B-LOC", "E-ORG"]]) == 0
    assert entity_f1_score([["O"], []], [["O"], []]) == entity_f1_score([[]], [[]]) == 1
    assert entity_f1_score([["PER"], ["PER"]], [["PER"], ["O"]]) == pytest.approx(2 / 3)


def test_spans_and_weights():
    true, predicted = [[(0, 2, "A")], [(0, 2, "A")]], [[Entity(0, 2, "A", "ab", 0.9)], []]
    assert entity_f1_score(true, predicted) == pytest.approx(2 / 3)
    assert metrics.entity_recall_score(true, predicted, sample_weight=[3, 1]) == 0.75
    assert metrics.entity_precision_score(true, predicted) == 1


def test_confusion_matrix_shows_each_kind_of_error():
    true = [[(0, 2, "人名"), (3, 5, "人名"), (6, 9, "LOC"), (10, 11, "LOC")]]
    predicted = [[(0, 2, "人名"), (3, 5, "LOC"), (6, 8, "LOC"), (11, 12, "人名")]]
    confusion = entity_confusion_matrix(true, predicted)
    assert confusion.labels == ["LOC", "人名", "wrong boundary", "missed / spurious"]
    assert np.asarray(confusion).tolist() == [[0, 0, 1, 1], [1, 1, 0, 0], [1, 0, 0, 0], [0, 1, 0, 0]]
    for table in str(confusion), entity_report(true, predicted):
        assert len({cell_len(line) for line in table.splitlines() if line}) == 1


def test_flatten_feeds_scikit_learn(ner, tagged):
    pytest.importorskip("matplotlib").use("agg")
    true, predicted = flatten(tagged[1]), flatten(ner.predict(tagged[0]))
    assert classification_report(true, predicted, output_dict=True)["B-PER"]["recall"] > 0.9
    assert ConfusionMatrixDisplay.from_predictions(true, predicted).confusion_matrix.sum() == len(true)


def test_scorers(tagged):
    scoring = {name: getattr(metrics, name) for name in metrics.__all__ if name.endswith("scorer")}
    results = cross_validate(make_ner_pipeline(random_state=0), *tagged, cv=2, scoring=scoring)
    assert all(results[f"test_{name}"].min() > 0.6 for name in scoring)


@pytest.mark.parametrize(
    ("true", "predicted", "message"),
    [
        ([["O", "O"]], [["O"]], "Sentence 0 has 2 true tags but 1"),
        (["O", "B-X"], ["O", "O"], "a list of tags is expected"),
        ([["B-X", "I-X", "o"]], [["O"] * 3], "mix schemes"),
        ([[(2, 1, "X")]], [[]], "start < end"),
    ],
)
def test_errors(true, predicted, message):
    with pytest.raises(ValueError, match=message):
        entity_f1_score(true, predicted)
