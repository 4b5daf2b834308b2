"""Turn a column of free text into numbers."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from ensemble.data.columns import UNSPACED

MOST_TERMS = 20_000
N_TOPICS = 40
# Beside standardised numbers, a text's topics together vary as this many columns do.
TOPIC_VARIANCE = 8.0

# Hashing keeps no vocabulary, of which every word would be an entry in the saved file.
_COUNTER = HashingVectorizer(
    token_pattern=rf"[{UNSPACED}]|[^\W{UNSPACED}]+",
    ngram_range=(1, 2),
    alternate_sign=False,
    norm=None,
)


class TextFeatures(BaseEstimator):
    """TF-IDF of words and pairs of words: sparse, or `dense` as its leading topics."""

    def __init__(self, dense: bool = True) -> None:
        self.dense = dense

    def fit(self, texts: Any) -> Self:
        """Keep the commonest terms that occur in two texts, and find their topics."""
        counts = _COUNTER.transform(texts)
        terms, n_texts = np.unique(counts.indices, return_counts=True)
        # One term is kept regardless, so that a column of one-off words has a width.
        terms, n_texts = np.append(terms, 0), np.append(n_texts, 1)
        most = np.clip((n_texts > 1).sum(), 1, MOST_TERMS)
        common = np.argsort(-n_texts, kind="stable")[:most]
        self.terms_ = terms[common]
        self.idf_ = 1 + np.log((1 + len(texts)) / (1 + n_texts[common]))
        if self.dense:
            weighted = self._weighted(counts)
            n_topics = min(N_TOPICS, *weighted.shape)
            topics = randomized_svd(weighted, n_topics, n_iter=3, random_state=0)[2].T
            variance = (weighted @ topics).var(axis=0).sum()
            scale = np.sqrt(TOPIC_VARIANCE / variance) if variance > 1e-12 else 1.0
            self.topics_ = (topics * scale).astype(np.float32)
        return self

    def transform(self, texts: Any) -> Any:
        """Return the features, shaped (text, feature)."""
        weighted = self._weighted(_COUNTER.transform(texts))
        return weighted @ self.topics_ if self.dense else weighted

    def _weighted(self, counts: Any) -> Any:
        kept = counts[:, self.terms_]
        kept.data = 1 + np.log(kept.data)
        return normalize(kept @ sparse.diags_array(self.idf_))
