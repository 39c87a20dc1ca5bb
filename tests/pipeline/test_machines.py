"""Odd mounts, streams and limits, and what must reach the disk."""

import errno
import os
import pickle
import shutil
import subprocess
import sys
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image, ImageFile

from yolo_labelgen import DataError, LabelgenError, convert
from yolo_labelgen.checks import scan
from yolo_labelgen.pipeline import pack
from yolo_labelgen.store.stream import new_file
from yolo_labelgen.workers import threads

from helpers import COMMAND, cut_in_half, line_set, manifest, photo, published, write

posix_only = pytest.mark.skipif(os.name == "nt", reason="needs POSIX")


def failing(code):
    def fail(*arguments):
        raise OSError(code, os.strerror(code))

    return fail


@posix_only
@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
def test_a_mount_with_no_locks_no_fsync_and_no_free_space(monkeypatch, code):
    usage = shutil.disk_usage(".")
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage._replace(free=0))
    for name in ("fcntl.flock", "fcntl.fcntl", "os.fsync"):
        monkeypatch.setattr(name, failing(code))
    assert convert(line_set(10), "out").images == 10


def test_a_rename_is_tried_again_while_a_reader_holds_the_file(monkeypatch):
    refusals, replace = [failing(errno.EACCES)] * 3, os.replace
    monkeypatch.setattr(
        os, "replace", lambda *files: (refusals.pop() if refusals else replace)(*files)
    )
    assert (convert(line_set(2), "out").images, refusals) == (2, [])


@posix_only
def test_every_file_is_on_the_disk_before_its_name_and_the_shards_before_the_manifest(monkeypatch):
    events, replace = [], os.replace
    monkeypatch.setattr(os, "fsync", lambda descriptor: events.append(os.fstat(descriptor).st_ino))
    monkeypatch.setattr(
        os, "replace", lambda old, new: (events.append(new.name), replace(old, new))
    )
    convert(line_set(4), "out", shard_size=2)
    shards, folder = [shard["file"] for shard in manifest()["shards"]], os.stat("out").st_ino
    for name in [*shards, "manifest.json"]:
        assert os.stat(f"out/{name}").st_ino in events[: events.index(name)]
    commit = events.index("manifest.json")
    assert folder in events[max(map(events.index, shards)) : commit]
    assert folder in events[commit:]


@pytest.mark.parametrize("size", [0, 4096, 2**22, 2**22 + 1, 3 * 2**22 + 777])
def test_a_stream_writes_what_it_is_given(size):
    data = np.random.default_rng(0).bytes(size)
    with new_file(Path("file")) as stream:
        for start in range(0, size, 1_234_567):
            stream.write(data[start : start + 1_234_567])
    assert Path("file").read_bytes() == data


def test_room_is_made_by_removing_shards_that_no_manifest_lists(monkeypatch):
    convert(line_set(4), "out", pad=0)
    Path("out/manifest.json").unlink()
    (old,), usage = Path("out").glob("*.h5"), shutil.disk_usage(".")
    monkeypatch.setattr(
        shutil, "disk_usage", lambda path: usage._replace(free=1 if old.exists() else 10**9)
    )
    assert convert("src/labels.txt", "out").images == 4


def test_unchanged_images_are_not_read_again(monkeypatch):
    monkeypatch.setattr(scan, "_SETTLED_NS", 0)
    convert(line_set(3), "out")
    monkeypatch.setattr(scan, "read_bytes", None)
    assert not convert("src/labels.txt", "out").changed


def test_the_stats_of_a_file_that_was_just_written_are_not_trusted(monkeypatch):
    monkeypatch.setattr(scan, "_SETTLED_NS", 10**12)
    convert(line_set(3), "out")
    files, read = [], scan.read_bytes
    monkeypatch.setattr(scan, "read_bytes", lambda file: (files.append(file), read(file))[1])
    convert("src/labels.txt", "out")
    assert len(files) == 3


def test_threads_share_the_images_of_one_shard(monkeypatch):
    readers, read = set(), pack.read_bytes
    monkeypatch.setattr(
        pack,
        "read_bytes",
        lambda file: (readers.add(threading.get_ident()), time.sleep(0.02), read(file))[2],
    )
    convert(line_set(8), "out", workers=2)
    assert len(readers) == 2


def test_the_default_workers_keep_to_a_quota(monkeypatch):
    monkeypatch.setattr("loky.backend.context._cpu_count_cgroup", lambda count: 1)
    assert threads.usable_cores() == 1


