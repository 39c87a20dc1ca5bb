"""A real Dask cluster on loopback."""

import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from distributed import Client

from yolo_labelgen import LabelgenError, convert
from yolo_labelgen.workers import cluster as cluster_module

from helpers import labelled, line_set, published, run, start, wait_until

CONVERT = ("convert", "src/labels.txt", "--coords", "image", "--shard-size", 4, "-o")


class Cluster:
    def __init__(self):
        self.processes = []
        self.scheduler = self._dask("scheduler", "--port", "0", "--scheduler-file", "s.json")
        text = wait_until(
            lambda: Path("s.json").exists() and Path("s.json").read_text().endswith("}")
        )
        self.address = text and json.loads(Path("s.json").read_text())["address"]

    def _dask(self, *arguments, **options):
        local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        command = [sys.executable, "-m", "dask", *arguments, *local]
        self.processes.append(subprocess.Popen(command, stderr=subprocess.DEVNULL, **options))
        return self.processes[-1]

    def add_workers(self, count, **options):
        arguments = ["worker", self.address, "--nthreads", "1", "--no-nanny"]
        workers = [self._dask(*arguments, **options) for _ in range(count)]
        with Client(self.address, set_as_default=False) as client:
            client.wait_for_workers(count, timeout=60)
        return workers


@pytest.fixture
def cluster():
    line_set(160, size=(640, 480))
    started = Cluster()
    yield started
    for process in started.processes:
        process.kill()
        process.wait()


def test_the_same_bytes_as_a_local_run_though_a_worker_is_killed(cluster):
    workers = cluster.add_workers(2)
    process = start(*CONVERT, "out", "--scheduler", cluster.address)
    wait_until(lambda: list(Path("out").glob("*.h5")))
    workers[0].kill()
    assert not Path("out/manifest.json").exists()
    assert (process.communicate(timeout=120)[1], process.returncode) == ("", 0)
    run(*CONVERT, "local", "--workers", 1)
    assert published("out") == published("local")
    assert not list(Path("out").glob(".*.partial"))
    run("check", *CONVERT[1:-1], "--scheduler", cluster.address)


def test_a_scheduler_that_dies(cluster):
    cluster.add_workers(1)
    process = start(*CONVERT, "out", "--scheduler", cluster.address)
    wait_until(lambda: list(Path("out").glob("*.h5")))
    cluster.scheduler.kill()
    stderr = process.communicate(timeout=120)[1]
    assert (process.returncode, "Traceback" in stderr) == (1, False), stderr
    assert cluster.address in stderr


@pytest.mark.skipif(not Path("/proc/self/cwd").exists(), reason="needs /proc")
@pytest.mark.parametrize("hidden", ["source", "output"])
def test_a_worker_that_cannot_see_the_files(cluster, hidden):
    """/proc/self/cwd is another folder for a worker that runs elsewhere."""
    os.mkdir("elsewhere")
    cluster.add_workers(1, cwd="elsewhere")
    paths = {"source": "src/labels.txt", "output": "out"}
    paths[hidden] = f"/proc/self/cwd/{paths[hidden]}"
    with pytest.raises(LabelgenError, match="a worker cannot see"):
        convert(**paths, scheduler=cluster.address, coords="image", on_error="skip")


def test_a_cluster_with_no_workers(cluster, monkeypatch):
    monkeypatch.setattr(cluster_module, "_NO_WORKER_SECONDS", 1)
    with pytest.raises(LabelgenError, match="dask worker"):
        convert("src/labels.txt", "out", scheduler=cluster.address)


def test_a_scheduler_that_does_not_answer():
    line_set(1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        stderr = run(*CONVERT, "out", "--scheduler", address, code=1).stderr
    assert f"no Dask scheduler answers at {address}" in stderr


def test_several_sources_a_zip_and_tiles(cluster):
    cluster.add_workers(1)
    sources = [shutil.make_archive("a", "zip", labelled(3, "a")), labelled(2, "b")]
    convert(sources, "out", tile=64, size=64, shard_size=10, scheduler=cluster.address)
    convert(sources, "local", tile=64, size=64, shard_size=10)
    assert published("out") == published("local")
