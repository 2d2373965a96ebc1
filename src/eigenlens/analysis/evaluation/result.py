"""The outcome of `evaluate`, and its verdict."""

from typing import Any

import numpy as np

from eigenlens.present.summary import wrapped
from eigenlens.support.messages import Decision, uses_flags
from eigenlens.support.precision import Array
from eigenlens.support.text import counted, size_of


class Evaluation:
    """What `evaluate` found.

    `results` has the model on the raw features, the tuned model on them, then each k.
    `recommended_k` is None where PCA does not help, and `verdict` says why in a sentence.
    """

    def __init__(
        self,
        trials: Array,
        grid: list[int],
        shape: tuple[int, int],
        scoring: str,
        linear: str,
        decisions: list[Decision],
    ) -> None:
        """Summarise `trials`: score, seconds and bytes a row, by fold and model (dummy first)."""
        means = trials.mean(axis=0)
        errors = trials[:, :, 0].std(axis=0, ddof=len(trials) > 1) / len(trials) ** 0.5
        models = [("raw", None), ("tuned", None), *(("pca", k) for k in grid)]
        self.results: list[dict[str, Any]] = [
            {
                "k": k,
                "score": score,
                "seconds": seconds,
                "standard_error": error,
                "bytes": round(row_bytes * shape[0]),
                "model": name,
            }
            for (name, k), (score, seconds, row_bytes), error in zip(
                models, means[1:].tolist(), errors[1:].tolist(), strict=True
            )
        ]
        self.scoring, self._columns, self._linear = scoring, shape[1], linear
        self.decisions = [each.worded(flags=uses_flags()) for each in decisions]
        self.recommended_k, self.verdict = self._recommendation(float(means[0, 0]))

    def _recommendation(self, guessing: float) -> tuple[int | None, str]:
        raw = max(self.results[:2], key=lambda each: each["score"])
        reduced, error = self.results[2:], raw["standard_error"]
        standard = f"{raw['score']:.4g} ± {error:.2g}"
        standard += f", by tuned {self._linear}" * (raw["model"] == "tuned")
        best = max(reduced, key=lambda each: each["score"])
        if all(each["score"] - 2 * each["standard_error"] <= guessing for each in (raw, best)):
            return None, (
                f"No model clearly beats guessing ({self.scoring} {guessing:.4g}), so PCA cannot "
                "be judged: use the raw data, or try another estimator."
            )
        for each in reduced:
            if each["score"] >= raw["score"] - error:
                place = (
                    "above"
                    if each["score"] > raw["score"] + error
                    else "within one standard error of"
                )
                return each["k"], (
                    f"Keep {counted(each['k'], 'component')} in place of {self._columns:,} "
                    f"columns: the {self.scoring} is {each['score']:.4g}, {place} the best raw "
                    f"score ({standard})."
                )
        return None, (
            f"No k comes within one standard error of the best raw {self.scoring} ({standard}), so "
            f"use the raw data: the best, k = {best['k']:,}, scores {best['score']:.4g}."
        )

    def to_dict(self) -> dict[str, Any]:
        """Return what `eigenlens evaluate --json` prints."""
        keys = ("results", "recommended_k", "verdict", "scoring", "decisions")
        return {key: getattr(self, key) for key in keys}

    def __str__(self) -> str:
        width = max(len(self.scoring), 18) + 2
        lines = [f"  {'':13}{self.scoring:>{width}}{'training':>11}{'size':>11}"]
        for each in self.results:
            name = {"raw": "raw", "tuned": "tuned linear"}.get(
                each["model"]
            ) or f"k = {each['k']:,}"
            spec = ".4f" if np.abs(each["score"]) < 100 else ".4g"
            score = f"{each['score']:{spec}} ± {each['standard_error']:{spec}}"
            chosen = "  <- recommended" * (
                each["k"] is not None and each["k"] == self.recommended_k
            )
            seconds = f"{each['seconds']:.3f} s"
            lines.append(
                f"  {name:13}{score:>{width}}{seconds:>11}{size_of(each['bytes']):>11}{chosen}"
            )
        verdict = wrapped([self.verdict], "")
        return "\n".join([*verdict, "", *lines, "", "Decisions", *wrapped(self.decisions)])

    __repr__ = __str__
