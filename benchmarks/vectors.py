"""Contextual vectors, and learning curves for each choice of vectors."""

from statistics import mean

import numpy as np

from benchmarks import corpora, texts
from benchmarks.compare import pipeline, static_vectors
from benchmarks.measure import apart, pace, score, span_f1, table
from sknlp import ContextualVectors, EntityRecognizer, WindowFeaturizer
from sknlp.vectors import uncached

ENCODERS = {True: "google-bert/bert-base-cased", False: "google-bert/bert-base-chinese"}
FOR_ARTICLES = "FacebookAI/roberta-base"
# WordPiece, BPE and SentencePiece.
SENTENCE_ENCODERS = [
    f"sentence-transformers/{name}"
    for name in ("all-MiniLM-L6-v2", "all-distilroberta-v1", "paraphrase-multilingual-MiniLM-L12-v2")
]
SIZES = (200, 1000, 5000)
CURVES = {"conll2003": "entity F1", "sst2": "accuracy"}


def run_one(corpus):
    X, y, X_test, y_test = corpora.load(corpus)
    encoder = ContextualVectors(ENCODERS[corpus in corpora.ENGLISH])
    row = corpus, f"`{encoder.name}`", f"{score(y_test, pipeline(corpus, encoder).fit(X, y).predict(X_test)):.2f}"

    def on_sample(vectors, size, seed):
        rows = np.random.default_rng(seed).permutation(len(X))[:size]
        fitted = pipeline(corpus, vectors, seed).fit([X[i] for i in rows], [y[i] for i in rows])
        return score(y_test, fitted.predict(X_test))

    curves = {}
    if corpus in CURVES:
        for name, vectors, seeds in (
            ("none", None, 3),
            ("static", static_vectors(corpus), 3),
            ("contextual", encoder, 1),
        ):
            curves[name] = [mean(on_sample(vectors, size, seed) for seed in range(seeds)) for size in SIZES]
    return row, curves


def on_articles():
    train, test = (texts.as_articles(corpora.articles(file)) for file in ("train", "testb"))
    recognizer = EntityRecognizer(pipeline("conll2003", ContextualVectors(FOR_ARTICLES))).fit(*train)
    return span_f1(test[1], recognizer.predict(test[0]))


def run(options):
    curves = {}

    def rows():
        for corpus in corpora.available(["conll2003", "uner_zh", "sst2", "waimai"]):
            row, curves[corpus] = run_one(corpus)
            yield row
            if corpus == "conll2003":
                yield "conll2003 as articles", f"`{FOR_ARTICLES}`", f"{on_articles():.2f}"

    table("Contextual vectors", ("Corpus", "Encoder", "F1 or accuracy"), rows())
    lines = [
        (corpus, name, *(f"{s:.1f}" for s in scores)) for corpus in curves for name, scores in curves[corpus].items()
    ]
    table("Learning curves", ("Corpus", "Vectors", *(f"{size:,} sentences" for size in SIZES)), lines)
    if options.plot:
        plot({corpus: lines for corpus, lines in curves.items() if lines}, options.plot)


def lower_case():
    X, y, X_test, y_test = corpora.load("conll2003")
    model = pipeline("conll2003", ContextualVectors(ENCODERS[True])).fit(*corpora.sample(X, y, 1000)[:2])
    lowered = [[token.lower() for token in tokens] for tokens in X_test]
    usual, lower = (score(y_test, model.predict(rows)) for rows in (X_test, lowered))
    return f"F1 of `{ENCODERS[True]}`'s tagger, then in lower case", f"{usual:.2f}, {lower:.2f}: {lower / usual:.0%}"


def least_cosine(name, rows):
    from sentence_transformers import SentenceTransformer

    reference = SentenceTransformer(name, device="cpu")
    rows = [row for row in rows if len(reference.tokenizer(row).input_ids) <= reference.max_seq_length]
    ours = WindowFeaturizer(vectors=ContextualVectors(name, precision="float32")).fit_transform(rows).sentence_vectors
    cosines = (ours * reference.encode(rows, normalize_embeddings=True)).sum(axis=1)
    return f"Least cosine to sentence-transformers, `{name}`", f"{cosines.min():.5f}"


def fidelity(options):
    english, chinese = corpora.load("banking77")[2][::20], corpora.load("waimai")[2][::20]
    rows = [least_cosine(name, english + chinese) for name in SENTENCE_ENCODERS]
    table(
        "Reading as the encoder does",
        ("What", "Measured"),
        rows + [lower_case() for _ in corpora.available(["conll2003"])],
    )


def plain_encoder(name, layers, device, precision):
    """The same layers in transformers, on batches of 32 that are sorted by their number of words."""
    import torch
    from transformers import AutoModel, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(name)
    model = AutoModel.from_pretrained(name, num_hidden_layers=layers).to(device, getattr(torch, precision))

    def encode(sentences, size=len):
        ordered = sorted(sentences, key=size)
        with torch.inference_mode():
            for first in range(0, len(ordered), 32):
                batch = ordered[first : first + 32]
                inputs = tokenizer(batch, is_split_into_words=True, padding=True, return_tensors="pt")
                model(**inputs.to(device)).last_hidden_state.cpu()

    return encode, lambda tokens: len(tokenizer(tokens, is_split_into_words=True).input_ids)


def encoding_speeds(name):
    """On a GPU if there is one, and there beside float16 and on four times as many sentences."""
    import torch

    device, usual, step = ("cuda", "float16", 1) if torch.cuda.is_available() else ("cpu", "float32", 4)
    warm_up, _, X, _ = corpora.load("conll2003")
    X, (plain, n_pieces) = list(map(list, dict.fromkeys(map(tuple, X[::step])))), plain_encoder(name, 8, device, usual)
    systems = {
        f"`transformers`, {usual}, sorted by words": plain,
        f"`transformers`, {usual}, sorted by pieces": lambda sentences: plain(sentences, n_pieces),
        **{
            f'sknlp, `precision="{precision}"`': WindowFeaturizer(vectors=ContextualVectors(name, precision=precision))
            .fit(X)
            .transform
            for precision in ("float32", "auto")
        },
    }
    speeds = {}
    for system, encode in systems.items():
        with uncached():
            encode(warm_up[: len(X) // 4])
            speeds[system] = sum(map(len, X)) / pace(encode, X, passes=3)
    return speeds


def encoding(options):
    if list(corpora.available(["conll2003"])):
        speeds = apart(encoding_speeds, ENCODERS[True])
        baselines = list(speeds.values())[:2]
        rows = [
            (name, f"{speed:,.0f}", *(f"{speed / other:.1f}×" for other in baselines)) for name, speed in speeds.items()
        ]
        table("Encoding", ("System", "Tokens/s", "Against the first", "Against the second"), rows)


def plot(curves, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(4.2 * len(curves), 3.3), layout="constrained")
    for axes, (corpus, lines) in zip(figure.subplots(1, len(curves), squeeze=False)[0], curves.items(), strict=True):
        for name, scores in reversed(lines.items()):
            axes.semilogx(SIZES, scores, marker="o", label=name)
        axes.set(title=corpus, xlabel="training sentences", ylabel=CURVES[corpus])
        axes.set_xticks(SIZES, [f"{size:,}" for size in SIZES])
        axes.minorticks_off()
        axes.grid(alpha=0.3)
        axes.legend(title="vectors", loc="lower right")
    figure.savefig(path, dpi=110)
