"""Search and predict on a dask cluster. Give `Client` your scheduler's address to go past one machine."""

import dask.dataframe
import joblib
import pandas as pd
from dask.distributed import Client, LocalCluster
from sklearn.model_selection import GridSearchCV

from sknlp import make_ner_pipeline, make_sentiment_pipeline
from sknlp.datasets import load_entities, load_reviews


def label(partition, model):
    return pd.Series(model.predict(partition["text"]), partition.index, object, "label")


def main(client):
    for pipeline, (X, y) in (
        (make_ner_pipeline(random_state=0), load_entities("zh")),
        (make_sentiment_pipeline(random_state=0), load_reviews("zh")),
    ):
        search = GridSearchCV(pipeline, {"net__hidden_sizes": [(32,), (64,)]}, cv=2, error_score="raise")
        serial = search.fit(X, y).cv_results_["mean_test_score"].tolist()
        with joblib.parallel_config(backend="dask"):
            scores = search.set_params(n_jobs=-1).fit(X, y).cv_results_["mean_test_score"].tolist()
        print(scores, "as in the serial search:", scores == serial)

    # Each worker receives the model once; the tasks only refer to it.
    (model,) = client.scatter([search.best_estimator_], broadcast=True)
    table = dask.dataframe.from_pandas(pd.DataFrame({"text": X}), npartitions=6)
    labels = table.map_partitions(label, dask.delayed(model), meta=("label", object)).compute()
    print(len(labels), "labels, as in one process:", labels.tolist() == search.predict(X).tolist())


if __name__ == "__main__":
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster,
        Client(cluster) as client,
    ):
        main(client)
