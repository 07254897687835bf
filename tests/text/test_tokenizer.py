import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sknlp import JiebaTokenizer
from sknlp.datasets import fetch_waimai
from sknlp.numeric.hashing import look_up
from sknlp.text.dictionary import PREFIX
from sknlp.text.folding import fold
from sknlp.text.scanning import scan
from sknlp.text.strings import FOLDED, Strings

engines = pytest.mark.parametrize("engine", ["rjieba", "jieba"])
awkward = st.text(st.characters() | st.sampled_from("北京好吃還 a.B's1,\r\n😀İ…\ud800\u0301"), max_size=30)


@engines
@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("安装 my app", ["安装", "my", "app"]),
        ("iPhone15很好", ["iPhone15", "很", "好"]),
        ("ＡＢＣ１２３", ["ＡＢＣ１２３"]),
        ("好…去北京", ["好", "…", "去", "北京"]),
        ("İstanbul café", ["İstanbul", "café"]),
        ("速度很快，東西好吃", ["速度", "很快", "，", "東西", "好吃"]),
        ("乾隆买T恤", ["乾隆", "买", "T恤"]),
        ("John's U.S. don't 3.5", ["John", "'s", "U.S.", "don't", "3.5"]),
        ("北京\ud800", ["北京", "\ud800"]),
        (" \n\u3000", []),
    ],
)
def test_words(engine, text, words):
    assert JiebaTokenizer(engine=engine)(text) == words


def test_repeated_words_get_their_own_offsets():
    assert [start for _, start, _ in JiebaTokenizer().tokenize("a apple a")] == [0, 2, 8]


@given(awkward)
def test_words_are_ordered_slices_that_cover_what_is_visible(text):
    done = 0
    for word, start, end in [*JiebaTokenizer().tokenize(text), ("", len(text), len(text))]:
        assert start >= done and text[start:end] == word and not any(map(str.isspace, word))
        assert not any(map(str.isalnum, text[done:start]))
        done = end


@given(awkward)
def test_folding_keeps_length_and_is_final(text):
    assert len(fold(text)) == len(text)
    assert fold(fold(text)) == fold(text)


@engines
def test_user_dictionary_with_bom_and_crlf_matches_either_script(engine, tmp_path):
    path = tmp_path / "words.txt"
    path.write_bytes("\ufeff還不錯吃 100 a\r\nWi-Fi\r\n".encode())
    tokenizer = JiebaTokenizer(user_words=path, engine=engine)
    assert tokenizer("還不錯吃还不错吃 wi-fi") == ["還不錯吃", "还不错吃", "wi-fi"]
    assert "还不错吃" not in JiebaTokenizer(engine=engine)("还不错吃")


@engines
@pytest.mark.parametrize(
    ("lines", "text", "words"),
    [
        (
            ["ice cream"],
            "Ice  Cream, nice cream, ice creamy",
            ["Ice  Cream", ",", "nice", "cream", ",", "ice", "creamy"],
        ),
        (["ice cream"], "ice\tcream ice\ncream", ["ice", "cream", "ice", "cream"]),
        (["New York 5 ns", "New York Times"], "New York Times in New York", ["New York Times", "in", "New York"]),
        (["Edu Trust认证 2000"], "通过Edu Trust认证了", ["通过", "Edu Trust认证", "了"]),
        (["哈利·波特 nr"], "哈利·波特别好看", ["哈利·波特", "别", "好看"]),
        (
            ["A/B测试", "《三体》", "café au lait"],
            "A/B測試《三体》café au lait",
            ["A/B測試", "《三体》", "café au lait"],
        ),
        (["华为 Mate"], "华为 Mate和华为", ["华为 Mate", "和", "华为"]),
        (["C++ nz", "C# lang", "Node.js n"], "学C++和c#和node.js", ["学", "C++", "和", "c#", "和", "node.js"]),
        (["杭研 0"], "网易杭研大厦", ["网易", "杭", "研", "大厦"]),
        (["杭研 0", "杭研 9"], "网易杭研大厦", ["网易", "杭研", "大厦"]),
        (["大廈 0"], "网易杭研，大厦", ["网易", "杭研", "，", "大", "厦"]),
    ],
)
def test_user_words(engine, lines, text, words):
    tokenizer = JiebaTokenizer(user_words=lines, engine=engine)
    assert tokenizer(text) == pickle.loads(pickle.dumps(tokenizer))(text) == words


