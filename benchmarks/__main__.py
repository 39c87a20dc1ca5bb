"""`python -m benchmarks PHOTOS [SUITE ...]`"""

import argparse
import compileall
import sys
import tempfile
from pathlib import Path

import yolo_labelgen

from .composing import tiles, zips
from .converting import engines, kinds, options, peers, scale
from .feeding import feed
from .harness import Bench
from .learning import learning
from .parsing import formats, parse, startup
from .readings import readings
from .reviewing import review
from .training import anchors, encode, read

ALL = peers, kinds, options, engines, scale, tiles, zips, parse, formats, startup, review
ALL += read, feed, encode, anchors, learning, readings
SUITES = {suite.__name__: suite for suite in ALL}

parser = argparse.ArgumentParser(
    prog="python -m benchmarks",
    epilog="\n".join(f"{name:8} {suite.__doc__}" for name, suite in SUITES.items()),
    formatter_class=argparse.RawDescriptionHelpFormatter,
)
parser.add_argument("photos", type=Path, help="a folder of JPEG photos, with or without labels")
parser.add_argument("suites", nargs="*", default=["peers"], metavar="SUITE")
parser.add_argument("--peers-python", default=sys.executable, help="the Python that has the peers")
parser.add_argument("--count", type=int, default=4096, help="how many photos, by repeating them")
parser.add_argument("--rounds", type=int, default=3)
parser.add_argument("--size", type=int, default=416, help="the canvas of the learning suite")
arguments = parser.parse_args()
if unknown := set(arguments.suites) - set(SUITES):
    parser.error(f"no such suite: {', '.join(unknown)}")
# pip compiles the peers as it installs them, but not a checkout.
compileall.compile_dir(Path(yolo_labelgen.__file__).parent, quiet=1)
for name in arguments.suites:
    with tempfile.TemporaryDirectory() as work:
        photos = arguments.photos.absolute()
        counts = arguments.count, arguments.rounds, arguments.size
        SUITES[name](Bench(photos, Path(work), arguments.peers_python, *counts))
