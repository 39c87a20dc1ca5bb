"""A rerun does only the work that changed, and gives what a fresh run would."""

import os
import shutil
import time
from pathlib import Path

import pytest

from yolo_labelgen import DatasetError, convert

from helpers import cut_in_half, line_set, manifest, outcome, photo, published, run, stored, write

OPTIONS = {"size": 64, "shard_size": 4}


@pytest.fixture
def labels():
    convert(line_set(10), "out", **OPTIONS)
    return Path("src/labels.txt")


def rerun(**options):
    """Shards written and images decoded, once the result is known to be a fresh run's."""
    result = convert("src/labels.txt", "out", **OPTIONS | options)
    shutil.rmtree("fresh", ignore_errors=True)
    convert("src/labels.txt", "fresh", **OPTIONS | options)
    assert published("out") == published("fresh")
    return result.shards_written, result.images_decoded


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def shard(number):
    return Path("out", manifest()["shards"][number]["file"])


def test_a_touch_or_a_comment_changes_nothing(labels):
    before = Path("out/manifest.json").stat()
    os.utime("src/3.jpg")
    write(labels, "# checked\n" + labels.read_text())
    Path("out/.yolo-labelgen.cache").unlink(missing_ok=True)
    assert rerun(workers=1) == (0, 0)
    after = Path("out/manifest.json").stat()
    assert (after.st_mtime_ns, after.st_ino) == (before.st_mtime_ns, before.st_ino)


def test_a_fixed_label_rewrites_one_shard_and_decodes_nothing(labels):
    edit(labels, "5.jpg 0 55", "5.jpg 0 56")
    assert rerun() == (1, 0)


def test_appended_images_rewrite_only_the_last_shard(labels):
    line_set(12)
    assert rerun() == (1, 2)


@pytest.mark.skipif(os.name == "nt", reason="Windows keeps no change time")
def test_an_image_replaced_under_the_same_size_and_time_is_noticed():
    photo("src/a.bmp")
    labels = write("src/labels.txt", "a.bmp")
    time.sleep(2.1)  # only files that have settled are cached
    convert(labels, "out", **OPTIONS)
    assert Path("out/.yolo-labelgen.cache").stat().st_size > 8
    before = os.stat("src/a.bmp")
    photo("src/a.bmp", seed=1)
    os.utime("src/a.bmp", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert rerun() == (1, 1)
    write("out/.yolo-labelgen.cache", "damaged")
    assert rerun() == (0, 0)


@pytest.mark.parametrize(
    ("options", "decoded"),
    [
        ({"anchors": "5,5 9,9 20,20"}, 0),
        ({"targets": "best-anchor"}, 0),
        ({"collisions": "keep"}, 0),
        ({"classes": "cat,dog"}, 0),
        ({"pad": 0}, 10),
        ({"resize": "top-left"}, 10),
        ({"size": 96}, 10),
        ({"image_codec": "jpeg"}, 10),
    ],
)
def test_changed_options(labels, options, decoded):
    assert rerun(**options) == (3, decoded)


def test_stored_jpegs_are_reused_unless_their_quality_changes(labels):
    rerun(image_codec="jpeg")
    assert rerun(image_codec="jpeg", targets="none") == (3, 0)
    assert rerun(image_codec="jpeg", quality=50) == (3, 10)


def test_damaged_pixels_are_not_reused(labels):
    data = bytearray(shard(1).read_bytes())
    data[-500] ^= 1
    write(shard(1), bytes(data))
    assert rerun(targets="best-anchor") == (3, 4)


def test_missing_and_cut_shards_are_rebuilt(labels):
    shard(0).unlink()
    os.truncate(shard(2), 1000)
    assert rerun() == (2, 6)


def test_an_unpublished_shard_is_checked_before_it_is_kept(labels):
    write(shard(1), shard(1).read_bytes().replace(b"5.jpg", b"X.jpg"))
    Path("out/manifest.json").unlink()
    assert rerun() == (1, 4)


@pytest.mark.parametrize("codec", ["raw", "jpeg"])
def test_a_failed_run_keeps_its_work_and_a_resumed_one_fails_alike(codec):
    labels, options = line_set(10), OPTIONS | {"image_codec": codec}
    for number in (5, 8, 9):
        cut_in_half(f"src/{number}.jpg")
    edit(labels, "1.jpg 0 51", "1.jpg 0 nan")
    edit(labels, "9.jpg 0 59", "9.jpg 0 nan")
    first = outcome(labels, **options)
    assert [p.line for p in first[0] if p.kind == "bad-number"] == [2, 10]
    assert [p.line for p in first[0] if p.kind == "bad-image"] == [6, 9, 10]
    assert outcome(labels, **options) == first
    assert not Path("out/manifest.json").exists()

    assert rerun(**options, on_error="skip") == (0, 0)
    assert [entry["images"] for entry in manifest()["shards"]] == [3, 3]
    assert stored("paths").tolist() == [f"{n}.jpg" for n in (0, 2, 3, 4, 6, 7)]
    run("verify", "out")
    keys = stored("image_keys").tolist()
    pixels = stored("images") if codec == "raw" else None
    line_set(10)
    assert rerun(**options) == (3, 4)
    assert stored("image_keys")[[0, 2, 3, 4, 6, 7]].tolist() == keys
    assert pixels is None or (stored("images")[[0, 2, 3, 4, 6, 7]] == pixels).all()


def test_a_failed_run_leaves_the_old_dataset(labels):
    before = published()
    edit(labels, "5.jpg", "gone.jpg")
    assert not outcome(labels, **OPTIONS, pad=0)[1]
    assert published().items() >= before.items()


def test_the_same_bytes_wherever_the_source_lies_and_whatever_the_workers(tmp_path):
    line_set(70)
    shutil.copytree("src", "别处/src")
    for shard_size in (1, 70):  # on processes, and on threads
        convert("src/labels.txt", "one", size=64, shard_size=shard_size, workers=1)
        for workers in (2, 5):
            convert(
                "别处/src/labels.txt",
                f"w{workers}",
                size=64,
                shard_size=shard_size,
                workers=workers,
            )
            assert published(f"w{workers}") == published("one")
    assert not any(str(tmp_path).encode() in data for data in published("one").values())


def test_other_peoples_files_stay(labels):
    mine = {
        "model.h5": b"x",
        "all-00007-0123456789abcdef.h5": b"y",
        "copy.h5": shard(0).read_bytes(),
    }
    for name, content in mine.items():
        write(f"out/{name}", content)
    convert(labels, "out", size=32)
    assert published().items() >= mine.items()
    assert len(published()) == len(mine) + 2


@pytest.mark.parametrize(
    "content", ['{"name": "my web app"}', "", '{"generator": "yolo-labelgen", "format_version": 2}']
)
def test_a_manifest_that_is_not_ours_to_replace(content):
    write("out/manifest.json", content)
    with pytest.raises(DatasetError, match=r"not written by|format_version 2"):
        convert(line_set(1), "out")
    assert published() == {"manifest.json": content.encode()}


def test_an_output_that_cannot_fit_is_refused_before_it_starts(labels, monkeypatch):
    before, usage = published(), shutil.disk_usage(".")
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage._replace(free=10**6))
    with pytest.raises(DatasetError, match="--image-codec jpeg"):
        convert(labels, "out")
    assert published() == before
    assert convert(labels, "out", image_codec="jpeg").images == 10


def test_another_release_decodes_again(monkeypatch):
    source = line_set(3, "few")
    convert(source, "old")
    monkeypatch.setattr("yolo_labelgen.pipeline.plan.__version__", "99")
    assert convert(source, "old").images_decoded == 3
