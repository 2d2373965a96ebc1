"""Reduce 5,000 pictures of 100 × 100 pixels to 1,000 components, beside scikit-learn.

They are cut at random from the two photographs that come with scikit-learn.
"""

import time

import numpy as np
from sklearn import datasets, decomposition

import eigenlens


def cuttings(count, side):
    photos = [
        photo.mean(axis=2).round().astype("u1") for photo in datasets.load_sample_images().images
    ]
    corners = np.random.default_rng(0).integers(np.subtract(photos[0].shape, side), size=(count, 2))
    return np.array(
        [photos[at % 2][y : y + side, x : x + side] for at, (y, x) in enumerate(corners)]
    )


def main(count=5000, side=100, k=1000):
    X = cuttings(count, side).reshape(count, -1)
    centred = X - X.mean(axis=0)
    exact = np.linalg.eigvalsh(centred @ centred.T)[::-1][:k] / (count - 1)
    contenders = {
        "eigenlens": eigenlens.PCA(k),
        "scikit-learn, its default": decomposition.PCA(k, random_state=0),
        "scikit-learn, full": decomposition.PCA(k, svd_solver="full"),
    }
    errors = {}
    for name, pca in contenders.items():
        start = time.perf_counter()
        pca.fit_transform(X)
        seconds = time.perf_counter() - start
        errors[name] = np.abs(pca.explained_variance_ / exact - 1).max()
        ratio = pca.explained_variance_ratio_.sum()
        print(f"{name:26}{seconds:7.1f} s   explains {ratio:.2%}   worst error {errors[name]:.0e}")
    return errors


if __name__ == "__main__":
    main()
