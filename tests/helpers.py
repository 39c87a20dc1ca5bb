"""Small sources, and the real command."""

import json
import os
import subprocess
import sys
import time
import zlib
from pathlib import Path

import h5py
import numpy as np
import pytest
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


def stopped(source, *words, **options):
    """The one message that stops a run, which holds these words, and the choices that it offers."""
    with pytest.raises(DataError) as caught:
        convert(source, "stopped", on_error="skip", **options)
    (problem,) = caught.value.problems
    assert [word for word in words if word not in str(problem)] == [], str(problem)
    assert not Path("stopped").exists()
    return caught.value.problems.choices


def kinds(result):
    return [problem.kind for problem in result.problems]


def lay_out(files, folder="set"):
    """Write a folder of files. `None` stands for a 200x100 photo, which differs from name to name."""
    for name, content in files.items():
        path = f"{folder}/{name}"
        photo(path, seed=zlib.crc32(path.encode())) if content is None else write(path, content)
    return folder


def labelled(count, folder="set", row="0 .25 .5 .1 .3\n", stem="n"):
    """Add images to a folder, each with a YOLO label file beside it."""
    pairs = ({f"{stem}{n}.jpg": None, f"{stem}{n}.txt": row} for n in range(count))
    return lay_out({name: content for pair in pairs for name, content in pair.items()}, folder)


def voc_of(*names, box=(40, 35, 60, 65), extra=""):
    corners = "<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>".format(*box)
    objects = (f"<object><name>{n}</name><bndbox>{corners}</bndbox>{extra}</object>" for n in names)
    return f"<annotation>{''.join(objects)}</annotation>"


def named_set(*names, folder="set"):
    """A VOC folder with one image for each of these class names."""
    pairs = ({f"{n}.jpg": None, f"{n}.xml": voc_of(name)} for n, name in enumerate(names))
    return lay_out({name: content for pair in pairs for name, content in pair.items()}, folder)


def summary(source, **options):
    """Class names, and each image's split, file name and boxes in source pixels."""
    result, images = convert(source, "out", replace=True, **options), []
    for split in result.splits:
        dataset = Dataset("out", split)
        for sample in map(dataset.sample, range(len(dataset))):
            boxes = np.column_stack([sample.classes, sample.fit.to_source(sample.boxes)]).round(2)
            images.append((split, sample.path.replace("\\", "/").split("/")[-1], boxes.tolist()))
    return result.classes, images
