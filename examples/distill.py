"""Distil an encoder into the fast model, with 500 labelled film reviews: python examples/distill.py [ENCODER]

It needs the hub extra, and downloads SST-2 and the encoder. With the default encoder it takes a few minutes.
"""

import sys
import time

from sklearn.model_selection import train_test_split

from sknlp import ContextualVectors, distill, make_sentiment_pipeline
from sknlp.datasets import fetch_sst2

encoder = sys.argv[1] if len(sys.argv) > 1 else "FacebookAI/roberta-base"
X, unlabelled, y, _ = train_test_split(*fetch_sst2("train"), train_size=500, random_state=0)
X_test, y_test = fetch_sst2("dev")

alone = make_sentiment_pipeline(random_state=0).fit(X, y)
teacher = make_sentiment_pipeline(vectors=ContextualVectors(encoder), random_state=0).fit(X, y)
student = distill(teacher, unlabelled, X, y)

for name, model in ("alone", alone), ("teacher", teacher), ("student", student):
    model.predict(X[:10])
    start = time.perf_counter()
    accuracy = model.score(X_test, y_test)
    print(f"{name:8} accuracy {accuracy:.3f}, {len(X_test) / (time.perf_counter() - start):9,.0f} texts a second")
