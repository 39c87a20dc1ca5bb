"""`show` finds the samples that are asked for, and says where they came from."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from yolo_labelgen import convert
from yolo_labelgen.checks.suspects import doubled_boxes
from yolo_labelgen.geometry import iou, to_xyxy

from helpers import labelled, lay_out, manifest, photo, run, run_json, write

PLANTED = {
    "train/clipped": "0 .99 .5 .1 .3",
    "train/doubled": "0 .7 .5 .1 .3\n1 .705 .5 .1 .3",
    "val/flat": "0 .7 .5 0 .3",
    "val/huge": "0 .5 .5 .3 .9",
    "val/tiny": "1 .5 .5 .003 .01",
}


@pytest.fixture
def dataset():
    labelled(20, "set/train")
    labelled(12, "set/val")
    for name, rows in PLANTED.items():
        lay_out({f"{name}.jpg": None, f"{name}.txt": f"0 .25 .5 .1 .3\n{rows}"})
    convert(lay_out({"classes.txt": "cat\ndog"}), "out", shard_size=8)


def found(*options):
    return [Path(sample["path"]).stem for sample in run_json("show", "out", *options)["samples"]]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--class dog", "doubled tiny"),
        ("--class 1 --split val", "tiny"),
        ("--name N1?.jpg --split val", "n10 n11"),
        ("--name val/h* --name *flat*", "flat huge"),
        ("--smaller-than 2", "tiny"),
        ("--smaller-than 5 --class cat", ""),
        ("--problem clipped --problem zero-area", "clipped flat"),
        ("--problem doubled-box", "doubled"),
        ("--problem no-slot", "doubled"),
        ("--problem odd-size", "huge"),
        ("--problem odd-shape", "clipped"),
        ("--problem tiny-box --class dog", "tiny"),
    ],
)
def test_selections(dataset, options, expected):
    assert found(*options.split()) == expected.split()


def test_a_name_may_hold_brackets():
    convert(labelled(2, stem="a[1]"), "out")
    assert (found("--name", "a[1]0.jpg"), found("--name", "*[1].jpg")) == (["a[1]0"], ["a[1]1"])


def test_check_knows_the_same_suspects(dataset):
    places = {
        p["kind"]: (Path(p["file"]).stem, p["line"]) for p in run_json("check", "set")["problems"]
    }
    assert (places["doubled-box"], places["odd-size"]) == (("doubled", 3), ("huge", 2))


def test_a_sample_names_its_file_its_lines_and_its_repairs(dataset):
    (sample,) = run_json("show", "out", "--split", "val", "--problem", "zero-area")["samples"]
    whole = run_json("show", "out", "--split", "val", "--index", sample["index"])
    assert (whole["path"], whole["file"], whole["boxes"][0]["line"]) == (
        "val/flat.jpg",
        "val/flat.txt",
        1,
    )
    assert [(p["kind"], p["line"]) for p in whole["problems"]] == [("zero-area", 2)]
    assert "has no area" in run("show", "out", "--split", "val", "--index", sample["index"]).stdout


def test_the_record_follows_moved_lines_and_is_not_needed(dataset):
    write("set/val/flat.txt", "# checked\n0 .25 .5 .1 .3\n0 .7 .5 0 .3")
    assert not convert("set", "out", shard_size=8).changed
    assert "val/flat.txt:3" in run("show", "out", "--problem", "zero-area").stdout
    Path("out/.yolo-labelgen.origins").unlink()
    assert found("--problem", "doubled-box") == ["doubled"]
    assert "run convert again" in run("show", "out", "--problem", "clipped", code=1).stderr
    run("show", "out", "--index", 0, "--html", "page.html")


def test_a_split_shows_its_own_repairs(dataset):
    assert [run_json("show", "out", "--split", s)["repairs"] for s in ("train", "val")] == [
        {"clipped": 1},
        {"zero-area": 1},
    ]
    assert "clipped" not in run("show", "out", "--split", "val").stdout


def test_long_listings_are_cut_into_pages(dataset):
    assert (
        "Page 1 of 4 for 37 samples; --page 2 is next"
        in run("show", "out", "--class", "cat").stdout
    )
    assert [
        name for page in (1, 2, 3, 4) for name in found("--class", "cat", "--page", page)
    ] == found("--class", "cat")
    run("show", "out", "--class", "cat", "--page", 5, code=2)
    assert "did you mean 'dog'" in run("show", "out", "--class", "Dogs", code=2).stderr
    photo("a.jpg", (416, 416))
    convert(
        write(
            "labels.txt",
            "a.jpg" + "".join(f" 0 {9 + n % 20 * 20} {9 + n // 20 * 20} 9 9" for n in range(400)),
        ),
        "crowd",
    )
    assert len(run("show", "crowd", "--index", 0).stdout.splitlines()) < 100
    assert len(run_json("show", "crowd", "--index", 0)["boxes"]) == 400


def test_a_selection_steers_the_pictures(dataset):
    run("show", "out", "--class", "dog", "--save", "sheet.png", "--plot", "plot.svg")
    assert Image.open("sheet.png").size == (856, 464)
    assert "2 images, 2 boxes" in Path("plot.svg").read_text()
    assert (
        "2 crops" in run("show", "out", "--class", "dog", "--crops", "--save", "crops.png").stdout
    )
    assert run_json("show", "out", "--name", "none", "--save", "no.png")["saved"] == []


def test_a_shard_alone(dataset):
    Path("out", manifest()["shards"][0]["file"]).rename("shard.h5")
    assert run("show", "shard.h5", "--save", "a.png").stdout.startswith("8 images, 11 boxes")


def test_a_source_is_drawn_under_each_reading_by_the_command_that_a_stop_names():
    photo("a.jpg", (640, 480))
    stderr = run(
        "convert", write("labels.txt", "a.jpg 0 200 200 90 90"), "-o", "out", code=1
    ).stderr
    commands = [
        line.split()[1:] for line in stderr.splitlines() if line.startswith("  yolo-labelgen")
    ]
    readings = run_json(*commands[-1])["readings"]
    assert (readings[0], readings[-1]) == ("--coords canvas --resize stretch", "--coords image")
    rows = np.split(np.asarray(Image.open("readings.png"))[:, :424], len(readings))
    assert len({row[60:].tobytes() for row in rows}) == len(readings)
    run(*commands[0])
    assert run_json("show", labelled(2), "--save", "plain.png")["readings"] == []


def test_no_picture_overwrites_a_file_of_the_users(dataset):
    before = Path("set/val/n0.jpg").read_bytes()
    assert "did not make it" in run("show", "out", "--save", "set/val/n0.jpg", code=2).stderr
    assert Path("set/val/n0.jpg").read_bytes() == before
    for _ in range(2):
        run("show", "out", "--save", "mine.webp")


def test_tags_do_not_bury_a_crowded_picture():
    Image.new("RGB", (416, 416)).save("a.png")
    boxes = "".join(f" 0 {9 + n % 20 * 20} {9 + n // 20 * 20} 9 9" for n in range(400))
    convert(write("labels.txt", "a.png" + boxes), "out", classes=["container ship"])
    run("show", "out", "--save", "look.png")
    assert 0.02 < np.asarray(Image.open("look.png"))[20:436, 8:424].any(axis=2).mean() < 0.1


@given(st.integers(0, 999))
def test_doubled_boxes_equal_a_plain_search(seed):
    boxes = np.random.default_rng(seed).uniform(40, 60, (24, 4)).astype(np.float32)
    pairs, xyxy = doubled_boxes(boxes, np.array([0, 10, 10, 24])), to_xyxy(boxes.astype(float))
    is_doubled = np.triu(iou(xyxy[:, None], xyxy) > 0.7, 1)
    is_doubled[:10, 10:] = False
    assert is_doubled[tuple(pairs.T)].all()
    assert all(a in pairs or b in pairs for a, b in np.argwhere(is_doubled))
