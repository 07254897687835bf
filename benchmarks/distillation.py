"""Students beside their teachers, and beside the same models trained alone."""

from statistics import mean

from benchmarks import corpora
from benchmarks.compare import pipeline, static_vectors
from benchmarks.measure import pace, score, table
from sknlp import ContextualVectors, distill
from sknlp.models.adapter import as_model

ENCODERS = {
    "conll2003": "google-bert/bert-base-cased",
    "msra": "google-bert/bert-base-chinese",
    "sst2": "FacebookAI/roberta-base",
}
FINE_TUNED = "dslim/bert-base-NER"
# Encoding all of msra's test set would take as long as the rest of its row.
MSRA_SENTENCES_FOR_TEACHER = 2000


def with_encoder(corpus, size, more_text):
    X, y, X_test, y_test = corpora.load(corpus)
    X, y, rest = corpora.sample(X, y, size) if size else (X, y, [])
    unlabelled = rest[:12_000] if corpus == "msra" else rest + more_text()
    teacher = pipeline(corpus, ContextualVectors(ENCODERS[corpus])).fit(X, y)
    alone, students = [], []
    for vectors in None, static_vectors(corpus):
        alone.append(pipeline(corpus, vectors).fit(X, y))
        students.append(distill(teacher, unlabelled, X, y, student=pipeline(corpus, vectors)))
    shown = slice(MSRA_SENTENCES_FOR_TEACHER if corpus == "msra" else None)
    alone_scores, student_scores = (
        ", ".join(f"{score(y_test, model.predict(X_test)):.2f}" for model in models) for models in (alone, students)
    )
    slowing = pace(students[0].predict, X_test, passes=15) / pace(alone[0].predict, X_test, passes=15)
    teacher_score = score(y_test[shown], teacher.predict(X_test[shown]))
    name = f"{corpus}, {size:,}" if size else f"{corpus}, all"
    return name, f"{len(unlabelled):,}", alone_scores, f"{teacher_score:.2f}", student_scores, f"{slowing:.2f}×"


def without_labels():
    X, _, X_test, y_test = corpora.load("conll2003")
    teacher, unlabelled = as_model(FINE_TUNED, X), X + corpora.news()
    student = distill(teacher, unlabelled, student=pipeline("conll2003"))
    scores = (f"{score(y_test, tags):.2f}" for tags in (teacher.as_y(teacher.answer(X_test)), student.predict(X_test)))
    return f"none; teacher `{FINE_TUNED}`", f"{len(unlabelled):,}", "", *scores, ""


def own_teacher():
    X, y, X_test, y_test = corpora.load("conll2003")
    X, y, rest = corpora.sample(X, y, 1000)
    teachers = [pipeline("conll2003", None, seed).fit(X, y) for seed in range(3)]
    students = [distill(teacher, rest, X, y) for teacher in teachers]
    alone, taught = (f"{mean(score(y_test, m.predict(X_test)) for m in models):.2f}" for models in (teachers, students))
    return "conll2003, 1,000; its own teacher", f"{len(rest):,}", alone, alone, taught, ""


def rows():
    yield with_encoder("conll2003", 1000, corpora.news)
    yield with_encoder("conll2003", None, corpora.news)
    yield with_encoder("msra", 1000, None)
    yield with_encoder("sst2", 500, corpora.film_sentences)
    yield with_encoder("sst2", None, corpora.film_sentences)
    yield without_labels()
    yield own_teacher()


def run(options):
    if len(list(corpora.available(["conll2003", "unlabelled"]))) == 2:
        header = "Labelled", "Unlabelled sentences", "Alone", "Teacher", "Student", "Student's time against alone"
        table("Distillation", header, rows())
