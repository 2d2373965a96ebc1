"""The findings of kernel PCA, whose components are described by what they correlate with."""

from typing import Any

import numpy as np

from eigenlens.diagnostics.drivers import contrast, drivers
from eigenlens.diagnostics.overview import largest
from eigenlens.model.kernel import kernel_step
from eigenlens.present.phrases import option
from eigenlens.present.view import View
from eigenlens.support.precision import Array
from eigenlens.support.text import figure, short

_TELLING = 0.5  # a correlation that says much about a component
_RADIUS = "distance from the centre"
_FLAT = 0.02  # of the variance; if the first component has less, each row is mostly its own


class KernelView(View):
    name = "Kernel principal component analysis (Schölkopf, Smola and Müller, 1998)"

    @property
    def subject(self) -> str:
        return f"Kernel PCA of {super().subject}"

    def warnings(self, count: int) -> list[str]:
        study = self.study
        if study.model.ratios[0] >= max(_FLAT, 1.2 / (study.found.rows - 1)):
            return []
        gamma = option(study, "gamma")
        return [
            "The kernel finds the rows all about equally unlike, so the components may mean "
            f"little. There may be no structure, or a lower {gamma} may show it."
        ]

    def component(self, at: int) -> list[str]:
        study, links, radial = self.study, self._links(at), self._radial[at]
        if self._is_radial(at):
            return [f"{'rises' if radial > 0 else 'falls'} with a row's {_RADIUS} ({radial:+.2f})"]
        if np.abs(links).max() >= _TELLING:
            return [contrast(drivers(links, study.ordered), study.captions, links)]
        best = int(largest(np.abs(links), 1)[0])
        nearest = f"{short(study.captions[best])} ({links[best]:+.2f})"
        return [f"follows no column closely; the nearest is {nearest}"]

    def axis(self, at: int) -> str | None:
        if self._is_radial(at):
            return f"{'high' if self._radial[at] > 0 else 'low'} {_RADIUS}"
        return None if np.abs(self._links(at)).max() >= _TELLING else ""

    def entries(self) -> dict[str, Any]:
        step, count = kernel_step(self.study.fitted), len(self.study.model.sdev)
        found = {"gamma": step.gamma, "radial_correlations": self._radial[:count]}
        if step.errors is None:
            return found
        return found | {"landmarks": len(step.coefficients), "landmark_error": step.errors[:count]}

    def remarks(self) -> list[str]:
        step = kernel_step(self.study.fitted)
        said = f"The kernel was Gaussian, exp(−γ‖x − y‖²) with γ = {figure(step.gamma)}"
        if step.errors is not None:
            said += (
                f", and was approximated from {len(step.coefficients):,} random observations by "
                "Nyström's method (Williams and Seeger, 2001)"
            )
        return [f"{said}.", "Variances and distances are those in feature space."]

    @property
    def _radial(self) -> Array:
        assert self.study.found.kernel is not None
        return self.study.found.kernel.radial

    def _links(self, at: int) -> Array:
        assert self.study.found.kernel is not None
        return self.study.found.kernel.correlations[at]

    def _is_radial(self, at: int) -> bool:
        return bool(abs(self._radial[at]) >= max(_TELLING, np.abs(self._links(at)).max()))
