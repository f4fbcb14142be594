"""Tag parts of speech with a hidden Markov model, in any language of Universal Dependencies.

python examples/parts_of_speech.py en_ewt-ud-dev.conllu.gz en_ewt-ud-test.conllu.gz
"""

import gzip
import sys

from briskfit.hmm import HMMTagger


def read_sentences(path):
    """The (word, tag) pairs of each sentence of a gzipped CoNLL-U file."""
    with gzip.open(path, "rt", encoding="utf-8") as file:
        blocks = file.read().strip().split("\n\n")
    tables = ([line.split("\t") for line in block.split("\n")] for block in blocks)
    return [[(row[1], row[3]) for row in table if row[0].isdigit()] for table in tables]


def main(train_path, test_path):
    tagger, test = HMMTagger().fit(read_sentences(train_path)), read_sentences(test_path)
    print(*(f"{word}/{tag}" for word, tag in tagger.tag(word for word, _ in test[0])))
    accuracy = tagger.score(test)
    print(f"Accuracy: {accuracy:.3f}")
    return accuracy


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
