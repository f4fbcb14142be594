"""Decide loan applications by ID3, as in Li Hang's Statistical Learning Methods.

python examples/loan.py loan.csv
"""

import sys

import polars as pl

from briskfit.tree import ID3Classifier, entropy, export_text, information_gain


def main(path):
    table = pl.read_csv(path)
    X, y = table[:, :-1], table[:, -1]
    print(f"Entropy: {entropy(y):.3f}")
    for name, gain in zip(X.columns, information_gain(X, y), strict=True):
        print(f"Gain of {name}: {gain:.3f}")
    print(export_text(ID3Classifier().fit(X, y)))


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    sys.stdout.reconfigure(errors="backslashreplace")  # for a console without Chinese
    main(*sys.argv[1:])
