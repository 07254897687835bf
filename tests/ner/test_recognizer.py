import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

from sknlp import EntityRecognizer, make_ner_pipeline
from sknlp.report import evaluate


def learn(texts, spans, **options):
    return EntityRecognizer(make_ner_pipeline(random_state=0).set_params(**options)).fit(texts * 20, spans * 20)


def found(recognizer, text):
    return [entity[:3] for entity in recognizer.predict([text])[0]]


@pytest.mark.parametrize(
    ("text", "span"),
    [
        ("好…去北京", (3, 5)),
        ("İ love İstanbul", (7, 15)),
        ("😀我在北京", (3, 5)),
        ("甲\r\n北京", (3, 5)),
        ("我住北京市", (2, 4)),
        ("to New\nYork. Then", (3, 11)),
        ("看你好！李焕英了", (1, 7)),
        ("买iPhone15了", (1, 9)),
        ("call tel13800001111 now", (8, 19)),
        ("It is Plan B. Then go", (6, 12)),
        ("mail ana@example.com now", (5, 20)),
        ("see http://oslo.no/a now", (11, 15)),
        ("at 5 High St\tOslo\n\nNorway ok", (3, 25)),
    ],
)
def test_spans_are_learned_as_given(text, span):
    (entity,) = learn([text], [[(*span, "X")]]).predict([text])[0]
    assert entity[:4] == (*span, "X", text[span[0] : span[1]]) and 0.5 < entity.score <= 1


@given(
    st.lists(
        st.lists(st.text(max_size=4) | st.sampled_from(["北京", " in London ", "。", "\r\n", "\ud800"])).map("".join),
        max_size=4,
    )
)
def test_entities_are_ordered_slices(recognizer, texts):
    for text, entities in zip(texts, recognizer.predict(texts), strict=True):
        edges = [edge for entity in entities for edge in entity[:2]]
        assert edges == sorted(edges)
        assert all(text[e.start : e.end] == e.text == e.text.strip() and 0 <= e.score <= 1 for e in entities)


def test_a_long_document_gives_the_entities_of_its_sentences(recognizer, spanned):
    texts = spanned[0] * 12
    expected = [entity.text for entities in recognizer.predict(texts) for entity in entities]
    assert [entity.text for entity in recognizer.predict(["\n\n".join(texts)])[0]] == expected
    assert recognizer.predict(["", " "]).tolist() == [[], []] and len(recognizer.predict([])) == 0


def test_a_text_does_not_depend_on_the_others_in_a_call(recognizer, spanned):
    texts = [" ".join(spanned[0][start : start + 3]) for start in range(40)]
    assert recognizer.predict(texts).tolist() == [recognizer.predict([text])[0] for text in texts]


def test_weights_decide_between_conflicting_texts():
    texts, spans = ["Go on. Rome won."] * 40, [[(7, 11, "LOC")]] * 30 + [[(7, 11, "ORG")]] * 10
    recognizer = EntityRecognizer(make_ner_pipeline(random_state=0))
    assert found(recognizer.fit(texts, spans), texts[0]) == [(7, 11, "LOC")]
    assert found(recognizer.fit(texts, spans, [1] * 30 + [12] * 10), texts[0]) == [(7, 11, "ORG")]


def test_from_fitted_keeps_its_own_copy(tagged):
    pipeline = make_ner_pipeline(random_state=0).fit(*tagged)
    recognizer = EntityRecognizer.from_fitted(pipeline)
    before = recognizer.predict(["Nora Patel moved to Lisbon."])[0]
    pipeline.fit([["a"]] * 5, [["O"]] * 5)
    assert len(before) == 2 and recognizer.predict(["Nora Patel moved to Lisbon."])[0] == before


def test_from_fitted_refuses_tokens_that_no_text_holds():
    tokens = ["口0", "腔1", "疼0"]
    pipeline = make_ner_pipeline(random_state=0).fit([tokens] * 20, [["B-X", "I-X", "O"]] * 20)
    with pytest.raises(ValueError, match="like '口0'"):
        EntityRecognizer.from_fitted(pipeline)
    assert evaluate(pipeline, [tokens], [["B-X", "I-X", "O"]]).to_dict()["entity_f1"] == 1


def test_steps_before_the_featurizer_get_token_lists():
    backwards = FunctionTransformer(lambda X: [[token[::-1] for token in tokens] for tokens in X])
    tagger = Pipeline([("backwards", backwards), *make_ner_pipeline(random_state=0).steps])
    recognizer = EntityRecognizer(tagger).fit(["in Oslo now"] * 20, [[(3, 7, "X")]] * 20)
    assert found(recognizer, "in Oslo now") == [(3, 7, "X")]


