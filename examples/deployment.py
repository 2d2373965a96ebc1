"""Score rows in onnxruntime, with no eigenlens. This needs `pip install onnxruntime`."""

import tempfile

import numpy as np
import onnxruntime

from eigenlens import PCA


def main(rows=10_000):
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, 3)) @ random.normal(size=(3, 20)) + random.normal(size=(rows, 20))
    X[:, 0] += 1.7e9  # a timestamp
    pca = PCA(3, scale="std", whiten=True).fit(X)
    with tempfile.TemporaryDirectory() as folder:
        pca.to_onnx(f"{folder}/pca.onnx")
        (scores,) = onnxruntime.InferenceSession(f"{folder}/pca.onnx").run(["scores"], {"X": X})
    difference = np.abs(scores - pca.transform(X)).max()
    print(f"onnxruntime and transform differ by at most {difference:.0e}")
    return difference


if __name__ == "__main__":
    main()
