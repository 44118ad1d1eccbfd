"""Images to upload as floor plans."""

import io

from PIL import Image


def make_image(size=(200, 100), file_format="PNG", **options):
    file = io.BytesIO()
    Image.new("1", size).save(file, file_format, **options)
    return file.getvalue()
