import json
import os
import re
import runpy
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import httpx
import pytest

import sknlp
from sknlp.io import read_conll

EXAMPLES = Path(__file__).parent.parent / "examples"


def test_demo(python):
    printed = python(EXAMPLES / "demo.py")
    assert printed.count("precision") + printed.count("Leaving out") == 6
    assert "LOC  杭州" in printed and "  positive  " in printed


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


def test_the_service_answers_once_its_port_is_open(recognizer, tmp_path):
    sknlp.save(recognizer, tmp_path / "model.sknlp")
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "uvicorn", "service:app", "--app-dir", EXAMPLES, "--port", str(port)]
    texts = ["王小明在杭州", ""]
    with (
        subprocess.Popen(command, cwd=tmp_path) as server,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False) as client,
    ):
        try:
            while server.poll() is None:
                with suppress(httpx.ConnectError):
                    client.get("/ready").raise_for_status()
                    break
                time.sleep(0.1)
            answer = client.post("/predict", json={"texts": texts}).json()
            faulty = "a", [1], ["a"] * 257, ["a" * 200_001]
            refusals = [client.post("/predict", json={"texts": bad}).status_code for bad in faulty]
        finally:
            server.terminate()
    assert answer[0] and answer == [[entity._asdict() for entity in row] for row in recognizer.predict(texts)]
    assert refusals == [422, 422, 422, 413]


@pytest.mark.parametrize("y", [[0, 1], [["food", "price"], []]])
def test_the_service_gives_any_classes_as_json(y):
    model = sknlp.make_sentiment_pipeline(random_state=0).fit(["great", "awful"] * 5, y * 5)
    as_json = runpy.run_path(str(EXAMPLES / "service.py"))["as_json"]
    assert json.loads(json.dumps(as_json(model.predict(["great", "awful"]).tolist()))) == y


def test_the_service_gives_opinions_as_json(miners):
    as_json = runpy.run_path(str(EXAMPLES / "service.py"))["as_json"]
    by_category, terms = (
        json.loads(json.dumps(as_json(miners[kind].predict(["The service was terrible."]).tolist())))[0]
        for kind in ("categories", "terms")
    )
    assert by_category == {"service": "negative"}
    assert [(term["text"], term["label"]) for term in terms] == [("service", "negative")]


@pytest.mark.skipif(not os.environ.get("SKNLP_TEST_MLFLOW"), reason="set SKNLP_TEST_MLFLOW to a Python with MLflow")
def test_mlflow(recognizer, tmp_path):
    sknlp.save(recognizer, tmp_path / "model.sknlp")
    requirement = "sknlp @ file:///wheels/sknlp-0.2.0-py3-none-any.whl"
    command = [os.environ["SKNLP_TEST_MLFLOW"], EXAMPLES / "log_to_mlflow.py", "model.sknlp", requirement]
    environment = os.environ | {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_TRACKING_URI": "sqlite:///mlflow.db"}
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, encoding="utf-8")
    assert "agrees: True" in done.stdout, done.stderr
    (requirements,) = tmp_path.rglob("requirements.txt")
    assert [line for line in requirements.read_text().splitlines() if "sknlp" in line] == [requirement]
