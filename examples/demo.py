"""Train, tune and evaluate each kind of pipeline on the bundled samples, which are no benchmark."""

from importlib.util import find_spec

from sklearn.metrics import classification_report
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import Pipeline

from sknlp import (
    EntityRecognizer,
    OpinionMiner,
    SentimentClassifier,
    W2VSentenceVectorizer,
    explain,
    make_ner_pipeline,
    make_sentiment_pipeline,
)
from sknlp.datasets import load_entities, load_opinions, load_reviews
from sknlp.metrics import entity_report
from sknlp.report import summarize


def tune(title, pipeline, X, y, report):
    X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.2, random_state=0)
    print(f"\n== {title} ==", flush=True)
    search = GridSearchCV(pipeline, {"net__hidden_sizes": [(64,), (128,)]}, cv=3).fit(X_train, y_train)
    print("Best:", search.best_params_)
    print(report(y_test, search.predict(X_test)))
    return search.best_estimator_


print("The first run compiles the inner loops, which adds some seconds.")
for language, text, review in (
    ("en", "Nora Patel moved from Lisbon to join Harbor Bank.", "The noodles were cold and bland."),
    ("zh", "王小明下周去杭州，参观浙江大学。", "東西很好吃，送得也快"),
):
    ner = tune(f"Entities ({language})", make_ner_pipeline(random_state=0), *load_entities(language), entity_report)
    print(f"\n{text}")
    for entity in EntityRecognizer.from_fitted(ner).predict([text])[0]:
        print(f"  {entity.label}  {entity.text}  {entity.score:.2f}")

    pipelines = {"windows and n-grams": make_sentiment_pipeline(random_state=0)}
    if find_spec("gensim"):
        pipelines["mean word2vec"] = Pipeline(
            [("features", W2VSentenceVectorizer(random_state=0)), ("net", SentimentClassifier(random_state=0))]
        )
    else:
        print("\nLeaving out mean word2vec, which needs gensim.")
    for name, pipeline in pipelines.items():
        model = tune(f"Sentiment by {name} ({language})", pipeline, *load_reviews(language), classification_report)
        stretches = explain(model, review)
        reason = max(stretches, key=lambda stretch: stretch.effect).text
        print(f"{review}\n  {stretches.label}  {model.predict_proba([review]).max():.2f}, mostly for {reason!r}")

    print(f"\n== Opinions ({language}) ==", flush=True)
    texts, opinions = load_opinions(language)
    miner = OpinionMiner(random_state=0).fit(texts[:150], opinions[:150])
    print(f"F1 on the other texts: {miner.score(texts[150:], opinions[150:]):.2f}\n\n{summarize(miner, texts[150:])}")
