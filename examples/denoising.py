"""Remove noise from Fashion-MNIST. The fit sees only noisy pictures, and chooses k itself."""

import numpy as np
from matplotlib.figure import Figure

from benchmarks.data import fashion
from eigenlens import PCA


def denoised(clean, noise):
    noisy = clean + np.random.default_rng(0).normal(0, noise, clean.shape)
    pca = PCA("gavish-donoho").fit(noisy)
    return noisy, pca.inverse_transform(pca.transform(noisy)), pca.n_components_


def main(pictures, white=255, figure=None):
    clean, gains = pictures.reshape(len(pictures), -1).astype(float), []
    for noise in white * np.array([0.1, 0.2, 0.4]):
        noisy, rebuilt, k = denoised(clean, noise)
        before, after = (
            10 * np.log10(white**2 / np.mean((X - clean) ** 2)) for X in (noisy, rebuilt)
        )
        gains.append(after - before)
        print(f"noise {noise:5.1f}: k = {k:3}, PSNR from {before:.1f} to {after:.1f} dB")
    if figure is not None:
        axes = Figure((7, 2.3), layout="constrained").subplots(3)
        lines = {"clean": clean, "noisy": noisy, f"k = {k}": rebuilt}
        for ax, (name, rows) in zip(axes, lines.items(), strict=True):
            ax.imshow(np.hstack(rows[:9].reshape(pictures[:9].shape)), "gray", vmin=0, vmax=white)
            ax.set(xticks=[], yticks=[], ylabel=name)
        axes[0].figure.savefig(figure, dpi=110)
    return gains


if __name__ == "__main__":
    main(fashion("u1").reshape(-1, 28, 28), figure="docs/figures/denoising.png")
