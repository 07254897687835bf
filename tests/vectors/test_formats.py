import bz2
import gzip
import io
import lzma
import pickle
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import pytest

from sknlp import W2VSentenceVectorizer, WordVectors, make_ner_pipeline

SENTENCES = [["好吃", "food", "très", "1"]] * 5


@pytest.fixture(scope="module")
def word2vec():
    return pytest.importorskip("gensim.models").Word2Vec(SENTENCES, vector_size=6, workers=1)


WRITERS = {
    "text.txt": lambda model, path: model.wv.save_word2vec_format(path),
    "text.bin": lambda model, path: model.wv.save_word2vec_format(path),
    "text.vec.gz": lambda model, path: model.wv.save_word2vec_format(path),
    "glove.txt": lambda model, path: model.wv.save_word2vec_format(path, write_header=False),
    "binary.bin": lambda model, path: model.wv.save_word2vec_format(path, binary=True),
    "binary.bin.gz": lambda model, path: model.wv.save_word2vec_format(path, binary=True),
    "vectors.kv": lambda model, path: model.wv.save(path),
    "vectors.kv.gz": lambda model, path: model.wv.save(path),
    "whole.model": lambda model, path: model.save(path),
}


@pytest.mark.parametrize("name", WRITERS)
def test_formats(word2vec, name, tmp_path):
    WRITERS[name](word2vec, str(tmp_path / name))
    vectors = WordVectors.load(tmp_path / name)
    for word in SENTENCES[0]:
        np.testing.assert_allclose(vectors[word], word2vec.wv[word], rtol=1e-6)
    first_two = WordVectors.load(tmp_path / name, limit=2)
    assert [word in first_two for word in word2vec.wv.index_to_key] == [True, True, False, False]


@pytest.mark.parametrize("name", ["fast.bin", "fast.bin.gz"])
def test_fasttext_knows_only_its_vocabulary(name, tmp_path):
    model = pytest.importorskip("gensim.models").FastText(SENTENCES, vector_size=6, bucket=50, workers=1)
    pytest.importorskip("gensim.models").fasttext.save_facebook_model(model, str(tmp_path / "fast.bin"))
    (tmp_path / "fast.bin.gz").write_bytes(gzip.compress((tmp_path / "fast.bin").read_bytes()))
    np.testing.assert_allclose(WordVectors.load(tmp_path / name)["food"], model.wv["food"], rtol=1e-5)
    assert not W2VSentenceVectorizer(model.wv).fit_transform(["foods"]).any()


def test_vocabulary_with_a_bare_matrix(tmp_path):
    (tmp_path / "vocab.txt").write_bytes(b"\xef\xbb\xbfUUUNKKK\r\nthe\r\nDGDG.DG\r\n")
    np.savetxt(tmp_path / "matrix.txt", [[1.5, 2], [3, 4], [5, 6]])
    vectors = WordVectors.load(tmp_path / "matrix.txt", vocabulary=tmp_path / "vocab.txt")
    features = make_ner_pipeline("cs224d", vectors=vectors)[0].fit_transform([["The", "37.5", "other"]])
    assert features.word_vectors.tolist() == [[3, 4], [5, 6], [0, 0]]
    with pytest.raises(ValueError, match="pass vocabulary="):
        WordVectors.load(tmp_path / "matrix.txt")
    (tmp_path / "vocab.txt").write_text("a\n")
    with pytest.raises(ValueError, match=r"lists 1 words, but .* has 3 rows"):
        WordVectors.load(tmp_path / "matrix.txt", vocabulary=tmp_path / "vocab.txt")


@pytest.mark.parametrize("header", ["", "\ufeff5 2\r\n"])
def test_odd_keys_and_repeated_rows(header, tmp_path):
    (tmp_path / "v.txt").write_bytes(f"{header}ice cream 1 1\r\n甲\u3000乙 2 2 \na 3 3\na 4 4\nb 5 5".encode())
    vectors = WordVectors.load(tmp_path / "v.txt")
    assert [vectors[word][0] for word in ("ice cream", "甲\u3000乙", "a", "b")] == [1, 2, 3, 5]


