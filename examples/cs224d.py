"""The window model of Stanford CS224d's second problem set, on the course's own files."""

import argparse
from pathlib import Path

import sklearn
from sklearn.metrics import f1_score

from sknlp import WordVectors, make_ner_pipeline
from sknlp.io import read_conll, write_conll
from sknlp.metrics import flatten

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path, help="holds train, dev, test.masked and, for --matrix, vocab.txt")
parser.add_argument("--matrix", help="pretrained vectors, such as the course's wordVectors.txt")
parser.add_argument("--output", default="test.predicted")
options = parser.parse_args()

vectors = options.matrix and WordVectors.load(options.matrix, vocabulary=options.folder / "vocab.txt")
(X, y), (X_dev, y_dev), (X_test, _) = (read_conll(options.folder / name) for name in ("train", "dev", "test.masked"))

sklearn.set_config(enable_metadata_routing=True)
pipeline = make_ner_pipeline("cs224d", vectors=vectors, random_state=0).set_params(transform_input=["X_val"])
pipeline.fit(X, y, X_val=X_dev, y_val=y_dev)

names = [tag for tag in pipeline.classes_ if tag != "O"]
f1 = f1_score(flatten(y_dev), flatten(pipeline.predict(X_dev)), labels=names, average="micro")
print(f"Token F1 on dev, without O: {f1:.4f}")
write_conll(options.output, X_test, pipeline.predict(X_test))
print("Wrote", options.output)
