"""The manual is true: its examples run, and it names everything that a user can meet."""

import doctest
import os
import re
import shlex
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

import yolo_labelgen
from yolo_labelgen.cli.main import cli
from yolo_labelgen.problems.kinds import SEVERITIES

from helpers import ROOT, SAMPLE, manifest, run, write

PAGES = {
    page.name: page
    for page in [*ROOT.glob("README*.md"), ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
}
OPTIONAL = ("torch", "albumentations", "tensorflow")


@pytest.fixture(autouse=True)
def _sample(_in_empty_folder):
    shutil.copytree(SAMPLE.parent, "sample_data")


def text(page):
    return PAGES[page].read_text(encoding="utf-8")


def blocks(page, *languages):
    return re.findall(rf"^```({'|'.join(languages)})\n(.*?)^```", text(page), re.M | re.S)


def replay(transcript):
    """Run each `$` line and compare what it prints. `...` stands for any text."""
    for command, expected in re.findall(r"^\$ yolo-labelgen (.*)\n([^$]*)", transcript, re.M):
        printed = run(*shlex.split(command)).stdout.replace("\\", "/")
        assert doctest.OutputChecker().check_output(expected, printed, doctest.ELLIPSIS), printed


def run_python(code):
    environment = os.environ | {"NO_ALBUMENTATIONS_UPDATE": "1"}
    subprocess.run(
        [sys.executable, write("example.py", code)], check=True, env=environment, timeout=180
    )


@pytest.mark.parametrize("page", sorted(p for p in PAGES if blocks(p, "console", "python")))
def test_examples_run(page):
    for language, code in blocks(page, "console", "python", "toml"):
        if language == "console":
            replay(code)
        elif language == "toml":
            write("recipe.toml", code)
        elif not any(name in code for name in (*OPTIONAL, "SLURM")):
            run_python(code)


@pytest.mark.parametrize("library", OPTIONAL)
def test_examples_that_need_a_library_run(library):
    if not find_spec(library):
        pytest.skip(f"needs {library}")
    first, *others = (code for _, code in blocks("training.md", "python"))
    (example,) = (code for code in others if library in code)
    run_python(first + example)


def test_every_public_name_is_documented():
    assert [name for name in yolo_labelgen.__all__ if name not in text("training.md")] == []


@pytest.mark.skipif(not shutil.which("make"), reason="needs make")
def test_the_make_rule_trains_only_when_the_data_changed():
    write("Makefile", blocks("pipelines.md", "make")[0][1])
    write("train.py", "open('model.pt', 'a').write('trained ')")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])

    def runs_after_make(code=0):
        done = subprocess.run(["make"], env=os.environ | {"PATH": path}, capture_output=True)
        assert done.returncode == code, done.stderr
        return Path("model.pt").read_text().count("trained")

    labels, original = Path("sample_data/labels.txt"), SAMPLE.read_text()
    assert runs_after_make() == 1
    labels.touch()
    assert runs_after_make() == 1
    write(labels, original.replace("1 200 150", "1 201 150"))
    assert runs_after_make() == 2
    write(labels, original + "missing.jpg\n")
    assert runs_after_make(code=2) == 2
    assert manifest()["images"] == 7


def test_every_command_and_option_is_documented():
    page = text("commands.md")
    for name, command in cli.commands.items():
        assert f"\n## {name}\n" in page
        for flag in (flag for option in command.params for flag in option.opts if flag[0] == "-"):
            assert re.search(rf"`{flag}[` ]", page), flag


def test_every_kind_of_problem_is_documented():
    assert [kind for kind in SEVERITIES if f"`{kind}`" not in text("sources.md")] == []


def test_every_key_of_the_manifest_is_documented():
    run("convert", SAMPLE, "-o", "out")
    keys = [*manifest(), *manifest()["shards"][0], *manifest()["splits"]["all"]["slots"]]
    assert [key for key in keys if f"`{key}`" not in text("format.md")] == []


@pytest.mark.parametrize("page", sorted(PAGES))
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text(page)):
        target = PAGES[page].parent / (file or page)
        assert target.exists()
        if anchor:
            headings = re.findall("^#+ (.*)", target.read_text(encoding="utf-8"), re.M)
            assert anchor in [
                re.sub(r"[^\w-]", "", heading.lower().replace(" ", "-")) for heading in headings
            ]