def test_a_phrase_does_not_run_from_one_text_into_the_next():
    words, bounds = JiebaTokenizer(user_words=["ice cream"]).cut_words(*scan(["ice", "cream"]))
    assert words.to_rows(bounds) == [["ice"], ["cream"]]


def test_the_lexicon_has_tagged_words_and_no_banned_ones():
    lexicon = JiebaTokenizer(user_words=["C++ nz", "大厦 0"]).lexicon(chinese=True)
    assert (look_up(lexicon, Strings.of(["c++", "大厦", "北京"]).keys(FOLDED)) > PREFIX).tolist() == [True, False, True]


def test_a_tokenizer_from_format_1_cuts_as_it_did():
    old = JiebaTokenizer.__new__(JiebaTokenizer)
    entries = ("", "icecream - user\n杭研 0 user\n")
    old.__setstate__({"dictionary": None, "user_words": None, "engine": "jieba", "_entries": entries})
    assert pickle.loads(pickle.dumps(old))("ice cream网易杭研大厦") == ["ice", "cream", "网易", "杭研", "大厦"]


def test_malformed_saved_entries_are_refused():
    state = JiebaTokenizer().__getstate__() | {"_entries": ("", "word\n", "", "")}
    with pytest.raises(ValueError, match="JiebaTokenizer is damaged"):
        JiebaTokenizer().__setstate__(state)


@engines
def test_main_dictionary_travels_in_the_pickle(engine, tmp_path):
    path = tmp_path / "main.txt"
    path.write_text("京大 50 n\n北 5\n學 5\n", encoding="utf-8")
    pickled = pickle.dumps(JiebaTokenizer(dictionary=path, engine=engine))
    path.unlink()
    assert pickle.loads(pickled)("北京大学") == ["北", "京大", "学"]


def test_bad_settings_are_named(tmp_path):
    (tmp_path / "main.txt").write_text("北京 3\n上海\n", encoding="utf-8")
    with pytest.raises(ValueError, match=r"main\.txt, line 2: expected a word, its frequency"):
        JiebaTokenizer(dictionary=tmp_path / "main.txt")("北京")
    with pytest.raises(ValueError, match="engine must be"):
        JiebaTokenizer(engine="fast")("北京")


def test_set_params_takes_effect_after_use():
    tokenizer = JiebaTokenizer()
    assert len(tokenizer("还不错吃")) > 1
    assert tokenizer.set_params(user_words=["还不错吃"])("还不错吃") == ["还不错吃"]


def test_reference_engine_shares_nothing_with_global_jieba(python, tmp_path):
    code = """
import io, marshal, os, sys, tempfile
with open(os.path.join(tempfile.gettempdir(), "jieba.cache"), "wb") as file:
    marshal.dump(({"了": 0, "了网": 9}, 9), file)
import jieba
from sknlp import JiebaTokenizer
jieba.finalseg.add_force_split("杭研")
sys.stderr = io.StringIO()
print(*JiebaTokenizer(engine="jieba", user_words=["好吃 0"])("他来到了网易杭研大厦"))
print(jieba.dt.initialized, *jieba.finalseg.Force_Split_Words, repr(sys.stderr.getvalue()))
"""
    printed = python("-X", "utf8", "-c", code, env={"TMPDIR": str(tmp_path), "HOME": str(tmp_path)})
    assert printed == "他 来到 了 网易 杭研 大厦\nFalse 杭研 ''\n"


def test_engines_and_scripts_agree_on_real_reviews(corpus):
    corpus("waimai")
    simplified, traditional = fetch_waimai()[0][::10], fetch_waimai(script="traditional")[0][::10]

    def cuts(texts, engine):
        tokenizer = JiebaTokenizer(engine=engine)
        return {(row, *word[1:]) for row, text in enumerate(texts) for word in tokenizer.tokenize(text)}

    reference = cuts(simplified, "jieba")
    for other in cuts(simplified, "rjieba"), cuts(traditional, "rjieba"):
        assert 2 * len(reference & other) / (len(reference) + len(other)) > 0.995
