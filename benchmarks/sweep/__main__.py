"""Time every estimator and function beside its twin in scikit-learn, and list the worst first.

A case is named ESTIMATOR/SIZE/INTERFACE/STEP. Arrays are timed at each size; the other interfaces
take turns at the sizes, unless --all is given. Run it on an otherwise idle machine.
"""

import argparse
import fnmatch
import os
import statistics
import sys
import warnings

os.environ.pop("OPENBLAS_CORETYPE", None)  # it can hold BLAS to an old kernel

from benchmarks.harness import settle
from benchmarks.page import duration
from benchmarks.sweep.first_fit import compile_seconds
from benchmarks.sweep.functions import Function, find_functions
from benchmarks.sweep.tables import INTERFACES, SIZES
from benchmarks.sweep.timing import best_time, calls
from benchmarks.sweep.twins import find_twins


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.sweep", description=__doc__)
    add = parser.add_argument
    add("patterns", nargs="*", default=["*"], help="estimators or packages, such as 'Ridge*'")
    add("--sizes", nargs="+", choices=SIZES, default=["tiny", "usual"])
    add("--interfaces", nargs="+", choices=INTERFACES, default=INTERFACES)
    add("--all", action="store_true", help="every interface at every size")
    add("--seed", type=int, default=0, help="for the data, and for the interfaces' turns")
    add("--seconds", type=float, default=0.004, help="least time per case and library")
    add("--worst", type=int, help="list only this many cases")
    add("--compile", action="store_true", help="time compiling instead, from an empty cache")
    return parser.parse_args()


def choose_inputs(twin, options) -> list[tuple[str, str]]:
    turn = options.seed + sum(twin.name.encode())
    return [
        (size, interface)
        for place, size in enumerate(options.sizes)
        for number, interface in enumerate(options.interfaces)
        if options.all or interface == "array" or (turn + number) % len(options.sizes) == place
    ]


def time_twin(twin, library: str, options) -> dict[str, float]:
    settle()
    steps = Function.calls if isinstance(twin, Function) else calls
    return {
        f"{twin.name}/{size}/{interface}/{step}": best_time(
            call, options.seconds, compiles=library == "briskfit"
        )
        for size, interface in choose_inputs(twin, options)
        for step, call in steps(twin, library, size, interface, options.seed)
    }


def report(ours: dict[str, float], theirs: dict[str, float], worst: int | None) -> None:
    ratios = {name: theirs[name] / ours[name] for name in ours}
    print(f"{'':<62}{'briskfit':>10}{'scikit-learn':>14}")
    for name in sorted(ratios, key=ratios.get)[:worst]:
        times = f"{duration(ours[name]):>10}{duration(theirs[name]):>14}"
        print(f"{name:<62}{times}{ratios[name]:>9.2f}×")
    for step in ("fit", "predict", "proba", "row", "call", ""):
        if found := [ratio for name, ratio in ratios.items() if name.endswith(step)]:
            median, slower = statistics.median(found), sum(ratio < 1 for ratio in found)
            print(f"{step or 'all'}: {len(found)} cases, median {median:.1f}×, {slower} below 1×")


def report_compiling(twins, options) -> None:
    for twin in twins:
        size, interface = options.sizes[-1], options.interfaces[0]
        if (seconds := compile_seconds(twin, size, interface)) is not None:
            print(f"{f'{twin.name}/{size}/{interface}':<62}{seconds:>6.1f} s", flush=True)


def main() -> None:
    options = parse_options()
    warnings.simplefilter("ignore")
    twins = [
        twin
        for twin in find_twins() + ([] if options.compile else find_functions())
        if any(fnmatch.filter([twin.name, twin.module], each) for each in options.patterns)
    ]
    if not twins:
        raise SystemExit("No estimator or package has such a name.")
    if options.compile:
        report_compiling(twins, options)
        return
    ours, theirs = {}, {}
    for twin in twins:
        print(twin.name, end=" ", file=sys.stderr, flush=True)
        ours |= time_twin(twin, "briskfit", options)
        theirs |= time_twin(twin, "sklearn", options)
    print(file=sys.stderr)
    report(ours, theirs, options.worst)


if __name__ == "__main__":
    main()
