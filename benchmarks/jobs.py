"""The jobs, and the ratio to the fastest correct peer that each must reach."""

from collections.abc import Callable
from dataclasses import dataclass

from benchmarks.data import bundled, decay, fashion
from eigenlens.precision import Array


@dataclass(frozen=True)
class Job:
    group: str
    name: str
    data: Callable[[], Array]
    k: int
    floor: float
    scale: str | None = None


JOBS = [
    Job("A", "iris", lambda: bundled("iris"), 2, 2),
    Job("A", "digits", lambda: bundled("digits"), 10, 1),
    Job("A", "images-u8", lambda: fashion("u1"), 50, 2),
    Job("A", "images-f32", lambda: fashion("f4"), 50, 1.1),
    Job("A", "images-f64", lambda: fashion("f8"), 50, 1.1),
    Job("A", "images-2d", lambda: fashion("f4"), 2, 2),
    Job("A", "images-std", lambda: fashion("f4"), 50, 2, "std"),
    Job("A", "tall", lambda: decay(4_000_000, 20, "f8"), 5, 1.5),
    Job("A", "features", lambda: decay(1_000_000, 100, "f4"), 10, 1.1),
    Job("A", "features-std", lambda: decay(1_000_000, 100, "f4"), 10, 8, "std"),
    Job("A", "wide", lambda: decay(500, 50_000, "f8"), 20, 4),
    Job("A", "medium", lambda: decay(5_000, 1_000, "f8"), 20, 2),
    Job("A", "square", lambda: decay(10_000, 5_000, "f4"), 50, 3),
]
