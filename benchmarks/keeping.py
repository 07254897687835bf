"""Keeping what encoders compute on disk, so that students can be measured again without hours of encoding."""

import hashlib
import pickle
import sqlite3
from pathlib import Path

from sknlp.encoder import embedding, finetuned


def keep_encodings(folder):
    """From now on in this process, encoders and hub taggers answer from `folder` what they have answered before."""
    store = sqlite3.connect(Path(folder) / "encodings.sqlite", 600, isolation_level=None, check_same_thread=False)
    store.executescript(
        "pragma journal_mode=wal; pragma synchronous=off; create table if not exists kept (key primary key, value)"
    )

    def name_of(key):
        return hashlib.sha256(repr(key).encode(errors="replace")).digest()

    def recall(key):
        row = store.execute("select value from kept where key = ?", [name_of(key)]).fetchone()
        return row and pickle.loads(row[0])

    def remember(key, value):
        store.execute("replace into kept values (?, ?)", [name_of(key), pickle.dumps(value)])

    def kept_probabilities(tagger, documents, compute=finetuned.TokenClassifier.tag_probabilities):
        key = tagger.tags, documents.tokens.to_rows(documents.token_bounds)
        if (found := recall(key)) is None:
            remember(key, found := compute(tagger, documents))
        return found

    embedding.recall, embedding.remember = recall, remember
    finetuned.TokenClassifier.tag_probabilities = kept_probabilities
