"""Weighs what YOLO rows of over five values are: polygons, or boxes with something behind them."""

from ..problems.findings import remark, stop

_SAMPLE = 1000
_MARGIN = 0.6  # A keypoint lies within this share of its box's size from the centre.


class LongRows:
    """Keeps a sample of the distinct long rows, each without its class."""

    def __init__(self) -> None:
        self.count, self.first = 0, ("", 0)
        self._rows: set[tuple[float, ...]] = set()

    def add(self, values: list[float], file: str, line: int) -> None:
        self.first = self.first if self.count else (file, line)
        self.count += 1
        if len(self._rows) < _SAMPLE:
            self._rows.add(tuple(values))

    def stop_unless_polygons(self) -> None:
        if evidence := self._evidence():
            found = f"the long rows may be a box and {evidence}, and not polygons"
            choices = [{"yolo_rows": "keypoints"}, {"yolo_rows": "polygons"}]
            raise stop(remark("which-rows", found, "", *self.first, choices=choices))

    def _evidence(self) -> str:
        """Say what seems to follow the box, if anything. Such rows all have one length."""
        rows = self._rows
        if len({len(row) for row in rows}) > 1:
            return ""
        length = len(min(rows))
        if length % 3 == 1 and all(flag in (0, 1, 2) for row in rows for flag in row[6::3]):
            return "keypoints with their flags"
        if length == 6 and any(all(row[at] % 1 == 0 for row in rows) for at in (4, 5)):
            return "a tracker's score and id"
        around = [row for row in rows if length % 2 == 0 and _box_holds(row, row[4:])]
        if len(around) < 0.9 * len(rows):
            return "keypoints" * (length % 2)
        # A polygon's second point lies among its others. A box's size, read as a point, need not.
        spikes = sum(not _box_holds(row, row[2:4]) for row in around)
        return "keypoints" * (5 * spikes >= len(rows) or (len(rows) >= 5 and length > 8))


def _box_holds(row: tuple[float, ...], points: tuple[float, ...]) -> bool:
    """Tell whether a row's first four values are a box in the image, around these points."""
    cx, cy, w, h = row[:4]
    is_inside = abs(cx - 0.5) + w / 2 < 0.52 and abs(cy - 0.5) + h / 2 < 0.52
    visible = (point for point in zip(points[::2], points[1::2], strict=True) if point != (0, 0))
    return is_inside and all(
        abs(x - cx) <= _MARGIN * w and abs(y - cy) <= _MARGIN * h for x, y in visible
    )
