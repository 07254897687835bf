"""Few labels, or none: descriptions, suggested rows, and telling two models apart."""

import random
from itertools import accumulate
from pathlib import Path
from statistics import mean

import numpy as np

from benchmarks import corpora
from benchmarks.compare import pipeline
from benchmarks.measure import score, table
from sknlp import ContextualVectors, DescriptionClassifier, distill, report
from sknlp.text.documents import Documents

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
NEWS = {"1": "world politics news", "2": "sports news", "3": "business news", "4": "science and technology news"}
# Each corpus's encoder, and the description of a class.
DESCRIBED = {
    "ag_news": (ENGLISH, NEWS.get),
    "banking77": (ENGLISH, lambda name: name.replace("_", " ")),
    "waimai": (MULTILINGUAL, {1: "好评，很满意", 0: "差评，很不满意"}.get),
}
# What a round of labelling buys: tokens for entities, and rows for classes.
ROUNDS, BUDGETS = 4, {"conll2003": 4000, "banking77": 250}
# The corpora of the figure, and how many rows have labels after each round.
CURVES, SIZES = ("ag_news", "banking77"), (100, 300, 600, 1000)
SEEDS, PAIRS, ROWS_FOR_PAIRS = range(3), 10, 1000


def load(corpus):
    return corpora.ag_news() if corpus == "ag_news" else corpora.load(corpus)


def part(rows, numbers):
    return [rows[number] for number in numbers]


def described(corpus, y):
    encoder, describe = DESCRIBED[corpus]
    return DescriptionClassifier({label: describe(label) for label in sorted(set(y))}, ContextualVectors(encoder))


def nearest_description(model, X):
    texts, anchors = (
        model.vectors.embed(Documents.of_texts(rows, True), sentences=True).sentences
        for rows in (X, list(model.descriptions.values()))
    )
    return np.array(list(model.descriptions))[(texts @ anchors.T).argmax(axis=1)]


def without_labels(corpus, students):
    X, y, X_test, y_test = load(corpus)
    teacher = described(corpus, y).fit(X)
    student = distill(teacher, X, student=pipeline(corpus))
    students[corpus] = teacher, student
    answers = nearest_description(teacher, X_test), teacher.predict(X_test), student.predict(X_test)
    return corpus, *(f"{score(y_test, each):.1f}" for each in answers)


def skewed():
    X, y, X_test, y_test = corpora.ag_news()
    (X, y), (X_test, y_test) = corpora.skewed(X, y, "2"), corpora.skewed(X_test, y_test, "2")
    model = described("ag_news", y).fit(X)
    answers = nearest_description(model, X_test), model.predict(X_test)
    return "ag_news, three quarters sport", *(f"{score(y_test, each):.1f}" for each in answers), ""


def after_rounds(corpus, data, seed):
    """The scores with random rows, and with suggested ones after a random first round."""
    (X, y, X_test, y_test), budget = data, BUDGETS[corpus]
    order = random.Random(seed).sample(range(len(X)), len(X))

    def affordable(rows, budget):
        costs = accumulate(len(X[row]) if corpus in corpora.NER else 1 for row in rows)
        return [row for row, cost in zip(rows, costs, strict=True) if cost <= budget]

    def fitted(rows):
        return pipeline(corpus, None, seed).fit(part(X, rows), part(y, rows))

    chosen = affordable(order, budget)
    for _ in range(ROUNDS - 1):
        rest = sorted(set(order) - set(chosen))
        chosen += affordable(part(rest, report.suggest(fitted(chosen), part(X, rest), budget)), budget)
    return [score(y_test, fitted(rows).predict(X_test)) for rows in (affordable(order, ROUNDS * budget), chosen)]


