import json
import random
from pathlib import Path

import h5py
import pytest

from yolo_labelgen import convert
from yolo_labelgen.manifest import load_manifest
from yolo_labelgen.review.verify import verify
from yolo_labelgen.store.seal import SealedFile

from helpers import line_set, manifest, run, run_json, write


@pytest.fixture
def shard():
    convert(line_set(4), "out", size=32, shard_size=2)
    return Path("out", manifest()["shards"][1]["file"])


def damage():
    return verify(Path("out"), load_manifest(Path("out")), 1, lambda count: None)


def test_any_flipped_byte_fails(shard):
    data = shard.read_bytes()
    assert damage() == []
    ends = [*range(16), *range(len(data) - 64, len(data))]
    for place in ends + random.Random(0).sample(range(len(data)), 200):
        write(shard, data[:place] + bytes([data[place] ^ 1]) + data[place + 1 :])
        assert [item.file for item in damage()] == [shard.name]


def test_names_the_shard_and_its_advice_works(shard):
    write(shard, shard.read_bytes()[:-100] + bytes(100))
    stderr = run("verify", "out", code=1).stderr
    assert f"{shard.name} does not match its checksum: delete it and run convert again" in stderr
    shard.unlink()
    assert run_json("verify", "out", code=1)["damaged"] == [
        {"file": shard.name, "message": "is missing"}
    ]
    convert("src/labels.txt", "out", size=32, shard_size=2)
    assert run_json("verify", "out/manifest.json")["ok"]


@pytest.mark.parametrize(
    ("name", "place", "cause"),
    [
        ("boxes", (0, 0), "not what image 0's boxes encode to"),
        ("label_1", (1, 0, 0, 0, 1), "not what image 1's boxes encode to"),
        ("label_4", (0, 3, 0, 0, 0), "no box encodes to"),
        ("box_offsets", 2, "box_offsets"),
        ("fits", None, "no `fits`"),
    ],
)
def test_wrong_contents_fail_under_a_right_checksum(shard, name, place, cause):
    with h5py.File(shard, "r+") as file:
        if place is None:
            del file[name]
        else:
            file[name][place] += 1
    data, record = shard.read_bytes(), manifest()
    shard.unlink()
    with open(shard, "wb") as stream:
        sealed = SealedFile(stream)
        sealed.write(data)
        checksum = sealed.seal()
    record["shards"][1] |= {"checksum": checksum, "bytes": shard.stat().st_size}
    write("out/manifest.json", json.dumps(record))
    assert cause in damage()[0].message


def test_wrong_counts_fail(shard):
    write("out/manifest.json", json.dumps(manifest() | {"boxes": 9}))
    assert [item.file for item in damage()] == ["manifest.json"]


def test_a_manifest_that_lost_a_setting(shard):
    file = Path("out/manifest.json")
    file.write_bytes(file.read_bytes().replace(b'"strides"', b'"strider"'))
    assert "lack strides" in run("verify", "out", code=1).stderr
