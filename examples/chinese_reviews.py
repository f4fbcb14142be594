"""Tell good reviews from bad in Chinese, with no word segmenter.

python examples/chinese_reviews.py waimai_10k.csv
"""

import sys

import numpy as np
import polars as pl

from briskfit.feature_extraction.text import TfidfVectorizer
from briskfit.linear_model import LogisticRegression
from briskfit.model_selection import cross_val_score, train_test_split
from briskfit.pipeline import make_pipeline


def main(path):
    table = pl.read_csv(path)
    model = make_pipeline(TfidfVectorizer(), LogisticRegression())
    splits = [train_test_split(np.arange(len(table)), random_state=seed) for seed in range(5)]
    scores = cross_val_score(model, table["review"], table["label"], cv=splits)
    print(f"Accuracy: {scores.mean():.3f} ± {scores.std():.3f}")
    return scores.mean()


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(*sys.argv[1:])
