"""Splits do not leak, and each class gets its share."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest

from yolo_labelgen import convert

from helpers import kinds, labelled, lay_out, manifest, photo, stored, summary, write

HALVES = {"split": "train=0.5,val=0.5", "size": 32}


def splits_by_name(source="set", **options):
    found = {}
    for split, name, _ in summary(source, **HALVES | options)[1]:
        found.setdefault(name, set()).add(split)
    return found


def test_a_split_goes_by_contents():
    before = splits_by_name(labelled(30))
    assert {min(splits) for splits in before.values()} == {"train", "val"}
    shutil.copytree("set", "moved/a")
    shutil.copytree("set", "moved/b")
    assert splits_by_name("moved") == before


def test_variants_copies_and_groups_chain_together():
    for n in range(12):
        labelled(2, stem=f"shot{n}_jpg.rf.{'0' * 31}")
        shutil.copy(f"set/shot{n}_jpg.rf.{'0' * 32}.jpg", f"set/video{n}_0.jpg")
        lay_out({f"video{n}_0.txt": "", f"video{n}_1.jpg": None, f"video{n}_1.txt": ""})
    found = splits_by_name(group_by=r"video\d+")
    for n in range(12):
        own = [
            splits for name, splits in found.items() if name.startswith((f"shot{n}_", f"video{n}_"))
        ]
        assert len(own) == 4
        assert len(set().union(*own)) == 1
    assert len(manifest()["splits"]) == 2


@pytest.mark.skipif(os.name == "nt", reason="links need privileges")
def test_a_link_to_a_folder_is_no_new_image_but_a_hard_link_is():
    labelled(4, "set/old")
    os.symlink("old", "set/alias")
    assert convert("set", "out", strict=True).images == 4
    os.link("set/old/n0.jpg", "set/old/twin.jpg")
    write("list.txt", "set/old/n0.jpg\nset/alias/n0.jpg\nset/old/twin.jpg\n")
    assert convert("list.txt", "other", format="lines").repairs == {"repeated-image": 1}


def test_convert_reports_leaks_and_gaps():
    labelled(1, "set/train", row="0 .2 .5 .1 .3\n1 .7 .5 .1 .3")
    labelled(1, "set/val")
    shutil.copy("set/train/n0.jpg", "set/val/n0.jpg")
    problems = {problem.kind: problem.message for problem in convert("set", "out").problems}
    assert "'val/n0.jpg' (val) is identical to" in problems["identical-across-splits"]
    assert problems["missing-class"] == "val has no box of 1 class: '1'"


def test_an_empty_split_and_ungrouped_paths_are_mentioned():
    found = kinds(convert(labelled(2), "out", split="train=0.999,val=0.001", group_by="n0"))
    assert (found.count("empty-split"), found.count("ungrouped")) == (1, 1)


@pytest.mark.parametrize("seed", range(4))
def test_stratify(seed):
    random, rows = np.random.default_rng(seed), []
    for n in range(150):
        photo(f"{n}.png", (40, 40), n)
        ids = set((random.zipf(1.4, 3) % 30).tolist())
        rows.append(f"{n}.png" + "".join(f" {id} {5 + id} 20 5 5" for id in ids))
    options = {"split": "train=0.8,val=0.2", "num_classes": 30, "size": 64, "seed": seed}
    splits = convert(write("labels.txt", "\n".join(rows)), "out", stratify=True, **options).splits
    train, val = (np.array(splits[name].boxes_per_class) for name in ("train", "val"))
    assert abs(splits["val"].images - 30) <= 4
    assert (np.minimum(train, val) > 0)[train + val >= 3].all()
    assert (abs(val - 0.2 * (train + val)) <= 3).all()


def test_stratify_keeps_groups_together():
    for group in range(6):
        labelled(3, stem=f"g{group}_")
    found = splits_by_name(stratify=True, group_by=r"g\d")
    assert all(found[f"g{group}_0.jpg"] == found[f"g{group}_2.jpg"] for group in range(6))
    assert [part["images"] for part in manifest()["splits"].values()] == [9, 9]


def test_background_is_capped_in_each_split_by_a_stable_choice():
    for split, count in (("train", 9), ("val", 4)):
        labelled(count, f"set/{split}")
        labelled(10, f"set/{split}", row="", stem="empty")
    result = convert("set", "out", max_background=0.2, size=32)
    assert [(part.images, part.background) for part in result.splits.values()] == [(11, 2), (5, 1)]
    assert (result.background, result.repairs) == (3, {"background": 17})
    before = set(stored("paths"))
    labelled(13, "set/train")
    convert("set", "out", max_background=0.2, size=32)
    assert before < set(stored("paths"))


@pytest.mark.parametrize("has_record", [True, False])
def test_another_dataset_or_other_splits_need_replace(has_record):
    convert(labelled(12), "stopped", **HALVES)
    if not has_record:
        Path("stopped/.yolo-labelgen.origins").unlink()
    before = manifest("stopped")
    labelled(2, "other", stem="n" if has_record else "x")
    for source, more, cause in [
        ("other", {}, "another dataset"),
        ("set", {"seed": 1}, "would move"),
    ]:
        with pytest.raises(Exception, match=cause):
            convert(source, "stopped", **HALVES | more)
        assert manifest("stopped") == before
    shutil.move(labelled(15), "moved")
    assert convert("moved", "stopped", **HALVES).images == 15
    assert convert("other", "stopped", replace=True).images == 2
