import csv
import io
import json
import os
import signal
import subprocess
import sys

import pytest
from rich.cells import cell_len
from sklearn.pipeline import Pipeline

import sknlp
from sknlp.cli import main
from sknlp.io import read_conll, write_conll

COMMAND = [sys.executable, "-m", "sknlp"]


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    """Run the command in this process, in a folder of its own; returns its output and error text."""
    monkeypatch.chdir(tmp_path)

    def call(*arguments, stdin=b"", status=0):
        monkeypatch.setattr(sys, "argv", ["sknlp", *map(str, arguments)])
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(stdin))))
        with pytest.raises(SystemExit) as stop:
            main()
        printed = capsys.readouterr()
        assert (stop.value.code or 0) == status, printed.err
        return printed

    return call


@pytest.fixture(scope="module")
def files(tmp_path_factory, reviews, tagged, spanned, sentiment, ner):
    folder = tmp_path_factory.mktemp("files")
    with (folder / "reviews.csv").open("w", encoding="gb18030", newline="") as file:
        labels = ["好评" if label == "positive" else "差评" for label in reviews[1]]
        csv.writer(file).writerows([("评论", "label"), *zip(reviews[0], labels, strict=True)])
    write_conll(folder / "tagged", *tagged)
    records = [json.dumps({"text": text, "label": spans}) for text, spans in zip(*spanned, strict=True)]
    (folder / "doccano.jsonl").write_text("\n".join(records), encoding="utf-8")
    sknlp.save(sentiment, folder / "sentiment")
    sknlp.save(ner, folder / "ner")
    return folder


def round_trip(run, task, train, test, *options):
    trained = run("train", task, train, "--output", "model", *options)
    assert "precision" in trained.out and "100%" in trained.err and "100%" not in trained.out
    figures = json.loads(run("evaluate", "model", test, "--json", "--html", "report.html").out)
    predictions = list(map(json.loads, run("predict", "model", test).out.splitlines()))
    assert len(predictions) == figures["samples"]
    return trained.out, figures.get("accuracy") or figures["entity_f1"], predictions


@pytest.mark.parametrize(
    ("task", "name", "key"),
    [("sentiment", "reviews.csv", "label"), ("ner", "tagged", "tags"), ("ner", "doccano.jsonl", "entities")],
)
@pytest.mark.parametrize("with_dev", [False, True])
def test_round_trip(run, files, task, name, key, with_dev):
    options = ["--dev", files / name, "--grid", "hidden_sizes=1,(32,16)", "--set", "max_epochs=8"] if with_dev else []
    report, score, predictions = round_trip(run, task, files / name, files / name, *options)
    assert score > 0.85 and predictions[0][key]
    assert len(set(map(cell_len, report.split("\n\n")[1].splitlines()))) == 1
    model = sknlp.load("model")
    pipeline = getattr(model, "tagger_", model)
    assert pipeline.transform_input == Pipeline([]).transform_input
    assert not with_dev or pipeline[-1].max_epochs == 8


@pytest.mark.parametrize(
    ("task", "train", "test"),
    [
        ("sentiment", "waimai/waimai_10k.csv", "waimai/waimai_10k_tw.csv"),
        ("ner", "conll2003/eng.train", "conll2003/eng.testa"),
    ],
)
def test_round_trip_on_real_data(run, corpus, task, train, test):
    assert round_trip(run, task, corpus(train), corpus(test), "--set", "net__max_epochs=2")[1] > 0.85


def test_presets_and_vectors(run, files, tmp_path):
    (tmp_path / "v.txt").write_text("好吃 1 0\ngood 1 0\nbad 0 1\n", encoding="utf-8")
    printed = run(
        "train", "sentiment", files / "reviews.csv", "-o", "model", "--preset", "jospon", "--vectors", "v.txt"
    )
    assert "Epoch 50" in printed.err and "Epoch" not in printed.out
    assert sknlp.load("model")[0].transform(["bad"]).tolist() == [[0, 1]]


def test_one_answer_for_each_row_in_order(run, files):
    texts = ["很好吃", "", 'a "b"\u2028c', "=1+1"]
    stdin = "\n".join(texts).encode()
    for model in "sentiment", "ner":
        assert [
            json.loads(line)["text"] for line in run("predict", files / model, stdin=stdin).out.splitlines()
        ] == texts
        table = run("predict", files / model, "-", "--format", "csv", stdin=stdin).out
        assert [row[0] for row in csv.reader(io.StringIO(table))] == ["\ufefftext", *texts[:3], "'=1+1"]


