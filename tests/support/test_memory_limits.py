"""Free memory under control groups, from file trees like those that Linux shows."""

from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from numpy.testing import assert_allclose

from eigenlens import PCA
from eigenlens.errors import TooLargeError
from eigenlens.support import cgroups, memory

MB = 10**6
MACHINE = 64_000 * MB
NO_LIMIT = 2**63 - 4096


def version_2(limit, anon=0, files=0, shared=0):
    active = files // 4
    return {
        "memory.max": limit,
        "memory.current": anon + files + shared,
        "memory.stat": f"anon {anon}\nfile {files + shared}\nshmem {shared}\nfile_mapped {files}\n"
        f"inactive_file {files - active}\nactive_file {active}\nslab_reclaimable 0",
    }


def version_1(limit, anon=0, files=0, inherited=NO_LIMIT):
    """Its own counters are 0, as where the processes are in the groups below."""
    active = files // 4
    return {
        "memory.limit_in_bytes": limit,
        "memory.usage_in_bytes": anon + files,
        "memory.stat": "cache 0\ninactive_file 0\nactive_file 0\n"
        f"hierarchical_memory_limit {min(limit, inherited)}\ntotal_rss {anon}\n"
        f"total_inactive_file {files - active}\ntotal_active_file {active}",
    }


@pytest.fixture
def system(tmp_path, monkeypatch):
    def write(membership, groups, *, kind="cgroup2 cgroup2 rw", root="/"):
        mount = tmp_path / "control groups"
        escaped = str(mount).replace("\\", r"\134").replace(" ", r"\040")
        process = {
            "cgroup": membership,
            "mountinfo": "22 1 8:1 / / rw,relatime shared:1 - ext4 /dev/sda1 rw\n"
            f"30 22 0:26 / {tmp_path}/cpu rw shared:8 - cgroup cgroup rw,cpu,cpuacct\n"
            f"31 22 0:27 {root} {escaped} rw,nosuid shared:9 - {kind}",
            "status": "VmRSS:\t  900000 kB\nRssAnon:\t  125000 kB\nRssFile:\t  775000 kB",
        }
        folders = {mount / name: files for name, files in groups.items()}
        for folder, files in (folders | {tmp_path / "self": process}).items():
            folder.mkdir(parents=True, exist_ok=True)
            for name, text in files.items():
                (folder / name).write_text(f"{text}\n")

    monkeypatch.setattr(cgroups, "PROCESS", tmp_path / "self")
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=MACHINE))
    return write


@pytest.mark.parametrize(
    ("group", "free"),
    [
        (version_2(1000 * MB, anon=200 * MB, files=800 * MB), 800 * MB),
        (version_2(1000 * MB, anon=200 * MB, files=300 * MB, shared=500 * MB), 300 * MB),
        (version_2(1000 * MB, anon=1001 * MB), 0),
        (version_2("max", anon=200 * MB), MACHINE),
        (version_2(2 * MACHINE), MACHINE),
        ({"memory.max": 1000 * MB}, 872 * MB),  # less the process's own anonymous pages
        ({}, MACHINE),
    ],
)
def test_docker_with_version_2(system, group, free):
    system("0::/", {"": group})
    assert memory.free_bytes() == free


@pytest.mark.parametrize(("siblings", "free"), [(0, 1900 * MB), (3500 * MB, 400 * MB)])
def test_the_tightest_of_systemds_nested_limits_holds(system, siblings, free):
    groups = {
        "user.slice": version_2(4000 * MB, anon=100 * MB + siblings, files=300 * MB),
        "user.slice/run.scope": version_2(2000 * MB, anon=100 * MB),
        "user.slice/run.scope/leaf": version_2("max", anon=100 * MB),
        "other.slice": version_2(1 * MB),
    }
    system("0::/user.slice/run.scope/leaf", groups)
    assert memory.free_bytes() == free


def test_slurm_with_version_1(system):
    groups = {
        "": version_1(NO_LIMIT, anon=30_000 * MB),
        "slurm/job_7": version_1(4000 * MB, anon=1500 * MB, files=2500 * MB),
        "slurm/job_7/step_0": version_1(NO_LIMIT, anon=500 * MB, inherited=4000 * MB),
    }
    membership = "5:cpu,cpuacct:/other\n4:memory:/slurm/job_7/step_0\n1:name=systemd:/x\n0::/x"
    system(membership, groups, kind="cgroup cgroup rw,memory")
    assert memory.free_bytes() == 2500 * MB


@pytest.mark.parametrize(
    ("path", "free"),
    [(r"/docker/a\x2db", 700 * MB), (r"/docker/a\x2db/inner", 450 * MB), ("/", 700 * MB)],
)
def test_docker_with_version_1_mounts_its_own_group(system, path, free):
    groups = {
        "": version_1(NO_LIMIT, anon=300 * MB, files=600 * MB, inherited=1000 * MB),
        "inner": version_1(500 * MB, anon=50 * MB),
    }
    system(f"4:memory:{path}", groups, kind="cgroup cgroup rw,memory", root=r"/docker/a\134x2db")
    assert memory.free_bytes() == free


def test_a_system_with_no_control_groups(system):
    assert memory.free_bytes() == MACHINE


def test_a_memory_map_that_fills_the_container_is_scored(system, tmp_path, shrink):
    shrink("unchecked memory")
    X = np.random.default_rng(0).standard_normal((2000, 5))
    np.save(tmp_path / "X.npy", X)
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    system("0::/", {"": version_2(1000 * MB, anon=100 * MB, files=900 * MB)})
    variances = PCA(2).fit_transform(mapped).var(axis=0, ddof=1)
    assert_allclose(variances, np.linalg.eigvalsh(np.cov(X.T))[:-3:-1], rtol=1e-9)
    system("0::/", {"": version_2(1000 * MB, anon=1001 * MB)})
    with pytest.raises(TooLargeError, match=r"and 0\.0 GB is free"):
        PCA(2).fit_transform(mapped)
