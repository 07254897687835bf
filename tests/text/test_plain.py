import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sknlp.text.plain import PlainTexts
from sknlp.text.scanning import scan


def plain(text):
    return PlainTexts.of([text]).texts[0]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Sil\u00adva\u200b \ufeffleft\u202e", "Silva left"),
        ("Mu\u0308ller Griﬃn co\u2011op ｶﾞ \u1112\u1161\u11ab 𝐀na", "Müller Griffin co-op ガ 한 Ana"),
        ('<p class="a>b">Ana</p><!-- x --><script>var a</script>', "\n\nAna\n\n"),
        ("a <img src=x> b<br/>c <my-tag>d</my-tag>", "a b\nc d"),
        ("AT&amp;T&#39;s&nbsp;R&D;", "AT&T's\xa0R&D;"),
        ("**Ana** *Bo _Cy_* ~~Di~~ `Ed` **甲****乙**", "Ana Bo Cy Di Ed 甲乙"),
        ("[Ana](https://a.b/c) [[Bo]] [b]Cy[/b]", "Ana Bo Cy"),
        ("> > New\n>York", "New\nYork"),
        ("# Title\n- one\n* two", "Title\n\none\n\ntwo"),
        ("| a | b |\n|---|---|\n| c | d |", "\t a \t b \t\n\n\n\t c \t d \t"),
        ("Ana Sil-\r\n> va and Anglo-\nSaxon", "Ana Silva and Anglo-Saxon"),
        ("On the first day we met Sil-\nva", "On the first day we met\nSilva"),
    ],
)
def test_layout_goes(text, expected):
    assert plain(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "a < b and c > d, a<b and c>d",
        "List<String> from <ana@example.com>",
        "5*3*2, snake_case_name, f**k this s**t, *ST白露, ***** stars, a == b == c",
        ">50% >_< -5 C++ Nike™ ❤️ 👩\u200d💻 1️⃣ น้ำ",
        "f[x](y) R&D; 1990-\n1995",
    ],
)
def test_language_stays(text):
    assert plain(text) == text


@pytest.mark.parametrize(
    "opener", ["<a ", "<!--", "<script>", '<a b="', "[", "[a](/", "*a ", "`", "> ", "a-", "&", "|", "\u0301", " "]
)
def test_unclosed_markup_is_read_to_its_end(opener):
    assert plain("-\n" + opener * 200_000 + " Oslo").endswith("Oslo")


PIECES = st.sampled_from([*"*_`<>&;[]()|#-\n\r\t \u00ad\u0301ﬃaB好😀", "<b>", "</b>", "&amp;", "-\n", "<p>"])


@given(st.lists(st.lists(PIECES, max_size=14).map("".join), max_size=3))
def test_every_word_has_a_place_in_the_users_text(texts):
    read, joined = PlainTexts.of(texts), "\n".join(texts)
    for word in re.finditer("[aB好]", "\n".join(read.texts)):
        start, end = read.restored(np.array([word.start()]), np.array([word.end()]))
        assert word[0] in joined[start[0] : end[0]]


def test_contractions_are_cut_alike():
    forms = ["I'm sure they can't, won't've", "I 'm sure they ca n't , wo n't 've"]
    assert scan(forms[:1])[0].tolist() == scan(forms[1:])[0].tolist()
    assert scan(["O'Neil's 1,000 7001,7002"])[0].tolist() == ["O'Neil", "'s", "1,000", "7001", ",", "7002"]
