"""Write a tiny model of each kind in the current format, with its predictions. Run once for each new format."""

import json
import re
from pathlib import Path

import joblib
import numpy as np

import sknlp
from sknlp.base.migration import FORMAT_VERSION
from sknlp.datasets import load_opinions, load_reviews, load_spans

folder = Path(__file__).parent / f"format-{FORMAT_VERSION}"
folder.mkdir()
vectors = sknlp.WordVectors(["good", "好", "London", "北京"], np.eye(4))
small = {"features__tokenizer": sknlp.JiebaTokenizer(user_words=["还不错吃"]), "net__hidden_sizes": (8,)}
ner = sknlp.make_ner_pipeline(vectors=vectors, random_state=0).set_params(**small, net__embedding_size=4)
window = sknlp.make_sentiment_pipeline(random_state=0).set_params(**small, net__embedding_size=4)
mean = sknlp.make_sentiment_pipeline("jospon", random_state=0).set_params(
    **small, features__vector_size=4, net__verbose=0
)
ner.set_params(net__learning_rate=0.03)
mean.set_params(net__max_epochs=5)

expected = {}
for name, model, load in (
    ("recognizer", sknlp.EntityRecognizer(ner, {"DISH": ["不错吃", re.compile(r"\d+ ?kg")]}), load_spans),
    ("window", window, load_reviews),
    ("mean", mean, load_reviews),
    ("miner", sknlp.OpinionMiner(hidden_sizes=(8,), random_state=0), load_opinions),
):
    (X, y), (X_zh, y_zh) = load("en"), load("zh")
    size = 4 if name == "miner" else 12
    model.fit(X[:size] + X_zh[:size], y[:size] + y_zh[:size])
    sknlp.save(model, folder / f"{name}.sknlp")
    joblib.dump(model, folder / f"{name}.joblib", compress=3)
    texts = [*X[10:14], *X_zh[10:14], "還不錯吃"]
    expected[name] = (
        texts,
        (model.predict(texts) if name in ("recognizer", "miner") else model.predict_proba(texts)).tolist(),
    )
(folder / "expected.json").write_text(json.dumps(expected, ensure_ascii=False), encoding="utf-8")
