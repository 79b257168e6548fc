"""Telling from a file's contents which kind of photo it is, and opening it as that kind only."""

import functools
import importlib
import re
import warnings
from typing import BinaryIO, NoReturn

from PIL import Image, ImageFile
from PIL.ExifTags import Base as Tag

from fieldkey.errors import UnreadablePhotoError
from fieldkey.photos.find import RAW_SUFFIXES

MAX_PIXELS = 256_000_000

# For each format: how its files begin, and the module and the class that read it.
_FORMATS = {
    "JPEG": (rb"\xff\xd8\xff", "PIL.JpegImagePlugin", "JpegImageFile"),
    "PNG": (rb"\x89PNG", "PIL.PngImagePlugin", "PngImageFile"),
    "TIFF": (rb"II[*+]\x00|MM\x00[*+]", "PIL.TiffImagePlugin", "TiffImageFile"),
    "WebP": (rb"RIFF....WEBP", "PIL.WebPImagePlugin", "WebPImageFile"),
    "GIF": (rb"GIF8[79]a", "PIL.GifImagePlugin", "GifImageFile"),
    "BMP": (rb"BM.{13}\x00{3}", "PIL.BmpImagePlugin", "BmpImageFile"),
    "AVIF": (rb"....ftyp(....){0,8}avi[fs]", "PIL.AvifImagePlugin", "AvifImageFile"),
    "HEIC": (rb"....ftyp(he[iv][cxms]|m[is]f1)", "pillow_heif", "HeifImageFile"),
    "JPEG 2000": (rb"\x00\x00\x00\x0cjP  |\xff\x4f\xff\x51", "PIL.Jpeg2KImagePlugin", "Jpeg2KImageFile"),
    "PPM": (rb"P[2356]\s", "PIL.PpmImagePlugin", "PpmImageFile"),
}
_RAW_SIGNATURE = rb"II\*\x00....CR|IIR[OS]|MMOR|IIU\x00|FUJIFILM|....ftypcrx |II....HEAPCCDR|\x00MRM|FOVb"
_SENSOR_PHOTOMETRICS = (32803, 34892)  # colour filter array, linear raw
_PREVIEW_SUBFILE = 1


def recognise_format(stream: BinaryIO, suffix: str) -> str:
    """The name of the photo's format. The suffix serves only to tell RAW files from the TIFFs they mimic."""
    head = stream.read(64)
    if not head:
        raise UnreadablePhotoError("The file is empty. Copy or download it again.", "empty_file")
    name = next((name for name, (start, *_) in _FORMATS.items() if re.match(start, head, re.DOTALL)), None)
    if re.match(_RAW_SIGNATURE, head, re.DOTALL) or (suffix in RAW_SUFFIXES and name in ("TIFF", None)):
        _refuse_raw()
    if name is None:
        raise UnreadablePhotoError(
            "The file is not a photo in a format that fieldkey reads. "
            "Save it as JPEG, PNG, HEIC, AVIF, WebP, TIFF, BMP or GIF.",
            "not_a_photo",
        )
    _prepare_pillow()
    return name


def open_photo(stream: BinaryIO, format_name: str) -> ImageFile.ImageFile:
    """The photo with its header read and its pixels not yet decoded."""
    _, module, reader = _FORMATS[format_name]
    stream.seek(0)
    image = getattr(importlib.import_module(module), reader)(stream)
    _check_size(*image.size)
    return image


def check_tiff_tags(tags: Image.Exif) -> None:
    """Refuse a TIFF that is too large, or that is a RAW file, whose first image is only a preview."""
    if (
        Tag.DNGVersion in tags
        or tags.get(Tag.PhotometricInterpretation) in _SENSOR_PHOTOMETRICS
        or (tags.get(Tag.NewSubfileType) == _PREVIEW_SUBFILE and Tag.SubIFDs in tags)
    ):
        _refuse_raw()
    _check_size(int(tags[Tag.ImageWidth]), int(tags[Tag.ImageLength]))


def refuse_size(description: str) -> NoReturn:
    raise UnreadablePhotoError(f"The photo is {description}. Save a smaller copy, or cut it into parts.", "too_large")


def _check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        refuse_size(f"{width} × {height} pixels, above the limit of {MAX_PIXELS // 10**6} megapixels")


def _refuse_raw() -> NoReturn:
    raise UnreadablePhotoError(
        "This is a camera RAW file. Export it as JPEG or TIFF, with darktable or the camera's own software.",
        "camera_raw",
    )


@functools.cache
def _prepare_pillow() -> None:
    """Pillow has these settings only for the whole process, so they wait until a photo is decoded."""
    if Image.MAX_IMAGE_PIXELS is not None:
        Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)
    # Complaints about damaged EXIF name no file, and the photo is read all the same.
    warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.TiffImagePlugin")
