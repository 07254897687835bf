import weakref
from datetime import date

import pandas as pd
import pytest

from sknlp import EntityRecognizer, OpinionMiner, make_sentiment_pipeline
from sknlp.datasets import load_opinions
from sknlp.report import summarize

COMPLAINTS = ["The food was great but the service was terrible."] * 8 + ["The FOOD was terrible.", "", " "]


@pytest.mark.parametrize("kind", ["categories", "terms"])
def test_the_most_complained_about_comes_first_with_distinct_quotes(miners, kind):
    summary = summarize(miners[kind], COMPLAINTS)
    service, food = summary.to_dict()["subjects"][:2]
    assert (summary.n_texts, service["name"], food["name"]) == (9, "service", "food")
    assert service["counts"]["negative"] == pytest.approx(8, abs=3) and food["count"] == pytest.approx(9, abs=1.5)
    assert service["quotes"] == {"negative": COMPLAINTS[:1], "neutral": [], "positive": []}
    assert str(summary).split("\n")[1].split() == ["aspect", "count", "negative", "neutral", "positive"]


@pytest.mark.parametrize(
    ("worst", "best"), [(1, 5), (-1, 1), ("差评", "好评"), ("2 stars", "10 stars"), ("dislike", "like")]
)
def test_blame_is_told_from_praise_by_name_or_rating(worst, best):
    X, y = load_opinions("en")
    names = {"negative": worst, "positive": best}
    y = [{aspect: names[polarity] for aspect, polarity in row.items() if polarity in names} for row in y]
    model = OpinionMiner(max_epochs=8, random_state=0).fit(X[:45], y[:45])
    assert summarize(model, COMPLAINTS).to_text().split("\n")[1].split("  ")[-2].strip() == str(worst)


def test_groups_add_up_and_dates_go_by_month(miners):
    by = [date(2026, 10, 3), "2026/9/30", "2026-10-01 12:00", None, *["North"] * 7]
    summary = summarize(miners["categories"], pd.Series(COMPLAINTS), by=pd.Series(by))
    assert {name: group.n_texts for name, group in summary.groups.items()} == {
        "(blank)": 1,
        "2026-09": 1,
        "2026-10": 2,
        "North": 5,
    }
    counts = [sum(each["count"] for each in part.to_dict()["subjects"]) for part in (summary, *summary.groups.values())]
    assert counts[0] == pytest.approx(sum(counts[1:]))
    with pytest.raises(ValueError, match="11 rows, but by has 2"):
        summarize(miners["categories"], COMPLAINTS, by=by[:2])
    with pytest.raises(ValueError, match="more than 200 groups"):
        summarize(miners["categories"], ["good"] * 300, by=range(300))
    with pytest.raises(ValueError, match="no text"):
        summarize(miners["categories"], [""])


def test_classes_count_by_probability_and_entities_by_name(reviews):
    X, y = reviews
    model = make_sentiment_pipeline(random_state=0).fit(X, y)
    counts = {each["name"]: each["count"] for each in summarize(model, X[:50]).to_dict()["subjects"]}
    assert [counts[name] for name in model.classes_] == pytest.approx(model.predict_proba(X[:50]).sum(axis=0))

    recognizer = EntityRecognizer().fit(["Ana left Oslo"] * 50, [[(0, 3, "PER"), (9, 13, "LOC")]] * 50)
    subjects = summarize(recognizer, ["Ana left Oslo", "Ana left", "left"]).to_dict()["subjects"]
    assert [(each["name"], each["count"]) for each in subjects] == [("Ana (PER)", 2), ("Oslo (LOC)", 1)]


def test_the_page_keeps_text_as_text_and_quotes_only_the_part_in_question(miners):
    long = (
        "We came by bus. " * 40
        + "The service was terrible <3 &lt;script&gt;alert(1)&lt;/script&gt;. "
        + "We left. " * 40
    )
    page = summarize(miners["terms"], [long], by=["<img src=x>"]).to_html()
    assert "<b>service</b> was terrible &lt;3" in page and page.count("We came by bus") < 15
    assert "<script" not in page and "<img" not in page
    assert "Nothing was found" in summarize(miners["terms"], ["Hm."]).to_html()


def test_an_iterator_is_not_held(miners):
    class Text(str):
        """Unlike a plain string, it can be watched."""

    alive, counts = weakref.WeakValueDictionary(), []

    def texts():
        for number in range(20_000):
            alive[number] = text = Text(f"The service was terrible on day {number}.")
            counts.append(len(alive))
            yield text

    assert summarize(miners["categories"], texts()).n_texts == 20_000
    assert max(counts) < 5000
