"""Sort Usenet posts into 20 groups with TF-IDF and multinomial naive Bayes.

python examples/newsgroups.py 20newsgroups-train.jsonl.gz 20newsgroups-test.jsonl.gz
"""

import sys

import polars as pl

from briskfit.feature_extraction.text import TfidfVectorizer
from briskfit.model_selection import train_test_split
from briskfit.naive_bayes import MultinomialNB
from briskfit.pipeline import make_pipeline


def accuracy(model, train, test):
    return model.fit(train["text"], train["label"]).score(test["text"], test["label"])


def main(train_path, test_path):
    train, test = pl.read_ndjson(train_path), pl.read_ndjson(test_path)
    model = make_pipeline(TfidfVectorizer(), MultinomialNB(alpha=1))
    by_date = accuracy(model, train, test)
    at_random = accuracy(model, *train_test_split(pl.concat([train, test]), random_state=0))
    print(f"Accuracy: {by_date:.3f} on later posts, {at_random:.3f} on a random quarter")
    for group, ranked in model[-1].top_features(6, model[0].get_feature_names_out()).items():
        print(f"{group:26}", *(word for word, _ in ranked))
    return by_date, at_random


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
