"""The loaded BLAS libraries, and their thread counts."""

import ctypes
import os
import sys
import threading
from contextlib import suppress
from functools import cache
from typing import Any

_ACCELERATE = "/System/Library/Frameworks/Accelerate.framework/Accelerate"


class Blas:
    """A library's thread count, which holds for the whole process or for one thread."""

    def __init__(self, controller: Any) -> None:
        self._controller = controller
        self._process_wide: bool | None = None
        # From threadpoolctl 3.8, the public setter makes its first caller OpenBLAS's owner, and
        # ignores every other thread. We must neither be ignored nor shut the user out.
        self.set = getattr(controller, "_real_set_num_threads", controller.set_num_threads)
        self.architecture: str = getattr(controller, "architecture", "")

    def threads(self) -> int:
        """Return the count that applies to the calling thread."""
        return self._controller.num_threads or 1

    def serialise(self) -> tuple[int, bool]:
        """Lower a count above 1 to 1. Return what restores it, and whether it is process-wide."""
        before = self.threads()
        if self._process_wide is None:
            # The scope depends on the library, its build and threadpoolctl's version, so try it.
            other = threading.Thread(target=self.set, args=(1,))
            with suppress(RuntimeError):  # no thread can start, as while Python exits
                other.start()
                other.join()
                self._process_wide = self.threads() == 1
        replaced = self.set(1)
        if self._controller.internal_api == "mkl" and self._process_wide is False:
            before = replaced  # 0 where the thread followed MKL's global count, as it must again
        return before, bool(self._process_wide)


class _UnlistedBlas:
    """A controller for a BLAS that threadpoolctl does not see, such as Apple's Accelerate."""

    internal_api = filepath = "unlisted"

    def __init__(self) -> None:
        self._accelerate = None
        if sys.platform == "darwin":
            with suppress(OSError):
                self._accelerate = ctypes.CDLL(_ACCELERATE)
        if not hasattr(self._accelerate, "BLASSetThreading"):  # before macOS 15
            self._accelerate = None

    @property
    def num_threads(self) -> int:
        if self._accelerate and self._accelerate.BLASGetThreading() == 1:
            return 1
        for name in ("VECLIB_MAXIMUM_THREADS", "OMP_NUM_THREADS"):  # joblib and Dask set these
            value = os.environ.get(name, "").partition(",")[0].strip()
            if value.isdecimal() and int(value):
                return min(int(value), _usable_cores())
        return _usable_cores()

    def set_num_threads(self, count: int) -> None:
        if self._accelerate:
            self._accelerate.BLASSetThreading(int(count == 1))  # 0 lets it choose


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


_found: dict[str, Blas] = {}  # by path, so that a second search keeps what is known of each


def libraries() -> list[Blas]:
    """Return the loaded libraries, searching again once SciPy may have brought its own."""
    return _search("scipy.linalg.lapack" in sys.modules)


@cache
def _search(scipy_loaded: bool) -> list[Blas]:
    from threadpoolctl import ThreadpoolController

    controllers = ThreadpoolController().select(user_api="blas").lib_controllers
    for controller in controllers or [_UnlistedBlas()]:
        _found.setdefault(controller.filepath, Blas(controller))
    return list(_found.values())
