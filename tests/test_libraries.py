"""What we rely on that a library does not promise. A new release of one may fail these."""

import threading

import h5py
import pytest
import simplejpeg

from yolo_labelgen.images import jpeg
from yolo_labelgen.store.shard_writer import h5py_lock

from helpers import photo


def test_h5pys_private_lock_holds_its_other_threads():
    other = threading.Thread(target=lambda: h5py.File("a.h5", "w").close())
    with h5py_lock:
        other.start()
        other.join(0.3)
        assert other.is_alive()
    other.join()


def complaint(data):
    with pytest.raises(ValueError) as caught:
        simplejpeg.decode_jpeg(data)
    return str(caught.value)


def test_libjpegs_words_for_damage():
    data = photo("a.jpg", (640, 480), restart_marker_rows=1).read_bytes()
    half, restart = len(data) // 2, data.index(b"\xff\xd3", data.index(b"\xff\xda"))
    for damaged in (
        data[:half],
        data[:half] + b"\xff\xd9",
        data[:restart] + b"\xff\xd6" + data[restart + 2 :],
    ):
        assert jpeg.LOST_DATA.search(complaint(damaged))
    count, marker = jpeg.STRAY_BYTES.search(complaint(data[:-2] + bytes(100) + data[-2:])).groups()
    assert (90 < int(count) <= 100, marker) == (True, "d9")
