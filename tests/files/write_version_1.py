"""How the files in version-1/ were written. It needs a release that writes format 1.

Each model has two components of `known()` plus 100. The files are a record: never write them again.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

HERE = Path(__file__).parent
sys.path.append(str(HERE.parent))

from oracle import M, known  # noqa: E402

from eigenlens import PCA, analyze  # noqa: E402

X = known() + 100
FRAME = pd.DataFrame(X, columns=[*"abc"])
NAMED = FRAME.set_axis([f"row{at}" for at in range(64)]).rename_axis("name")


def write(out: Path, scratch: Path) -> None:
    def analysed(name, frame, saving, **options):
        frame.to_csv(scratch / "t.csv", **saving)
        analyze(scratch / "t.csv", k=2, scale="none", model=out / f"{name}.pca", **options)

    analysed("limits", NAMED, {})
    analysed("constant", NAMED.assign(fixed=2.5)[["a", "fixed", "b", "c"]], {})
    analysed("transposed", NAMED.T.rename_axis("measure"), {}, transpose=True)
    analysed("no-header", FRAME, {"header": False, "index": False})
    outliers = pd.DataFrame(100 + np.array([[40, 0, 90], [0, 50, -70]]) @ M, columns=[*"abc"])
    analysed("robust", pd.concat([FRAME, outliers]), {"index": False}, robust=True)

    (scratch / "pictures").mkdir()
    for at, row in enumerate(X):
        pixels = np.array([row, [50, 50, 50]], "u1")
        Image.fromarray(pixels).save(scratch / "pictures" / f"{at:02}.png")
    analyze(scratch / "pictures", k=2, model=out / "picture.pca")

    PCA(2, scale=[1, 2, 4]).fit(FRAME * [1, 2, 4]).save(out / "divisors.pca")
    PCA(2, whiten=True).fit(FRAME).save(out / "whitened.pca")
    PCA(2, whiten="zca").fit(FRAME).save(out / "zca.pca")


if __name__ == "__main__":
    (HERE / "version-1").mkdir()
    with tempfile.TemporaryDirectory() as folder:
        write(HERE / "version-1", Path(folder))
