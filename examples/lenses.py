"""Prescribe contact lenses. ID3 fits every row, and C4.5 stops at what the rows can support.

python examples/lenses.py lenses.txt lenses.png
"""

import sys

import matplotlib.pyplot as plt
import polars as pl

from briskfit.tree import C45Classifier, ID3Classifier, export_text, plot_tree

COLUMNS = ["age", "prescription", "astigmatic", "tear rate", "lenses"]


def main(path, picture="lenses.png"):
    table = pl.read_csv(path, separator="\t", has_header=False, new_columns=COLUMNS)
    X, y = table.drop("lenses"), table["lenses"]
    trees = [ID3Classifier().fit(X, y), C45Classifier().fit(X, y)]
    figure, panels = plt.subplots(1, 2, figsize=(16, 8), width_ratios=[2, 1])
    for tree, panel in zip(trees, panels, strict=True):
        print(f"{tree}\n{export_text(tree)}")
        plot_tree(tree, filled=True, rounded=True, ax=panel)
        panel.set_title(type(tree).__name__)
    figure.savefig(picture, bbox_inches="tight")
    plt.close(figure)
    return trees


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(*sys.argv[1:])
