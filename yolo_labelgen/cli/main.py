"""The commands. Each imports its machinery when it runs, so that `--help` is instant."""

from __future__ import annotations

import gc
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

import click

from .. import __version__
from ..problems.errors import DataError, DatasetError, LabelgenError, UsageError
from ..problems.kinds import SELECTABLE
from ..problems.wording import plural
from ..settings.specs import OPTIONS, SPECS, RunOptions
from .declare import PATH, Command, completing, given, settings_options
from .terminal import Terminal, guarded_streams

if TYPE_CHECKING:
    from ..settings.job import Job

_sources = click.argument("sources", metavar="SOURCE...", nargs=-1, type=PATH)
_config = click.option("--config", metavar="F.toml", type=PATH, help="Read options from a file.")


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="yolo-labelgen")
def cli() -> None:
    """Turn detection annotations into sharded HDF5 files of resized images and YOLOv3 labels.

    \b
      yolo-labelgen convert my-dataset -o out
      yolo-labelgen show out --html page.html
    """


def command(function: Callable[..., None]) -> click.Command:
    as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
    return cli.command(cls=Command)(as_json(function))


@contextmanager
def _running(
    name: str, sources: Sequence[str], as_json: bool, typed: dict[str, Any]
) -> Iterator[tuple[Job, Terminal]]:
    """Make a command's job. If its source stops it, say so with the commands that go on."""
    from ..settings.job import make_job
    from .next_steps import next_steps

    typed = given(typed)
    options = {option: value for option, value in typed.items() if option in OPTIONS}
    job = make_job(sources, options, typed.get("output"), typed.get("config"))
    if job.run.scheduler:
        import logging

        logging.disable()  # Dask logs tracebacks for failures that we report in a line.
    terminal = Terminal(as_json, job.run.quiet)
    try:
        yield job, terminal
    except DataError as error:
        sys.exit(terminal.fail(error, None, list(next_steps(error.problems, name, sources, typed))))


@command
@_sources
@click.option("-o", "--output", metavar="DIR", type=PATH, help="The dataset's folder.")
@_config
@settings_options(*SPECS)
def convert(sources: tuple[str, ...], as_json: bool, **typed: Any) -> None:
    """Convert annotations and images into shards and a manifest.

    A SOURCE is a dataset's folder, a zip of one, or an annotation file. Several make one dataset.
    A second run does only the work that changed.

    \b
      yolo-labelgen convert roboflow.zip -o out
      yolo-labelgen convert VOC2007 more.json -o out --split train=0.9,val=0.1
    """
    with _running("convert", sources, as_json, typed) as (job, terminal):
        from ..pipeline.conversion import run_conversion
        from .summaries import describe_conversion

        result = run_conversion(job, terminal.progress)
        terminal.result(vars(result), describe_conversion(result, job.output or ""))


@command
@click.argument("sources", metavar="DIR|SOURCE", nargs=-1, type=PATH)
@click.option("--html", metavar="F.html", type=PATH, help="Make a page to browse, in one file.")
@click.option("--save", metavar="F.png", type=PATH, help="Draw the samples, or the one of --index.")
@click.option("--crops", is_flag=True, help="With --save, draw each box's crop, by class.")
@click.option("--plot", metavar="F.png", type=PATH, help="Plot statistics (needs matplotlib).")
@click.option("--class", "class_names", metavar="NAME", multiple=True, help="Select this class.")
@click.option("--name", "globs", metavar="GLOB", multiple=True, help="Select images by path.")
@click.option(
    "--problem", "kinds", metavar="KIND", multiple=True, shell_complete=completing(SELECTABLE),
    help="Select by a problem, such as clipped, doubled-box, odd-size or no-slot.",
)  # fmt: skip
@click.option("--smaller-than", type=float, metavar="PX", help="Select boxes with a shorter side.")
@click.option("--split", "split_name", metavar="NAME", help="Look at this split alone.")
@click.option(
    "--page", type=click.IntRange(1), metavar="N", help="Show this page of a long result."
)
@click.option("--index", type=int, metavar="I", help="List one sample's boxes and slots.")
@_config
@settings_options("source", "classes", "canvas")
def show(sources: tuple[str, ...], as_json: bool, **typed: Any) -> None:
    """Summarise a dataset, find samples in it, or draw them.

    DIR is a dataset's folder, or one shard. With --save, a SOURCE is drawn before it is converted,
    under each reading that it may have.

    \b
      yolo-labelgen show out --html page.html
      yolo-labelgen show out --problem odd-size --crops --save odd.png
      yolo-labelgen show labels.txt --save readings.png
    """
    from .views import Request, is_source, show_dataset, show_source

    request = Request(**{name: typed.pop(name) for name in vars(Request())})
    if is_source(sources, request, given(typed)):
        with _running("show", sources, as_json, typed | {"save": request.save}) as (_, terminal):
            terminal.result(*show_source(sources, request, given(typed)))
    else:
        Terminal(as_json).result(*show_dataset(sources[0], request))


