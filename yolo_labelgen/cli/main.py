"""The commands. Each imports its machinery when it runs, so that `--help` is instant."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from typing import Any

import click

from .. import __version__
from ..problems import DatasetError, LabelgenError, UsageError, plural
from ..settings import Settings, format_anchors
from .declare import Command, settings_options
from .terminal import Terminal

_CONVERT_GROUPS = ("source", "canvas", "labels", "output", "run")


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="yolo-labelgen")
def cli() -> None:
    """Turn detection annotations into sharded HDF5 files of resized images and YOLOv3 labels.

    \b
      yolo-labelgen convert labels.txt -o out
      yolo-labelgen show out --index 0 --save look.png
    """


def _terminal(as_json: bool, options: dict[str, Any]) -> Terminal:
    if options.get("scheduler"):
        import logging

        logging.disable()  # Dask logs tracebacks for failures that we report in a line
    return Terminal(as_json, options["quiet"])


def command(function: Callable[..., None]) -> click.Command:
    as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
    return cli.command(cls=Command)(as_json(function))


@command
@click.argument("source")
@click.option("-o", "--output", metavar="DIR", required=True, help="The dataset's folder.")
@settings_options(*_CONVERT_GROUPS)
def convert(source: str, output: str, as_json: bool, **options: Any) -> None:
    """Convert annotations and images into shards and a manifest.

    SOURCE is a line file, a keras file, YOLO labels, COCO JSON, VOC XML, or a dataset's folder.
    A second run does only the work that changed.

    \b
      yolo-labelgen convert labels.txt -o out --classes cat,dog
      yolo-labelgen convert VOC2007 -o out --targets best-anchor --size 608
    """
    from ..pipeline.conversion import convert
    from .summaries import describe_conversion

    terminal = _terminal(as_json, options)
    result = convert(source, output, progress=terminal.progress, **options)
    terminal.result(vars(result), describe_conversion(result, output))


@command
@click.argument("folder", metavar="DIR")
@click.option("--split", metavar="NAME", help="Look at this split alone.")
@click.option("--index", type=int, metavar="I", help="One sample's boxes and taken slots.")
@click.option("--save", metavar="F.png", help="Draw that sample, or a contact sheet of several.")
@click.option("--plot", metavar="F.png", help="Plot the boxes' statistics (needs matplotlib).")
def show(
    folder: str,
    split: str | None,
    index: int | None,
    save: str | None,
    plot: str | None,
    as_json: bool,
) -> None:
    """Summarise a dataset, list a sample, or draw pictures.

    \b
      yolo-labelgen show out
      yolo-labelgen show out --split val --index 0 --save look.png
    """
    from ..store.manifest import find_folder, load_manifest
    from .summaries import describe_dataset

    if index is None:
        fields, lines = describe_dataset(load_manifest(find_folder(folder)), split)
    if index is not None or save or plot:
        from ..store.samples import Samples
        from .views import describe_sample, save_views

        samples = Samples(folder, split)
        if index is not None:
            fields, lines = describe_sample(samples, index)
        saved = save_views(samples, split, index, save, plot)
        fields, lines = fields | {"saved": saved}, lines + [f"Saved {file}" for file in saved]
    Terminal(as_json).result(fields, lines)


@command
@click.argument("source")
@click.option("-o", "--output", metavar="DIR", help="Ignored, so that a convert line works.")
@settings_options(*_CONVERT_GROUPS)
def check(source: str, output: str | None, as_json: bool, **options: Any) -> None:
    """Report every problem that convert would meet; write nothing.

    It also lists unused classes, boxes under 2 canvas pixels, and identical images.

    \b
      yolo-labelgen check data.yaml --strict
    """
    from ..pipeline.inspection import check
    from .summaries import describe_check

    terminal = _terminal(as_json, options)
    outcome = check(source, Settings.parse(**options), terminal.progress)
    terminal.result(vars(outcome), describe_check(outcome))


@command
@click.argument("source")
@click.option("-k", "count", type=click.IntRange(1, 64), default=9, help="How many. [default: 9]")
@click.option("-o", "--output", metavar="FILE", help="Write them to a file for --anchors.")
@settings_options("source", "canvas", "seed", "run")
def anchors(source: str, count: int, output: str | None, as_json: bool, **options: Any) -> None:
    """Fit anchors to the boxes as they lie on the canvas.

    \b
      yolo-labelgen anchors labels.txt -o anchors.txt
      yolo-labelgen convert labels.txt -o out --anchors anchors.txt
    """
    from ..pipeline.inspection import anchors_for
    from .summaries import describe_anchors

    terminal = _terminal(as_json, options)
    if output and os.path.exists(output) and os.path.getsize(output):
        try:
            Settings.parse(anchors=output)
        except LabelgenError:  # it may be the source, typed in the wrong place
            raise UsageError(f"-o {output} exists, and holds something else than anchors") from None
    result = anchors_for(source, count, Settings.parse(**options), terminal.progress)
    if output:
        with open(output, "w", encoding="ascii") as file:
            file.write(format_anchors(result.anchors) + "\n")
    terminal.result(*describe_anchors(result, output))


@command
@click.argument("folder", metavar="DIR")
@settings_options("workers", "quiet")
def verify(folder: str, as_json: bool, **options: Any) -> None:
    """Check sizes, checksums, shapes, counts, and labels against boxes.

    \b
      yolo-labelgen verify out
    """
    from ..pipeline.engine import usable_cores
    from ..review.verify import verify
    from ..store.manifest import advice_for, find_folder, load_manifest

    terminal, path = _terminal(as_json, options), find_folder(folder)
    threads, manifest = Settings.parse(**options).workers or usable_cores(), load_manifest(path)
    with terminal.progress("Verifying", manifest.images) as advance:
        damage = verify(path, manifest, threads, advance)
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
    # Nothing here multiplies matrices, and idle BLAS threads would spin on every core.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    terminal = Terminal("--json" in sys.argv[1:])
    try:
        code = cli.main(prog_name="yolo-labelgen", standalone_mode=False, windows_expand_args=False)
    except click.ClickException as error:
        if terminal.as_json:
            terminal.fail(UsageError(error.format_message()))
        else:
            error.show()
        code = error.exit_code
    except (click.Abort, KeyboardInterrupt):
        terminal.fail(LabelgenError("interrupted"))
        code = 130
    except MemoryError:
        code = terminal.fail(LabelgenError("out of memory: try fewer --workers"))
    except (LabelgenError, OSError) as error:
        code = terminal.fail(error)
    sys.exit(code)
