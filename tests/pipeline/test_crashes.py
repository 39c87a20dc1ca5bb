"""Real processes, killed. Set KILLS=50 for the long version."""

import os
import random
import shutil
import signal
import subprocess
import sys
import time
from contextlib import nullcontext, suppress
from pathlib import Path

import psutil
import pytest

from yolo_labelgen import LabelgenError, convert

from helpers import line_set, published, run, start, wait_until, write

posix_only = pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals and limits")
THREADS, PROCESSES = ("--workers", 2, "--shard-size", 40), ("--workers", 2, "--shard-size", 4)
CONVERT = ("convert", "src/labels.txt", "--coords", "image", "-o")


@pytest.fixture(autouse=True)
def _source(_in_empty_folder):
    line_set(240, size=(640, 480))


def under_way(process):
    """Its worker processes, once a shard is finished."""
    wait_until(lambda: list(Path("out").glob("*.h5")))
    return psutil.Process(process.pid).children(recursive=True)


def all_gone(processes):
    def alive(process):
        with suppress(psutil.NoSuchProcess):
            return process.status() != psutil.STATUS_ZOMBIE

    return wait_until(lambda: not any(map(alive, processes)), 20)


def finishes_like_an_undisturbed_run(*options):
    run(*CONVERT, "out", *options)
    run(*CONVERT, "calm", *options)
    assert published("out") == published("calm")
    assert not list(Path("out").glob(".*.partial"))


@pytest.mark.parametrize("engine", [THREADS, PROCESSES], ids=["threads", "processes"])
def test_kills_at_random_moments(engine):
    run(*CONVERT, "old", *engine, "--pad", 0)
    began = time.monotonic()
    run(*CONVERT, "new", *engine)
    seconds, old, new = time.monotonic() - began, published("old"), published("new")
    moments = random.Random(engine[-1])
    for attempt in range(int(os.environ.get("KILLS", 6)) // 2):
        shutil.rmtree("out", ignore_errors=True)
        if overwriting := attempt % 2 == 0:
            shutil.copytree("old", "out")
        with start(*CONVERT, "out", *engine) as process:
            time.sleep(moments.uniform(0.2, 1.1) * seconds)
            children = psutil.Process(process.pid).children(recursive=True)
            process.kill()
        assert all_gone(children)
        found = published() if Path("out").exists() else {}
        whole = found.items() >= old.items() or found.items() >= new.items()
        assert whole or (not overwriting and "manifest.json" not in found)
        run(*CONVERT, "out", *engine)
        assert published() == new
        assert not list(Path("out").glob(".*.partial"))


@posix_only
@pytest.mark.parametrize("engine", [THREADS, PROCESSES], ids=["threads", "processes"])
def test_ctrl_c(engine):
    engine = (*engine, "--size", 832)
    process = start(*CONVERT, "out", *engine, start_new_session=True,
                    preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))  # fmt: skip
    children = under_way(process)
    os.killpg(process.pid, signal.SIGINT)
    assert (process.communicate(timeout=30)[1], process.returncode) == (
        "\nError: interrupted\n",
        130,
    )
    assert all_gone(children)
    assert not Path("out/manifest.json").exists()
    done = {file: file.stat().st_mtime_ns for file in Path("out").glob("*.h5")}
    finishes_like_an_undisturbed_run(*engine)
    assert done == {file: file.stat().st_mtime_ns for file in done}


def test_a_dead_worker():
    process = start(*CONVERT, "out", *PROCESSES)
    children = under_way(process)
    next(child for child in children if "LokyProcess" in " ".join(child.cmdline())).kill()
    stderr = process.communicate(timeout=60)[1]
    assert (process.returncode, stderr.count("\n")) == (1, 1), stderr
    assert "a worker process died" in stderr
    assert all_gone(children)
    finishes_like_an_undisturbed_run(*PROCESSES)


@posix_only
@pytest.mark.parametrize("engine", [THREADS, PROCESSES], ids=["threads", "processes"])
def test_a_disk_that_stops_taking_bytes_is_never_skipped(engine):
    import resource

    run(*CONVERT, "out", *engine, "--pad", 0)
    before = published()
    stderr = run(
        *CONVERT, "out", *engine, "--on-error", "skip", code=1,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10**6, 10**6)),
    ).stderr  # fmt: skip
    assert "File too large" in stderr
    assert published() == before
    finishes_like_an_undisturbed_run(*engine)


def test_a_second_convert_is_refused_and_a_stale_lock_is_not_in_the_way():
    with start(*CONVERT, "out", *THREADS) as process:
        under_way(process)
        psutil.Process(process.pid).suspend()
        try:
            assert "another convert is running" in run(*CONVERT, "out", code=1).stderr
        finally:
            process.kill()
    finishes_like_an_undisturbed_run(*THREADS)


def test_a_script_needs_no_main_guard_and_no_fork():
    script = """
import os
for name in ("fork", "posix_fadvise", "sched_getaffinity", "pread", "pwrite"):
    vars(os).pop(name, None)
import yolo_labelgen
options = {"size": 32, "coords": "image", "shard_size": 4, "workers": 2}
result = yolo_labelgen.convert("src/labels.txt", "out", **options)
print(result.images)
"""
    done = subprocess.run(
        [sys.executable, write("script.py", script)], capture_output=True, text=True
    )
    assert (done.stdout, done.stderr) == ("240\n", "")


def test_an_image_that_changes_during_the_run_is_an_error():
    def progress(stage, total):
        if stage == "Packing":
            shutil.copy("src/0.jpg", "src/7.jpg")
        return nullcontext(lambda count: None)

    with pytest.raises(LabelgenError, match=r"7\.jpg changed"):
        convert("src/labels.txt", "out", coords="image", on_error="skip", progress=progress)
