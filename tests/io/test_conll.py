import io

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from sknlp.io import read_conll, read_spans, write_conll
from sknlp.io.description import Options, Wanted
from sknlp.io.readers import open_rows

CLEAN = "Ada\tB-PER\nwrote\tO\n\n北京\tB-LOC\n"
EXPECTED = [["Ada", "wrote"], ["北京"]], [["B-PER", "O"], ["B-LOC"]]
FORMS = {
    "clean": CLEAN,
    "spaces": CLEAN.replace("\t", " "),
    "aligned": CLEAN.replace("\t", "   "),
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "tab as separator line": CLEAN.replace("\n\n", "\n\t\n"),
    "no last newline": CLEAN.rstrip(),
    "padding": "\n\n" + CLEAN.replace("\n", " \n\n", 2).replace("\n\nwrote", "\nwrote") + "\n\n",
    "header": "token\ttag\n" + CLEAN,
    "comments": "# sent_id = 1\n# checked twice\n" + CLEAN,
    "comments with spaces": "# sent_id = 1\n# checked\n" + CLEAN.replace("\t", " "),
    "CoNLL-2003": "# sent_id = 1\nAda NNP I-NP B-PER\nwrote VBD I-VP O\n\n北京 NNP I-NP B-LOC\n",
    "Universal NER": "# text = x\n1\tAda\tB-PER\t-\tkim\n2\twrote\tO\t-\t-\n\n1\t北京\tB-LOC\t-\tkim\n",
    "tags first": "B-PER\tAda\nO\twrote\n\nB-LOC\t北京\n",
    "Label Studio": "-DOCSTART- -X- O\n" + CLEAN.replace("\t", " -X- _ "),
    "JSON Lines": [{"id": "7", "tokens": tokens, "ner_tags": tags} for tokens, tags in zip(*EXPECTED, strict=True)],
    "zipped": {"__MACOSX/._ner.txt": "junk", "corpus/ner.txt": CLEAN},
}


def iter_tokens(path, **options):
    with open_rows(path, Wanted(tokens=True), Options(**options)) as (_, table):
        yield from (row.text for row in table.rows)


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_as_the_clean_file(write, form):
    assert read_conll(write(FORMS[form])) == EXPECTED


@pytest.mark.parametrize("gap", ["", "\n"])
@pytest.mark.parametrize("marker", ["", "\tO", " -X- O", " -X- -X- O"])
def test_docstart_is_a_boundary(write, marker, gap):
    boundary = f"-DOCSTART-{marker}\n{gap}"
    assert read_conll(write(boundary + CLEAN.replace("\n\n", "\n" + boundary))) == EXPECTED


@pytest.mark.parametrize("separator", ["\t", " "])
@pytest.mark.parametrize("token", ["\u3000", "\xa0", "\x85", "\u2028", "#", "#rain", " ", "{", "["])
def test_odd_tokens_are_tokens(write, token, separator):
    path = write(f"{token}{separator}O\nAda{separator}PER\n")
    assert read_conll(path) == ([[token, "Ada"]], [["O", "PER"]])


def test_a_token_may_hold_a_space(write):
    assert read_conll(write("New York\tB-LOC\n")) == ([["New York"]], [["B-LOC"]])


@pytest.mark.parametrize("row", ["New York", "York\t", "#rain", "a\tb\tO", "a\nb\tc\tO"])
def test_a_bad_row_names_file_and_line(write, row):
    with pytest.raises(ValueError, match=r"ner.txt, line 6: expected 2"):
        read_conll(write(f"{CLEAN}\n{row}\n", "ner.txt"))


@pytest.mark.parametrize(
    "content",
    [
        "sentence_id\tword\ttag\n1\tAda\tB-PER\n1\t,\tO\n2\tRome\tB-LOC\n",
        'Sentence #,Word,POS,Tag\nSentence: 1,Ada,NNP,B-PER\n,",",",",O\nSentence: 2,Rome,NNP,B-LOC\n',
        '"sent";"token";"ner"\r\n1;"Ada";"B-PER"\r\n1;",";"O"\r\n2;"Rome";"B-LOC"\r\n',
    ],
)
def test_a_column_may_number_the_sentences(write, content):
    assert read_conll(write(content)) == ([["Ada", ","], ["Rome"]], [["B-PER", "O"], ["B-LOC"]])


