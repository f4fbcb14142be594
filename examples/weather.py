"""Decide whether to play, by ID3 and by C4.5, on Quinlan's fourteen days of weather.

python examples/weather.py weather.csv
"""

import sys

import polars as pl

from briskfit.tree import C45Classifier, ID3Classifier, export_text, gain_ratio, information_gain


def main(path):
    table = pl.read_csv(path)
    X, y = table.drop("play"), table["play"]
    for column in X:
        gain, ratio = information_gain(column, y), gain_ratio(column, y)
        print(f"{column.name}: gain {gain:.3f}, gain ratio {ratio:.3f}")
    for tree in (ID3Classifier(), C45Classifier()):
        print(f"\n{tree}\n{export_text(tree.fit(X, y))}")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(*sys.argv[1:])
