import os
import random
import re
import shutil
import subprocess

import pytest
from sklearn.metrics import f1_score

from sknlp import make_sentiment_pipeline
from sknlp.report import evaluate
from sknlp.text.strings import as_sentences

HOSTILE = "<script>document.title='ran'</script><img src=x onerror=\"document.title='ran'\">"


def test_figures_equal_the_models_own_score(sentiment, reviews, ner, tagged, recognizer, spanned):
    flipped = [*reviews[1][:50][::-1], *reviews[1][50:]]
    shifted = [["O", *tags[:-1]] if row % 3 else tags for row, tags in enumerate(tagged[1])]
    fewer = [spans[1:] for spans in spanned[1]]
    for model, X, y in ((sentiment, reviews[0], flipped), (ner, tagged[0], shifted), (recognizer, spanned[0], fewer)):
        evaluation = evaluate(model, X, y)
        assert 0 < evaluation.headline[1] == pytest.approx(model.score(X, y)) and evaluation.headline[1] < 1
        confidences = list(map(float, re.findall(r"confidence ([\d.]+)", evaluation.to_html())))
        assert len(confidences) == 20 and confidences == sorted(confidences, reverse=True)


def test_confusion_matrix_has_true_classes_in_rows(sentiment):
    figures = evaluate(sentiment, ["很好吃"] * 3, ["negative", "positive", "other"]).to_dict()
    assert figures["confusion_matrix"]["rows"] == ["negative", "positive", "other"]
    assert figures["confusion_matrix"]["counts"] == [[0, 1, 0]] * 3


def test_a_report_leads_with_macro_f1_the_baseline_and_the_names(sentiment, reviews):
    X, y = reviews[0][:40], ["negative"] * 30 + reviews[1][30:40]
    evaluation = evaluate(sentiment, X, y, model_name="<m>.sknlp", data_name="may.csv")
    figures, macro = evaluation.to_dict(), f1_score(y, sentiment.predict(X), average="macro")
    assert figures["macro_f1"] == pytest.approx(macro) and figures["majority_baseline"] == y.count("negative") / 40
    assert (figures["model"], figures["data"]) == ("<m>.sknlp", "may.csv")
    assert str(evaluation).splitlines()[:2] == [
        f"Accuracy {figures['accuracy']:.4f}, macro F1 {macro:.4f}, majority baseline {y.count('negative') / 40:.4f}",
        "<m>.sknlp on 40 samples of may.csv",
    ]
    assert "<h1>&lt;m&gt;.sknlp on 40 samples of may.csv</h1>" in evaluation.to_html()


def test_a_repeated_mistake_is_shown_once(sentiment, ner):
    classes = evaluate(sentiment, ["很好吃"] * 3, ["negative"] * 3).to_html()
    entities = evaluate(ner, [["in", "London"], ["to", "London"], ["at", "London"]], [["O", "B-ORG"]] * 3).to_html()
    assert classes.count("<article>") == entities.count("<article>") == 1
    assert "made 3 times" in classes and "made 3 times" in entities and "London: ORG → LOC" in entities
    assert re.findall(r'class="key"[^>]*>(\w+)', entities) == ["LOC", "ORG"]


def test_text_cut_by_character_is_not_spaced_out():
    (sentence,) = as_sentences([list("2005年在IBM")])
    assert sentence.text == "2005年在IBM" and (sentence.starts[6], sentence.ends[8]) == (6, 9)
    assert [each.text for each in as_sentences([["won", "by"], ["2", "1"], []])] == ["won by", "2 1", ""]


@pytest.mark.parametrize(
    ("tags", "right", "wanted", "found"),
    [
        ([None, None, None, None, "B-LOC"], 1, 1, 1),
        (["B-PER", None, None, None, None], 1, 1, 1),
        ([None, "I-PER", "O", None, "B-ORG"], 1, 2, 2),
        ([None, "O", None, "B-PER", None], 0, 1, 1),
    ],
)
def test_unknown_tags_count_neither_way(ner, tagged, tags, right, wanted, found):
    name = next(X[:2] for X, y in zip(*tagged, strict=True) if y[:3] == ["B-PER", "I-PER", "O"] and X[0].isascii())
    tokens = [*name, "lives", "in", "London"]
    assert ner.predict([tokens])[0] == ["B-PER", "I-PER", "O", "O", "B-LOC"]
    micro = evaluate(ner, [tokens], [tags]).scores["micro avg"]
    assert (micro["support"], micro["recall"], micro["precision"]) == (wanted, right / wanted, right / found)


def test_unknown_tags_are_scored_as_the_metrics_score_them(ner, tagged):
    generator = random.Random(0)
    X, y = tagged[0][:200], [tags if row % 2 else ["O"] * len(tags) for row, tags in enumerate(tagged[1][:200])]
    half = [[tag if generator.random() < 0.5 else None for tag in tags] for tags in y]
    assert 0.9 > evaluate(ner, X, half).headline[1] == pytest.approx(ner.score(X, half))


def test_in_a_real_browser(reviews, tmp_path):
    browser = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if browser is None:
        pytest.skip("needs Chromium on PATH")
    model = make_sentiment_pipeline(random_state=0).fit(reviews[0], [f"<i>{label}好" for label in reviews[1]])
    page = evaluate(model, [f"很好吃 great {HOSTILE}", "terrible 难吃"], ["<i>other", "<i>positive好"]).to_html()
    assert not re.search(r"https?:|url\(", page)
    # The page forbids scripts. Lifting that lets a probe measure it, and would let injected ones run.
    probe = """<script>document.body.dataset.seen = [document.title.slice(0, 8),
      document.querySelectorAll('img, i').length, document.querySelectorAll('article').length,
      [...document.querySelectorAll('mark, svg, table')].every(e => e.getBoundingClientRect().width > 0),
      document.body.innerText.includes('很好吃 great <script>')]</script>"""
    (tmp_path / "page.html").write_text(re.sub("<meta http-equiv.*", "", page) + probe, encoding="utf-8")
    flags = [
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--dump-dom",
    ]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    shown = subprocess.run(
        [browser, *flags, f"--user-data-dir={tmp_path / 'profile'}", (tmp_path / "page.html").as_uri()],
        capture_output=True,
        encoding="utf-8",
        timeout=120,
        check=True,
    )
    assert 'data-seen="Accuracy,0,2,true,true"' in shown.stdout


def test_a_classifier_of_token_lists_is_evaluated(reviews):
    X, y = [text.split() for text in reviews[0]], reviews[1]
    model = make_sentiment_pipeline(random_state=0).fit(X[:40], y[:40])
    evaluation = evaluate(model, X, y)
    assert evaluation.to_dict()["accuracy"] == model.score(X, y) < 1
    assert "taken for" in evaluation.to_html()
