"""Run the suites, print their figures, and fail on a failure that is not listed."""

import argparse
import sys
from collections import Counter

from conformance.expected import REASONS, read_expected
from conformance.suites import outcomes, run, suites

COLUMNS = ["tests", "passed", *REASONS, "unlisted"]


def judge(suite, entries):
    """Count the suite's tests by outcome, and say where they depart from the list."""
    results, lenient = outcomes(suite)
    counts, remarks = Counter(tests=len(results)), []
    for test, failure in results.items():
        # Wording is no excuse for a test that also fails with any message accepted.
        excuses = [entry for entry in entries if entry.reason != "wording" or not lenient[test]]
        reasons = (entry.reason for entry in excuses if entry.covers(test))
        outcome = next(reasons, "unlisted") if failure else "passed"
        counts[outcome] += 1
        if outcome == "unlisted":
            cause = (lenient[test] or failure).splitlines()[0]
            remarks.append(f"Unlisted failure: {suite} {test}\n    {cause}")
    for entry in entries:
        covered = [failure for test, failure in results.items() if entry.covers(test)]
        if covered and not any(covered):
            remarks.append(f"Listed, but passed: {suite} {entry.pattern}")
    return counts, remarks


def print_row(name, cells):
    print(f"{name:46}" + "".join(f"{cells[column]:>9}" for column in COLUMNS), flush=True)


def main():
    parser = argparse.ArgumentParser(prog="python -m conformance")
    parser.add_argument("names", nargs="*", help="suites, or how their names begin; default: all")
    again = parser.add_mutually_exclusive_group()
    again.add_argument("--failed", action="store_true", help="rerun only the last run's failures")
    again.add_argument("--report", action="store_true", help="judge the last run again")
    options = parser.parse_args()
    starts = tuple(options.names or [""])
    chosen = {name: module for name, module in suites().items() if name.startswith(starts)}
    if not chosen:
        parser.error(f"no such suite; choose from {', '.join(suites())}")

    expected, total, remarks = read_expected(), Counter(), []
    print_row("suite", {column: column for column in COLUMNS})
    for suite, module in chosen.items():
        if not options.report:
            run(suite, module, options.failed)
        counts, found = judge(suite, expected.get(suite, []))
        print_row(suite, counts)
        total += counts
        remarks += found
    print_row("all", total)
    public = total["tests"] - total["private"]
    share = total["passed"] / max(public, 1)
    print(*remarks, sep="\n")
    print(f"{total['passed']} of {public} tests that use only the public API pass: {share:.1%}.")
    reworded = total["passed"] + total["wording"]
    print(f"With any wording of messages accepted, {reworded} do: {reworded / max(public, 1):.1%}.")
    return 1 if total["unlisted"] else 0


if __name__ == "__main__":
    sys.exit(main())
