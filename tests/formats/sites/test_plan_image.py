import io
import struct
import warnings
import zlib

import pytest
from PIL import ExifTags, Image, ImageOps, PngImagePlugin

from radiomap.formats.sites.plan_image import read_plan_image
from tests.support.images import make_image

XMP = '<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:Description tiff:Orientation="6"/></x:xmpmeta>'


def make_exif(orientation):
    tags = Image.Exif()
    tags[ExifTags.Base.Orientation] = orientation
    return tags


def make_png_with_trailing_exif():
    chunk = b"eXIf" + make_exif(6).tobytes().removeprefix(b"Exif\0\0")
    iend_offset = make_image().rindex(b"IEND") - 4
    return (
        make_image()[:iend_offset]
        + struct.pack(">I", len(chunk) - 4)
        + chunk
        + struct.pack(">I", zlib.crc32(chunk))
        + make_image()[iend_offset:]
    )


def make_png_with_xmp_chunk():
    chunks = PngImagePlugin.PngInfo()
    chunks.add_itxt("XML:com.adobe.xmp", XMP)
    return make_image(pnginfo=chunks)


@pytest.mark.parametrize(
    ("content", "expected_size"),
    [
        (make_image(exif=make_exif(6)), (100, 200)),
        (make_image(file_format="JPEG", exif=make_exif(8)), (100, 200)),
        (make_image(file_format="JPEG", xmp=XMP.encode()), (200, 100)),
        (make_png_with_xmp_chunk(), (200, 100)),
        (make_png_with_trailing_exif(), (200, 100)),
    ],
)
def test_plan_size_is_independent_of_orientation_metadata_support(content, expected_size):
    plan = read_plan_image(content)
    stored_image = Image.open(io.BytesIO(plan.content))
    assert (
        (plan.width_px, plan.height_px)
        == stored_image.size
        == ImageOps.exif_transpose(stored_image).size
        == expected_size
    )


@pytest.mark.parametrize("orientation", range(1, 9))
def test_pixels_are_transposed_by_exif_orientation(orientation):
    file = io.BytesIO()
    Image.frombytes("L", (3, 2), bytes(range(6))).save(file, "PNG", exif=make_exif(orientation))
    stored_image = Image.open(io.BytesIO(read_plan_image(file.getvalue()).content))
    assert stored_image.tobytes() == ImageOps.exif_transpose(Image.open(file)).tobytes()


def test_corrupt_exif_is_ignored():
    content = make_image(file_format="JPEG", exif=b"Exif\0\0nonsense")
    assert read_plan_image(content) == ("image/jpeg", 200, 100, content)


def test_read_plan_image_does_not_modify_warning_filters(monkeypatch):
    observed_filters, open_image = [], Image.open
    monkeypatch.setattr(
        Image,
        "open",
        lambda *args, **kwargs: (
            observed_filters.append(list(warnings.filters)) or open_image(*args, **kwargs)
        ),
    )
    read_plan_image(make_image())
    assert observed_filters == [warnings.filters]