@command
@_sources
@click.option("-o", "--output", metavar="DIR", help="Ignored, so that a convert line works.")
@_config
@settings_options(*SPECS)
def check(sources: tuple[str, ...], as_json: bool, **typed: Any) -> None:
    """Report every problem that convert would meet, and write nothing.

    It also lists doubled, odd and tiny boxes, unused classes, and identical images.

    \b
      yolo-labelgen check data.yaml --strict
    """
    with _running("check", sources, as_json, typed) as (job, terminal):
        from ..pipeline.inspection import check
        from .summaries import describe_check

        outcome = check(job, terminal.progress)
        terminal.result(vars(outcome), describe_check(outcome))


@command
@_sources
@click.option("-k", "--count", type=click.IntRange(1, 64), help="How many anchors. [default: 9]")
@click.option(
    "-o", "--output", metavar="FILE", type=PATH, help="Write them to a file for --anchors."
)
@_config
@settings_options(
    "source", "classes", "canvas", "strides", "seed", "on_error", "strict", "workers", "scheduler",
    "quiet",
)  # fmt: skip
def anchors(sources: tuple[str, ...], as_json: bool, **typed: Any) -> None:
    """Fit anchors to the boxes as they lie on the canvas.

    \b
      yolo-labelgen anchors labels.txt -o anchors.txt
      yolo-labelgen convert labels.txt -o out --anchors anchors.txt
    """
    with _running("anchors", sources, as_json, typed) as (job, terminal):
        from ..pipeline.inspection import anchors_for
        from .summaries import describe_anchors

        result = anchors_for(job, typed["count"] or 9, typed["output"], terminal.progress)
        terminal.result(*describe_anchors(result, typed["output"]))


@command
@click.argument("folder", metavar="DIR", type=PATH)
@settings_options("workers", "quiet")
def verify(folder: str, as_json: bool, **typed: Any) -> None:
    """Check sizes, checksums, shapes, counts, and labels against boxes.

    \b
      yolo-labelgen verify out
    """
    from ..manifest import advice_for, find_folder, load_manifest
    from ..review.verify import verify
    from ..workers.threads import usable_cores

    options, path = RunOptions.parse(typed), find_folder(folder)
    terminal, manifest = Terminal(as_json, options.quiet), load_manifest(path)
    with terminal.progress("Verifying", manifest.images) as advance:
        damage = verify(path, manifest, options.workers or usable_cores(), advance)
    fields = {"images": manifest.images, "boxes": manifest.boxes, "shards": len(manifest.shards)}
    if damage:
        for file, message in damage:
            terminal.complain(f"{path / file} {message}: {advice_for(path / file)}")
        failure = DatasetError(f"{plural(len(damage), 'file')} of {path} failed verification")
        sys.exit(terminal.fail(failure, fields | {"damaged": [item._asdict() for item in damage]}))
    counts = ", ".join(map(plural, fields.values(), ("image", "box", "shard")))
    terminal.result(fields | {"damaged": []}, [f"{path} is whole: {counts}."])


def main() -> None:
    """Run a command, and turn whatever a user can cause into a message and an exit code."""
    # Nothing here multiplies large matrices, and idle BLAS threads would spin on every core.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Nor does it make many cycles, and collecting would walk a million paths again and again.
    gc.set_threshold(200_000, 50, 100)
    with guarded_streams():
        code = _run(Terminal("--json" in sys.argv[1:]))
    gc.freeze()  # This spares a last collection at exit.
    sys.exit(code)


def _run(terminal: Terminal) -> int:
    try:
        code = cli.main(prog_name="yolo-labelgen", standalone_mode=False, windows_expand_args=False)
        return int(code or 0)
    except click.ClickException as error:
        if terminal.as_json:
            terminal.fail(UsageError(error.format_message()))
        else:
            with suppress(OSError):
                error.show()
        return error.exit_code
    except (click.Abort, KeyboardInterrupt):
        terminal.fail(LabelgenError("interrupted"))
        return 130
    except MemoryError:
        return terminal.fail(LabelgenError("out of memory: try fewer --workers"))
    except (LabelgenError, OSError) as error:
        return terminal.fail(error)