@pytest.mark.parametrize(
    ("text", "spans"),
    [
        ("北京大学好", [(0, 4, "ORG"), (0, 2, "LOC")]),
        ("the Bank of New York Tower fell", [(4, 26, "FAC"), (4, 20, "ORG"), (12, 20, "LOC")]),
        ("New York Times Square", [(0, 14, "ORG"), (9, 21, "LOC")]),
        ("Rome won", [(0, 4, "LOC"), (0, 4, "ORG")]),
    ],
)
def test_nested_and_overlapping_spans_are_learned(text, spans):
    recognizer = pickle.loads(pickle.dumps(learn([text], [spans])))
    assert found(recognizer, text) == spans and recognizer.score([text], [spans]) == 1
    assert recognizer.predict([text])[0]._repr_html_().count("<mark") >= len(spans)
    with_dev = recognizer.fit([text] * 20, [spans] * 20, X_val=[text], y_val=[spans[:1]])
    assert all("valid_loss" in tagger.history_[0] for tagger in with_dev.inner_taggers_)


def test_flat_spans_train_one_tagger(recognizer):
    assert recognizer.inner_taggers_ == []


def test_score_is_the_probability_of_the_exact_span():
    spans = [[(0, 2, "X")], [(0, 2, "X")], [(0, 2, "X")], [(0, 1, "X")]]
    (entity,) = learn(["甲乙丙"] * 4, spans, net__dropout=0, net__feature_dropout=0).predict(["甲乙丙"])[0]
    assert entity.text == "甲乙" and entity.score == pytest.approx(0.75, abs=0.06)


def test_partial_spans_follow_the_rule_with_a_warning():
    with pytest.warns(UserWarning, match=r"20 of 20 spans .* widened .* \(3, 6, 'X'\), 'Lon', in row 0"):
        assert found(learn(["in Londoner"], [[(3, 6, "X")]]), "in Londoner") == [(3, 11, "X")]
    with pytest.warns(UserWarning, match="only whitespace"):
        assert found(learn(["a b"], [[(1, 2, "X")]]), "a b") == []


@pytest.mark.parametrize(
    ("tokens", "tags", "text", "span"),
    [
        (["我们", "喜欢", "北京", "天气"], ["O", "O", "B-X", "O"], "我们喜欢北京天气", (4, 6)),
        (list("在IBM工作"), ["O", "B-X", "M-X", "E-X", "O", "O"], "在IBM工作", (1, 4)),
        (["in", "New", "York", "'s", "zoo"], ["O", "X", "X", "O", "O"], "in New  York's zoo", (3, 12)),
        (["George", "W.", "Bush", "won", "."], ["X", "X", "X", "O", "O"], "George W. Bush won.", (0, 14)),
        (["by", "Ana-Maria", "-", "a", "star"], ["O", "X", "O", "O", "O"], "by Eva-Lotta - a star", (3, 12)),
        (["在", "浦东", "新区", "工作"], ["O", "X", "O", "O"], "在浦东新区工作", (1, 3)),
    ],
)
def test_from_fitted_cuts_text_as_the_training_tokens_were(tokens, tags, text, span):
    recognizer = EntityRecognizer.from_fitted(make_ner_pipeline(random_state=0).fit([tokens] * 20, [tags] * 20))
    assert found(pickle.loads(pickle.dumps(recognizer)), text) == [(*span, "X")]


def test_in_scikit_learn(spanned):
    recognizer = EntityRecognizer(make_ner_pipeline(random_state=0).set_params(net__max_epochs=6))
    search = GridSearchCV(recognizer, {"tagger__net__hidden_sizes": [(1,), (64,)]}, cv=2).fit(*spanned)
    assert search.best_params_ == {"tagger__net__hidden_sizes": (64,)} and search.best_score_ > 0.5
    assert cross_val_predict(recognizer, *spanned, cv=2).shape == (len(spanned[0]),)
    recognizer.fit(*spanned, X_val=spanned[0][:9], y_val=spanned[1][:9])
    assert "valid_loss" in recognizer.tagger_[-1].history_[0]


def test_notebook_display_escapes_the_text(recognizer):
    html = recognizer.predict(["<script> lives in London."])[0]._repr_html_()
    assert "&lt;" in html and "<script" not in html and ">London<" in html


def test_errors():
    with pytest.raises(ValueError, match=r"Row 1 has the span \(0, 9, 'X'\), but its text ends at 2"):
        EntityRecognizer().fit(["a", "北京"], [[], [(0, 9, "X")]])
    with pytest.raises(ValueError, match=r"EntityRecognizer\(make_ner_pipeline"):
        EntityRecognizer().set_params(tagger__net__dropout=0.1)
    with pytest.raises(ValueError, match="more than 12 deep"):
        EntityRecognizer().fit(["甲" * 20], [[(0, end, "X") for end in range(1, 20)]])
    with pytest.raises(ValueError, match="2 texts but 1"):
        EntityRecognizer().fit(["a", "b"], [[]])
    with pytest.raises(NotFittedError):
        EntityRecognizer.from_fitted(make_ner_pipeline())
