"""What must be installed only to predict."""

import json

import joblib

import sknlp

# With what these require themselves. The last two are for the command alone.
NEEDED = [
    "scikit-learn",
    "numba",
    "opencc",
    "rjieba",
    "jieba",
    "cachetools",
    "regex",
    "rich",
    "skops",
    "typer",
    "chardet",
]

PROGRAM = """
import json, re, sys
from importlib import metadata
from importlib.machinery import PathFinder

needed, texts, paths = json.loads(sys.argv[1])


def spelled(name):
    return re.match(r"[\\w.-]+", name)[0].lower().replace("_", "-")


owners = {module: set(map(spelled, names)) for module, names in metadata.packages_distributions().items()}
for name in needed:
    if any(name in names for names in owners.values()):
        needed += {spelled(line) for line in metadata.requires(name) or () if "extra ==" not in line} - set(needed)
absent = {module for module, names in owners.items() if names.isdisjoint(["sknlp", *needed])}
assert {"torch", "skorch", "gensim"} <= absent


class WithoutTheRest(PathFinder):
    @classmethod
    def find_spec(cls, name, path=None, target=None):
        return None if name in absent else super().find_spec(name, path, target)


sys.meta_path[sys.meta_path.index(PathFinder)] = WithoutTheRest

import joblib
import sknlp
from sknlp.cli import main

for path in paths:
    for model in sknlp.load(path + ".sknlp"), joblib.load(path + ".joblib"):
        print(repr(list(model.predict(texts))))
    sys.argv = ["sknlp", "predict", path + ".sknlp", "texts.txt", "--output", path + ".jsonl"]
    try:
        main()
    except SystemExit as stop:
        assert not stop.code
assert not {"torch", "skorch", "gensim"} & sys.modules.keys()
"""


def test_prediction_needs_neither_torch_nor_gensim(python, tmp_path, monkeypatch, recognizer, sentiment, reviews):
    monkeypatch.setenv("PYTHONUTF8", "1")
    mean = sknlp.make_sentiment_pipeline("jospon", random_state=0)
    mean.set_params(features__epochs=1, features__vector_size=8, net__max_epochs=1, net__verbose=0).fit(*reviews)
    models, texts = {"ner": recognizer, "window": sentiment, "mean": mean}, ["杭州的東西很好吃", "terrible in London"]
    for name, model in models.items():
        # Scores are compared to the last bit, which holds between processes that both have the machine code.
        sknlp.warm_up(model)
        sknlp.save(model, tmp_path / f"{name}.sknlp")
        joblib.dump(model, tmp_path / f"{name}.joblib")
    (tmp_path / "texts.txt").write_text("\n".join(texts), encoding="utf-8")

    printed = python("-c", PROGRAM, json.dumps([NEEDED, texts, list(models)]), cwd=tmp_path)
    assert printed.splitlines() == [repr(list(model.predict(texts))) for model in models.values() for _ in range(2)]
    written = {
        name: list(map(json.loads, (tmp_path / f"{name}.jsonl").read_text(encoding="utf-8").splitlines()))
        for name in models
    }
    assert "London" in [entity["text"] for entity in written["ner"][1]["entities"]]
    for name in "window", "mean":
        assert [row["predicted"] for row in written[name]] == models[name].predict(texts).tolist()
