"""Turn documents, in any script, into counts or TF-IDF weights."""

from briskfit._core.passthrough import from_peer
from briskfit.feature_extraction._count_vectorizer import CountVectorizer
from briskfit.feature_extraction._tfidf import TfidfTransformer, TfidfVectorizer

__all__ = ["CountVectorizer", "TfidfTransformer", "TfidfVectorizer"]
__getattr__ = from_peer(__name__)
