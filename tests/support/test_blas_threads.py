"""Thread counts are lowered in every worker and then restored, whichever BLAS NumPy has."""

import ctypes
import os
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from types import SimpleNamespace

import numpy as np
import pytest
import threadpoolctl
from numpy.testing import assert_allclose
from threadpoolctl import threadpool_info, threadpool_limits

from eigenlens import PCA
from eigenlens.analysis.evaluation import folds
from eigenlens.data.dense import Source
from eigenlens.support import blas, threads

X = np.random.default_rng(0).standard_normal((30_000, 80)) * np.linspace(3, 1, 80)
VARIANCES = np.linalg.eigvalsh(np.cov(X.T))[:-4:-1]


@pytest.fixture(autouse=True)
def cores():
    """Take the cores from the BLAS, in place of conftest's fixed number."""


def counts():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


@pytest.fixture
def workers():
    """Two threads that stay alive between their jobs, as those of a pool do."""
    with ThreadPoolExecutor(1) as first, ThreadPoolExecutor(1) as second:
        yield [lambda *job, pool=pool: pool.submit(*job).result(60) for pool in (first, second)]


@pytest.fixture
def two_threads():
    """Real libraries at two threads, with no thread as their owner."""
    with ThreadPoolExecutor(1) as pool:
        limits = pool.submit(threadpool_limits, 2).result()
    if counts() != {2}:
        pytest.skip("this BLAS has no process-wide count")
    yield
    with limits:
        pass


@pytest.fixture
def counts_in_passes(monkeypatch):
    """Run a fit, and return what `count` says in each thread that works on its blocks."""

    def fit(count):
        seen, scan = {}, Source.scan

        def spy(source, work, *arguments, **options):
            def watched(blocks):
                seen.setdefault(threading.current_thread(), set()).add(count())
                return work(blocks)

            return scan(source, watched, *arguments, **options)

        with monkeypatch.context() as patch:
            patch.setattr(Source, "scan", spy)
            assert_allclose(PCA(3).fit(X).explained_variance_, VARIANCES, rtol=1e-9)
        return set().union(*seen.values())

    return fit


@pytest.mark.usefixtures("two_threads")
@pytest.mark.parametrize("limit", [threads.serial_blas, lambda: folds.quiet_and_serial(True)])
def test_the_last_of_two_overlapping_fits_restores_the_count(workers, limit):
    first, second = workers
    early, late = ExitStack(), ExitStack()
    with warnings.catch_warnings():  # evaluate's filters are left in another order than entered
        first(early.enter_context, limit())
        second(late.enter_context, limit())
        first(early.close)
        between = counts()
        second(late.close)
    assert (between, counts()) == ({1}, {2})


@pytest.mark.usefixtures("two_threads")
def test_a_fit_takes_the_count_from_nobody(workers, counts_in_passes):
    first, second = workers
    first(PCA(3).fit, X)
    assert second(counts_in_passes, lambda: max(counts())) == {1}
    with threadpool_limits(1):
        assert counts() == {1}
    assert counts() == {2}


def test_a_fit_in_a_thread_lowers_the_count_that_the_user_owns(workers, counts_in_passes):
    with threadpool_limits(2):
        assert workers[0](counts_in_passes, lambda: max(counts())) == {1}
        assert counts() == {2}


def test_a_count_that_the_user_sets_during_a_fit_stands(simulate):
    library = simulate(ProcessWide())
    with threads.serial_blas():
        library.count = 3
    assert library.count == 3


class ProcessWide:
    internal_api = filepath = "simulated"
    count = 4
    num_threads = property(lambda self: self.count)

    def set_num_threads(self, count):
        self.count = count


class Mkl:
    """A thread's own count overrides the global one, unless it is 0."""

    internal_api = filepath = "mkl"

    def __init__(self):
        self.count, self.local = 2, threading.local()

    @property
    def num_threads(self):
        return getattr(self.local, "count", 0) or self.count

    def set_num_threads(self, count):
        before, self.local.count = getattr(self.local, "count", 0), count
        return before


class Accelerate(threading.local):
    single = 0

    def BLASGetThreading(self):  # noqa: N802
        return self.single

    def BLASSetThreading(self, single):  # noqa: N802
        self.single = single


