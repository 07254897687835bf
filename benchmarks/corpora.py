"""The splits, each as `X_train, y_train, X_test, y_test`, with IOB2 tags."""

import ast
import csv
import os
import random
import re
import zipfile
from itertools import accumulate, pairwise
from pathlib import Path

from seqeval.metrics.sequence_labeling import get_entities
from sklearn.model_selection import train_test_split

from sknlp import datasets
from sknlp.io import read_conll, read_spans
from sknlp.opinions.aspects import longest

NER = ("conll2003", "resume", "uner_zh", "msra")
TEXT = ("waimai", "waimai_tw", "shopping", "sst2", "banking77")
ENGLISH = ("conll2003", "sst2", "banking77")


def local(name):
    """A file that may not be redistributed, and so has no fetcher."""
    return Path(os.environ.get("SKNLP_DATA", ".")) / name


def available(names):
    for name in names:
        if (
            name in ("conll2003", "cs224d", "litbank", "unlabelled", "rest14", "cars", "dining")
            and not local(name).is_dir()
        ):
            print(f"\nSkipping {name}: put its folder under SKNLP_DATA.")
        else:
            yield name


def _iob2(X, y):
    rewritten = [["O"] * len(tags) for tags in y]
    for old, new in zip(y, rewritten, strict=True):
        for name, first, last in get_entities(["I" + tag[1:] if tag[0] == "M" else tag for tag in old]):
            new[first : last + 1] = [f"B-{name}", *[f"I-{name}"] * (last - first)]
    return X, rewritten


def _fifth(X, y, stratify):
    parts = train_test_split(X, y, test_size=0.2, random_state=0, stratify=y if stratify else None)
    return parts[0], parts[2], parts[1], parts[3]


def load(name):
    if name == "conll2003":
        return tuple(part for file in ("train", "testb") for part in _iob2(*read_conll(local(f"{name}/eng.{file}"))))
    if name == "waimai_tw":
        return _fifth(*datasets.fetch_waimai(script="traditional"), stratify=True)
    fetch = getattr(datasets, f"fetch_{name}")
    if name == "msra":
        return _fifth(*_iob2(*fetch()), stratify=False)
    if name in ("waimai", "shopping"):
        return _fifth(*fetch(), stratify=True)
    return tuple(
        part for subset in ("train", "test") for part in (_iob2(*fetch(subset)) if name in NER else fetch(subset))
    )


def tagged_news(file):
    """A CoNLL-2003 file whose tokens are tuples of a word, its part of speech and its chunk tag."""
    return _iob2(*read_conll(local(f"conll2003/eng.{file}"), feature_columns=[1, 2]))


def sample(X, y, size, seed=0):
    """`size` random rows with their labels, and the other rows."""
    order = random.Random(seed).sample(range(len(X)), len(X))
    chosen, others = order[:size], order[size:]
    return [X[row] for row in chosen], [y[row] for row in chosen], [X[row] for row in others]


def articles(file):
    """A CoNLL-2003 file's articles, each as token lists and tag lists."""
    path = local(f"conll2003/eng.{file}")
    X, y = _iob2(*read_conll(path))
    parts = re.split(r"(?m)^-DOCSTART-.*$", path.read_text(encoding="utf-8"))
    ends = list(accumulate(sum(bool(block.strip()) for block in re.split(r"\n\s*\n", part)) for part in parts))
    return [(X[start:end], y[start:end]) for start, end in pairwise([0, *ends]) if start < end]


def news():
    """The summaries of AG News's test set as token lists, without their markup."""
    with local("unlabelled/ag_news_test.csv").open(encoding="utf-8") as file:
        summaries = [row[2].replace(" #39;", "'").replace(" #36;", "$") for row in csv.reader(file)]
    token = re.compile(r"(?:[A-Z]\.)+|'s\b|\w+(?:[-.,]\w+)*|\S")
    return [token.findall(re.sub(r"&lt;.*?&gt;|quot;|\\", " ", text)) for text in summaries]


def film_sentences():
    """20,000 sentences of 5 to 35 words from Pang and Lee's film reviews."""
    with zipfile.ZipFile(local("unlabelled/movie_reviews.zip")) as archive:
        reviews = [archive.read(name).decode("latin-1") for name in archive.namelist() if name.endswith(".txt")]
    lines = (line.strip() for review in reviews for line in review.splitlines())
    return random.Random(0).sample([line for line in lines if 5 <= len(line.split()) <= 35], 20_000)


