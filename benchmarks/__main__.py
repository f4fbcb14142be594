"""Time briskfit beside its peers. Run it on an otherwise idle machine."""

import argparse
import fnmatch
import importlib
import os
import pkgutil
import warnings

os.environ.pop("OPENBLAS_CORETYPE", None)  # it can hold BLAS to an old kernel
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # it would add to start-up times

from benchmarks import cases, page
from benchmarks.data import MissingDataError
from benchmarks.harness import CASES, OURS, run_race, speedup


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], help="case names, such as 'forest-*'")
    parser.add_argument("--list", action="store_true", help="name the cases and stop")
    parser.add_argument("--seed", type=int, default=0, help="for the generated data")
    parser.add_argument("--seconds", type=float, default=1.0, help="least time per contender")
    parser.add_argument("--skip", action="append", default=[], help="a peer to leave out")
    parser.add_argument("--write", action="store_true", help="update docs/performance.md")
    return parser.parse_args()


def run_case(case, options) -> None:
    race = case.build(options.seed)
    race.contenders = {n: work for n, work in race.contenders.items() if n not in options.skip}
    measures = run_race(race, options.seconds)
    for name, measure in measures.items():
        score = "" if measure.score is None else f"  {race.metric} {measure.score:.5g}"
        ratio = measure.seconds / measures[OURS].seconds
        time = page.duration(measure.seconds)
        print(f"  {name:<14}{time:>10}{ratio:>8.2f}×{measure.megabytes:>7.0f} MB{score}")
    if len(measures) > 1 and case.against not in options.skip:
        peer, ratio = speedup(case, measures)
        print(f"  {ratio:.2f}× {peer}" + (f", target {case.target:g}×" if case.target else ""))
        if options.write:
            page.update(case.name, page.table_row(case, race.metric, measures))


def main() -> None:
    options = parse_options()
    warnings.simplefilter("ignore")
    for module in pkgutil.iter_modules(cases.__path__):
        importlib.import_module(f"{cases.__name__}.{module.name}")
    chosen = [n for n in CASES if any(fnmatch.fnmatch(n, each) for each in options.patterns)]
    if options.patterns == ["*"] and not options.list:
        chosen = [name for name in chosen if not CASES[name].heavy]
    if not chosen:
        raise SystemExit("No case has such a name; --list shows them.")
    for name in chosen:
        print(f"{name}: {CASES[name].description}", flush=True)
        try:
            if not options.list:
                run_case(CASES[name], options)
        except (MissingDataError, ModuleNotFoundError) as error:
            print(f"  skipped: {error}")


if __name__ == "__main__":
    main()