def test_columns_can_be_chosen(write):
    path = write("1\tAda\tB-PER\tB-ORG\n")
    with pytest.raises(ValueError, match=r"columns \[2, 3\].*tag_column="):
        read_conll(path)
    assert read_conll(str(path), token_column=0, tag_column=-1) == ([["1"]], [["B-ORG"]])
    with pytest.raises(ValueError, match="numbered 0 to 3"):
        read_conll(path, tag_column=4)


@pytest.mark.parametrize(
    ("content", "message"),
    [("", "no sentences"), ('"a"\t"O"\n', "quotes"), ("a\nb\n", "1 column"), ('{"text": "a"}', "read_spans")],
)
def test_other_files_are_refused(write, content, message):
    with pytest.raises(ValueError, match=message):
        read_conll(write(content))


def test_tokens_are_read_with_or_without_tags(write):
    assert list(iter_tokens(write("New York\n#\nis\n\nbig\n"))) == [["New York", "#", "is"], ["big"]]
    assert list(iter_tokens(write(FORMS["Universal NER"]))) == EXPECTED[0]


@pytest.mark.parametrize("separator", ["\t", " ", " -X- _ "])
def test_an_empty_token_and_a_label_with_a_space_are_read(write, separator):
    rows = [("Ana", "B-First Name"), ("", "O"), ("Silva", "B-Name at Birth"), ("Costa", "I-Name at Birth")]
    path = write("".join(f"{token}{separator}{tag}\n" for token, tag in [*rows, ("sleeps", "O")]))
    X, y = read_conll(path)
    assert list(zip(X[0], y[0], strict=True)) == [*rows, ("sleeps", "O")]


@pytest.mark.parametrize("row", ["Bo B-PER junk", "Bo B-ORG B-PER"])
def test_an_extra_cell_is_not_taken_into_the_label(write, row):
    with pytest.raises(ValueError, match="line 4: expected 2"):
        read_conll(write(f"Ana B-PER\nsleeps O\n. O\n{row}\n"))


@pytest.mark.parametrize("tags", ["B_LOC I_LOC O", "LOC-B LOC-I O", "b-loc i-loc o", "B I O", "LOC LOC O", "? LOC ?"])
def test_the_tag_column_is_found_in_every_spelling(write, tags):
    rows = zip(["New", "York", "sleeps"], tags.split(), strict=True)
    path = write("".join(f"{token}\t{tag}\tNNP\n" for token, tag in rows))
    assert read_conll(path)[1] == [[None if tag == "?" else tag for tag in tags.split()]]


def conllu(*rows):
    return "# text = x\n" + "".join(f"{n}\t{word}\t_\tX\t_\t_\t0\tdep\t_\t{last}\n" for n, word, last in rows)


def test_conllu_without_entities_asks(write):
    with pytest.raises(ValueError, match=r"no column holds entity tags.*tag_column="):
        read_conll(write(conllu(("1", "Ana", "SpaceAfter=No"), ("2", ".", "_"))))


def test_conllu_contractions_and_elisions_are_not_words(write):
    path = write(
        conllu(("1-2", "del", "_"), ("1", "de", "O"), ("2", "el", "O"), ("2.1", "x", "_"), ("3", "Río", "B-X"))
    )
    assert read_conll(path) == ([["de", "el", "Río"]], [["O", "O", "B-X"]])


def test_the_unknown_tag_is_a_question_mark(write):
    stream = io.StringIO()
    write_conll(stream, [["Ana", "?"]], [[None, "O"]])
    assert stream.getvalue() == "Ana\t?\n?\tO\n\n"
    assert read_conll(write(stream.getvalue())) == ([["Ana", "?"]], [[None, "O"]])
    assert read_conll(write([{"tokens": ["a", "b"], "ner_tags": [None, "O"]}]))[1] == [[None, "O"]]


NUMBERED = [{"tokens": ["Ana", "sleeps"], "pos_tags": [0, 0], "ner_tags": [1, 0]}]


