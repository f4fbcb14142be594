"""3-NN on 32 × 32 bitmaps of handwritten digits.

python examples/digit_bitmaps.py digits.zip
"""

import sys
import zipfile
from pathlib import PurePosixPath

import numpy as np

from briskfit.neighbors import KNeighborsClassifier


def read(archive, folder):
    """A row of 1,024 pixels for each file, and the digit that its name starts with."""
    names = sorted(n for n in archive.namelist() if n.startswith(folder) and n.endswith(".txt"))
    characters = np.array([list(b"".join(archive.read(name).split())) for name in names])
    return characters == ord("1"), np.array([int(PurePosixPath(name).name[0]) for name in names])


def main(path):
    with zipfile.ZipFile(path) as archive:
        X, y = read(archive, "trainingDigits")
        queries, truth = read(archive, "testDigits")
    errors = np.sum(KNeighborsClassifier(n_neighbors=3).fit(X, y).predict(queries) != truth)
    print(f"{errors} errors in {len(truth)} digits")
    return errors, len(truth)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(sys.argv[1])
