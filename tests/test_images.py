import io
import struct
import zlib
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from confprobench_hf import images
from confprobench_hf.errors import InputError

NOISE = Image.fromarray(np.random.default_rng(0).integers(0, 256, (24, 32, 3), dtype=np.uint8))


def saved(image, format="PNG", **options):
    buffer = io.BytesIO()
    image.save(buffer, format=format, **options)
    return buffer.getvalue()


def plain(mode, colour):
    return Image.new(mode, (8, 8), colour)


def palette():
    image = plain("P", 1)
    image.putpalette([0, 0, 0, 10, 20, 30])
    return image


CASES = {
    "clear RGBA": (saved(plain("RGBA", (0, 0, 0, 0))), (255, 255, 255)),
    "half-clear RGBA": (saved(plain("RGBA", (255, 0, 0, 128))), (255, 127, 127)),
    "clear greyscale": (saved(plain("LA", (0, 0))), (255, 255, 255)),
    "RGB with a clear colour": (saved(plain("RGB", (1, 2, 3)), transparency=(1, 2, 3)), (255, 255, 255)),
    "palette": (saved(palette()), (10, 20, 30)),
    "clear palette": (saved(palette(), "GIF", transparency=1), (255, 255, 255)),
    "greyscale": (saved(plain("L", 90)), (90, 90, 90)),
    "one bit": (saved(plain("1", 1)), (255, 255, 255)),
    "CMYK JPEG": (saved(plain("CMYK", (255, 0, 0, 0)), "JPEG", quality=100), (0, 255, 255)),
    "CMYK TIFF": (saved(plain("CMYK", (0, 255, 0, 0)), "TIFF"), (255, 0, 255)),
    "16-bit PNG": (saved(plain("I;16", 100 * 257)), (100, 100, 100)),
    "dark 16-bit PNG": (saved(plain("I;16", 250)), (1, 1, 1)),
    "big-endian 16-bit TIFF": (saved(Image.frombytes("I;16B", (8, 8), b"\x64\x10" * 64), "TIFF"), (100, 100, 100)),
    "32-bit TIFF": (saved(plain("I", 100), "TIFF"), (100, 100, 100)),
    "float TIFF": (saved(plain("F", 0.2), "TIFF"), (51, 51, 51)),
    "WebP": (saved(plain("RGB", (9, 8, 7)), "WEBP", lossless=True), (9, 8, 7)),
    "BMP": (saved(plain("RGB", (9, 8, 7)), "BMP"), (9, 8, 7)),
}


@pytest.mark.parametrize("name", CASES)
def test_colours_are_as_seen_on_white(name):
    data, colour = CASES[name]
    image = images.decode(data)
    assert (image.mode, image.getpixel((3, 3)), image.info) == ("RGB", colour, {})


@pytest.mark.parametrize(("orientation", "turns"), [(1, 0), (3, 2), (6, -1), (8, 1)])
@pytest.mark.parametrize("format", ["PNG", "JPEG", "TIFF"])
def test_exif_rotation_is_applied_once(orientation, turns, format):
    exif = Image.Exif()
    exif[0x0112] = orientation
    expected = np.rot90(np.asarray(Image.open(io.BytesIO(saved(NOISE, format)))), turns)
    upright = images.decode(saved(NOISE, format, exif=exif))
    assert np.array_equal(upright, expected)
    assert np.array_equal(images.decode(images.encode(upright)), expected)


def test_the_format_is_told_from_the_bytes():
    types = [images.media_type(saved(NOISE, format)) for format in ("PNG", "JPEG", "WEBP", "GIF")]
    assert types == ["image/png", "image/jpeg", "image/webp", "image/gif"]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "is not a PNG"),
        (b"<svg></svg>", "is not a PNG"),
        (saved(NOISE, "EPS"), "is not a PNG"),
        (b"version https://git-lfs.github.com/spec/v1\n", "is a Git LFS pointer"),
        (saved(NOISE)[:-500], "is damaged or cut short"),
        (saved(NOISE, "JPEG")[:-100], "is damaged or cut short"),
    ],
    ids=["empty", "svg", "eps", "pointer", "cut png", "cut jpeg"],
)
def test_what_is_not_a_whole_image_is_refused(data, message):
    with pytest.raises(InputError, match=f"a.png {message}"):
        images.decode(data, "a.png")


@pytest.mark.parametrize("side", [8_001, 100_000])
def test_the_pixel_limit_is_read_from_the_header(side):
    data = saved(NOISE)
    header = b"IHDR" + struct.pack(">II", side, side) + data[24:29]
    with pytest.raises(InputError, match="more than 64,000,000 pixels"):
        images.decode(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])


def test_shrinking_keeps_proportions_and_never_enlarges():
    assert [images.shrink(NOISE, edge).size for edge in (16, 100, None)] == [(16, 12), (32, 24), (32, 24)]
    assert images.shrink(Image.new("RGB", (1000, 1)), 10).size == (10, 1)


@settings(derandomize=True, deadline=None, database=None, max_examples=200)
@given(st.sampled_from([data for data, _ in CASES.values()]), st.floats(0, 1), st.binary(min_size=1, max_size=2))
def test_a_damaged_image_is_read_or_refused_but_never_crashes(data, at, noise):
    start = int(at * len(data))
    with suppress(InputError):
        assert images.decode(data[:start] + noise + data[start + len(noise) :]).mode == "RGB"
