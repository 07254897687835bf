"""The two presets, each beside a plain rendering of its original."""

import re
from statistics import mean

import numpy as np
from sklearn.metrics import f1_score

from benchmarks import corpora
from benchmarks.measure import apart, table, timed
from sknlp import make_ner_pipeline, make_sentiment_pipeline
from sknlp.datasets import fetch_waimai
from sknlp.io import read_conll
from sknlp.metrics import flatten

TAGS = ["O", "LOC", "MISC", "ORG", "PER"]


def plain_window_model(X, y, X_dev, y_dev):
    """Shuffled single windows and dense Adam on one thread, over the training words. Returns dev tags."""
    import torch
    from torch import nn

    torch.set_num_threads(1)
    torch.manual_seed(0)
    X, X_dev = ([[re.sub(r"\d", "0", word.lower()) for word in words] for words in part] for part in (X, X_dev))
    ids = {word: number for number, word in enumerate(dict.fromkeys(flatten(X)), 2)}

    def tensors(sentences, tags):
        padded = ([1, *(ids.get(word, 0) for word in words), 1] for words in sentences)
        windows = [row[i : i + 3] for row in padded for i in range(len(row) - 2)]
        return torch.tensor(windows), torch.tensor([TAGS.index(tag) for tag in flatten(tags)])

    (windows, labels), (dev_windows, dev_labels) = tensors(X, y), tensors(X_dev, y_dev)
    layers = nn.Embedding(len(ids) + 2, 50), nn.Flatten(), nn.Linear(150, 100), nn.Tanh(), nn.Linear(100, 5)
    model, loss = nn.Sequential(*layers, nn.Dropout(0.1)), nn.CrossEntropyLoss()
    for layer in layers[::2]:
        nn.init.xavier_uniform_(layer.weight)
    optimizer, epochs = torch.optim.Adam(model.parameters(), 0.001, fused=True), []
    while len(epochs) < 24 and (not epochs or len(epochs) - min(epochs)[1] <= 3):
        model.train()
        for rows in torch.randperm(len(labels)).split(64):
            optimizer.zero_grad()
            penalty = 0.001 / 4 * sum(layer.weight.square().sum() for layer in layers[2::2])
            (loss(model(windows[rows]), labels[rows]) + penalty).backward()
            optimizer.step()
        logits = model.eval()(dev_windows).detach()
        epochs.append((loss(logits, dev_labels).item(), len(epochs), logits.argmax(1)))
    return [TAGS[number] for number in min(epochs)[2]]


def cs224d(plain):
    (X, y), (X_dev, y_dev) = (read_conll(corpora.local(f"cs224d/{name}")) for name in ("train", "dev"))

    def preset(seed, size=None):
        features, net = make_ner_pipeline("cs224d", random_state=seed).set_params(net__verbose=0)
        batch, dev = features.fit_transform(X[:size]), features.transform(X_dev)
        return flatten(net.fit(batch, y[:size], X_val=dev, y_val=y_dev).predict(dev))

    preset(0, 20)
    runs = [timed(plain_window_model, X, y, X_dev, y_dev)] if plain else [timed(preset, seed) for seed in range(3)]
    f1 = mean(100 * f1_score(flatten(y_dev), tags, labels=TAGS[1:], average="micro") for tags, _ in runs)
    return (
        "cs224d",
        "plain torch loop" if plain else "preset",
        f"{f1:.2f}",
        f"fits in {mean(run[1] for run in runs):.1f} s",
    )


def jospon():
    import jieba
    import torch

    X, y = (np.array(part, object) for part in fetch_waimai(script="traditional"))
    train, test = np.r_[0:3000, 4000:7000], np.r_[3000:4000, 7000:8000]
    pipelines = (make_sentiment_pipeline("jospon", random_state=seed).set_params(net__verbose=0) for seed in range(3))
    models = [pipeline.fit(X[train], y[train]) for pipeline in pipelines]
    accuracy = mean(100 * model.score(X[test], y[test].astype(int)) for model in models)

    jieba.setLogLevel("ERROR")
    vectors, module = models[0][0].vectors_, models[0][-1].to_skorch().module_
    known = {word: vectors[word] for word in {word for text in X for word in jieba.lcut(text)} if word in vectors}

    def loop(texts):
        rows = [[known[word] for word in jieba.lcut(text) if word in known] or [np.zeros(200, "f")] for text in texts]
        return module(torch.from_numpy(np.array([np.mean(row, axis=0) for row in rows]))) > 0

    slow, fast = (
        len(test) / np.median([timed(run, list(X[test]))[1] for _ in range(5)]) for run in (loop, models[0].predict)
    )
    return [
        ("jospon", "jieba and a Python loop", "", f"predicts {slow:,.0f} texts/s"),
        ("jospon", "preset", f"{accuracy:.2f}", f"predicts {fast:,.0f} texts/s, {fast / slow:.1f}×"),
    ]


def run(options):
    rows = [apart(cs224d, plain) for _ in corpora.available(["cs224d"]) for plain in (True, False)]
    table("Presets", ("Preset", "System", "Token F1 or accuracy", "Speed"), rows + apart(jospon))