@pytest.mark.parametrize("names", [["O", "B-PER"], {0: "O", "1": "B-PER"}, {"B-PER": 1, "O": 0}])
def test_numbered_tags_take_their_names(write, names):
    assert read_conll(write(NUMBERED), tag_names=names) == ([["Ana", "sleeps"]], [["B-PER", "O"]])
    assert read_conll(write(NUMBERED), tag_names=names, tag_column="pos_tags")[1] == [["O", "O"]]
    assert read_conll(write("Ana 1\nsleeps 0\n"), tag_names=names)[1] == [["B-PER", "O"]]


@pytest.mark.parametrize(
    ("records", "names", "message"),
    [
        (NUMBERED, None, "line 1: the tag 1 is a number without a name.*tag_names="),
        (NUMBERED, ["O"], "line 1: the tag 1"),
        (NUMBERED, "O,B-PER", "in the order of their numbers"),
        ([{"tokens": ["a"], "ner_tags": ["O", "O"]}], None, "line 1: 1 tokens but 2 tags"),
    ],
)
def test_faulty_token_records_are_named(write, records, names, message):
    with pytest.raises(ValueError, match=message):
        read_conll(write(records), tag_names=names)


def test_a_record_without_tokens_is_counted(write):
    with pytest.warns(UserWarning, match="skipped 1 sentence.* line 1"):
        assert read_conll(write([{"tokens": [], "ner_tags": []}, *FORMS["JSON Lines"]])) == EXPECTED


def test_read_spans_sends_token_records_here(write):
    with pytest.raises(ValueError, match="read_conll"):
        read_spans(write(NUMBERED))


def test_swapped_arguments_are_refused():
    with pytest.raises(ValueError, match="tokens first"):
        write_conll(io.StringIO(), *EXPECTED[::-1])


def test_writing_to_a_stream():
    stream = io.StringIO()
    write_conll(stream, *EXPECTED)
    assert stream.getvalue() == CLEAN + "\n"


@pytest.mark.parametrize(
    ("tokens", "tags"),
    [
        *(([token], ["O"]) for token in ["a\tb", "a\nb", "a ", "-DOCSTART-", "# a = b", "\ud800", None]),
        (["a"], [""]),
        (["a"], ["?"]),
        (["a", "b"], ["O"]),
        ([], []),
        ("a", "O"),
    ],
)
def test_what_cannot_be_read_back_is_refused_and_the_old_file_kept(write, tokens, tags):
    path = write(CLEAN)
    with pytest.raises(ValueError, match="Sentence 1"):
        write_conll(path, [["fine"], tokens], [["O"], tags])
    assert read_conll(path) == EXPECTED


TOKENS = st.text('a1#=好😀\u3000\x85\u2028"{O', min_size=1) | st.sampled_from(["New York", " ", "", "# x", "?"])
TAGS = st.sampled_from(["O", "B-人名", "I-PER.NAM", "E-mail", "per", "B-First Name", None])


@settings(
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(st.lists(st.lists(st.tuples(TOKENS, TAGS), min_size=1, max_size=5), min_size=1, max_size=4))
def test_round_trip(tmp_path, sentences):
    X = [[token for token, _ in sentence] for sentence in sentences]
    y = [[tag for _, tag in sentence] for sentence in sentences]
    write_conll(tmp_path / "out", X, y)
    assert read_conll(tmp_path / "out") == (X, y)


@pytest.mark.parametrize(
    ("content", "columns"),
    [
        ("Ana NNP B-NP B-PER\nleft VBD B-VP O\n", [1, -2]),
        ("# a remark\nAna NNP B-NP B-PER\nleft  VBD B-VP O\n", [1, 2]),
        ("Sentence #,Word,POS,Chunk,Tag\n1,Ana,NNP,B-NP,B-PER\n,left,VBD,B-VP,O\n", ["POS", "Chunk"]),
        ([{"tokens": ["Ana", "left"], "a": ["NNP", "VBD"], "b": ["B-NP", "B-VP"], "tags": ["B-PER", "O"]}], ["a", "b"]),
    ],
)
def test_further_columns_make_tuples(write, content, columns):
    X, y = read_conll(write(content), feature_columns=columns)
    assert (X, y) == ([[("Ana", "NNP", "B-NP"), ("left", "VBD", "B-VP")]], [["B-PER", "O"]])
    with pytest.raises(ValueError, match="not that of their tags"):
        read_conll(write(content), feature_columns=[-1])
    with pytest.raises(ValueError, match="feature_columns=9 does not pick"):
        read_conll(write(content), feature_columns=[9])
