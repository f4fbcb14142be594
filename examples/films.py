"""Is a film with 18 fights and 90 kisses a romance or an action film? Ask its three neighbours."""

from briskfit.neighbors import KNeighborsClassifier

FILMS = [(3, 104), (2, 100), (1, 81), (101, 10), (99, 5), (98, 22)]  # (fights, kisses)
GENRES = ["romance"] * 3 + ["action"] * 3


def main(film=(18, 90)):
    model = KNeighborsClassifier(n_neighbors=3).fit(FILMS, GENRES)
    (distances,), (rows,) = model.kneighbors([film])
    for distance, row in zip(distances, rows, strict=True):
        print(f"{FILMS[row]}, {GENRES[row]}: {distance:.2f} away")
    genre = model.predict([film])[0]
    print(f"{film}: {genre}")
    return genre, distances


if __name__ == "__main__":
    main()
