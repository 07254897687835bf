"""How time and memory grow, start-up time, and parallel search."""

import os
import subprocess
import sys
import tempfile
from itertools import accumulate, cycle, islice
from pathlib import Path
from statistics import mean, median

import joblib
from sklearn.model_selection import GridSearchCV

import sknlp
from benchmarks import corpora
from benchmarks.compare import pipeline
from benchmarks.measure import apart, memory, table, timed


def epochs(corpus, folder):
    X, y, *_ = corpora.load(corpus)
    pipeline(corpus).fit(X[:200], y[:200])
    times = []
    for step in 10, 1:
        model = pipeline(corpus).set_params(net__max_epochs=2).fit(X[::step], y[::step])
        times.append(mean(row["dur"] for row in model[-1].history_))
    joblib.dump(model, folder / corpus)
    return (
        f"An epoch on a tenth of {corpus}, then all",
        f"{times[0]:.2f} s, {times[1]:.2f} s: {times[1] / times[0]:.1f}×; peak {memory():.0f} MB",
    )


def long_input(corpus, folder, size, one_text):
    model, rows = joblib.load(folder / corpus), corpora.load(corpus)[2]
    if one_text:
        separator = " " * (corpus in corpora.ENGLISH)
        text = separator.join(separator.join(row) for row in rows)
        X = [(text * (size // len(text) + 1))[:size]]
        model = sknlp.EntityRecognizer.from_fitted(model) if corpus in corpora.NER else model
    else:
        count = next(i for i, total in enumerate(accumulate(map(len, cycle(rows))), 1) if total >= size)
        X = list(islice(cycle(rows), count))
    model.predict([X[0][:100]])
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = memory("VmRSS")
    output, seconds = timed(model.predict, X)
    return seconds, memory() - before - (output.nbytes + sum(map(sys.getsizeof, output))) / 1e6


def start_up(folder, load, corpus, **environment):
    sentence = corpora.load(corpus)[2][:1]
    code = f"import joblib, sknlp; {load}({str(folder / (corpus + '.' + load))!r}).predict({sentence!r})"
    runs = 1 if environment else 3
    return median(
        timed(lambda: subprocess.run([sys.executable, "-c", code], check=True, env=os.environ | environment))[1]
        for _ in range(runs)
    )


def search(corpus):
    X, y, *_ = corpora.load(corpus)
    pipeline(corpus).fit(X[:200], y[:200])
    searches = (
        GridSearchCV(pipeline(corpus), {"net__hidden_sizes": [(64,), (128,)]}, cv=4, n_jobs=n, refit=False)
        for n in (1, 2)
    )
    serial, parallel = (timed(search.fit, X, y)[1] for search in searches)
    return (
        f"A search of 8 fits on {corpus}: `n_jobs=1`, `n_jobs=2`",
        f"{serial:.1f} s, {parallel:.1f} s with the workers' start",
    )


def rows(folder):
    for corpus in "msra", "shopping":
        yield apart(epochs, corpus, folder)
    for corpus in corpora.available(["conll2003"]):
        joblib.dump(pipeline(corpus).fit(*corpora.load(corpus)[:2]), folder / corpus)
    for corpus in corpora.available(["conll2003", "msra", "shopping"]):
        for size, one_text, name in (
            (10**7, False, "1M tokens, then 10M"),
            (10**6, True, "one text of 100k characters, then 1M"),
        ):
            (short, _), (long, extra) = (apart(long_input, corpus, folder, n, one_text) for n in (size // 10, size))
            yield (
                f"Predicting {name} ({corpus})",
                f"{short:.2f} s, {long:.2f} s; {extra:.0f} MB beyond input and output",
            )
        model = joblib.load(folder / corpus)
        joblib.dump(model, folder / f"{corpus}.joblib.load")
        sknlp.save(model, folder / f"{corpus}.sknlp.load")
        times = (start_up(folder, load, corpus) for load in ("joblib.load", "sknlp.load"))
        yield (
            f"New process to first prediction ({corpus})",
            "{:.1f} s with joblib, {:.1f} s with `sknlp.load`".format(*times),
        )
    yield (
        "The same with numba's cache empty (msra)",
        f"{start_up(folder, 'joblib.load', 'msra', NUMBA_CACHE_DIR=str(folder)):.1f} s with joblib",
    )
    code = "import sknlp.datasets as d, sknlp; sknlp.make_ner_pipeline().fit(*d.load_entities())"
    yield ("New process to a first small fit", f"{timed(subprocess.run, [sys.executable, '-c', code])[1]:.1f} s")
    for corpus in "resume", "waimai":
        yield search(corpus)


def run(options):
    with tempfile.TemporaryDirectory() as folder:
        table("Cost", ("What", "Measured"), rows(Path(folder)))