def test_a_thread_that_cannot_start(monkeypatch):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threading.Thread, "start", refuse)
    with pytest.raises(LabelgenError, match="fewer --workers"):
        convert(line_set(2), "out")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
@pytest.mark.parametrize(
    ("streams", "code"),
    [
        (">&-", 0),
        ("2>&-", 0),
        (">&- 2>&- <&-", 0),
        ("2>/dev/full", 0),
        (">/dev/full", 1),
        ("--json >/dev/full", 1),
    ],
)
def test_closed_and_full_streams(streams, code):
    write(line_set(12), Path("src/labels.txt").read_text() + "0.jpg 0 9 9 0 9")
    command = f"{' '.join(COMMAND)} convert src/labels.txt -o out {streams}"
    done = subprocess.run(command, shell=True, capture_output=True, text=True)
    assert (done.returncode, "Traceback" in done.stderr, "Exception" in done.stderr) == (
        code,
        False,
        False,
    )
    assert manifest()["images"] == 12


def test_results_and_errors_survive_pickling():
    write(line_set(12), Path("src/labels.txt").read_text() + "gone.jpg\n0.jpg 0 9 9 0 9")
    with pytest.raises(DataError) as caught:
        convert("src/labels.txt", "out")
    for original in (caught.value, convert("src/labels.txt", "out", on_error="skip")):
        assert list(pickle.loads(pickle.dumps(original)).problems) == list(original.problems) != []


def test_repairs_are_not_counted_on_skipped_images():
    write(line_set(12), Path("src/labels.txt").read_text().replace("3.jpg", "3.jpg 0 199 50 20 20"))
    assert convert("src/labels.txt", "out").repairs == {"clipped": 1}
    cut_in_half("src/3.jpg")
    assert convert("src/labels.txt", "out", on_error="skip").repairs == {}


def test_overlapping_runs_leave_the_libraries_settings_to_the_last(monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)
    before = cv2.getNumThreads()
    for n in range(20):
        photo(f"{n}.png", seed=n)
    write("19.png", Path("19.png").read_bytes()[:-900])
    write("labels.txt", "".join(f"{n}.png\n" for n in range(20)))
    with ThreadPoolExecutor(4) as pool:
        results = list(
            pool.map(lambda n: convert("labels.txt", f"out{n}", on_error="skip", size=32), range(8))
        )
    assert {result.images for result in results} == {19}
    assert (Image.MAX_IMAGE_PIXELS, ImageFile.LOAD_TRUNCATED_IMAGES, cv2.getNumThreads()) == (
        100,
        True,
        before,
    )


def test_a_crowded_shard_is_encoded_in_little_memory():
    random = np.random.default_rng(0)
    text = "".join(
        " 0 {:.1f} {:.1f} 9 9".format(*centre) for centre in random.uniform(9, 90, (10_000, 2))
    )
    for n in range(24):
        photo(f"{n}.jpg", seed=n)
    write("labels.txt", "".join(f"{n}.jpg{text}\n" for n in range(24)))
    tracemalloc.start()
    convert("labels.txt", "out", workers=1, coords="image")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 120e6


def test_a_shard_that_was_written_to_is_rebuilt_and_a_copied_one_is_kept():
    convert(line_set(2), "out")
    good, shard = published(), Path("out", manifest()["shards"][0]["file"])
    shutil.copytree("out", "copy")
    with open(shard, "r+b") as file:
        file.seek(-5000, os.SEEK_END)
        file.write(b"x")
    assert [convert("src/labels.txt", name).shards_written for name in ("out", "copy")] == [1, 0]
    assert published() == good


def test_progress_counts_every_image():
    counts = {}

    def progress(stage, total):
        counts[stage] = [total]
        return nullcontext(counts[stage].append)

    convert(line_set(9), "out", shard_size=4, progress=progress)
    assert {stage: (row[0], sum(row[1:])) for stage, row in counts.items()} == {
        "Reading": (9, 9),
        "Packing": (9, 9),
    }


def test_the_shell_completes_paths_and_choices():
    def complete(words):
        line = {"COMP_WORDS": f"yolo-labelgen {words}", "COMP_CWORD": str(len(words.split()))}
        environment = os.environ | line | {"_YOLO_LABELGEN_COMPLETE": "bash_complete"}
        return subprocess.check_output(
            [sys.executable, "-m", "yolo_labelgen"], env=environment, text=True
        ).split()

    assert complete("convert --targets best") == ["plain,best-anchor", "plain,best-per-grid"]
    assert complete("convert sam") == complete("convert --images sam") == ["file,sam"]
