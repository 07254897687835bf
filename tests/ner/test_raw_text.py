"""Entities in text as it comes: wrapped, listed, padded, with addresses and initials."""

import textwrap

import numpy as np
import pytest

from sknlp import EntityRecognizer, make_ner_pipeline
from sknlp.entities.spans import NO_TYPE, Found, Spans
from sknlp.ner.sharing import share_evidence
from sknlp.text import gaps
from sknlp.text.plain import PlainTexts
from sknlp.text.reading import Reading, Rules


@pytest.fixture(scope="module", params=["spans", "tokens"])
def reader(request, recognizer, ner):
    return recognizer if request.param == "spans" else EntityRecognizer.from_fitted(ner)


def names(reader, text):
    return [entity.text for entity in reader.predict([text])[0]]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("nora patel moved to london last week.", ["nora patel", "london"]),
        ("We met Ana\nSilva in Oslo", ["Ana\nSilva", "Oslo"]),
        ("Last week, after a long and rainy day, we finally met Ana\r\nSilva in Oslo.", ["Ana\r\nSilva", "Oslo"]),
        ("王小明下周去杭\n州开会。", ["王小明", "杭\n州"]),
        ("李明 复旦大学 硕士", ["李明", "复旦大学"]),
        ("李明\t复旦大学\t硕士", ["李明", "复旦大学"]),
        ("Emma Clark\nNora Patel\nYuki Tanaka", ["Emma Clark", "Nora Patel", "Yuki Tanaka"]),
        ("We met Ana  Silva in Oslo.", ["Ana  Silva", "Oslo"]),
        ("李\u3000明下周去杭州。", ["李\u3000明", "杭州"]),
        ("王 磊下周去杭州。", ["王 磊", "杭州"]),
        ("王小明 下周 去 杭州 。", ["王小明", "杭州"]),
        ("We met Dana Q. Reyes in Oslo.", ["Dana Q. Reyes", "Oslo"]),
        ("See https://example.com/World/China, or ask ana.silva@example.com in Oslo.", ["Oslo"]),
    ],
)
def test_text_as_it_comes(reader, text, expected):
    assert names(reader, text) == expected


def test_wrapping_a_paragraph_changes_no_entity(reader, spanned):
    paragraph = " ".join([text for text in spanned[0] if text.isascii()][:40])
    wrapped = textwrap.fill(paragraph, 60, break_on_hyphens=False)
    assert [e[:3] for e in reader.predict([wrapped])[0]] == [e[:3] for e in reader.predict([paragraph])[0]]


def test_one_span_with_a_line_break_switches_no_rule(spanned, recognizer):
    texts, spans = [*spanned[0], "We met Ana\n\nSilva"], [*spanned[1], [(7, 17, "PER")]]
    odd = EntityRecognizer(make_ner_pipeline(random_state=0)).fit(texts, spans)
    assert odd.reading_ == recognizer.reading_ and names(odd, "Emma Clark\n\nNora Patel") == [
        "Emma Clark",
        "Nora Patel",
    ]


def test_addresses_are_found_where_training_marks_them():
    X = [["mail", f"{name}@example.com", "now"] for name in ("ana", "bo.chen", "x1")] * 10
    pipeline = make_ner_pipeline(random_state=0).fit(X, [["O", "B-MAIL", "O"]] * 30)
    assert names(EntityRecognizer.from_fitted(pipeline), "mail nora.p@example.org now") == ["nora.p@example.org"]


@pytest.mark.parametrize(
    ("text", "kinds"),
    [
        ("a b  c\td\n\ne", [gaps.PLAIN, gaps.WIDE, gaps.TAB, gaps.BLANK_LINE]),
        ("甲 乙\u200b丙 D", [gaps.WIDE, gaps.PLAIN, gaps.PLAIN]),
        ("a-b c1", [gaps.JOINT, gaps.JOINT, gaps.PLAIN, gaps.JOINT]),
        ("Mr. Li left. He", [gaps.PLAIN] * 4 + [gaps.PERIOD]),
        ("好。”他", [gaps.PLAIN, gaps.PLAIN, gaps.MARK]),
        ("News\nsomething happened", [gaps.LINE, gaps.PLAIN]),
    ],
)
def test_kinds_of_gap(text, kinds):
    assert Reading.of(PlainTexts.of([text]), Rules()).gaps[1:].tolist() == kinds


def test_mentions_share_evidence_only_within_a_text():
    texts = ["Ana Silva, Silva, Silva", "Silva, Silva"]
    spans = Spans(np.array([0, 11, 18, 24, 31]), np.array([9, 16, 23, 29, 36]), np.array([1, 0, NO_TYPE, 0, NO_TYPE]))
    chances = np.array([[0.01, 0.98], [0.5, 0.4], [0.02, 0.2], [0.5, 0.4], [0.001, 0.01]], np.float32)
    shared = share_evidence(Found(spans, ["LOC", "PER"], chances), Reading.of(PlainTexts.of(texts), Rules()).source)
    assert shared.spans.starts.tolist() == [0, 11, 18, 24] and shared.spans.types.tolist() == [1, 1, 1, 0]
    assert shared.scores[1] > 0.8 and shared.scores[3] == 0.5


def test_chinese_is_cut_as_the_corpus_was_and_not_as_jieba_would():
    cities = ["北京", "上海", "南京", "天津", "武汉", "杭州", "广州", "深圳", "成都", "重庆"]
    X = [["我", "住", "在", city, "市", "很久"] for city in cities[:-1]] * 5
    pipeline = make_ner_pipeline(random_state=0).fit(X, [["O", "O", "O", "B-LOC", "O", "O"]] * len(X))
    assert names(EntityRecognizer.from_fitted(pipeline), "我住在重庆市很久") == ["重庆"]
