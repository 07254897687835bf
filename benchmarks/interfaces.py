"""Everything that a user can call, on one row, a usual corpus and ten times that.

The inputs are the test parts of msra and shopping, on which no setting was chosen.
"""

import csv
import json
import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

import sknlp
from benchmarks import corpora
from benchmarks.compare import pipeline
from benchmarks.measure import memory, table, timed
from sknlp import io, metrics, report

SIZES = (1, 3000, 30_000)


def command(*arguments):
    """Run the command line, and return its peak memory."""
    process = subprocess.Popen(
        [sys.executable, "-m", "sknlp", *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    peak = 0
    while process.poll() is None:
        peak = max(peak, memory(process=process.pid))
        time.sleep(0.02)
    assert process.returncode == 0, arguments
    return peak


def calls(folder, size, ner, sentiment, mean):
    sentences, tags, texts, labels = (
        list(islice(cycle(part), size)) for name in ("msra", "shopping") for part in CORPORA[name][2:]
    )
    recognizer, documents = sknlp.EntityRecognizer.from_fitted(ner), list(map("".join, sentences))
    predicted, spans = (
        ner.predict(sentences),
        [[entity[:3] for entity in row] for row in recognizer.predict(documents)],
    )
    features, means, tokenizer = ner[0].transform(sentences), mean[0].transform(texts), sknlp.JiebaTokenizer()
    with (folder / "table.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("text", "label"), *zip(texts, labels, strict=True)])
    records = (json.dumps({"text": text, "label": row}) for text, row in zip(documents, spans, strict=True))
    (folder / "spans.jsonl").write_text("\n".join(records))
    return {
        "`JiebaTokenizer`, text by text": lambda: list(map(tokenizer.tokenize, texts)),
        "`WindowFeaturizer.transform`": lambda: ner[0].transform(sentences),
        "`W2VSentenceVectorizer.transform`": lambda: mean[0].transform(texts),
        "`NERTagger.predict`": lambda: ner[-1].predict(features),
        "`NERTagger.predict_proba`": lambda: ner[-1].predict_proba(features),
        "`EntityRecognizer.predict`": lambda: recognizer.predict(documents),
        "Sentiment pipeline, `predict_proba`": lambda: sentiment.predict_proba(texts),
        "`SentimentClassifier.predict`": lambda: mean[-1].predict(means),
        "`explain`, on a text of that many characters": lambda: sknlp.explain(sentiment, "".join(texts)[:size]),
        "`entity_report` on tags": lambda: metrics.entity_report(tags, predicted),
        "`entity_confusion_matrix` on spans": lambda: metrics.entity_confusion_matrix(spans, spans[::-1]),
        "`evaluate(...).to_html()`, NER": lambda: report.evaluate(ner, sentences, tags).to_html(),
        "`write_conll`": lambda: io.write_conll(folder / "columns", sentences, tags),
        "`read_conll`": lambda: io.read_conll(folder / "columns"),
        "`read_table`": lambda: io.read_table(folder / "table.csv"),
        "`read_spans`": lambda: io.read_spans(folder / "spans.jsonl"),
        "`sknlp evaluate`": lambda: command("evaluate", folder / "sentiment", folder / "table.csv"),
        "`sknlp predict`": lambda: command("predict", folder / "sentiment", folder / "table.csv"),
        "`sknlp train sentiment`": size > 1
        and (lambda: command("train", "sentiment", folder / "table.csv", "-o", folder / "new")),
    }


CORPORA = {}


def milliseconds(call):
    if not call:
        return ""
    seconds = timed(call)[1]
    seconds = min(seconds, timed(call)[1]) if seconds < 1 else seconds
    return f"{seconds * 1000:,.{2 if seconds < 0.01 else 0}f}"


def large_file(folder, name, model, texts, count):
    texts = [" ".join(text.splitlines()) for text in islice(cycle(texts), count)]
    results = []
    for size in count // 10, count:
        (folder / "lines.txt").write_text("\n".join(texts[:size]), encoding="utf-8")
        results.append(timed(command, "predict", folder / name, folder / "lines.txt"))
    (small_peak, _), (peak, seconds) = results
    share = timed(model.predict, texts)[1] / seconds
    return (
        f"`sknlp predict`, {name}, {count:,} lines",
        f"{seconds:.1f} s, {share:.0%} of the library's speed; peak {peak:.0f} MB, and {small_peak:.0f} MB on a tenth",
    )


def run(options):
    CORPORA.update({name: corpora.load(name) for name in ("msra", "shopping")})
    ner, sentiment = (pipeline(name).fit(*(part[:3000] for part in CORPORA[name][:2])) for name in CORPORA)
    mean = sknlp.make_sentiment_pipeline("jospon").set_params(features__epochs=1, net__verbose=0)
    mean.fit(*(part[:3000] for part in CORPORA["shopping"][:2]))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        sknlp.save(sentiment, folder / "sentiment")
        columns = [
            {name: milliseconds(call) for name, call in calls(folder, size, ner, sentiment, mean).items()}
            for size in SIZES
        ]
        rows = ((name, *(column[name] for column in columns)) for name in columns[0])
        table(
            "Each interface, in milliseconds",
            ("Call", *(f"{size:,} rows" if size > 1 else "1 row" for size in SIZES)),
            rows,
        )
        others = [
            ("`sknlp.save`", f"{milliseconds(lambda: sknlp.save(ner, folder / 'ner'))} ms"),
            ("`sknlp.load`", f"{milliseconds(lambda: sknlp.load(folder / 'ner'))} ms"),
            ("`sknlp --help`", f"{milliseconds(lambda: command('--help'))} ms"),
            large_file(folder, "sentiment", sentiment, CORPORA["shopping"][2], 500_000),
            large_file(
                folder, "ner", sknlp.EntityRecognizer.from_fitted(ner), map("".join, CORPORA["msra"][2]), 300_000
            ),
        ]
        table("Model files and large inputs", ("Call", "Measured"), others)
