from pathlib import Path

import numpy as np

from yolo_labelgen.targets.anchors import fit_anchors, measure_fit

from helpers import SAMPLE, cut_in_half, line_set, manifest, photo, run, run_json, write


def test_finds_planted_clusters():
    planted = np.array([[8, 20], [40, 12], [60, 90], [200, 150]])
    sizes = np.repeat(planted, 5000, axis=0) * np.random.default_rng(0).normal(1, 0.04, (20000, 2))
    np.testing.assert_allclose(fit_anchors(sizes, 4, seed=0), planted, rtol=0.03)


def test_measures_mean_best_iou():
    assert measure_fit(np.array([[10.0, 10], [10, 40]]), [[10, 10], [99, 99]]) == (0.625, 0.5)


def test_command_is_seeded_and_convert_reads_its_file():
    result = run_json("anchors", SAMPLE, "-o", "anchors.txt")
    assert result == run_json("anchors", SAMPLE, "-o", "anchors.txt")
    assert result["fitted"]["mean_iou"] > result["default"]["mean_iou"] + 0.1
    run("convert", SAMPLE, "-o", "out", "--anchors", "anchors.txt")
    assert manifest()["settings"]["anchors"] == result["anchors"]


def test_sizes_are_those_on_the_canvas_and_nothing_is_decoded():
    cut_in_half(photo("a.jpg", (832, 416)))
    write("labels.txt", "a.jpg 0 600 200 100 60")
    assert run_json("anchors", "labels.txt", "-k", 1)["anchors"] == [[50, 30]]
    assert "only 1 distinct size" in run("anchors", "labels.txt", code=1).stderr


def test_never_overwrites_a_source():
    before = line_set(3).read_bytes()
    run("anchors", "src/labels.txt", "-k", 2, "-o", "src/labels.txt", code=2)
    assert Path("src/labels.txt").read_bytes() == before


def test_convert_mentions_it_when_the_anchors_fit_badly():
    photo("a.jpg", (416, 416))
    write("labels.txt", "a.jpg 0 100 100 2 3")
    assert "yolo-labelgen anchors" in run("convert", "labels.txt", "-o", "out").stdout
    assert "yolo-labelgen anchors" not in run("convert", SAMPLE, "-o", "other").stdout


def test_small_objects_stay_on_the_finest_grid():
    sizes = np.exp(np.random.default_rng(0).normal(2.3, 0.3, (2000, 2)))
    anchors = np.array(fit_anchors(sizes, 9, 0, (32, 16, 8)))
    assert (np.sqrt(anchors.prod(axis=1)) >= np.repeat([0, 31.9, 63.9], 3)).all()
    assert measure_fit(sizes, anchors[:3]).mean_iou > 0.65


def test_it_counts_the_boxes_that_would_have_no_slot():
    photo("a.jpg", (416, 416))
    write("labels.txt", "a.jpg" + "".join(f" 0 100 100 {20 + n} {20 + n * n}" for n in range(12)))
    lost = run_json("anchors", "labels.txt", "-o", "anchors.txt")["fitted"]["no_slot"]
    options = "--anchors", "anchors.txt", "--targets", "best-anchor"
    assert run_json("convert", "labels.txt", "-o", "out", *options)["slots"]["lost"] == lost >= 3
