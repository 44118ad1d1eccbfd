"""Validation of floor plan images and normalization of their Exif orientation."""

import io
import struct
import warnings
from contextlib import suppress

from PIL import ExifTags, Image

from radiomap.domain.errors import InvalidInput, TooLarge
from radiomap.domain.limits import MAX_PLAN_BYTES, MAX_PLAN_PIXELS, MEGABYTE
from radiomap.domain.sites.plan import PlanImage

# Pillow warns about invalid metadata and very large images. Those are client errors and are not logged.
# The filter is set once at import, because warning filters are shared by all threads.
warnings.filterwarnings("ignore", module=r"PIL\.")

_DECODE_ERRORS = (OSError, ValueError, SyntaxError, struct.error)
_DEFAULT_ORIENTATION = 1
_TRANSPOSE_BY_ORIENTATION = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def read_plan_image(content: bytes) -> PlanImage:
    """Validate the PNG or JPEG `content` by decoding it fully, and return it oriented as a browser shows it.

    Raises TooLarge above `MAX_PLAN_PIXELS` or `MAX_PLAN_BYTES`, and InvalidInput for any other content.
    """
    size_error = TooLarge(
        f"a plan can have at most {MAX_PLAN_PIXELS:,} pixels and {MAX_PLAN_BYTES // MEGABYTE} MB"
    )
    try:
        with Image.open(io.BytesIO(content), formats=("PNG", "JPEG")) as image:
            if image.width * image.height > MAX_PLAN_PIXELS:
                raise size_error
            plan = _normalize_orientation(image, content)
    except Image.DecompressionBombError:
        raise size_error from None
    except _DECODE_ERRORS:
        raise InvalidInput("the plan must be a complete, valid PNG or JPEG image") from None
    if len(plan.content) > MAX_PLAN_BYTES:
        raise size_error
    return plan


def _normalize_orientation(image: Image.Image, content: bytes) -> PlanImage:
    """Re-encode an image that has orientation metadata without it, because viewers apply it differently."""
    # Browsers apply only Exif data that precedes the pixel data, not XMP or a trailing PNG chunk.
    leading_exif, has_orientation_tag = Image.Exif(), False
    with suppress(*_DECODE_ERRORS):
        leading_exif.load(image.info.get("exif", b""))
    transpose_method = _TRANSPOSE_BY_ORIENTATION.get(
        leading_exif.get(ExifTags.Base.Orientation, _DEFAULT_ORIENTATION)
    )
    image.load()
    with suppress(*_DECODE_ERRORS):
        has_orientation_tag = image.getexif().get(ExifTags.Base.Orientation) in _TRANSPOSE_BY_ORIENTATION
    is_png = image.format == "PNG"
    media_type = "image/png" if is_png else "image/jpeg"
    if transpose_method is None and not has_orientation_tag:
        return PlanImage(media_type, image.width, image.height, content)
    oriented_image = image.copy() if transpose_method is None else image.transpose(transpose_method)
    preserved_info = {
        name: image.info[name] for name in ("transparency", "icc_profile") if name in image.info
    }
    oriented_image.info, file = {}, io.BytesIO()
    # Reusing the JPEG's quantization tables preserves its quality and approximate file size.
    quality_options = {} if is_png else {"qtables": getattr(image, "quantization", None)}
    oriented_image.save(file, "PNG" if is_png else "JPEG", **preserved_info, **quality_options)
    return PlanImage(media_type, oriented_image.width, oriented_image.height, file.getvalue())
