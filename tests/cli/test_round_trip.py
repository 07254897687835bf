"""Pre-annotations go into the real tools, are corrected there, and are trained on. See CONTRIBUTING.md to run it."""

import csv
import io
import json
import os
import signal
import socket
import subprocess
import time
import zipfile
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path

import pytest

import sknlp
from sknlp.io import read_conll, read_spans, read_table

httpx = pytest.importorskip("httpx")

TEXTS = [
    "Ana moved to Lisbon.",
    "😀😀 Bob likes Paris",
    "Line one\r\nAna moved\r\nto Paris",
    "𠮷田 likes Lisbon",
    "nobody",
    "Bob left",
]
TYPES = {"Ana": "PER", "Bob": "PER", "𠮷田": "PER", "Lisbon": "LOC", "Paris": "LOC"}
SPANS = [
    sorted((t.index(name), t.index(name) + len(name), kind) for name, kind in TYPES.items() if name in t) for t in TEXTS
]
RIGHT = {
    "entities": SPANS,
    "one": ["a", "b", "a", "b", "a", "b"],
    "several": [["a", "b"], ["b"], ["a"], [], ["b"], ["a"]],
}
# The model is wrong about the second text, which the annotator corrects.
WRONG = {"entities": SPANS[1][:1], "one": "a", "several": ["a"]}
PASSWORD = "only-for-this-test"


def python_of(variable):
    return os.environ.get(variable) or pytest.skip(f"set {variable} to the Python that has the tool")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@contextmanager
def running(command, settings, folder):
    with (folder / "log").open("a") as log:
        process = subprocess.Popen(
            command, env=os.environ | settings, cwd=folder, stdout=log, stderr=log, start_new_session=True
        )
    try:
        yield
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def eventually(ask):
    for _ in range(300):
        with suppress(httpx.TransportError):
            if answer := ask():
                return answer
        time.sleep(1)
    raise TimeoutError


def client(port, **options):
    hooks = {"response": [lambda response: response.is_success or pytest.fail(response.read().decode()[:500])]}
    return httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60, trust_env=False, event_hooks=hooks, **options)


