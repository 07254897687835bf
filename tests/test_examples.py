import os
import re
from pathlib import Path

import pytest

from sknlp.io import read_conll

EXAMPLES = Path(__file__).parent.parent / "examples"


def test_demo(python):
    printed = python(EXAMPLES / "demo.py")
    assert printed.count("precision") == 6 and "LOC  杭州" in printed and "  positive  " in printed


def test_search_and_reload(python, tmp_path):
    assert "agrees: True" in python(EXAMPLES / "search_and_reload.py", cwd=tmp_path)


def test_a_cluster_of_processes_gives_the_serial_results(python, tmp_path):
    assert python(EXAMPLES / "cluster.py", cwd=tmp_path).count(": True") == 3


def test_cs224d(python, corpus, tmp_path):
    printed = python(EXAMPLES / "cs224d.py", corpus("cs224d"), cwd=tmp_path)
    assert printed.count("Confusion matrix") == printed.count("Epoch") > 3
    assert float(re.search(r"without O: (\S+)", printed)[1]) > 0.8
    tokens, tags = read_conll(tmp_path / "test.predicted")
    assert tokens == read_conll(corpus("cs224d/test.masked"))[0] and any("PER" in row for row in tags)


def test_jospon(python, corpus):
    corpus("waimai")
    printed = python(EXAMPLES / "jospon.py", input="東西好吃\n東西難吃\n")
    assert float(re.search(r"Held-out accuracy: (\S+)", printed)[1]) > 0.8
    assert re.findall(r"\d (positive|negative)", printed) == ["positive", "negative"]


@pytest.mark.skipif(not os.environ.get("SKNLP_TEST_HUB"), reason="downloads a model; set SKNLP_TEST_HUB=1")
def test_distill(python, corpus):
    corpus("sst2")
    printed = python(EXAMPLES / "distill.py", "sentence-transformers/all-MiniLM-L6-v2")
    alone, _, student = map(float, re.findall(r"accuracy (\S+),", printed))
    assert student > alone + 0.02
