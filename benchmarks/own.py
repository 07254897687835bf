"""The user's own data: a table's other columns beside its texts, and further features of each token."""

from statistics import mean

import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.ensemble import StackingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from benchmarks import corpora, peers
from benchmarks.measure import score, table
from sknlp import datasets, make_ner_pipeline, make_sentiment_pipeline

SEEDS = range(3)


def shopping():
    """Its training and test tables, with the columns cat, label and review."""
    datasets.fetch_shopping(data_home=corpora.local(""))
    frame = pd.read_csv(corpora.local("shopping/online_shopping_10_cats.zip")).dropna()
    return train_test_split(frame, test_size=0.2, random_state=0, stratify=frame["label"])


def stacking(train, test, seeds=SEEDS):
    def text(seed):
        return make_sentiment_pipeline(random_state=seed).set_params(features__column="review")

    def stack(seed):
        category = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["cat"]))
        return StackingClassifier([("text", text(seed)), ("category", make_pipeline(category, LogisticRegression()))])

    def joined(seed):
        return text(seed).set_params(features__column=["cat", "review"])

    for name, build in ("The review alone", text), ("Stacked with the category", stack), ("Joined as text", joined):
        models = (build(seed).fit(train[["cat", "review"]], train["label"]) for seed in seeds)
        scores = [score(test["label"].tolist(), model.predict(test[["cat", "review"]])) for model in models]
        yield name, f"{mean(scores):.2f}"


def tagging(X, y, X_test, y_test, seeds=SEEDS):
    words = [[[token[0] for token in tokens] for tokens in rows] for rows in (X, X_test)]
    for name, (train, test) in ("Words", words), ("Words, parts of speech and chunks", (X, X_test)):
        ours = [score(y_test, make_ner_pipeline(random_state=seed).fit(train, y).predict(test)) for seed in seeds]
        yield name, f"{mean(ours):.2f}", f"{score(y_test, peers.CRFsuite().fit(train, y).predict(test)):.2f}"


def run(options):
    table("A table's other columns, on shopping", ("Model", "Accuracy"), stacking(*shopping()))
    for _ in corpora.available(["conll2003"]):
        rows = tagging(*corpora.tagged_news("train"), *corpora.tagged_news("testb"))
        table("Features of each token, on conll2003", ("Tokens", "sknlp, F1", "CRFsuite, F1"), rows)
