"""Runs contenders in turn, several times over, so that noise falls on all alike."""

import os
import shutil
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

OURS = [sys.executable, "-m", "yolo_labelgen"]
QUIET_PEERS = {
    "NO_ALBUMENTATIONS_UPDATE": "1",
    "YOLO_OFFLINE": "true",
    "WANDB_MODE": "disabled",
    "LITDATA_DISABLE_VERSION_CHECK": "1",
}


@dataclass
class Bench:
    photos: Path
    work: Path
    peers_python: str
    count: int
    rounds: int
    size: int

    def peer(self, job, labels, out=""):
        return [self.peers_python, Path(__file__).with_name("peers.py"), job, labels, out]

    def fresh(self, command, out):
        """A contender that times `command` with `out` gone, and no earlier writes pending."""

        def contender():
            shutil.rmtree(out, ignore_errors=True)
            if hasattr(os, "sync"):
                os.sync()
            return run(command)

        return contender

    def medians(self, contenders, repeats=1):
        """Each contender is a function that returns seconds."""
        times = {name: [] for name in contenders}
        for _ in range(self.rounds * repeats):
            for name, contender in contenders.items():
                times[name].append(contender())
        return {name: statistics.median(values) for name, values in times.items()}


def convert_command(source, out, *options, classes=80):
    stated = ["--num-classes", classes] + ["--coords", "image"] * str(source).endswith(".txt")
    return [*OURS, "convert", source, "-o", out, *stated, *options]


def output_of(command):
    done = subprocess.run(
        list(map(str, command)), capture_output=True, text=True,
        env=os.environ | QUIET_PEERS,
    )  # fmt: skip
    if done.returncode:
        sys.exit(f"{command} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
    return done.stdout


def run(command):
    """Whole-process seconds."""
    return seconds(lambda: output_of(command))


def reported(command):
    """The seconds that a command prints last."""
    return float(output_of(command).split()[-1])


def seconds(function, repeats=1):
    began = time.perf_counter()
    for _ in range(repeats):
        function()
    return (time.perf_counter() - began) / repeats


def in_python(code, *arguments):
    """Run code in a new process, which prints its seconds. Returns them and its peak MB (Linux)."""
    peak = "print([l.split()[1] for l in open('/proc/self/status') if 'VmHWM' in l][0])"
    *figures, kilobytes = output_of([sys.executable, "-c", f"{code}\n{peak}", *arguments]).split()
    return [*map(float, figures), int(kilobytes) * 1024 / 1e6]


def print_table(title, header, rows):
    print(f"\n### {title}\n")
    for row in [header, ["---"] * len(header), *rows]:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
