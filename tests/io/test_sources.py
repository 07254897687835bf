import pytest

from sknlp.io import read_conll, read_spans, read_table, records, sources
from sknlp.io.description import Options, Wanted
from sknlp.io.readers import open_rows

READERS = [read_conll, read_table, read_spans]


def iter_texts(path, **options):
    with open_rows(path, Wanted(texts=True), Options(**options)) as (_, table):
        yield from (row.text for row in table.rows)


@pytest.mark.parametrize("read", [*READERS, lambda path: list(iter_texts(path))])
def test_an_endless_line_is_refused(write, read):
    path = write('{"text": "' * (read is read_spans) + "a" * (sources.MAX_LINE_CHARACTERS + 1))
    with pytest.raises(ValueError, match="line 1: over the limit of 20,000,000 characters"):
        read(path)


def test_unzipped_size_is_limited(write, write_workbook, monkeypatch):
    monkeypatch.setattr(sources, "MAX_UNZIPPED_BYTES", 1000)
    for path in (write({"big.csv": "a" * 1001}), write_workbook(reviews=[["text", "label"]])):
        with pytest.raises(ValueError, match="the limit is 1,000"):
            read_table(path)


def test_a_json_array_is_limited(write, monkeypatch):
    monkeypatch.setattr(records, "MAX_JSON_CHARACTERS", 10)
    with pytest.raises(ValueError, match="Use JSON Lines"):
        read_table(write('[{"text": "a", "label": 1}]'))


def test_a_far_away_cell_is_refused(write_workbook):
    with pytest.raises(ValueError, match="row 1,048,576 and column 16,384"):
        read_table(write_workbook(["XFD1048576"], reviews=[["text", "label"], ["a", 1]]))


@pytest.mark.parametrize("read", READERS)
@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"a.txt": "a", "b.txt": "b"}, "holds 2 files.*a.txt"),
        (b"PK\x03\x04 cut short", "damaged"),
        (b"\xd0\xcf\x11\xe0", "xls"),
        ({"old.xls": b"\xd0\xcf\x11\xe0"}, "is an .xls file"),
        ({"a.zip": {"a.txt": "a"}}, "a zip within a zip"),
        ({"xl/workbook.xml": "<"}, "damaged workbook|spreadsheet"),
    ],
)
def test_unreadable_containers_are_named(write, read, content, message):
    with pytest.raises(ValueError, match=message):
        read(write(content))


@pytest.mark.parametrize("read", READERS)
def test_a_missing_file_is_an_os_error(tmp_path, read):
    with pytest.raises(FileNotFoundError, match="absent"):
        read(tmp_path / "absent")


def test_lines_do_not_depend_on_where_chunks_end():
    text = "a\r\nb\rc\n\r\nd"
    for cut in range(len(text)):
        assert list(sources.iter_lines([text[:cut], text[cut:]], "")) == ["a\r\n", "b\r", "c\n", "\r\n", "d"]
