import csv
import io
import json
import os
import random
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from rich.cells import cell_len
from sklearn.pipeline import Pipeline

import sknlp
from sknlp.io import read_conll

COMMAND = [sys.executable, "-m", "sknlp"]


# The command shows warnings, and goes on.
pytestmark = pytest.mark.filterwarnings("always::UserWarning")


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
    Path("dev" + Path(name).suffix).write_bytes(b"".join((files / name).read_bytes().splitlines(True)[:90]))
    options = [
        "--dev",
        "dev" + Path(name).suffix,
        "--grid",
        "hidden_sizes=1,(32,16)",
        "--set",
        "max_epochs=8",
    ] * with_dev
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


def test_several_files_are_one_corpus_whose_classes_are_counted(run, reviews, tmp_path):
    lines = [f"{text}\t{int(label == 'positive')}" for text, label in zip(*reviews, strict=True)]
    (tmp_path / "a.tsv").write_text("\n".join(["text\tlabel", *lines[:40]]), encoding="utf-8")
    (tmp_path / "b.tsv").write_text("\n".join(["text\tlabel", *lines[40:60], "so so\tmixed"]), encoding="utf-8")
    report = run("train", "sentiment", "a.tsv", "b.tsv", "-o", "model").out
    counts = dict(line.split() for line in report.split("\n\n")[-1].splitlines()[1:])
    assert counts == {"1": str(n := reviews[1][:60].count("positive")), "0": str(60 - n), "mixed": "1"}
    assert sknlp.load("model").classes_.tolist() == ["0", "1", "mixed"] and "a.tsv, b.tsv" in report


def test_labels_that_differ_by_case_between_files(run, tmp_path):
    for name, good in ("a.csv", "good"), ("b.csv", "Good"):
        rows = [f"nice {name} {number},{good}\nawful {name} {number},bad" for number in range(5)]
        (tmp_path / name).write_text("\n".join(["text,label", *rows]), encoding="utf-8")
    assert "--label-case" in run("train", "sentiment", "a.csv", "b.csv", "-o", "model", status=1).err
    run("train", "sentiment", "a.csv", "b.csv", "-o", "model", "--label-case", "merge")
    assert len(sknlp.load("model").classes_) == 2


def test_a_brat_folder(run, files, tmp_path):
    (tmp_path / "brat").mkdir()
    (tmp_path / "brat/a.txt").write_text("in London", encoding="utf-8")
    (tmp_path / "brat/a.ann").write_text("T1\tLOC 3 9\tLondon\n", encoding="utf-8")
    assert run("evaluate", files / "ner", "brat").out.startswith("Entity F1 1.0000")
    assert json.loads(run("predict", files / "ner", "brat").out)["text"] == "in London"


def test_repeated_rows_do_not_leak_into_the_report_or_the_search(run, tmp_path):
    # The labels are noise, so only a text that was learned can be right more often than by chance.
    generator = random.Random(0)
    rows = [f"{''.join(generator.choices('abcdefgh', k=9))},{generator.choice('xy')}" for _ in range(150)]
    (tmp_path / "noise.csv").write_text("\n".join(["text,label", *rows * 4]), encoding="utf-8")
    printed = run("train", "sentiment", "noise.csv", "-o", "model", "--grid", "max_epochs=5")
    assert float(re.search(r"Accuracy ([\d.]+),", printed.out)[1]) < 0.75
    assert float(re.search(r"scoring ([\d.]+)", printed.err)[1]) < 0.75
    assert not re.search("[\r\x1b━]", printed.err + printed.out)


@pytest.mark.parametrize("command", ["train sentiment {0}/reviews.csv -o", "predict {0}/sentiment --format csv -o"])
def test_an_unwritable_output_is_found_first(run, files, command):
    # Unlike a folder's mode, a name that is too long stops root too.
    if hasattr(os, "geteuid") and os.geteuid():
        Path("locked").mkdir(mode=0o500)
        output = "locked/model"
    else:
        output = "model." + "x" * 245
    (error,) = run(*command.format(files).split(), output, status=1).err.splitlines()
    assert error.startswith(f"Error: {output}: ")


