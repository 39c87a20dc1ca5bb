import json
import os
from pathlib import Path

import h5py
import numpy as np
import pytest
from PIL import Image

from yolo_labelgen import convert
from yolo_labelgen.review import fonts

from helpers import SAMPLE, line_set, manifest, run, run_json, write


def red_pixels(file):
    return (np.asarray(Image.open(file)) == (255, 0, 0)).all(axis=2).sum()


def test_summary_and_sample():
    convert(SAMPLE, "out")
    text = run("show", "out").stdout
    assert all(
        part in text for part in ("7 images, 39 boxes", "area ratio, dx", "13x13x3x16", "coin")
    )
    assert run_json("show", "out")["boxes_per_class"][7] == 24
    sample = run_json("show", "out", "--index", 1)
    assert (sample["boxes"][0]["name"], len(sample["slots"])) == ("cat", 9)
    assert "expected 0 to 6" in run("show", "out", "--index", 7, code=2).stderr


def test_one_split():
    result = convert(line_set(20), "out", size=32, split="train=0.5,val=0.5")
    assert run_json("show", "out", "--split", "val")["images"] == result.splits["val"].images
    assert run_json("show", "out", "--split", "val", "--index", 0)["split"] == "val"
    run("show", "out", "--split", "test", code=2)


@pytest.mark.parametrize("scheme", ["best-anchor", "yolov3-tf2", "paddledetection", "none"])
def test_pictures_and_plots_of_sound_labels_raise_no_alarm(scheme):
    convert(SAMPLE, "out", targets=scheme, size="320x192", image_codec="jpeg")
    assert run("show", "out", "--save", "sheet.png", "--plot", "plot.png").stderr == ""
    run("show", "out", "--index", 5, "--save", "one.png")
    assert red_pixels("sheet.png") == red_pixels("one.png") == 0
    assert all(
        np.asarray(Image.open(f"{name}.png")).std() > 20 for name in ("sheet", "one", "plot")
    )


def test_a_wrong_stored_label_shows_in_red():
    convert(SAMPLE, "out")
    shard = Path("out", manifest()["shards"][0]["file"])
    with h5py.File(shard, "r+") as file:
        label = file["label_13"][1]
        label[label[..., 0] > 0, 3] -= 0.5
        file["label_13"][1] = label
    record = manifest()
    record["shards"][0]["bytes"] = shard.stat().st_size
    write("out/manifest.json", json.dumps(record))
    run("show", "out", "--index", 1, "--save", "look.png")
    assert red_pixels("look.png") > 500


def test_a_name_that_no_font_has_is_drawn_as_its_id(monkeypatch):
    monkeypatch.setattr(fonts, "_SYSTEM_FONTS", ())
    assert fonts.drawable("猫", "7", 11)[0] == "7"
    assert fonts.drawable("cat 2", "7", 11)[0] == "cat 2"


@pytest.mark.parametrize("rows", ["0.jpg 0 50 50 9 9 1 99 50 9 9", "0.jpg"])
def test_names_stay_text(rows):
    line_set(1)
    convert(write("src/labels.txt", rows), "out", classes=["猫", "$\\frac{$\x1b[2J", "$\\frac{$"])
    done = run("show", "out", "--save", "a.png", "--plot", "b.png")
    assert ("\x1b" in done.stdout, "\\x1b[2J" in done.stdout, done.stderr) == (False, True, "")
    assert "\\u732b" in run("show", "out", env=os.environ | {"PYTHONIOENCODING": "ascii"}).stdout
