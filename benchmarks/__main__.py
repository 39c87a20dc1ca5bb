"""`python -m benchmarks PHOTOS [SUITE ...]`"""

import argparse
import sys
import tempfile
from pathlib import Path

from .converting import kinds, options, peers, scale
from .harness import Bench
from .parsing import parse, startup
from .training import anchors, encode, read

SUITES = {
    s.__name__: s for s in (peers, kinds, options, scale, parse, startup, read, encode, anchors)
}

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
arguments = parser.parse_args()
if unknown := set(arguments.suites) - set(SUITES):
    parser.error(f"no such suite: {', '.join(unknown)}")
for name in arguments.suites:
    with tempfile.TemporaryDirectory() as work:
        photos = arguments.photos.absolute()
        SUITES[name](
            Bench(photos, Path(work), arguments.peers_python, arguments.count, arguments.rounds)
        )