def test_check(run, files, tmp_path):
    lines = (files / "tagged").read_text(encoding="utf-8").split("\n\n")[:200]
    (tmp_path / "tagged").write_text("\n\n".join([*lines, "in\tO\nLondon\tB-LCO\n"]), encoding="utf-8")
    doubts = list(map(json.loads, run("check", "ner", "tagged", "--json").out.splitlines()))
    (typo,) = [doubt for doubt in doubts if doubt["text"] == "in London"]
    assert (typo["tokens"], typo["label"], typo["suggested"]) == (["in", "London"], ["O", "B-LCO"], ["O", "B-LOC"])
    assert typo["place"].startswith("tagged, ")

    rows = [f"good {number},yes\nbad {number},no" for number in range(20)]
    (tmp_path / "a.csv").write_text("\n".join(["text,label", *rows, "good 1,no"]), encoding="utf-8")
    worst = run("check", "sentiment", "a.csv", "--top", "1").out.splitlines()[1:3]
    assert worst[0].endswith("a.csv, line 42  no → yes") and worst[1].strip() == "good 1"


def test_info(run, files):
    facts = run("info", files / "ner").out.splitlines()
    assert {"Task: ner", "Labels: LOC, ORG, PER", "Training size: 600 samples", "Format version: 3"} <= set(facts)
    assert "  random_state=0" in facts
    old = run("info", Path(__file__).parent.parent / "saved/format-1/window.sknlp").out.splitlines()
    assert {"Task: sentiment", "Training size: not recorded", "Format version: 1"} <= set(old)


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
        ("predict {}/sentiment --format conll", "classifies texts"),
        ("train ner {0}/tagged {0}/doccano.jsonl -o model", "of one kind"),
        ("frobnicate", "No such command"),
    ],
)
def test_a_mistake_is_one_line(run, files, arguments, message):
    printed = run(*arguments.format(files).split(), status=2 if "exist" in message or "such" in message else 1)
    (error,) = [line for line in printed.err.splitlines() if not line.startswith(("Training on", "Read "))]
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
        "--set",
        "net__verbose=2",
    ]
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, preexec_fn=prepare) as process:
        if fault == "interrupt":
            while not (line := process.stderr.readline()).startswith(b"Epoch"):
                assert line
            process.send_signal(signal.SIGINT)
        errors = process.stderr.read()
    assert process.returncode == (130 if fault == "interrupt" else 1) and b"Traceback" not in errors
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"the old model"]


def test_dev_rows_leave_the_training_data(run):
    generator = random.Random(0)
    rows = [f"{''.join(generator.choices('abcdefgh', k=9))},{generator.choice('xy')}" for _ in range(150)]
    Path("all.csv").write_text("\n".join(["text,label", *rows]), encoding="utf-8")
    Path("dev.csv").write_text("\n".join(["text,label", *rows[:60]]), encoding="utf-8")
    printed = run("train", "sentiment", "all.csv", "--dev", "dev.csv", "-o", "model")
    assert "60 training rows are also in the dev set" in printed.err and "Training on 90 samples" in printed.err
    assert float(re.search(r"Accuracy ([\d.]+),", printed.out)[1]) < 0.8
    assert "All of the labelled" in run("train", "sentiment", "dev.csv", "--dev", "all.csv", "-o", "m", status=1).err


@posix
@pytest.mark.parametrize("name", ["out.csv", "out.xlsx"])
def test_termination_leaves_the_old_file_and_nothing_else(files, tmp_path, name):
    (tmp_path / name).write_text("old")
    arguments = [*COMMAND, "predict", files / "sentiment", "-o", tmp_path / name]
    with subprocess.Popen(arguments, stdin=subprocess.PIPE, env=os.environ | {"TMPDIR": str(tmp_path)}) as process:
        # A pipe holds less than this, so the command has begun to write when it is all taken.
        process.stdin.write(b"good food\n" * 100_000)
        process.stdin.flush()
        process.terminate()
        assert process.wait(60) == 128 + signal.SIGTERM
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
