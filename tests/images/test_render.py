import io
import struct
import sys
import zlib
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps, PngImagePlugin

from yolo_labelgen import Dataset, convert

from helpers import SAMPLE, cut_in_half, failure, photo, picture, stored, write

STORE_AS = {2: 0, 3: 3, 4: 1, 5: 5, 6: 2, 7: 6, 8: 4}  # the transpose that each orientation undoes


def canvas_of(name, boxes="", **options):
    write("labels.txt", f"{name} {boxes}")
    convert("labels.txt", "out", coords="image", replace=True, **options)
    return stored("images")[0].astype(int)


def exif_of(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return exif


@pytest.mark.parametrize(
    ("resize", "size", "fit"),
    [
        ("letterbox", (640, 427), (0.65, 278 / 427, 0, 69)),
        ("letterbox", (50, 101), (206 / 50, 416 / 101, 105, 0)),
        ("letterbox", (4000, 2), (0.104, 0.5, 0, 207)),
        ("top-left", (640, 427), (0.65, 278 / 427, 0, 0)),
        ("stretch", (640, 100), (0.65, 4.16, 0, 0)),
    ],
)
def test_fit_and_pad(resize, size, fit):
    Image.new("RGB", size, (200, 10, 90)).save("a.png")
    canvas = canvas_of("a.png", resize=resize, pad=7)
    np.testing.assert_allclose(stored("fits")[0], fit)
    expected = np.full((416, 416, 3), 7)
    expected[fit[3] :, fit[2] :][: round(size[1] * fit[1]), : round(size[0] * fit[0])] = 200, 10, 90
    assert np.array_equal(canvas, expected)


@pytest.mark.parametrize("name", ["a.jpg", "a.png"])
def test_an_image_of_the_canvas_size_keeps_its_pixels(name):
    photo(name, (416, 416))
    assert np.array_equal(canvas_of(name), np.asarray(Image.open(name)))


@pytest.mark.parametrize("suffix", ["jpg", "png"])
@pytest.mark.parametrize(
    "size", [(300, 200), (640, 481), (833, 611), (1667, 1251), (3337, 2505), (7001, 901)]
)
@pytest.mark.parametrize("resize", ["letterbox", "stretch"])
def test_a_drawn_rectangle_lies_within_half_a_pixel_of_its_box(size, suffix, resize):
    left, top, right, bottom = (
        int(size[n % 2] * f) for n, f in enumerate((0.11, 0.23, 0.97, 0.95))
    )
    image = Image.new("L", size)
    image.paste(255, (left, top, right, bottom))
    image.save(f"a.{suffix}", quality=98, compress_level=1)
    box = f"0 {(left + right) / 2} {(top + bottom) / 2} {right - left} {bottom - top}"
    white = canvas_of(f"a.{suffix}", box, pad=0, resize=resize)[..., 0] / 255
    cx, cy, w, h = stored("boxes")[0]
    for line, centre, side in ((white[int(cy)], cx, w), (white[:, int(cx)], cy, h)):
        middle = int(centre)
        edges = middle - line[:middle].sum(), middle + line[middle:].sum()
        np.testing.assert_allclose(edges, [centre - side / 2, centre + side / 2], atol=0.5)


@pytest.mark.parametrize("suffix", ["jpg", "png"])
@pytest.mark.parametrize("side", [1664, 2100, 3000])
def test_fine_stripes_come_out_an_even_grey(side, suffix):
    stripes = np.tile(np.array([0, 255], np.uint8), (side, side // 2))
    Image.fromarray(stripes).save(f"a.{suffix}", quality=98)
    assert np.abs(canvas_of(f"a.{suffix}") - 127.5).max() < 4


def test_quality_against_bicubic():
    convert(SAMPLE, "out")
    dataset, figures = Dataset("out"), []
    for sample in map(dataset.sample, range(len(dataset))):
        image = Image.open(SAMPLE.parent / sample.path).convert("RGB")
        width, height = round(image.width * sample.fit[0]), round(image.height * sample.fit[1])
        ours = sample.image[int(sample.fit[3]) :, int(sample.fit[2]) :][:height, :width]
        error = np.mean(
            (ours - np.asarray(image.resize((width, height), Image.BICUBIC), float)) ** 2
        )
        figures.append(10 * np.log10(255**2 / error))
    assert np.mean(figures) > 34


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif"])
@pytest.mark.parametrize("orientation", [*range(1, 9), 0, 9])
def test_exif_orientations(orientation, suffix):
    upright = picture((901, 603))
    upright.paste((255, 255, 255), (100, 50, 300, 150))
    turned = upright.transpose(STORE_AS[orientation]) if orientation in STORE_AS else upright
    turned.save(f"a.{suffix}", exif=exif_of(orientation), quality=95)
    upright.save("upright.png")
    turned.save("turned.png")
    expected, as_stored = canvas_of("upright.png"), canvas_of("turned.png")
    assert np.abs(canvas_of(f"a.{suffix}", exif="ignore") - as_stored).mean() < 1.5
    canvas = canvas_of(f"a.{suffix}", "0 200 100 200 100", exif="apply")
    assert np.abs(canvas - expected).mean() < 1.5
    cx, cy, w, h = stored("boxes")[0].astype(int)
    assert canvas[cy - h // 2 + 3 : cy + h // 2 - 2, cx - w // 2 + 3 : cx + w // 2 - 2].min() > 230
    assert stored("source_sizes").tolist() == [[901, 603]]


@pytest.mark.parametrize(
    ("name", "mode", "options"),
    [
        ("a.JPG", "RGB", {"progressive": True}),
        ("a.jpg", "L", {}),
        ("a.jpg", "CMYK", {}),
        ("a.jpg", "RGB", {"format": "PNG"}),
        ("a.jpg", "RGB", {"format": "MPO", "save_all": True, "append_images": [picture(seed=1)]}),
        ("a.png", "P", {}),
        ("a.png", "1", {}),
        ("a.gif", "P", {}),
        ("a.bmp", "RGB", {}),
        ("a.webp", "RGB", {}),
        ("a.tiff", "CMYK", {}),
    ],
)
def test_kinds_of_image(name, mode, options):
    picture((64, 64)).convert(mode).save(name, **options)
    viewed = np.asarray(ImageOps.exif_transpose(Image.open(name)).convert("RGB"))
    assert np.abs(canvas_of(name, size=64) - viewed).max() <= 1


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_sixteen_bits_are_scaled_by_their_full_range(channels, suffix):
    ramp = np.broadcast_to(np.arange(64, dtype=np.uint16)[:, None] * 4 * 257, (64, 64, channels))
    cv2.imwrite(f"a.{suffix}", ramp)
    assert np.array_equal(canvas_of(f"a.{suffix}", size=64)[9, :, 1], np.arange(64) * 4)


@pytest.mark.parametrize("channels", [1, 3])
def test_sixteen_bits_that_would_be_black_are_an_error(channels):
    cv2.imwrite("a.png", np.full((8, 8, channels), 4095, np.uint16))
    assert "under 4096" in failure(write("labels.txt", "a.png"))


@pytest.mark.parametrize(
    ("image", "options", "expected"),
    [
        (Image.new("RGBA", (32, 32), (255, 0, 0, 128)), {}, (178, 50, 50)),
        (Image.new("LA", (32, 32), (255, 0)), {}, (100, 100, 100)),
        (Image.new("RGB", (32, 32), (1, 2, 3)), {"transparency": (1, 2, 3)}, (100, 100, 100)),
        (Image.new("P", (32, 32), 0), {"transparency": 0}, (100, 100, 100)),
        (Image.new("I;16", (32, 32), 60000), {"transparency": 60000}, (100, 100, 100)),
    ],
)
def test_transparency_lies_over_the_pad_colour(image, options, expected):
    image.save("a.png", **options)
    assert np.abs(canvas_of("a.png", size=32, pad=100) - expected).max() <= 1


def with_junk(data):
    at = data.index(b"\xff\xdb")
    return data[:at] + b"\0junk\0" + data[at:]


@pytest.mark.parametrize(
    "change", [with_junk, lambda d: d + b"trailer" * 99, lambda d: d[:-2] + b"\0" * 99 + d[-2:]]
)
def test_harmless_bytes_change_nothing(change, capfd):
    write("b.jpg", change(photo("a.jpg", (900, 500)).read_bytes()))
    assert np.abs(canvas_of("b.jpg") - canvas_of("a.jpg")).max() == 0
    assert capfd.readouterr() == ("", "")


def test_damaged_images_are_all_found_in_one_run():
    whole = photo("whole.jpg").read_bytes()
    cut_in_half(photo("marked.jpg"))
    cut_in_half(write("junk.jpg", with_junk(whole)))
    cut_in_half(photo("progressive.jpg", progressive=True))
    picture().convert("CMYK").save("cmyk.jpg")
    cut_in_half("cmyk.jpg")
    write("cut.jpg", whole[:-300])
    write("head.jpg", whole[:30])
    write("cut.png", photo("cut.png").read_bytes()[:-300])
    write("empty.jpg", "")
    write("page.jpg", "<html>404</html>")
    names = "marked.jpg junk.jpg progressive.jpg cmyk.jpg cut.jpg head.jpg cut.png empty.jpg"
    names += " page.jpg gone.jpg"
    text = failure(write("labels.txt", "\n".join([*names.split(), "whole.jpg"])))
    for line, name in enumerate(names.split(), 1):
        assert f"labels.txt:{line}: image '{name}' is " in text
    assert "whole.jpg" not in text


def test_too_many_pixels_are_refused_from_the_header():
    stream = io.BytesIO()
    Image.new("L", (1, 1)).save(stream, "PNG")
    data = stream.getvalue()
    header = b"IHDR" + struct.pack(">II", 30000, 30000) + data[24:29]
    write("a.png", data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])
    assert "500 megapixels" in failure(write("labels.txt", "a.png"))


def test_pillows_own_lower_limit_does_not_apply_and_is_put_back(monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    threads = cv2.getNumThreads()
    assert canvas_of(photo("a.png")).shape == (416, 416, 3)
    assert (Image.MAX_IMAGE_PIXELS, cv2.getNumThreads()) == (100, threads)


def test_stray_bytes_do_not_hide_that_a_jpeg_is_cut():
    data = photo("a.jpg", (640, 480), restart_marker_rows=1).read_bytes()
    restart = data.index(b"\xff\xd0", data.index(b"\xff\xda"))
    write("a.jpg", data[:restart] + b"x" * 24 + data[restart : len(data) // 2])
    assert "truncated" in failure(write("labels.txt", "a.jpg"))


def noisy_jpeg():
    pixels = np.random.default_rng(0).integers(0, 256, (40, 40, 3), np.uint8)
    Image.fromarray(pixels).resize((320, 320)).save("whole.jpg")
    return Path("whole.jpg").read_bytes()


def test_a_jpeg_whose_decoder_lost_its_place_is_an_error_or_listed():
    data, source = noisy_jpeg(), write("labels.txt", "a.jpg")
    write("a.jpg", data[:-2] + data[2000:5000].replace(b"\xff", b"\1") + data[-2:])
    assert "lost its place" in failure(source)
    write("a.jpg", data[:-2] + bytes(range(1, 30)) + data[-2:])
    for scheme in ("none", "best-anchor"):  # The second run reuses the pixels, and must still tell.
        assert [p.kind for p in convert(source, "out", targets=scheme).problems] == ["stray-bytes"]


def test_a_jpeg_needs_no_end_marker_and_a_png_no_sound_notes():
    write("a.jpg", noisy_jpeg()[:-2])
    assert np.array_equal(canvas_of("a.jpg"), canvas_of("whole.jpg"))
    data = photo("whole.png").read_bytes()
    write("a.png", data[:33] + b"\0\0\0\3tEXta\0b...." + data[33:])
    assert np.array_equal(canvas_of("a.png"), canvas_of("whole.png"))


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp"])
def test_orientation_in_xmp_is_ignored(suffix):
    notes, xmp = PngImagePlugin.PngInfo(), '<x tiff:Orientation="6"/>'
    notes.add_itxt("XML:com.adobe.xmp", xmp)
    canvas_of(photo(f"a.{suffix}", xmp=xmp.encode(), pnginfo=notes))
    assert stored("source_sizes").tolist() == [[200, 100]]


@pytest.mark.parametrize(
    ("name", "channels", "kind"), [("a.png", 1, "u2"), ("a.png", 3, "u2"), ("a.tif", 1, "f4")]
)
def test_levels_open_up_a_narrow_range(name, channels, kind):
    cv2.imwrite(
        name, np.broadcast_to(np.arange(64)[:, None] * 4 + 30000, (64, 64, channels)).astype(kind)
    )
    assert "--levels" in failure(write("labels.txt", name))
    assert "outside --levels" in failure("labels.txt", levels="0,255")
    assert np.array_equal(
        canvas_of(name, size=64, levels="30000,30255")[9, :, 1], np.arange(64) * 4
    )


def test_heic_comes_through_its_extra(monkeypatch):
    import pillow_heif

    pillow_heif.from_pillow(picture((128, 64))).save("a.heic", quality=95)
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "pillow_heif", None)
        assert "heic extra" in failure(write("labels.txt", "a.heic"))
    assert np.abs(canvas_of("a.heic") - canvas_of(photo("a.png", (128, 64)))).mean() < 3
