"""A font for class names. No font is shipped: the machine's own are tried, Chinese ones too."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache

from PIL import ImageFont

Font = ImageFont.FreeTypeFont
_SYSTEM_FONTS = (
    "DejaVuSans.ttf", "segoeui.ttf", "Arial.ttf",
    "msyh.ttc", "simhei.ttf", "simsun.ttc", "malgun.ttf",  # Windows
    "PingFang.ttc", "Hiragino Sans GB.ttc", "STHeiti Light.ttc", "Arial Unicode.ttf",  # macOS
    "NotoSansCJK-Regular.ttc", "NotoSansCJKsc-Regular.otf", "NotoSansCJK-VF.ttc",
    "wqy-microhei.ttc", "wqy-zenhei.ttc", "DroidSansFallbackFull.ttf",
)  # fmt: skip


@cache
def plain_font(size: int) -> Font:
    """Return Pillow's own font, which has Latin letters."""
    font = ImageFont.load_default(size)
    assert isinstance(font, Font)
    return font


@cache
def font_for(text: str, size: int) -> Font | None:
    """Return the first font that has every character, if any has."""
    if not text.isprintable():
        return None
    return next((font for font in _fonts(size) if all(_has(font, c) for c in text)), None)


def drawable(text: str, otherwise: str, size: int) -> tuple[str, Font]:
    """Return `text` and its font, or `otherwise` where it would come out as empty squares."""
    font = font_for(text, size)
    return (text, font) if font else (otherwise, plain_font(size))


def shorten(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 3] + "..."


def _fonts(size: int) -> Iterator[Font]:
    yield plain_font(size)
    yield from filter(None, (_system_font(name, size) for name in _SYSTEM_FONTS))


@cache
def _system_font(name: str, size: int) -> Font | None:
    with suppress(OSError):
        return ImageFont.truetype(name, size)
    return None


@cache
def _has(font: Font, character: str) -> bool:
    # A missing character is drawn as U+FFFF is, which no font has.
    drawn, missing = (bytes(font.getmask(c)) for c in (character, "\uffff"))
    return character == " " or drawn != missing
