import os
import stat

import pytest

from sknlp.base.files import check_writable, read_text, replacing

SIMPLIFIED = "1,送餐很快，味道不错\r\n0,等了两个小时\n"
TRADITIONAL = "1,送餐很快～味道不錯\r\n0,等了兩個小時\n"
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions and links")


@pytest.mark.parametrize("head", ["", "plain\n" * 100_000, "a" * 600_000], ids=["alone", "lines", "one line"])
@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (SIMPLIFIED, "utf-8"),
        (SIMPLIFIED, "utf-8-sig"),
        (SIMPLIFIED, "utf-16"),
        (SIMPLIFIED, "gbk"),
        (TRADITIONAL, "gbk"),
        (TRADITIONAL, "cp950"),
        ("It’s a naïve café", "cp1252"),
    ],
)
def test_encoding_is_detected(tmp_path, head, text, encoding):
    path = tmp_path / "file"
    path.write_bytes((head + text).encode(encoding))
    assert read_text(path) == head + text


@pytest.mark.parametrize("text", ["", "好", "é", "😀", "GIF89a 好", '<meta charset="gbk">好', "好" * 400_000])
def test_utf8_is_never_misread(tmp_path, text):
    path = tmp_path / "file"
    path.write_bytes(text.encode())
    assert read_text(str(path)) == text


def test_a_named_encoding_is_used_and_its_mark_removed(tmp_path):
    path = tmp_path / "file"
    path.write_bytes("\ufeff好".encode("utf-16-le"))
    assert read_text(path, "utf-16-le") == "好"
    with pytest.raises(ValueError, match="encoding='hex' is unknown"):
        read_text(path, "hex")


@pytest.mark.parametrize("n_lines", [2, 200_000])
def test_undecodable_bytes_name_file_line_and_option(tmp_path, n_lines):
    path = tmp_path / "broken.txt"
    path.write_bytes("味道不错吧\n".encode() * n_lines + b"\xff\x81\n")
    with pytest.raises(ValueError, match=rf"broken.txt, line {n_lines + 1}: .*encoding="):
        read_text(path)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Очень хороший фильм, мне понравилось", "cp1251"),
        ("とても美味しかったです。また来ます", "shift_jis"),
        ("とても美味しかったです。また来ます", "euc-jp"),
        ("정말 맛있어요 또 올게요", "cp949"),
        ("等了兩個小時，花了€5", "cp950"),
    ],
)
def test_an_encoding_in_doubt_is_asked_for(tmp_path, text, encoding):
    path = tmp_path / "file"
    path.write_bytes(f"text\n{text}\n".encode(encoding))
    with pytest.raises(ValueError, match=r"line 2: .*encoding="):
        read_text(path)
    assert read_text(path, encoding) == f"text\n{text}\n"


@pytest.mark.parametrize("n_lines", [3, 3000])
def test_a_cp1252_row_appended_to_utf8_is_named(tmp_path, n_lines):
    path = tmp_path / "file"
    path.write_bytes("It’s a nice place to eat,1\n".encode() * n_lines + "café,1\n".encode("cp1252"))
    with pytest.raises(ValueError, match=f"line {n_lines + 1}: "):
        read_text(path)


def test_an_unwritable_output_is_found_beforehand(tmp_path):
    check_writable(tmp_path / "model")
    assert list(tmp_path.iterdir()) == []
    (tmp_path / "file").touch()
    for path in (tmp_path, tmp_path / "absent/model", tmp_path / "file/model"):
        with pytest.raises(OSError) as caught:
            check_writable(path)
        assert str(path) in str(caught.value)


def test_an_interruption_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "model"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(path) as temporary:
        temporary.write_text("half")
        raise KeyboardInterrupt
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


@posix_only
def test_a_new_file_has_the_usual_permissions(tmp_path):
    (tmp_path / "usual").touch()
    with replacing(tmp_path / "new") as temporary:
        temporary.write_text("new")
    assert (tmp_path / "new").stat().st_mode == (tmp_path / "usual").stat().st_mode


@posix_only
def test_links_are_written_through_and_modes_kept(tmp_path):
    target, link = tmp_path / "target", tmp_path / "link"
    target.touch()
    target.chmod(0o640)
    link.symlink_to(target)
    with replacing(link) as temporary:
        temporary.write_text("new")
    assert link.is_symlink()
    assert target.read_text() == "new"
    assert stat.S_IMODE(target.stat().st_mode) == 0o640


@pytest.mark.parametrize("name", ["absent/model", "."])
def test_a_bad_target_is_named_in_the_error(tmp_path, name):
    with pytest.raises(OSError) as caught, replacing(tmp_path / name):
        pass
    assert str(tmp_path / name) in str(caught.value)
