"""The JOSPON review classifier on its own split of the Traditional waimai reviews, and then a prompt."""

import argparse
from contextlib import suppress

from sknlp import JiebaTokenizer, make_sentiment_pipeline
from sknlp.datasets import fetch_waimai

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--dictionary", help="a main dictionary for jieba")
parser.add_argument("--user-words", help="a user dictionary")
parser.add_argument("--engine", default="rjieba", choices=["rjieba", "jieba"])
parser.add_argument("--vectors", help="a pretrained gensim .model")
options = parser.parse_args()

X, y = fetch_waimai(script="traditional")
pipeline = make_sentiment_pipeline("jospon", vectors=options.vectors, random_state=0)
pipeline.set_params(features__tokenizer=JiebaTokenizer(options.dictionary, options.user_words, options.engine))
pipeline.fit(X[:3000] + X[4000:7000], y[:3000] + y[4000:7000])
print(f"Held-out accuracy: {pipeline.score(X[3000:4000] + X[7000:8000], y[3000:4000] + y[7000:8000]):.4f}")

with suppress(EOFError):
    while review := input("Review (empty to end): "):
        probability = pipeline.predict_proba([review])[0, 1]
        print(f"{probability:.3f}", "positive" if probability > 0.5 else "negative")
