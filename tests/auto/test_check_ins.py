import polars as pl
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import briskfit
from examples import check_ins


@pytest.mark.filterwarnings("ignore:The least populated class")
def test_one_command_does_no_worse_than_the_textbook(tmp_path):
    with pytest.raises(SystemExit, match="0"):
        check_ins.main(tmp_path)
    rows = pl.read_csv(tmp_path / "check_ins.csv")
    assert rows["time"].is_between(0, 786_239).all()
    model = briskfit.load(tmp_path / "check_ins.brisk")
    found = model.findings
    assert (found.task, found.learner) == ("classes", "nearest neighbours")
    assert found.left_out == {"row_id": "it is an id"}

    trained = {}
    exec(found.code.partition("briskfit.save")[0].replace(")).model", "))"), trained)
    done, clock = trained["model"], pl.from_epoch(rows["time"]).dt
    assert done.model.findings.scores == found.scores
    X = rows.select(
        "x", "y", "accuracy", day=clock.day(), hour=clock.hour(), weekday=clock.weekday()
    )
    grid = {"kneighborsclassifier__n_neighbors": [2, 4, 6, 8]}
    peer = GridSearchCV(make_pipeline(StandardScaler(), KNeighborsClassifier()), grid)
    peer.fit(X[done.training.positions], done.training.y)
    assert found.scores["accuracy"] >= peer.score(X[done.held_out.positions], done.held_out.y)