def litbank():
    """Of every ten books by name, the first is left for development and the second tests."""
    X, y = read_spans(local("litbank/brat.zip"))
    train = [book for book in range(len(X)) if book % 10 > 1]
    return [X[book] for book in train], [y[book] for book in train], X[1::10], y[1::10]


def _car_posts():
    """A post's rows, one for each aspect, as one. Where two disagree, the last counts."""
    posts, names = {}, {"-1": "negative", "0": "neutral", "1": "positive"}
    with local("cars/train_2.csv").open(encoding="utf-8-sig", newline="") as file:
        for row in csv.DictReader(file):
            posts.setdefault(row["content"].strip(), {})[row["subject"]] = names[row["sentiment_value"]]
    return list(posts), list(posts.values())


def _restaurant_terms(file):
    """The file repeats a sentence for each term, with `$T$` in the term's place and not always the same spaces."""
    lines = [line.strip() for line in local(f"rest14/{file}.xml.seg").read_text(encoding="utf-8").strip().split("\n")]
    sentences = {}
    for gapped, term, polarity in zip(*[iter(lines)] * 3, strict=False):
        if term and "$T$" in gapped:
            whole = gapped.replace("$T$", term)
            text, terms = sentences.setdefault(whole.replace(" ", ""), (whole, []))
            letters = [found.start() for found in re.finditer("[^ ]", text)]
            first = len(gapped.partition("$T$")[0].replace(" ", ""))
            terms.append((letters[first], letters[first + len(term.replace(" ", "")) - 1] + 1, polarity.lower()))
    return [text for text, _ in sentences.values()], [longest(sorted(terms)) for _, terms in sentences.values()]


def _dining_terms(file):
    """Without the opinions that have no term, and the sentences in which two on one term disagree."""
    X, y, names = [], [], {name[:3]: name for name in ("negative", "neutral", "positive")}
    for line in local(f"dining/{file}.txt").read_text(encoding="utf-8-sig").strip().split("\n"):
        spaced, _, triples = line.rpartition("####")
        words = spaced.split()
        terms = {
            (len("".join(words[: term[0]])), len("".join(words[: term[-1] + 1])), names[polarity[:3].lower()])
            for term, _, polarity in ast.literal_eval(triples)
            if term[0] >= 0
        }
        if len({term[:2] for term in terms}) == len(terms) and all(start < end for start, end, _ in terms):
            X.append("".join(words))
            y.append(longest(sorted(terms)))
    return X, y


def opinions(name):
    """dining's published training file is not used: the larger of its other two stands in for it."""
    if name == "cars":
        return _fifth(*_car_posts(), stratify=False)
    if name == "rest14":
        return *_restaurant_terms("Restaurants_Train"), *_restaurant_terms("Restaurants_Test_Gold")
    if name == "dining":
        return *_dining_terms("test"), *_dining_terms("dev")
    kind = name.removeprefix("mams, ")
    parts = [datasets.fetch_mams(subset, kind=kind) for subset in ("train", "test")]
    return tuple(part for X, y in parts for part in (X, [longest(sorted(row)) for row in y] if kind == "terms" else y))


def by_class(X, y, counts, seed):
    """So many random rows of each class."""
    drawn = {
        name: random.Random(seed).sample([text for text, label in zip(X, y, strict=True) if label == name], count)
        for name, count in counts.items()
    }
    return [text for texts in drawn.values() for text in texts], [name for name in drawn for _ in drawn[name]]


def ag_news():
    """The titles and openings of AG News's test set in four classes: 3,500 to learn from, and 1,200 to test."""
    with local("unlabelled/ag_news_test.csv").open(encoding="utf-8") as file:
        y, titles, summaries = map(list, zip(*csv.reader(file), strict=True))
    X = [f"{title}. {summary}".replace("\\", " ")[:160] for title, summary in zip(titles, summaries, strict=True)]
    return X[:3500], y[:3500], X[-1200:], y[-1200:]


def skewed(X, y, common):
    """Every row of the `common` class, and an eighth of the others."""
    rows = [row for row, label in enumerate(y) if label == common or row % 8 == 0]
    return [X[row] for row in rows], [y[row] for row in rows]
