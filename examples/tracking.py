"""Logs a run with MLflow: the parameters, the loss of each round and the model. Then it loads the model.

    pip install . mlflow scikit-learn
    python examples/tracking.py

MLflow's store is in a temporary folder. To keep the runs, pass your own URI to `set_tracking_uri`.
"""

import os
import tempfile
from pathlib import Path

# MLflow reads this when it is imported.
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"

import mlflow
import pandas as pd
from sklearn.model_selection import train_test_split

import boskage as bk
import boskage.mlflow

penguins = pd.read_csv(Path(__file__).with_name("penguins.csv"))
X, X_val, y, y_val = train_test_split(penguins.drop(columns="species"), penguins["species"], random_state=0)

bk.mlflow.autolog()

with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
    mlflow.set_tracking_uri(f"sqlite:///{folder}/runs.db")
    experiment = mlflow.create_experiment("penguins", artifact_location=Path(folder).as_uri())
    with mlflow.start_run(experiment_id=experiment) as run:
        bk.Classifier(n_estimators=30, max_depth=3).fit(X, y, X_val=X_val, y_val=y_val)

    losses = mlflow.MlflowClient().get_metric_history(run.info.run_id, "valid_mlogloss")
    loaded = mlflow.pyfunc.load_model(mlflow.last_logged_model().model_uri)
    print(f"{len({loss.step for loss in losses})} rounds were logged")
    accuracy = (loaded.predict(X_val) == y_val).mean()
    print(f"the loaded model's accuracy on the held-out rows is {accuracy:.0%}")