@pytest.fixture
def simulate(monkeypatch):
    """Make threadpoolctl find this library, or none."""

    def install(library=None):
        found = SimpleNamespace(lib_controllers=[library] if library else [])
        controller = SimpleNamespace(select=lambda user_api: found)
        monkeypatch.setattr(threadpoolctl, "ThreadpoolController", lambda: controller)
        return library

    threads.blas_kernels()  # cached from the real library
    monkeypatch.setattr(blas, "_found", {})
    blas._search.cache_clear()
    yield install
    blas._search.cache_clear()


def together(count, function):
    """Return what `function` gives in each thread of a pass, which must have `count` at once."""
    barrier = threading.Barrier(count, timeout=20)
    return threads.share_out(lambda _: (barrier.wait(), function())[1], 64, 1, most_workers=64)


def test_mkl_has_one_thread_in_every_worker(simulate, counts_in_passes):
    mkl = simulate(Mkl())
    assert together(2, lambda: mkl.num_threads) == [1, 1]
    assert counts_in_passes(lambda: mkl.num_threads) == {1}
    mkl.count = 7
    assert mkl.num_threads == 7  # the thread follows the global count again


def test_overlapping_fits_each_restore_their_own_count_of_mkl(simulate, workers):
    mkl = simulate(Mkl())
    stacks = [ExitStack(), ExitStack()]
    for run, stack, count in zip(workers, stacks, (3, 5), strict=True):
        run(mkl.set_num_threads, count)
        run(stack.enter_context, threads.serial_blas())
    assert [run(lambda: mkl.num_threads) for run in workers] == [1, 1]
    assert [run(threads.allowed_cores) for run in workers] == [3, 5]
    with threads.serial_blas(False):  # the cores are in use
        assert mkl.num_threads == 1
    for run, stack in zip(workers, stacks, strict=True):
        run(stack.close)
    assert [run(lambda: mkl.num_threads) for run in workers] == [3, 5]
    assert mkl.num_threads == 2


def test_one_large_call_gets_the_threads_back(simulate):
    library = simulate(ProcessWide())
    with threads.serial_blas():
        with threads.serial_blas(False):
            assert library.count == 4
        assert library.count == 1
    assert library.count == 4


@pytest.fixture
def mac(simulate, monkeypatch):
    """Six cores, and a BLAS that threadpoolctl does not see."""

    def install(accelerate):
        simulate()
        monkeypatch.setattr(blas, "sys", SimpleNamespace(platform="darwin", modules=sys.modules))
        monkeypatch.setattr(ctypes, "CDLL", lambda path: accelerate)
        return accelerate

    monkeypatch.delattr(os, "sched_getaffinity", raising=False)
    monkeypatch.setattr(os, "cpu_count", lambda: 6)
    for name in ("VECLIB_MAXIMUM_THREADS", "OMP_NUM_THREADS"):
        monkeypatch.delenv(name, raising=False)
    return install


def test_accelerate_has_one_thread_on_each_core(mac):
    accelerate = mac(Accelerate())
    assert together(6, accelerate.BLASGetThreading) == [1] * 6
    assert accelerate.BLASGetThreading() == 0
    accelerate.BLASSetThreading(1)  # the user's own choice
    assert (threads.allowed_cores(), accelerate.BLASGetThreading()) == (1, 1)


@pytest.mark.parametrize(
    ("settings", "cores"),
    [
        ({}, 6),
        ({"VECLIB_MAXIMUM_THREADS": "2", "OMP_NUM_THREADS": "3"}, 2),
        ({"VECLIB_MAXIMUM_THREADS": "", "OMP_NUM_THREADS": "3,1"}, 3),
        ({"VECLIB_MAXIMUM_THREADS": "0", "OMP_NUM_THREADS": "many"}, 6),
        ({"OMP_NUM_THREADS": "64"}, 6),
    ],
)
def test_accelerate_with_no_switch_follows_the_environment(mac, monkeypatch, settings, cores):
    mac(object())
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    assert len(set(together(cores, threading.current_thread))) == cores
