"""Set-of-words naive Bayes on six posts: why it needs smoothing, and why it works in logs."""

from fractions import Fraction

import numpy as np

from briskfit.feature_extraction.text import CountVectorizer
from briskfit.naive_bayes import MultinomialNB

POSTS = {
    "thanks for the lovely recipe": "polite",
    "your soup looks lovely": "polite",
    "thanks, the soup was great": "polite",
    "your recipe is garbage": "rude",
    "shut up, you idiot": "rude",
    "garbage soup from an idiot": "rude",
}


def main():
    vectorizer = CountVectorizer(binary=True)
    X = vectorizer.fit_transform(POSTS)
    new_post = vectorizer.transform(["thanks, lovely garbage recipe, great soup"])
    results = {}
    for alpha in 0, 1:
        model = MultinomialNB(alpha=alpha).fit(X, list(POSTS.values()))
        print(f"\nalpha = {alpha}: P(word | polite), P(word | rude)")
        fractions = {}
        for word, column in vectorizer.vocabulary_.items():
            shares = np.exp(model.feature_log_prob_[:, column])
            fractions[word] = [Fraction(share).limit_denominator(1000) for share in shares]
            print(f"  {word:8}", *(f"{fraction!s:>5}" for fraction in fractions[word]))
        joint = np.exp(model.predict_joint_log_proba(new_post))[0]
        print("P(new post, class):", joint)
        results[alpha] = fractions, joint
    long_post = model.predict_joint_log_proba(1000 * new_post)[0]
    print(f"\nThe post 1,000 times over: products {np.exp(long_post)}, but logs {long_post}")
    return results, model.predict_proba(1000 * new_post)[0]


if __name__ == "__main__":
    main()
