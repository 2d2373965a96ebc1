"""How many of a sentence's ten nearest neighbours survive in k dimensions?

The sentences are those of Python's language reference, as `help` shows it. This needs
`pip install sentence-transformers`, which downloads the model once.
"""

import re
from pydoc_data.topics import topics

import numpy as np

from eigenlens import PCA

MODEL = "sentence-transformers/all-MiniLM-L6-v2"


def sentences():
    text = " ".join(" ".join(topics.values()).split())
    found = sorted({each for each in re.split(r"(?<=\.) (?=[A-Z])", text) if 40 < len(each) < 300})
    return np.random.default_rng(0).permutation(found).tolist()


def neighbours(queries, documents):
    """Return the nearest by Euclidean distance, which PCA keeps and which ranks as cosines do."""
    distances = np.square(documents).sum(axis=1) - 2 * queries @ documents.T
    return np.argsort(distances, axis=1)[:, :10]


def main(encoder, count=None):
    vectors = encoder.encode(sentences()[:count], normalize_embeddings=True)
    queries, documents = np.split(vectors, [len(vectors) // 10])
    true = neighbours(queries, documents)
    whole, recalls = PCA().fit(documents), {}  # the queries stay unseen
    print(f"{len(documents):,} sentences and {len(queries):,} queries")
    for k in (8, 16, 32, 64, 128, 256):
        if k <= whole.n_components_:
            pca = whole.truncate(k)
            found = neighbours(pca.transform(queries), pca.transform(documents))
            recalls[k] = (found[:, :, None] == true[:, None]).any(axis=2).mean()
            explained = pca.explained_variance_ratio_.sum()
            print(f"k = {k:3}: {explained:.0%} of the variance; recall at 10 is {recalls[k]:.0%}")
    return recalls


if __name__ == "__main__":
    from sentence_transformers import SentenceTransformer

    main(SentenceTransformer(MODEL))
