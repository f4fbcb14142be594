"""Race the kinds of learner on the same folds, and write the recipe of what wins."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from briskfit._core.kernel import Array
from briskfit._core.threads import run
from briskfit.auto._blend import Blend
from briskfit.auto._budget import Budget
from briskfit.auto._entrants import Entrant, enter
from briskfit.auto._exam import Exam
from briskfit.auto._findings import Trial
from briskfit.auto._material import Material, encoding_cost
from briskfit.auto._metrics import METRICS, find_metric
from briskfit.auto._options import TrainOptions
from briskfit.auto._pooling import Pool, baseline_of, pooled, row_losses
from briskfit.auto._problem import Problem
from briskfit.auto._recipe import Ingredient, Recipe
from briskfit.auto._splits import Split, splits
from briskfit.model_selection._progress import progress_bar
from briskfit.tables._problems import counted

_FOLDS = 5
_ENOUGH_ROWS, _MOST_ROWS = 2_500, 15_000  # to rank candidates by
_ENOUGH_RARE_ROWS = 200  # outside the commonest class
_MOST_CELLS = 10_000_000  # of one candidate's probabilities
_FEWEST_TO_DROP_BY = 600  # tested rows
_SEARCH = 0.95  # the comparison's share of the effort
_CHEAP = 0.1  # families with a smaller share go first, and show the machine's pace
_TEXT_SHARE = 0.3  # of a linear model, on sparse features
_HOPELESS, _SURE = 1.1, 2.5  # times the best loss, and standard errors above it
# The share of the loss that a member of a blend must save: in any case, and for what it costs.
_LEAST_GAIN, _GAIN_PER_EFFORT, _GAIN_PER_BYTE = 0.001, 0.01, 1e-9
_LEAST_WEIGHT = 0.05
_BALANCED = ("balanced accuracy", "F1")


@dataclass
class Choice:
    recipe: Recipe
    metric: str
    #: The best first.
    trials: list[Trial]
    #: The recipe as it was fitted in the comparison's fold, if it had only one, and its rows.
    fitted: tuple[Blend, int] | None


def choose(
    problem: Problem, options: TrainOptions, budget: Budget, effort: float, until: float
) -> Choice:
    """Spend about ``effort`` nominal seconds, and end by the share ``until`` of the budget."""
    race = _Race(problem, options, budget, effort, until)
    with progress_bar(len(race.folds) * len(race.entrants), wanted=True) as advance:
        for fold in race.folds:
            if not race.run_fold(fold, advance):
                break
    return race.result()


class _Race:
    def __init__(
        self, problem: Problem, options: TrainOptions, budget: Budget, effort: float, until: float
    ) -> None:
        self.problem, self.options, self.budget = problem, options, budget
        self.effort, self.until = effort, until
        usual = "log loss" if problem.labels else "RMSE"
        self.metric = find_metric(options.metric or usual, bool(problem.labels))
        self.entrants = enter(options.models, options.grid, problem.n_classes)
        if self.metric.name == "MAE":
            for each in self.entrants:
                if each.family.key.endswith("boosting"):
                    each.given.setdefault("loss", ["absolute_error"])
        self.baseline = baseline_of(problem.y, problem.n_classes)
        self.folds = self._plan_folds()
        #: The answers to the quizzes so far.
        self.y = problem.y[:0]

    @property
    def running(self) -> list[Entrant]:
        return [each for each in self.entrants if not each.out]

    def _plan_folds(self) -> list[Split]:
        """Only as many folds, and as many rows in them, as it takes to tell candidates apart."""
        problem, rows = self.problem, len(self.problem)
        rare = 1 - self.baseline.max() if problem.labels else 1
        enough = max(_ENOUGH_ROWS, _ENOUGH_RARE_ROWS / rare, 10 * problem.n_classes)
        count = _FOLDS if self.options.grid else max(_FOLDS, min(round(rows / enough / 2), 10))
        wanted = count if self.options.grid else math.ceil(enough * count / rows)
        folds = splits(problem, count, self.options.seed)
        affordable = 0.25 * self.effort / encoding_cost(problem)
        folds = folds[: min(wanted, _FOLDS, _FOLDS if self.options.grid else int(affordable) or 1)]
        most = int(
            min(max(_MOST_ROWS, enough), _MOST_CELLS / len(folds) / (problem.n_classes or 1))
        )
        most_training = max(int(rows * affordable), 1_000)
        return [(training[:most_training], test[:most]) for training, test in folds]

    def run_fold(self, fold: Split, advance: Callable[[int], None]) -> bool:
        """Put every entrant that is still running through a fold, unless the time is up."""
        training, test = map(self.problem.take, fold)
        encoding, first = encoding_cost(training), not len(self.y)
        if not first and self.budget.allows(encoding + self._cost(self.running), self.until) < 1:
            return False
        forms = {each.family.form for each in self.running}
        with self.budget.measuring(encoding):
            self.material = Material(
                training, forms, self.options.select_features, self.options.seed
            )
            features = self.material.encoder.extract(test.X)
        advance(len(self.entrants) - len(self.running))

        exam = Exam(self.material, features, test.y, self.baseline, len(self.running) == 1)

        def sit(entrant: Entrant) -> None:
            start = self.budget.elapsed
            exam.put_to(entrant)
            entrant.seconds += self.budget.elapsed - start
            advance(1)

        cheap = [each for each in self.running if first and self._share(each) < _CHEAP]
        for wave in (cheap, [each for each in self.running if each not in cheap]):
            wave = self._plan(wave) if first else wave
            with self.budget.measuring(self._cost(wave)):
                wave = sorted(wave, key=lambda each: -each.cost)
                if self.options.scheduler is None:
                    run(sit, wave)
                else:
                    exam.send(self.options.scheduler, wave, keep_models=len(self.folds) == 1)
                    advance(len(wave))
        self.y = np.concatenate([self.y, test.y])
        self._rank()
        return True

    @staticmethod
    def _cost(entrants: list[Entrant]) -> float:
        return sum(each.cost for each in entrants)

    def _share(self, entrant: Entrant) -> float:
        words = any(self.problem.kinds[name] == "text" for name in self.material.features.terms)
        return _TEXT_SHARE if words and entrant.family.key == "linear" else entrant.family.share

    def _plan(self, wave: list[Entrant]) -> list[Entrant]:
        """Give each its share of the effort or, if the clock forbids that, of the time left."""
        shares = max(sum(each.family.share for each in self.entrants), 0.1)
        seconds = _SEARCH * self.effort / len(self.folds) ** 0.7 / shares
        for _ in range(2):
            for each in wave:
                needed = bool(self.options.models or each.given) or each.family.key == "knn"
                extra = 10 if self.options.grid.keys() and each.given else 1
                each.plan(self.material, seconds * self._share(each) * extra, needed)
            wave = [each for each in wave if not each.out]
            if not wave or (allowed := self.budget.allows(self._cost(wave), self.until)) == 1:
                break
            seconds *= allowed
        return wave

    def _score(self, total: Array, balance: float = 0.0) -> tuple[float, float]:
        """A key by which the best comes first: the metric, and then the loss."""
        predictions = pooled(total, self.baseline, balance)
        score = self.metric(self.y, predictions, self.problem.positive)
        if self.metric.name in ("log loss", "RMSE"):
            return score, score
        loss = float(row_losses(total, self.y, self.baseline).mean())
        return np.nan_to_num(-self.metric.sign * score), loss

    def _rank(self) -> None:
        """Find each entrant's best candidate, and drop entrants that cannot win or help."""
        running = self.running

        def judge(each: Entrant) -> Array:
            places = range(len(each.candidates))
            each.best = min(places, key=lambda place: self._score(each.opinion(place)))
            best = each.opinion(each.best)
            each.weight = max(Pool([best], self.y, self.baseline).weigh([0])[0][0], _LEAST_WEIGHT)
            each.score = -self.metric.sign * self._score(each.weight * best)[0]
            return row_losses(each.weight * best, self.y, self.baseline)

        losses = [judge(each) for each in running]
        last = len(running[0].opinions) == len(self.folds)
        if last or self.options.models or len(self.y) < _FEWEST_TO_DROP_BY:
            return
        least = min(losses, key=np.mean)
        weights = self._pool(running).weigh(range(len(running)))[0]
        for each, own, weight in zip(running, losses, weights, strict=True):
            surely = (own - least).mean() > _SURE * (own - least).std() / len(own) ** 0.5
            if surely and own.mean() > _HOPELESS * least.mean() and weight < _LEAST_WEIGHT:
                each.out = (
                    "" if each.given else f"dropped after {counted(len(each.opinions), 'fold')}"
                )

    def _pool(self, entrants: list[Entrant]) -> Pool:
        return Pool([each.opinion(each.best) for each in entrants], self.y, self.baseline)

    def _ingredient(self, entrant: Entrant, weight: float) -> Ingredient:
        settings, given = entrant.candidates[entrant.best], frozenset(entrant.given)
        return Ingredient(entrant.family.key, settings, float(weight), entrant.size, given)

    def _price(self, entrant: Entrant) -> float:
        alone, rows = self._ingredient(entrant, 1), len(self.problem)
        stored = entrant.family.stored(entrant.size._replace(rows=rows), alone.settings_for(rows))
        effort = alone.cost(rows) / self.effort
        return _LEAST_GAIN + _GAIN_PER_EFFORT * effort + _GAIN_PER_BYTE * stored

    def _total(self, weights: dict[Entrant, float]) -> Array:
        return np.sum(
            [weight * each.opinion(each.best) for each, weight in weights.items()], axis=0
        )

    def _weights(self) -> dict[Entrant, float]:
        """The blend if it beats the best single learner, and else that one."""
        running = self.running
        chosen = self._pool(running).choose([self._price(each) for each in running])
        blend = {running[place]: weight for place, weight in chosen.items() if weight}
        options = [{each: each.weight} for each in running] + [blend] * (len(blend) > 1)
        weights = min(options, key=lambda each: self._score(self._total(each)))
        return dict(sorted(weights.items(), key=lambda pair: -pair[1]))

    def result(self) -> Choice:
        weights, options = self._weights(), self.options
        total = self._total(weights)
        balances = [0, 0.25, 0.5, 0.75, 1] if self.metric.name in _BALANCED else [0]
        balance = min(balances, key=lambda each: self._score(total, each))
        ingredients = [self._ingredient(*pair) for pair in weights.items()]
        for each in ingredients:
            seconds = 0.1 * self.effort * each.weight
            size = each.size._replace(rows=len(self.problem))
            each.copies = each.family.copies(size, each.settings, seconds)
        recipe = Recipe(ingredients, options.seed, options.select_features, float(balance))
        fitted = None
        if all(len(each.opinions) == 1 and each.models for each in weights):
            learners = [each.models[each.best]() for each in weights]
            fitted = (
                recipe.assemble(self.material, learners, self.baseline),
                ingredients[0].size.rows,
            )
        trials = self._trials(weights, -self.metric.sign * self._score(total, balance)[0])
        return Choice(recipe, self.metric.name, trials, fitted)

    def _trials(self, weights: dict[Entrant, float], score: float) -> list[Trial]:
        sign, trials = METRICS[self.metric.name].sign, []
        for each in self.entrants:
            sampled = each.size.rows < 0.95 * len(self.folds[0][0]) and bool(each.opinions)
            remark = ", ".join(filter(None, [each.out, f"on {each.size.rows:,} rows" * sampled]))
            settings = each.candidates[each.best] if each.opinions else {}
            share = float(weights.get(each, 0) / sum(weights.values()))
            trials.append(
                Trial(each.family.name, settings, each.score, each.seconds, share, remark)
            )
        nothing = np.zeros((len(self.y), *self.baseline.shape))
        trials.append(Trial("baseline", {}, -sign * self._score(nothing)[0], 0.0))
        if len(weights) > 1:
            trials.insert(0, Trial("blend", {}, score, sum(each.seconds for each in weights)))
        return sorted(trials, key=lambda t: math.inf if t.score is None else -sign * t.score)
