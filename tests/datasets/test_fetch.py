import hashlib
import os
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from sknlp.datasets import fetch

NAME = "waimai/waimai_10k.csv"
BODY = "label,review\n1,好吃\n".encode()
EXPECTED = ["好吃"], [1]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        status, body, length = self.server.reply
        self.send_response(status)
        self.send_header("Content-Length", str(length))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        pass


@pytest.fixture(autouse=True)
def server(monkeypatch):
    """Stand in for the real host in every test, so that none can reach it."""
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.reply = [], (200, BODY, len(BODY))
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setattr(fetch, "_HOST", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield server
        server.shutdown()


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setitem(fetch._SHA256, NAME, hashlib.sha256(BODY).hexdigest())
    return tmp_path


def test_a_corpus_is_downloaded_once_and_silently(server, home, capfd):
    assert fetch.fetch_waimai(data_home=home) == EXPECTED
    assert fetch.fetch_waimai(data_home=str(home)) == EXPECTED
    assert [path.rpartition("/datasets/")[2] for path in server.requests] == ["waimai_10k/waimai_10k.csv"]
    assert (home / NAME).read_bytes() == BODY
    assert capfd.readouterr() == ("", "")


def test_the_folder_is_the_argument_then_the_variable_then_the_user_cache(home, monkeypatch):
    monkeypatch.setattr("pooch.os_cache", lambda project: home / "cache")
    monkeypatch.setenv("SKNLP_DATA", str(home / "variable"))
    fetch.fetch_waimai(data_home=home / "argument")
    assert [path.name for path in home.iterdir()] == ["argument"]
    fetch.fetch_waimai()
    assert (home / "variable" / NAME).exists()
    monkeypatch.delenv("SKNLP_DATA")
    fetch.fetch_waimai()
    assert (home / "cache" / NAME).exists()


@pytest.mark.parametrize(
    ("reply", "cause"), [((404, b"", 0), "404"), ((200, b"other", 5), "checksum"), ((200, BODY, 999), "")]
)
def test_a_failed_download_leaves_no_file(server, home, reply, cause):
    server.reply = reply
    with pytest.raises(OSError, match=f"Could not fetch .*{cause}.*Save that file as"):
        fetch.fetch_waimai(data_home=home)
    assert list((home / "waimai").iterdir()) == []


def test_a_changed_file_is_reported_and_kept(server, home):
    (home / "waimai").mkdir()
    (home / NAME).write_text("my edits")
    with pytest.raises(ValueError, match="checksum"):
        fetch.fetch_waimai(data_home=home)
    assert (home / NAME).read_text() == "my edits"
    assert server.requests == []


def test_each_kind_of_mams_comes_from_its_own_folder(server, home):
    for kind in "terms", "categories":
        with pytest.raises(OSError, match="checksum"):
            fetch.fetch_mams("dev", kind=kind, data_home=home)
    assert [path.rpartition("/data/")[2] for path in server.requests] == [
        "MAMS-ATSA/raw/val.xml",
        "MAMS-ACSA/raw/val.xml",
    ]


def test_unknown_options_are_refused():
    with pytest.raises(ValueError, match=r"\('train', 'test'\), got 'dev'"):
        fetch.fetch_banking77("dev")
    with pytest.raises(ValueError, match="script must be"):
        fetch.fetch_waimai(script="tw")


@pytest.mark.parametrize(
    ("corpus", "options", "n_samples"),
    [
        ("waimai", {}, 11987),
        ("waimai", {"script": "traditional"}, 11987),
        ("shopping", {}, 62773),
        ("sst2", {}, 6920),
        ("sst2", {"subset": "dev"}, 872),
        ("sst2", {"subset": "test"}, 1821),
        ("banking77", {}, 10003),
        ("banking77", {"subset": "test"}, 3080),
        ("tnews", {}, 1185),
        ("tnews", {"subset": "dev"}, 1098),
        ("tnews", {"subset": "test"}, 2010),
        ("goemotions", {}, 43410),
        ("goemotions", {"subset": "dev"}, 5426),
        ("goemotions", {"subset": "test"}, 5427),
        ("mams", {}, 3149),
        ("mams", {"subset": "dev"}, 400),
        ("mams", {"subset": "test", "kind": "terms"}, 500),
        ("resume", {}, 3821),
        ("resume", {"subset": "dev"}, 463),
        ("resume", {"subset": "test"}, 477),
        ("uner_zh", {}, 3997),
        ("uner_zh", {"subset": "dev"}, 500),
        ("uner_zh", {"subset": "test"}, 500),
        ("msra", {}, 55289),
    ],
)
def test_a_complete_folder_needs_no_network(server, corpus, options, n_samples):
    folder = os.environ.get("SKNLP_DATA")
    names = [name for name in fetch._SHA256 if name.startswith(corpus)]
    if not folder or not all((Path(folder) / name).exists() for name in names):
        pytest.skip(f"SKNLP_DATA does not hold {corpus}")
    X, y = getattr(fetch, f"fetch_{corpus}")(**options)
    assert len(X) == len(y) == n_samples
    assert server.requests == []