def pre_annotate(run, task, tool):
    answers = [WRONG[task] if row == 1 else answer for row, answer in enumerate(RIGHT[task])]
    model = (
        sknlp.EntityRecognizer(sknlp.make_ner_pipeline(random_state=0))
        if task == "entities"
        else sknlp.make_sentiment_pipeline(random_state=0)
    )
    sknlp.save(model.fit(TEXTS * 30, answers * 30), "model")
    with Path("in.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("ticket", "text"), *((f"T{row}", text) for row, text in enumerate(TEXTS))])
    return run("predict", "model", "in.csv", "--format", tool).out.encode()


def check(run, task, path, has_tickets=True, multilabel=None, n_unlabelled=0):
    texts, y = read_spans(path) if task == "entities" else read_table(path, multilabel=multilabel)
    found = {
        text: sorted(labels) if isinstance(labels, list) else labels for text, labels in zip(texts, y, strict=True)
    }
    assert found.items() <= dict(zip(TEXTS, RIGHT[task], strict=True)).items(), path
    assert len(found) == len(TEXTS) - n_unlabelled, path
    content = (
        zipfile.ZipFile(path).read(zipfile.ZipFile(path).namelist()[0]) if path.suffix == ".zip" else path.read_bytes()
    )
    assert not has_tickets or all(f"T{row}".encode() in content for row in range(len(TEXTS)))
    run(
        "train",
        "ner" if task == "entities" else "sentiment",
        path,
        "--output",
        "corrected",
        *["--multilabel", "#"] * bool(multilabel),
    )


@pytest.fixture(scope="module")
def label_studio(tmp_path_factory):
    python, folder, port = python_of("SKNLP_TEST_LABEL_STUDIO"), tmp_path_factory.mktemp("label-studio"), free_port()
    quiet = {"COLLECT_ANALYTICS": "false", "LATEST_VERSION_CHECK": "false", "SENTRY_DSN": "", "FRONTEND_SENTRY_DSN": ""}
    command = [Path(python).with_name("label-studio"), "start", "--no-browser", "--internal-host", "127.0.0.1"]
    command += ["--port", str(port), "--username", "user@localhost", "--password", PASSWORD, "--user-token", PASSWORD]
    with (
        running([*command, "--enable-legacy-api-token"], quiet | {"LABEL_STUDIO_BASE_DATA_DIR": str(folder)}, folder),
        client(port, headers={"Authorization": f"Token {PASSWORD}"}) as api,
    ):
        eventually(lambda: api.get("/health"))
        yield api


@pytest.mark.parametrize("task", RIGHT)
def test_label_studio(run, label_studio, task):
    api, kind = label_studio, "single" if task == "one" else "multiple"
    control = (
        f'<Choices name="sentiment" toName="text" choice="{kind}"><Choice value="a"/><Choice value="b"/></Choices>'
    )
    if task == "entities":
        control = '<Labels name="label" toName="text"><Label value="PER"/><Label value="LOC"/></Labels>'
    layout = f'<View><Text name="text" value="$text"/>{control}</View>'
    project = f"/api/projects/{api.post('/api/projects', json={'title': task, 'label_config': layout}).json()['id']}"
    api.post(f"{project}/import", files={"file": ("tasks.json", pre_annotate(run, task, "label-studio"))})
    for each in api.get(f"{project}/tasks").json():
        result = each["predictions"][0]["result"]
        if each["data"]["ticket"] == "T1" and task == "entities":
            value = {"start": SPANS[1][1][0], "end": SPANS[1][1][1], "text": "Paris", "labels": ["LOC"]}
            result.append(result[0] | {"id": "new", "value": value})
        elif each["data"]["ticket"] == "T1":
            result[0]["value"]["choices"] = ["b"]
        # The page submits no result for a control where nothing is ticked.
        result = [part for part in result if part["value"].get("choices") != []]
        api.post(f"/api/tasks/{each['id']}/annotations", json={"result": result})

    for form, name in {"JSON": "all.json", "JSON_MIN": "min.json", "CSV": "all.csv", "TSV": "all.tsv"}.items():
        Path(name).write_bytes(api.get(f"{project}/export", params={"exportType": form}).content)
        check(run, task, Path(name))
    if task == "entities":
        Path("all.conll").write_bytes(api.get(f"{project}/export", params={"exportType": "CONLL2003"}).content)
        assert (["Ana", "moved", "to", "Lisbon", "."], ["B-PER", "O", "O", "B-LOC", "O"]) in zip(
            *read_conll("all.conll"), strict=True
        )
        run("train", "ner", "all.conll", "--output", "corrected")


@pytest.fixture(scope="module")
def doccano(tmp_path_factory):
    python, folder, port = python_of("SKNLP_TEST_DOCCANO"), tmp_path_factory.mktemp("doccano"), free_port()
    program, settings = Path(python).with_name("doccano"), {"DOCCANO_HOME": str(folder)}
    for arguments in ["init"], ["createuser", "--username", "user", "--password", PASSWORD]:
        subprocess.run([program, *arguments], env=os.environ | settings, check=True, capture_output=True)
    # Its own web server would listen on every interface.
    serve = (
        f"import backend.cli, config.wsgi, waitress; waitress.serve(config.wsgi.application, listen='127.0.0.1:{port}')"
    )
    with ExitStack() as stack:
        for command in [python, "-c", serve], [program, "task", "--concurrency", "1"]:
            stack.enter_context(running(command, settings, folder))
        api = stack.enter_context(client(port))
        key = eventually(lambda: api.post("/v1/auth/login/", json={"username": "user", "password": PASSWORD})).json()[
            "key"
        ]
        api.cookies.clear()
        api.headers["Authorization"] = f"Token {key}"
        yield api


@pytest.mark.parametrize("task", RIGHT)
def test_doccano(run, doccano, task):
    def finished(response):
        path = f"/v1/tasks/status/{response.json()['task_id']}"
        return eventually(lambda: (status := api.get(path).json())["ready"] and status)

    api, kind = doccano, "SequenceLabeling" if task == "entities" else "DocumentClassification"
    resource = "SequenceLabelingProject" if task == "entities" else "TextClassificationProject"
    settings = {"name": task, "description": task, "project_type": kind, "resourcetype": resource}
    project = f"/v1/projects/{api.post('/v1/projects', json=settings).json()['id']}"
    upload = {"filepond": ("tasks.jsonl", io.BytesIO(pre_annotate(run, task, "doccano")))}
    uploads = [api.post("/v1/fp/process/", files=upload).text]
    status = finished(api.post(f"{project}/upload", json={"uploadIds": uploads, "format": "JSONL", "task": kind}))
    assert status["result"]["error"] == [], json.dumps(status)

    marks = "span" if task == "entities" else "category"
    types = {each["text"]: each["id"] for each in api.get(f"{project}/{marks}-types").json()}
    examples = api.get(f"{project}/examples").json()["results"]
    example = next(f"{project}/examples/{each['id']}" for each in examples if each["meta"]["ticket"] == "T1")
    if task == "entities":
        # The page counts each of the two emoji twice.
        start, end = SPANS[1][1][0] + 2, SPANS[1][1][1] + 2
        api.post(f"{example}/spans", json={"start_offset": start, "end_offset": end, "label": types["LOC"]})
    else:
        api.delete(f"{example}/categories")
        api.post(f"{example}/categories", json={"label": types["b"]})

    for form in api.get(f"{project}/download-format").json():
        started = api.post(f"{project}/download", json={"format": form["name"], "exportApproved": False})
        finished(started)
        path = Path(f"{form['name']}.zip")
        path.write_bytes(api.get(f"{project}/download", params={"taskId": started.json()["task_id"]}).content)
        # These two leave the labels blank where none applies, as they do where nobody has looked.
        is_flat = task == "several" and form["name"] in ("CSV", "fastText")
        joined = "#" if is_flat and form["name"] == "CSV" else None
        with pytest.warns(UserWarning, match="1 without a label") if is_flat else nullcontext():
            check(run, task, path, form["name"] != "fastText", joined, n_unlabelled=is_flat)
