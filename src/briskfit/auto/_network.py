"""The neural network of the comparison.

It is trained at a steady rate, and its weights are a running mean that favours the recent ones.
That does the work of a falling rate without knowing the end, so one run serves every length.
"""

import copy
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from briskfit.auto._family import Answer, Family, Grid, Lesson, Settings, Size, steps_up_to
from briskfit.model_selection._plan import configure
from briskfit.neural_network._mlp import MLPClassifier, MLPRegressor

_BATCHES_PER_STAGE = 25  # between two updates of the mean
_RECENCY = 4  # the mean gives stage t a weight of about t to this power
_MOST_EPOCHS, _FEWEST_EPOCHS = 80, 3
_PATIENCE = 2  # lengths in a row that are no better


class Network(Family):
    key, name, form, share = "network", "neural network", "ramps", 0.2

    def build(self, lesson: Lesson) -> Any:
        kind = MLPClassifier if lesson.n_classes else MLPRegressor
        return kind(standardize=False, random_state=lesson.seed)

    def grid(self, size: Size, seconds: float) -> Grid:
        for layers in ((256, 128), (128, 64), (64, 32)):
            epochs = seconds / self.cost(size, {"hidden_layer_sizes": layers, "max_iter": 1})
            if epochs > (40 if size.rows < 50_000 else 12) and size.rows > 12 * layers[0]:
                break
        batch = int(min(np.clip(size.rows / 100, 32, 256), size.rows // 2 + 1))
        return {
            "hidden_layer_sizes": [layers],
            "batch_size": [batch],
            "learning_rate_init": [0.003],
            "alpha": [round(float(np.clip(4 * batch / size.rows, 1e-3, 0.5)), 3)],
            "max_iter": steps_up_to(int(np.clip(epochs, _FEWEST_EPOCHS, _MOST_EPOCHS)), 1, 1.4),
        }

    def cost(self, size: Size, settings: Settings) -> float:
        widths = [size.width, *np.ravel(settings["hidden_layer_sizes"]), size.outputs]
        weights = sum(inputs * outputs for inputs, outputs in pairwise(widths))
        return float(settings["max_iter"] * (1e-3 + size.rows * (3e-7 + weights * 7e-11)))

    def copies(self, size: Size, settings: Settings, seconds: float) -> int:
        return int(np.clip(seconds / self.cost(size, settings), 1, 3))

    def fit(self, lesson: Lesson, settings: Settings) -> Any:
        return next(self._train(lesson, settings, [settings["max_iter"]]))

    def search(
        self, lesson: Lesson, quiz: Lesson, candidates: Sequence[Settings], **fit_params: Any
    ) -> Iterator[Answer]:
        runs: dict[str, list[int]] = {}
        for place in np.argsort([each["max_iter"] for each in candidates], kind="stable").tolist():
            runs.setdefault(repr(candidates[place] | {"max_iter": 0}), []).append(place)
        for places in runs.values():
            lengths = [candidates[place]["max_iter"] for place in places]
            models = self._train(lesson, candidates[places[0]], lengths)
            losses: list[float] = []
            for place, length in zip(places, lengths, strict=True):
                stale = len(losses) - 1 - np.argmin(losses or [0]) >= _PATIENCE
                if not (stale and length > 8):
                    model = next(models)
                    answers = (model.predict_proba if lesson.n_classes else model.predict)(quiz.X)
                    losses.append(_loss(model, answers, quiz))
                yield place, answers, partial(copy.copy, model)

    def _train(self, lesson: Lesson, settings: Settings, lengths: list[int]) -> Iterator[Any]:
        """The averaged network after each of these numbers of epochs."""
        mean, X, y = RunningMean(configure(self.build(lesson), settings), lesson), *lesson[:2]
        rng = np.random.default_rng(lesson.seed)
        stages = int(np.clip(len(y) // (_BATCHES_PER_STAGE * mean.batch), 1, 8))
        for epoch in range(max(lengths)):
            for rows in np.array_split(rng.permutation(len(y)), stages):
                mean.learn(X[rows], y[rows])
            for _ in range(lengths.count(epoch + 1)):
                yield mean.model()


class RunningMean:
    """Trains a network stage by stage, on targets like the lesson's, and averages its weights."""

    def __init__(self, model: Any, lesson: Lesson) -> None:
        self._model, y = model, lesson.y
        self._units = (0.0, 1.0) if lesson.n_classes else (float(y.mean()), float(y.std() or 1))
        self._classes = {"classes": np.unique(y)} if lesson.n_classes else {}
        self.batch = 200 if model.batch_size == "auto" else model.batch_size
        self._mean: list[Any] = []
        self._stage, model.shuffle = 0, False

    def learn(self, X: Any, y: Any) -> None:
        model, (offset, scale) = self._model, self._units
        y = y if self._classes else ((y - offset) / scale).astype(X.dtype)
        model.batch_size = min(self.batch, len(y))
        model.partial_fit(X, y, **self._classes)
        latest = [*model.coefs_, *model.intercepts_]
        pull = (_RECENCY + 1) / (self._stage + _RECENCY + 1)
        pairs = zip(self._mean or latest, latest, strict=True)
        self._mean, self._stage = [old + pull * (new - old) for old, new in pairs], self._stage + 1

    def model(self) -> Any:
        return _with_weights(self._model, self._mean, *self._units)


def _with_weights(trained: Any, weights: list[Any], offset: float, scale: float) -> Any:
    """A copy that has these coefficients and then intercepts, and answers in the target's units."""
    model, layers = copy.copy(trained), len(trained.coefs_)
    dtype = np.float32 if hasattr(model, "classes_") else np.float64
    weights = [each.astype(dtype) for each in weights]
    model.coefs_, model.intercepts_ = weights[:layers], weights[layers:]
    model.coefs_[-1] *= scale
    model.intercepts_[-1] = model.intercepts_[-1] * scale + offset
    vars(model).pop("_optimiser_state", None)
    return model


def _loss(model: Any, answers: Any, quiz: Lesson) -> float:
    if not quiz.n_classes:
        return float(np.mean((answers - quiz.y) ** 2))
    chances = (answers * (quiz.y[:, None] == model.classes_)).sum(axis=1)
    return float(-np.log(chances + 1e-4).mean())
