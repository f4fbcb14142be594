"""Shape a table's features as each kind of learner needs them."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from briskfit._core.estimator import Storable, expect, expect_array
from briskfit.tables._converters import PERIODS, one_hot

#: A column's name, and which part of it a feature is.
Key = tuple[str, str]
Span = tuple[int, float, float]

_MOST_DEVIATIONS = 10.0  # one wild cell must not swamp a row's other features
_MOST_ROWS = 20_000  # to take quantiles from
_BINS = 10
_MOST_RAMPS = 180  # in all


class Features(NamedTuple):
    """What all forms are made from."""

    #: NaN where missing.
    numbers: NDArray[Any]
    #: By column, and -1 where missing.
    codes: dict[str, NDArray[Any]]
    terms: dict[str, Any]

    def head(self, count: int) -> "Features":
        if count >= len(self.numbers):
            return self
        codes = {name: each[:count] for name, each in self.codes.items()}
        terms = {name: each[:count] for name, each in self.terms.items()}
        return Features(self.numbers[:count], codes, terms)


class Scales(Storable):
    """How the numbers were spread in training. Each method also takes only the first few."""

    def __init__(self, keys: list[Key], numbers: NDArray[Any]) -> None:
        self.keys = keys
        absent = np.isnan(numbers)
        self.gaps = absent.any(axis=0)
        counts = np.maximum(len(numbers) - absent.sum(axis=0), 1)
        reach = np.fmax(np.fmax.reduce(np.abs(numbers), axis=0), 1e-300)  # squares can overflow
        shrunk = np.where(absent, 0, numbers / reach)
        means = shrunk.sum(axis=0) / counts
        shrunk -= means
        shrunk[absent] = 0
        deviations = np.sqrt(np.einsum("ij,ij->j", shrunk, shrunk) / counts) * reach
        self.means, self.deviations = means * reach, np.where(deviations > 0, deviations, 1.0)
        ordered = np.sort(numbers[:: 1 + len(numbers) // _MOST_ROWS], axis=0)
        last = np.maximum((~np.isnan(ordered)).sum(axis=0) - 1, 0)
        places = np.outer(np.linspace(0, 1, _BINS + 1), last).round().astype(int)
        self.edges = np.nan_to_num(np.take_along_axis(ordered, places, axis=0).T)
        #: For each ramp, its number's place and its two ends.
        self.spans: list[Span] = []

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if "spans" not in state:  # format 1 implies them
            width = len(self.keys)
            stride = next((n for n in (1, 2, 5) if _BINS // n * width <= 160), 0)
            self.spans = self._spans(range(width), stride) if stride else []

    def choose_ramps(self, places: list[int]) -> None:
        """Give ramps to these numbers, from the first, and coarser ones if there are many."""
        fine = self._spans(places, 1)
        self.spans = fine if len(fine) <= _MOST_RAMPS else self._spans(places, 2)[:_MOST_RAMPS]

    def standardised(self, numbers: NDArray[Any]) -> list[NDArray[Any]]:
        """The numbers in deviations, which of them are missing, and waves for those that cycle."""
        width = numbers.shape[1]
        scaled = (numbers - self.means[:width]) / self.deviations[:width]
        np.clip(scaled, -_MOST_DEVIATIONS, _MOST_DEVIATIONS, out=scaled)
        absent = np.isnan(scaled)
        scaled[absent] = 0
        waves = [
            np.nan_to_num(wave((2 * np.pi / PERIODS[part] * values).astype("f4")))[:, None]
            for (_, part), values in zip(self.keys, numbers.T, strict=False)
            if part in PERIODS
            for wave in (np.sin, np.cos)
        ]
        return [scaled, absent[:, self.gaps[:width]], *waves]

    def standardised_keys(self, width: int) -> Iterator[Key]:
        keys = self.keys[:width]
        yield from keys
        for (name, part), gaps in zip(keys, self.gaps, strict=False):
            if gaps:
                yield name, f"{part} missing".strip()
        for name, part in filter(lambda key: key[1] in PERIODS, keys):
            yield from ((name, f"{part} {wave}") for wave in ("sine", "cosine"))

    def binned(self, numbers: NDArray[Any]) -> list[Any]:
        """A feature for each span between two deciles of each number."""
        known, width = ~np.isnan(numbers), numbers.shape[1]
        places = np.tile(_BINS * np.arange(width, dtype=np.int32), (len(numbers), 1))
        for edges in self.edges[:width, 1:-1].T:
            places += numbers > edges
        starts = np.r_[0, known.sum(axis=1).cumsum()].astype(np.int32)
        cells = np.ones(starts[-1]), places[known], starts
        return [sp.csr_array(cells, shape=(len(numbers), _BINS * width))]

    def binned_keys(self, width: int) -> Iterator[Key]:
        for name, part in self.keys[:width]:
            yield from ((name, f"{part} bin {n + 1}".strip()) for n in range(_BINS))

    def ramps(self, numbers: NDArray[Any]) -> list[NDArray[Any]]:
        """Features that each rise from -1/2 to 1/2 between two quantiles of one number."""
        ramps = np.empty((len(self.spans), len(numbers)), np.float32)
        for ramp, (place, low, high) in zip(ramps, self.spans, strict=True):
            ramp[:] = np.clip((numbers[:, place] - low) / (high - low), 0, 1) - 0.5
            if self.gaps[place] or np.isnan(ramp.sum()):
                ramp[np.isnan(ramp)] = 0
        return [ramps.T]

    def ramp_keys(self) -> Iterator[Key]:
        for place, low, _ in self.spans:
            name, part = self.keys[place]
            yield name, f"{part} above {low:.6g}".strip()

    def _spans(self, places: Iterable[int], stride: int) -> list[Span]:
        cuts = ((place, np.unique(self.edges[place, ::stride]).tolist()) for place in places)
        return [(place, *span) for place, ends in cuts if len(ends) > 2 for span in pairwise(ends)]

    def _check_state(self) -> None:
        width = len(self.keys)
        expect_array("gaps", self.gaps, np.bool_, width)
        expect_array("means", self.means, np.floating, width)
        expect_array("deviations", self.deviations, np.floating, width)
        expect_array("edges", self.edges, np.floating, width, _BINS + 1)
        expect(all(0 <= n < width and low < high for n, low, high in self.spans), "a bad ramp")


def dense(blocks: list[Any], dtype: Any) -> NDArray[Any]:
    blocks = [block.astype(dtype).toarray() if sp.issparse(block) else block for block in blocks]
    matrix = np.empty((len(blocks[0]), sum(block.shape[1] for block in blocks)), dtype)
    return np.concatenate(blocks, axis=1, out=matrix)


def relevance(scaled: NDArray[Any], y: NDArray[Any], classes: bool) -> NDArray[Any]:
    """A weight for each feature: its spread between classes over its spread within them.

    Numbers are cut into classes by their deciles. No feature's weight is quite 0.
    """
    y = y if classes else np.searchsorted(np.quantile(y, np.arange(1, _BINS) / _BINS), y)
    _, codes, counts = np.unique(y, return_inverse=True, return_counts=True)
    scaled = scaled - scaled.mean(axis=0)
    between = ((one_hot(codes, len(counts)).T @ scaled) ** 2 / counts[:, None]).sum(axis=0)
    total = np.maximum((scaled**2).sum(axis=0), 1e-12)
    within = (1 - between / total) * (len(y) - 1) / max(len(y) - len(counts), 1)
    ratios = np.maximum(1 / np.maximum(within, 1e-3) - 1, 0)
    return np.sqrt(ratios + 0.2 * np.median(ratios) + 1e-3)