def test_conll_output(run, files, tmp_path, ner, tagged):
    (tmp_path / "out").write_text(
        run("predict", files / "ner", files / "tagged", "--format", "conll").out, encoding="utf-8"
    )
    assert read_conll("out") == (tagged[0], ner.predict(tagged[0]).tolist())
    from_text = run("predict", files / "ner", "--format", "conll", stdin=b"in London\n\n").out
    assert (
        from_text
        == "in\tO\nLondon\tB-LOC\n\n"
        == run("predict", files / "ner", "--format", "conll", "--tokens", stdin=b"in\nLondon").out
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train sentiment missing.csv -o model", "does not exist"),
        ("train sentiment {}/reviews.csv -o nowhere/model", "no folder"),
        ("train sentiment {0}/reviews.csv -o {0}/reviews.csv", "overwritten"),
        ("train sentiment {}/reviews.csv -o model --set size=3", "hidden_sizes"),
        ("train sentiment {}/reviews.csv -o model --set dropout=high", "dropout must be"),
        ("train sentiment {}/reviews.csv -o model --text-column body", "--text-column"),
        ("train sentiment {}/tagged -o model", "for ner"),
        ("train ner {}/tagged -o model --preset jospon", "cs224d"),
        ("train ner {}/tagged -o model --vectors missing.vec", "no vector file"),
        ("evaluate {0}/reviews.csv {0}/reviews.csv", "not a model file"),
        ("evaluate {0}/sentiment {0}/reviews.csv", "none of the model's"),
        ("predict {}/sentiment --format conll", "classifier"),
        ("frobnicate", "No such command"),
    ],
)
def test_a_mistake_is_one_line(run, files, arguments, message):
    printed = run(*arguments.format(files).split(), status=2 if "exist" in message or "such" in message else 1)
    (error,) = [line for line in printed.err.splitlines() if not line.startswith("Training on")]
    assert error.startswith("Error: ") and message in error and not printed.out


def test_help_imports_no_heavy_library(python):
    code = "import sys, sknlp.cli; print({'numpy', 'sklearn', 'torch'} & set(sys.modules)); sknlp.cli.main()"
    printed = python("-W", "error", "-c", code, "--help")
    assert printed.startswith("set()") and "predict" in printed


def test_answers_stream_before_the_input_ends(files):
    with subprocess.Popen(
        [*COMMAND, "predict", files / "sentiment"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
    ) as process:
        for text, label in ("很好吃", "positive"), ("terrible food", "negative"):
            process.stdin.write(f"{text}\n".encode())
            assert json.loads(process.stdout.readline())["label"] == label
    assert process.returncode == 0


posix = pytest.mark.skipif(os.name != "posix", reason="needs terminals, signals and resource limits")


@posix
def test_prompt_at_a_terminal(files):
    keyboard, terminal = os.openpty()
    os.write(keyboard, "很好吃\n\x04".encode())
    done = subprocess.run(
        [*COMMAND, "predict", files / "sentiment"], stdin=terminal, capture_output=True, timeout=120, check=True
    )
    os.close(keyboard), os.close(terminal)
    assert b"> positive  " in done.stdout


@posix
@pytest.mark.parametrize("fault", ["interrupt", "full disk"])
def test_a_fault_in_training_leaves_the_old_model(files, tmp_path, fault):
    import resource

    def prepare():
        signal.signal(signal.SIGINT, signal.default_int_handler)
        if fault == "full disk":
            resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000))

    (tmp_path / "model").write_bytes(b"the old model")
    epochs = 100_000 if fault == "interrupt" else 1
    arguments = [
        *COMMAND,
        "train",
        "sentiment",
        files / "reviews.csv",
        "-o",
        tmp_path / "model",
        "--set",
        f"max_epochs={epochs}",
    ]
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, preexec_fn=prepare) as process:
        if fault == "interrupt":
            # The bar shows "epoch 1, loss" once numba has loaded its kernels.
            while process.stderr.read(1) not in (b",", b""):
                pass
            process.send_signal(signal.SIGINT)
        errors = process.stderr.read()
    assert process.returncode == (130 if fault == "interrupt" else 1) and b"Traceback" not in errors
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"the old model"]
