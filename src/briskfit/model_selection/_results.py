"""Gather scores and times by (candidate, fold), and lay them out as ``cv_results_``."""

import warnings
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.exceptions import FitFailedWarning

from briskfit._core.kernel import Array
from briskfit.model_selection._data import Params
from briskfit.model_selection._scoring import Scoring
from briskfit.model_selection._tasks import Outcome


class Results:
    def __init__(
        self, scoring: Scoring, candidates: Sequence[Params], n_folds: int, score_train: bool
    ) -> None:
        self.candidates, self._scoring = candidates, scoring
        self._shape = (len(candidates), n_folds)
        self._errors: Counter[str] = Counter()
        self._done = np.zeros(self._shape, bool)
        self.fit_time, self.score_time = np.zeros(self._shape), np.zeros(self._shape)
        self.models: list[Any] = [None] * n_folds
        #: By "test" or "train", then by the metric's name. A lone metric's name is None.
        self.scores: dict[str, dict[Any, Array]] = {"test": {}, "train": {}}
        if not score_train:
            del self.scores["train"]
        for name in scoring.wanted:
            if name is not None:  # a lone scorer may turn out to return several metrics
                self._add_metric(name)

    @property
    def is_multimetric(self) -> bool:
        return None not in self.scores["test"]

    @property
    def tried(self) -> Any:
        return self._done.all(axis=1)

    def _add_metric(self, name: Any) -> None:
        for tables in self.scores.values():
            tables[name] = np.full(self._shape, self._scoring.error_score, np.float64)

    def add(self, fold: int, outcomes: list[Outcome], verbose: int) -> None:
        for outcome in outcomes:
            members = np.array(outcome.members)
            self._done[members, fold] = True
            self.fit_time[members, fold] += outcome.fit_time / len(members)
            self.score_time[members, fold] = outcome.score_time / len(members)
            self.models[fold] = outcome.model
            if outcome.error:
                self._errors[outcome.error] += 1
            for tables, scores in zip(self.scores.values(), outcome.scores, strict=False):
                for name, values in scores.items():
                    if name not in tables:
                        self._add_metric(name)
                    tables[name][members, fold] = values
            for member in outcome.members if verbose > 1 else ():
                print(self._describe(member, fold, verbose))

    def _describe(self, member: int, fold: int, verbose: int) -> str:
        place = f" {fold + 1}/{self._shape[1]}" if verbose > 2 else ""
        place += f"; {member + 1}/{self._shape[0]}" if verbose > 9 else ""
        params = sorted(self.candidates[member].items())
        facts = [", ".join(f"{name}={value}" for name, value in params) + ";"] if params else []
        for name in self.scores["test"] if verbose > 2 else ():
            scores = {part: each[name][member, fold] for part, each in self.scores.items()}
            listed = ", ".join(f"{part}={scores[part]:.3f}" for part in reversed(scores))
            if name is not None:
                facts.append(f"{name}: ({listed})")
            else:
                facts.append(
                    f"score=({listed})" if len(scores) > 1 else f"score={scores['test']:.3f}"
                )
        seconds = self.fit_time[member, fold] + self.score_time[member, fold]
        return f"[CV{place}] END {' '.join(facts)} total time={seconds:6.1f}s"

    def finish(self) -> None:
        """Blank what was not tried on every fold, and report the fits that failed."""
        if not self.scores["test"]:
            self._add_metric(None)
        for tables in [*self.scores.values(), {"fit": self.fit_time, "score": self.score_time}]:
            for table in tables.values():
                table[~self.tried] = np.nan
        failed, total = self._errors.total(), self._done.sum()
        details = "".join(
            f"\n{'-' * 80}\n{count} of them raised:\n{error}"
            for error, count in self._errors.items()
        )
        advice = f"Set error_score='raise' to stop at the first failure.{details}"
        if failed == total:
            raise ValueError(
                f"None of the {total} fits succeeded; check the estimator's parameters. {advice}"
            )
        if failed:
            warnings.warn(
                f"{failed} of the {total} fits failed, and score {self._scoring.error_score}. "
                + advice,
                FitFailedWarning,
                stacklevel=4,
            )

    def tabulate(self) -> dict[str, Any]:
        table: dict[str, Any] = {}
        for name, times in (("fit_time", self.fit_time), ("score_time", self.score_time)):
            table[f"mean_{name}"], table[f"std_{name}"] = times.mean(axis=1), times.std(axis=1)
        for name in dict.fromkeys(name for each in self.candidates for name in each):
            table[f"param_{name}"] = _parameter_column(self.candidates, name)
        table["params"] = self.candidates
        for metric in self.scores["test"]:
            for part, tables in self.scores.items():
                table |= self._score_columns(part, metric, tables[metric])
        return table

    def _score_columns(self, part: str, metric: Any, scores: Array) -> dict[str, Array]:
        name = f"{part}_{'score' if metric is None else metric}"
        columns = {f"split{fold}_{name}": scores[:, fold] for fold in range(scores.shape[1])}
        columns[f"mean_{name}"] = means = scores.mean(axis=1)
        if not np.isfinite(means[self.tried]).all():
            warnings.warn(
                f"Some candidates' mean {part} scores are not finite: {means}", stacklevel=5
            )
        with np.errstate(invalid="ignore"):
            columns[f"std_{name}"] = scores.std(axis=1)
        if part == "test":
            # Sorting puts NaN last, so what failed ranks below every score.
            ranks = np.searchsorted(np.sort(-means), -means) + 1
            columns[f"rank_{name}"] = np.where(self.tried, ranks, self.tried.sum() + 1).astype("i4")
        return columns


def _parameter_column(candidates: Sequence[Params], name: str) -> Any:
    """A parameter's values, masked for the candidates that do not set it."""
    present = np.array([name in each for each in candidates])
    values = [each[name] for each in candidates if name in each]
    numeric = all(isinstance(each, int | float | np.number | np.bool_) for each in values)
    given = np.array(values) if numeric else np.fromiter(values, object, len(values))
    column = np.zeros(len(candidates), given.dtype)
    column[present] = given
    return np.ma.MaskedArray(column, ~present)