def suggested(corpus):
    data, unit = load(corpus), "tokens" if corpus in corpora.NER else "rows"
    by_chance, by_choice = map(mean, zip(*(after_rounds(corpus, data, seed) for seed in SEEDS), strict=True))
    return (
        corpus,
        f"{BUDGETS[corpus]:,} {unit}",
        f"{by_chance:.1f}",
        f"{by_choice:.1f}",
        f"{by_choice - by_chance:+.1f}",
    )


def false_alarms(corpus):
    X, y, X_test, y_test = load(corpus)
    X, y, _ = corpora.sample(X, y, ROWS_FOR_PAIRS)
    models = (pipeline(corpus, None, seed).fit(X, y) for seed in range(2 * PAIRS))
    intervals = [report.compare(old, next(models), X_test, y_test).interval for old in models]
    return corpus, f"{sum(low > 0 or high < 0 for low, high in intervals)} of {PAIRS}"


def curves(corpus, described_teacher, first_student):
    """The fast model's accuracy by the number of labels, on each path."""
    X, y, X_test, y_test = load(corpus)

    def taught(rows, labels):
        teacher = described_teacher.refined(X, rows, labels, random_state=0)
        kept = {label: label for label in teacher.classes_.tolist()}
        return distill(teacher, X, rows, labels, student=pipeline(corpus), labels=kept)

    chosen, by_choice, by_chance, alone = [], {0: first_student}, {0: first_student}, {}
    for size in SIZES:
        rest = sorted(set(range(len(X))) - set(chosen))
        chosen += part(rest, report.suggest(by_choice[max(by_choice)], part(X, rest), size - len(chosen)))
        by_choice[size] = taught(part(X, chosen), part(y, chosen))
        drawn = corpora.sample(X, y, size)[:2]
        by_chance[size], alone[size] = taught(*drawn), pipeline(corpus).fit(*drawn)
    paths = {"described, then suggested": by_choice, "described, then random": by_chance, "random labels alone": alone}
    return {
        name: {size: score(y_test, model.predict(X_test)) for size, model in models.items()}
        for name, models in paths.items()
    }


def plot(all_curves, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(4.2 * len(all_curves), 3.3), layout="constrained")
    panels = figure.subplots(1, len(all_curves), squeeze=False)[0]
    for axes, (corpus, lines) in zip(panels, all_curves.items(), strict=True):
        for name, scores in lines.items():
            axes.plot(list(scores), list(scores.values()), marker="o", label=name)
        axes.set(title=corpus, xlabel="labelled texts", ylabel="accuracy of the fast model")
        axes.grid(alpha=0.3)
        axes.legend(loc="lower right")
    figure.savefig(path, dpi=100)


def run(options):
    has_news, students = bool(list(corpora.available(["unlabelled"]))), {}
    rows = [without_labels(corpus, students) for corpus in DESCRIBED if has_news or corpus != "ag_news"]
    header = "Corpus", "Nearest description", "`DescriptionClassifier`", "Its fast student"
    table("Accuracy without labels", header, rows + ([skewed()] if has_news else []))
    names = list(corpora.available(BUDGETS))
    header = "Corpus", "A round", "Random", "Suggested", "Gain"
    table(f"{ROUNDS} rounds of labelling", header, map(suggested, names))
    header = f"Corpus, {ROWS_FOR_PAIRS:,} rows", "Intervals that leave out 0"
    table("`compare` on two seeds of one model", header, map(false_alarms, names))
    all_curves = {corpus: curves(corpus, *students[corpus]) for corpus in CURVES if corpus in students}
    rows = [
        (corpus, name, ", ".join(f"{size:,}: {value:.1f}" for size, value in scores.items()))
        for corpus, lines in all_curves.items()
        for name, scores in lines.items()
    ]
    table("What labels buy", ("Corpus", "Path", "Accuracy by the number of labels"), rows)
    if options.plot:
        # The vectors section draws to the path itself.
        path = Path(options.plot)
        plot(all_curves, path if options.sections == ["few"] else path.with_stem(f"{path.stem}-few"))
