import csv
import io
import json
import sys

import pytest

import sknlp
from sknlp.cli import main
from sknlp.io import write_conll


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


@pytest.fixture(scope="session")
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
