"""The peer of `briskfit train` and `briskfit predict`. It runs in AutoGluon's own environment.

python autogluon_process.py train TABLE FOLDER
python autogluon_process.py predict FOLDER TABLE ANSWERS
"""

import sys

import pandas as pd
from autogluon.tabular import TabularPredictor


def train(table, folder):
    frame = pd.read_csv(table)
    if pd.api.types.is_numeric_dtype(frame["target"]):
        task = {"problem_type": "regression", "eval_metric": "root_mean_squared_error"}
    else:
        task = {"eval_metric": "roc_auc" if frame["target"].nunique() == 2 else "log_loss"}
    TabularPredictor("target", path=folder, verbosity=0, **task).fit(frame, time_limit=60)


def predict(folder, table, answers):
    model, frame = TabularPredictor.load(folder), pd.read_csv(table)
    if model.problem_type == "regression":
        model.predict(frame).rename("prediction").to_csv(answers, index=False)
    else:
        model.predict_proba(frame).add_prefix("p_").to_csv(answers, index=False)


if __name__ == "__main__":
    {"train": train, "predict": predict}[sys.argv[1]](*sys.argv[2:])
