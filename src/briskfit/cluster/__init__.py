"""k-means clustering, exact at any offset."""

from briskfit._core.passthrough import from_peer
from briskfit.cluster._choose_k import KChoice, choose_k
from briskfit.cluster._k_means import KMeans, k_means
from briskfit.cluster._mini_batch import MiniBatchKMeans
from briskfit.cluster._seeding import kmeans_plusplus

__all__ = ["KChoice", "KMeans", "MiniBatchKMeans", "choose_k", "k_means", "kmeans_plusplus"]
__getattr__ = from_peer(__name__)
