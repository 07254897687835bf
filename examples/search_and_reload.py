"""Search over hidden and window sizes, read scikit-learn's reports, then dump and reload the best model."""

import joblib
from sklearn.metrics import classification_report, confusion_matrix
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import Pipeline

from sknlp import NERTagger, WindowFeaturizer
from sknlp.datasets import load_entities
from sknlp.metrics import flatten

sentences, test_sentences, tags, test_tags = train_test_split(*load_entities("en"), random_state=0)
pipeline = Pipeline([("features", WindowFeaturizer()), ("net", NERTagger(random_state=0))])
grid = {"net__hidden_sizes": [(64,), (128,)], "features__window_size": [3, 5]}
search = GridSearchCV(pipeline, grid, cv=3, n_jobs=2).fit(sentences, tags)
print(search.best_params_)

true, predicted = flatten(test_tags), flatten(search.predict(test_sentences))
print(classification_report(true, predicted, zero_division=0))
print(confusion_matrix(true, predicted))

joblib.dump(search.best_estimator_, "ner.joblib")
print("The reloaded model agrees:", flatten(joblib.load("ner.joblib").predict(test_sentences)) == predicted)
