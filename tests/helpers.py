"""Small sources, and the real command."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import h5py
import numpy as np
from PIL import Image

from yolo_labelgen import DataError, Dataset, convert

ROOT = Path(__file__).parents[1]
SAMPLE = ROOT / "sample_data" / "labels.txt"
COMMAND = [sys.executable, "-m", "yolo_labelgen"]


def run(*arguments, code=0, **options):
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)], capture_output=True, encoding="utf-8", timeout=120,
        stdin=subprocess.DEVNULL, **{"env": os.environ | {"PYTHONUTF8": "1"}} | options,
    )  # fmt: skip
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == code, done.stdout + done.stderr
    return done


def run_json(*arguments, code=0):
    return json.loads(run(*arguments, "--json", code=code).stdout)


def start(*arguments, **options):
    return subprocess.Popen(
        [*COMMAND, *map(str, arguments)], stdout=subprocess.PIPE, stderr=subprocess.PIPE,
        text=True, **options,
    )  # fmt: skip


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.005)
    return value


def write(path, content, encoding="utf-8"):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
    return path


def picture(size=(200, 100), seed=0):
    """Smooth colours that differ from place to place, and from seed to seed."""
    coarse = np.random.default_rng(seed).integers(0, 256, (4, 5, 3), np.uint8)
    return Image.fromarray(coarse).resize(size, Image.BICUBIC)


def photo(path, size=(200, 100), seed=0, **options):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    picture(size, seed).save(path, **options)
    return Path(path)


def photos(*paths, **options):
    for seed, path in enumerate(paths):
        photo(path, seed=seed, **options)


def line_set(count, folder="src", size=(200, 100)):
    """A line file of `count` different images with two boxes each."""
    rows = []
    for number in range(count):
        photo(f"{folder}/{number}.jpg", size, number)
        rows.append(f"{number}.jpg 0 {50 + number % 40} 50 30 20 1 150 40 {20 + number % 7} 60\n")
    return write(f"{folder}/labels.txt", "".join(rows))


def cut_in_half(path):
    """Truncate a JPEG, but keep its end marker, so that lenient decoders accept it."""
    data = Path(path).read_bytes()
    write(path, data[: (data.index(b"\xff\xda") + len(data)) // 2] + b"\xff\xd9")


def manifest(folder="out"):
    return json.loads(Path(folder, "manifest.json").read_bytes())


def stored(name, folder="out"):
    """A dataset of every shard, as plain h5py reads it."""
    parts = []
    for shard in manifest(folder)["shards"]:
        with h5py.File(Path(folder, shard["file"])) as file:
            parts.append(file[name].asstr()[:] if name == "paths" else file[name][:])
    return np.concatenate(parts)


def published(folder="out"):
    """The bytes of every file but the hidden side files."""
    return {p.name: p.read_bytes() for p in Path(folder).iterdir() if not p.name.startswith(".")}


def outcome(source, **options):
    """The problems of a conversion into `out`, and whether it succeeded."""
    try:
        return list(convert(source, "out", **options).problems), True
    except DataError as error:
        return list(error.problems), False


def failure(source, **options):
    """The text of every problem of a conversion that must fail and publish nothing."""
    problems, succeeded = outcome(source, **options)
    assert not succeeded
    assert not Path("out/manifest.json").exists()
    return "\n".join(map(str, problems))


def summary(source, **options):
    """Class names, and each image's split, file name and boxes in source pixels."""
    result, images = convert(source, "out", **options), []
    for split in result.splits:
        dataset = Dataset("out", split)
        for sample in map(dataset.sample, range(len(dataset))):
            boxes = np.column_stack([sample.classes, sample.fit.to_source(sample.boxes)]).round(2)
            images.append((split, sample.path.replace("\\", "/").split("/")[-1], boxes.tolist()))
    return result.classes, images