def test_repeated_rows_in_a_binary_file(tmp_path):
    rows = [word + b" " + np.float32([n, n]).tobytes() for n, word in enumerate([b"a", b"a", b"b"])]
    (tmp_path / "v.bin").write_bytes(b"3 2\n" + b"\n".join(rows))
    assert WordVectors.load(tmp_path / "v.bin")["b"].tolist() == [2, 2]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a 1 2\nb 1\n", "line 2: expected a word and 2 numbers"),
        (b"a 1 2\nb 0.125 1 2\n", "line 2: expected a word and 2 numbers"),
        (b"3 2\na 1 2\n", "cut short"),
        (b"2 2\na \0\0\0", "damaged"),
        (b"a 1 2\nb nan 2\n", "'b' .* NaN"),
        ("a 1 2\n好 1 2\n".encode("gbk"), "line 2: not utf-8"),
        (b"", "no word vectors"),
        (pickle.dumps([1]), "is a pickle"),
    ],
)
def test_bad_files(content, message, tmp_path):
    (tmp_path / "v.txt").write_bytes(content)
    with pytest.raises(ValueError, match=message):
        WordVectors.load(tmp_path / "v.txt")


def zipped(content, names=("vectors", "__MACOSX/._vectors")):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name in names:
            archive.writestr(name, content)
    return buffer.getvalue()


@pytest.mark.parametrize("name", ["text.txt", "binary.bin", "vectors.kv"])
@pytest.mark.parametrize(
    ("suffix", "compress"),
    [(".bz2", bz2.compress), (".xz", lzma.compress), (".zip", zipped), ("", gzip.compress), (".gz", bytes)],
)
def test_compression_is_told_by_content(word2vec, name, suffix, compress, tmp_path):
    WRITERS[name](word2vec, str(tmp_path / name))
    (path := tmp_path / (name + suffix)).write_bytes(compress((tmp_path / name).read_bytes()))
    np.testing.assert_allclose(WordVectors.load(path)["好吃"], word2vec.wv["好吃"], rtol=1e-6)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (zipped(b"a 1 2", ["50d.txt", "100d.txt"]), "zip archive of 2 files .*100d.txt"),
        (gzip.compress(b"a 1 2\n" * 99)[:-12], "cannot be unpacked"),
        (gzip.compress(tarfile.TarInfo("v.txt").tobuf()), "tar archive"),
        ("a 1 2".encode("utf-16"), "UTF-16"),
        (b"\x93NUMPY", "pass vocabulary="),
    ],
    ids=range(5),
)
def test_files_that_cannot_be_read_name_the_cause(content, message, tmp_path):
    (tmp_path / "v").write_bytes(content)
    with pytest.raises(ValueError, match=message):
        WordVectors.load(tmp_path / "v")


@pytest.fixture
def datapath():
    return pytest.importorskip("gensim.test.utils").datapath


def test_fasttext_that_is_cut_short(datapath, tmp_path):
    (tmp_path / "v").write_bytes(Path(datapath("lee_fasttext_new.bin")).read_bytes()[:500])
    with pytest.raises(ValueError, match="cut short"):
        WordVectors.load(tmp_path / "v")


def test_fasttext_from_before_its_format_had_a_mark(datapath):
    binary, text = (WordVectors.load(datapath(f"lee_fasttext.{suffix}")) for suffix in ("bin", "vec"))
    np.testing.assert_allclose(binary["government"], text["government"], atol=1e-4)


@pytest.mark.parametrize("numbers", [lambda n: b"%d.5 2" % n, lambda n: np.float32([n + 0.5, 2]).tobytes()])
def test_a_key_cut_within_a_character_costs_only_its_row(numbers, tmp_path):
    def write(keys):
        rows = [key + b" " + numbers(n) + b"\n" for n, key in enumerate(keys)]
        (tmp_path / "v").write_bytes(b"%d 2\n" % len(keys) + b"".join(rows))
        return tmp_path / "v"

    vectors = WordVectors.load(write(["好吃".encode()[:-1], "好".encode(), b"a"]))
    assert (len(vectors), vectors["好"][0], vectors["a"][0]) == (2, 1.5, 2.5)
    with pytest.raises(ValueError, match="not utf-8 text; pass encoding="):
        WordVectors.load(write([b"a", "好吃".encode("gbk")]))
    assert WordVectors.load(tmp_path / "v", encoding="gbk")["好吃"][0] == 1.5
