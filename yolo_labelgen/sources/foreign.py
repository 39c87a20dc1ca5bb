"""Formats that are not read, but are recognised, so that the message can name the way out."""

import re
from collections.abc import Iterable

from ..problems.findings import bad_source
from .files import Source

_NUMBER = r"[ \t]+-?[\d.]+(?:e[-+]?\d+)?"
_AS_CSV = "write it as a CSV with the columns filename,class,xmin,ymin,xmax,ymax"
_BY_DATUMARO = "convert it to COCO or VOC first, for example with Datumaro"

# Each row has a name, the file's endings, how its text starts, and the way out.
_FOREIGN = [
    ("Label Studio's JSON", (".json", ".csv"), r"rectanglelabels|polygonlabels",
     "export it from Label Studio as YOLO or COCO"),
    ("CreateML JSON", (".json",), r'(?s)\A\s*\[.*"annotations?"\s*:.*"coordinates"',
     f"export it as COCO or VOC, or {_AS_CSV}"),
    ("a VIA project", (".json", ".csv"), r"_via_(settings|img_metadata)|shape_attributes",
     "export it from VIA as COCO"),
    ("KITTI's format", (".txt",), rf"\A\s*[A-Za-z_]\S*(?:{_NUMBER}){{3}}(?:{_NUMBER}){{2}}"
     rf"[ \t]+\d{{2,}}\S*(?:{_NUMBER}){{8,9}}\s*(\n|\Z)", _BY_DATUMARO),
    ("VisDrone's format", (".txt",), r"\A\s*(?:-?\d+,){7}-?\d+,?\s*(\n|\Z)",
     "convert it to YOLO first, as Ultralytics' VisDrone.yaml does"),
    ("WIDER FACE's format", (".txt",), r"\A.*\.jpg\s*\n\d+\s*\n(?:-?\d+ +){9}\d", _BY_DATUMARO),
    ("TFRecord", (".tfrecord", ".tfrecords", ".record"), "",
     "export the set again as COCO, VOC or TensorFlow's CSV"),
    ("a table in a .txt file", (".txt",), r'(?i)\A[^#\n]*\t"?x_?min"?\t', "use --format csv"),
    ("a recipe in the place of SOURCE", (".toml",), r"(?m)^\s*(\[\[source]]|output\s*=)",
     "put --config before it"),
    ("a spreadsheet", (".xlsx", ".xls"), "", "save it as CSV"),
    ("an archive of another kind than zip", (".rar", ".7z", ".tar", ".gz", ".tgz"), "",
     "unpack it, and give the folder"),
]  # fmt: skip
SUFFIXES = tuple({suffix: None for row in _FOREIGN for suffix in row[1]})


def refuse_foreign(source: Source, files: Iterable[str]) -> None:
    for file in files:
        for name, suffixes, start, way_out in _FOREIGN:
            if file.lower().endswith(suffixes) and re.search(start, source.head(file)):
                raise bad_source(file, f"is {name}, which is not read", way_out)


def refuse_url(path: str) -> None:
    if re.match(r"[a-zA-Z][a-zA-Z\d]+://", path):
        tools = {"s3": "`aws s3 sync`", "gs": "`gcloud storage cp -r`", "oss": "`ossutil cp -r`"}
        tool = tools.get(path.partition(":")[0].lower())
        advice = "download it first" + f", for example with {tool}," * bool(tool)
        raise bad_source(
            path, "is a URL, which is not read", f"{advice} and give its folder or zip"
        )
