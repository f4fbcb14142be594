"""k-means on irises and on 8 × 8 digits: choose k, show the centres, compare with the labels."""

import matplotlib.pyplot as plt

from briskfit.cluster import KMeans, choose_k
from briskfit.datasets import load_digits, load_iris
from briskfit.metrics import adjusted_rand_score
from briskfit.metrics.cluster import contingency_matrix


def study(name, X, y, ks):
    choice = choose_k(X, ks, random_state=0)
    print(f"{name}\n k    inertia  silhouette  Calinski-Harabasz")
    for scores in zip(*choice[1:], strict=True):
        print("{:2} {:10.1f} {:11.3f} {:18.1f}".format(*scores))
    model = KMeans(len(set(y)), n_init=10, random_state=0).fit(X)
    agreement = adjusted_rand_score(y, model.labels_)
    print(f"The silhouette suggests {choice.k} clusters; there are {model.n_clusters} classes.")
    print(f"Classes (rows) against clusters, adjusted Rand index {agreement:.2f}:")
    print(contingency_matrix(y, model.labels_), end="\n\n")
    return model, agreement


def main():
    irises = study("Irises", *load_iris(return_X_y=True), range(2, 7))
    print(f"The irises' centres, in cm:\n{irises[0].cluster_centers_.round(2)}\n")
    digits = study("Digits", *load_digits(return_X_y=True), range(6, 15))
    _, panels = plt.subplots(2, 5, layout="constrained")
    for panel, centre in zip(panels.flat, digits[0].cluster_centers_, strict=True):
        panel.imshow(centre.reshape(8, 8), cmap="gray_r")
        panel.set_axis_off()
    return irises, digits


if __name__ == "__main__":
    main()
    plt.show()
