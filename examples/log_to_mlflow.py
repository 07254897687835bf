"""Log a saved model to MLflow and read it back: python log_to_mlflow.py MODEL REQUIREMENT

REQUIREMENT tells pip where your sknlp comes from: "sknlp @ git+https://..." or "sknlp @ file:///.../sknlp-....whl".
"""

import sys

import mlflow
import skops.io

import sknlp

path, requirement = sys.argv[1:]
model = sknlp.load(path)

with mlflow.start_run():
    logged = mlflow.sklearn.log_model(
        model,
        name="model",
        serialization_format="skops",
        # sknlp.load has just vouched for each of these types.
        skops_trusted_types=skops.io.get_untrusted_types(data=skops.io.dumps(model)),
        # Left to itself, MLflow would ask for sknlp by name, and the package of that name on PyPI is unrelated.
        pip_requirements=[requirement],
    )

texts = ["王小明在杭州", "The soup in London was great."]
answers = mlflow.pyfunc.load_model(logged.model_uri).predict(texts)
print(logged.model_uri, "agrees:", list(answers) == list(model.predict(texts)))
