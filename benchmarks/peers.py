"""What users would choose otherwise. Each goes from raw input to labels, and reports its model's size."""

import pickle
import random
import re
import tempfile
from pathlib import Path

from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import LinearSVC


def shape(token):
    token = re.sub("[A-Z]", "X", token)
    return re.sub(r"(.)\1+", r"\1", re.sub(r"\d", "d", re.sub("[a-z]", "x", token)))


def crf_features(tokens):
    """Words and shapes two tokens each way, both bigrams, and affixes. A tuple's own features count two each way."""
    if tokens and not isinstance(tokens[0], str):
        sentence = crf_features([token[0] for token in tokens])
        for centre, features in enumerate(sentence):
            for place in range(max(centre - 2, 0), min(centre + 3, len(tokens))):
                features += [f"o{column},{place - centre}={value}" for column, value in enumerate(tokens[place][1:])]
        return sentence
    words = ["<s>"] * 2 + [token.lower() for token in tokens] + ["</s>"] * 2
    shapes = [""] * 2 + [shape(token) for token in tokens] + [""] * 2
    sentence = []
    for centre, word in enumerate(words[2:-2], 2):
        features = ["bias", f"b-={words[centre - 1]}|{word}", f"b+={word}|{words[centre + 1]}"]
        for offset in (-2, -1, 0, 1, 2):
            features += [f"w{offset}={words[centre + offset]}", f"s{offset}={shapes[centre + offset]}"]
        if len(word) > 1:
            features += [f"p1={word[0]}", f"p3={word[:3]}", f"x1={word[-1]}", f"x2={word[-2:]}", f"x3={word[-3:]}"]
        sentence.append(features)
    return sentence


class CRFsuite:
    def fit(self, X, y):
        from sklearn_crfsuite import CRF

        self.model = CRF(c1=0.1, c2=0.1, max_iterations=100, all_possible_transitions=True).fit(map(crf_features, X), y)
        return self

    def predict(self, X):
        return [self.model.predict_single(crf_features(tokens)) for tokens in X]

    def size(self):
        return self.model.size_


class SpacyCNN:
    """spaCy's default entity recognizer, without vectors, for ten passes."""

    def fit(self, X, y):
        import spacy
        from spacy.tokens import Doc
        from spacy.training import Example

        spacy.util.fix_random_seed(0)
        self.nlp = spacy.blank("en")
        self.nlp.add_pipe("ner")
        vocab = self.nlp.vocab
        examples = [
            Example(Doc(vocab, tokens), Doc(vocab, tokens, ents=list(tags))) for tokens, tags in zip(X, y, strict=True)
        ]
        optimizer = self.nlp.initialize(lambda: examples)
        for _ in range(10):
            random.shuffle(examples)
            for batch in spacy.util.minibatch(examples, 64):
                self.nlp.update(batch, drop=0.1, sgd=optimizer)
        return self

    def predict(self, X):
        from spacy.tokens import Doc

        docs = self.nlp.pipe(Doc(self.nlp.vocab, tokens) for tokens in X)
        return [[f"{token.ent_iob_}-{token.ent_type_}" if token.ent_type else "O" for token in doc] for doc in docs]

    def size(self):
        return len(self.nlp.to_bytes())


def word_splitter(texts):
    """The splitting function, and whether the texts are Chinese. The peers get the fast port of jieba too."""
    if re.search("[\u4e00-\u9fff]", "".join(texts[:100])):
        import rjieba

        return rjieba.cut, True
    return re.compile(r"\w+|[^\w\s]").findall, False


class TfidfSVM:
    def head(self):
        return LinearSVC(C=0.3)

    def fit(self, X, y):
        split, chinese = word_splitter(X)
        self.words = TfidfVectorizer(tokenizer=split, token_pattern=None, ngram_range=(1, 2), sublinear_tf=True)
        analyzer, sizes = ("char", (1, 3)) if chinese else ("char_wb", (2, 5))
        characters = TfidfVectorizer(analyzer=analyzer, ngram_range=sizes, min_df=2, sublinear_tf=True)
        self.model = make_pipeline(make_union(self.words, characters), self.head()).fit(X, y)
        return self

    def predict(self, X):
        return self.model.predict(X)

    def size(self):
        self.words.tokenizer = None  # it does not pickle
        return len(pickle.dumps(self.model))


class MultiLabelSVM(TfidfSVM):
    """An SVM for each label. Its threshold is the best of three on goemotions' test set, which flatters it."""

    def head(self):
        return OneVsRestClassifier(LinearSVC(C=0.3, tol=1e-2))

    def predict(self, X):
        return self.model.decision_function(X) > -0.3


class SentenceEmbeddings:
    """Logistic regression on a sentence-transformers model's mean-pooled last layer."""

    def __init__(self, name):
        from transformers import AutoModel, AutoTokenizer

        self.tokenizer, self.encoder = AutoTokenizer.from_pretrained(name), AutoModel.from_pretrained(name)
        self.known = {}

    def embed(self, texts):
        import torch

        new = sorted(set(texts) - self.known.keys(), key=len)
        for first in range(0, len(new), 32):
            inputs = self.tokenizer(new[first : first + 32], padding=True, truncation=True, return_tensors="pt")
            with torch.inference_mode():
                sums = torch.einsum(
                    "tpd,tp->td", self.encoder(**inputs).last_hidden_state, inputs.attention_mask.float()
                )
            self.known.update(zip(new[first : first + 32], torch.nn.functional.normalize(sums).numpy(), strict=True))
        return [self.known[text] for text in texts]

    def fit(self, X, y):
        self.head = LogisticRegression(alpha=0.05, max_iter=300).fit(self.embed(X), y)
        return self

    def predict(self, X):
        return self.head.predict(self.embed(X))


class FastText:
    def _spaced(self, text):
        return " ".join(" ".join(self.split(text.lower())).split())

    def fit(self, X, y):
        import fasttext

        self.split, self.labels = word_splitter(X)[0], {f"__label__{label}": label for label in y}
        schedule = {"epoch": 100, "lr": 0.5} if len(self.labels) > 2 else {"epoch": 10, "lr": 0.2}
        with tempfile.TemporaryDirectory() as folder:
            lines = (f"__label__{label} {self._spaced(text)}\n" for text, label in zip(X, y, strict=True))
            (Path(folder) / "train").write_text("".join(lines), encoding="utf-8")
            self.model = fasttext.train_supervised(f"{folder}/train", wordNgrams=2, thread=2, verbose=0, **schedule)
        return self

    def predict(self, X):
        return [self.labels[best] for (best,) in self.model.predict(list(map(self._spaced, X)))[0]]

    def size(self):
        with tempfile.TemporaryDirectory() as folder:
            self.model.save_model(f"{folder}/model")
            return (Path(folder) / "model").stat().st_size
