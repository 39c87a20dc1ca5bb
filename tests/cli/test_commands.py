import os
import shutil
import subprocess
from pathlib import Path

import pytest

from helpers import COMMAND, SAMPLE, cut_in_half, line_set, photos, run, run_json, write


def test_the_sample_converts_without_a_word_on_stderr():
    done = run("convert", SAMPLE, "-o", "my out")
    assert done.stderr == ""
    assert done.stdout.startswith("Converted 7 images, 39 boxes, 11 classes")
    assert "Next: yolo-labelgen show 'my out'" in done.stdout.replace('"', "'")
    assert run("convert", SAMPLE, "-o", "my out/manifest.json").stdout.startswith("Up to date")
    assert run("convert", SAMPLE, "-o", "out", "--quiet").stdout == ""


@pytest.mark.skipif(os.name == "nt", reason="needs a pseudo-terminal")
def test_a_terminal_gets_a_progress_bar():
    import termios

    ours, theirs = os.openpty()
    if hasattr(termios, "tcsetwinsize"):
        termios.tcsetwinsize(theirs, (24, 80))
    subprocess.run([*COMMAND, "convert", SAMPLE, "-o", "out"], stderr=theirs, check=True)
    assert b"Packing" in os.read(ours, 1 << 16)


def test_chinese_names_under_a_locale_that_knows_only_ascii():
    photos("图/猫.jpg")
    write("labels.txt", "图/猫.jpg 猫 50 50 20 30")
    locale = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    run("convert", "labels.txt", "-o", "out", "--classes", "猫,狗", env=locale)
    assert run_json("show", "out", "--index", 0)["boxes"][0]["name"] == "猫"


def test_the_terminal_shows_a_few_of_each_kind_and_json_all():
    write("labels.txt", "".join(f"{n}.jpg\n" for n in range(30)))
    stderr = run("convert", "labels.txt", "-o", "out", code=1).stderr
    assert stderr.startswith("labels.txt:1: image '0.jpg' is missing; looked for 0.jpg")
    assert (stderr.count("is missing"), "27 more" in stderr) == (3, True)
    result = run_json("convert", "labels.txt", "-o", "out", code=1)
    assert [problem["line"] for problem in result["problems"]] == list(range(1, 31))


@pytest.mark.parametrize(
    ("arguments", "code", "cause"),
    [
        (["convert", SAMPLE], 2, "--output"),
        (["convert", SAMPLE, "-o", "out", "--size", "big"], 2, "--size is 'big'"),
        (["convert", SAMPLE, "-o", "out", "--split", "../a=1"], 2, "--split"),
        (["convert", SAMPLE, "-o", "out", "--split", "a=0.5,b=0.6"], 2, "add up to 1"),
        (["convert", SAMPLE, "-o", "out", "--group-by", "x"], 2, "needs --split"),
        (["convert", SAMPLE, "-o", "out", "--encoding", "hex"], 2, "--encoding"),
        (["convert", SAMPLE, "-o", "out", "--anchors", "gone.txt"], 2, "--anchors"),
        (["convert", SAMPLE, "-o", ""], 2, "-o"),
        (["convert", SAMPLE, "-o", SAMPLE], 1, "is a file"),
        (["convert", "gone.txt", "-o", "out"], 1, "no such file"),
        (["show", "gone"], 1, "holds no manifest.json"),
        (["verify", "."], 1, "holds no manifest.json"),
    ],
)
def test_mistakes_get_one_json_object_and_leave_nothing_behind(arguments, code, cause):
    result = run_json(*arguments, code=code)
    assert not result["ok"]
    assert cause in result["error"]
    assert os.listdir() == []


def test_check_reports_what_convert_would_and_writes_nothing():
    labels = line_set(4)
    cut_in_half("src/2.jpg")
    write(labels, labels.read_text() + "gone.jpg\n0.jpg 0 199 50 20 20\n")
    before = sorted(Path().rglob("*"))
    checked = run_json("check", labels, code=1), run_json("check", labels, "--on-error", "skip")
    assert sorted(Path().rglob("*")) == before
    assert checked[0] == run_json("convert", labels, "-o", "out", code=1)
    assert (
        checked[1].items() <= run_json("convert", labels, "-o", "out", "--on-error", "skip").items()
    )


def test_check_also_reports_what_deserves_a_look():
    photos("set/train/a.jpg", "set/val/b.jpg")
    shutil.copy("set/train/a.jpg", "set/train/twin.jpg")
    shutil.copy("set/train/a.jpg", "set/val/leak.jpg")
    write("set/train/a.txt", "0 .5 .5 .002 .5")
    for name in ("train/twin", "val/b", "val/leak"):
        write(f"set/{name}.txt", "")
    write("set/classes.txt", "cat\ndog")
    found = {p["kind"]: p["message"] for p in run_json("check", "set")["problems"]}
    assert "'dog'" in found["unused-class"]
    assert "under 2 pixels" in found["tiny-box"]
    assert "twin.jpg" in found["identical-images"]
    assert (
        "'val/leak.jpg' (val) is identical to 'train/a.jpg' (train)"
        in found["identical-across-splits"]
    )
