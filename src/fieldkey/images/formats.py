"""Telling from a file's contents which kind of photo it is, and opening it as that kind only."""

import contextlib
import functools
import importlib
import io
import re
import warnings
from typing import BinaryIO, NoReturn

from PIL import Image, ImageFile, PngImagePlugin
from PIL.ExifTags import Base as Tag

from fieldkey.errors import UnreadablePhotoError

PHOTO_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".webp", ".gif", ".bmp", ".tif", ".tiff"}
    | {".heic", ".heif", ".hif", ".avif", ".jp2", ".ppm", ".pgm"}
)
RAW_SUFFIXES = frozenset(
    {".3fr", ".arw", ".cr2", ".cr3", ".crw", ".dcr", ".dng", ".erf", ".gpr", ".iiq", ".kdc", ".mef"}
    | {".mos", ".mrw", ".nef", ".nrw", ".orf", ".pef", ".raf", ".raw", ".rw2", ".rwl", ".sr2", ".srf"}
    | {".srw", ".x3f"}
)
MAX_PIXELS = 256_000_000
_MAX_PNG_METADATA = 128_000_000  # bytes; an editor's history can run to tens of megabytes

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
# Decoders raise the same exceptions for a feature that they lack as for damage. Only their words differ.
_LACKING_FEATURE = re.compile(
    "unsupported|not supported|not implemented|cannot handle|unknown pixel mode|unknown raw mode|imagecodecs"
    "|no decoding plugin|no codec|support for this compression",
    re.IGNORECASE,
)


def recognise_format(stream: BinaryIO, suffix: str) -> str:
    """Name the photo's format. The suffix serves only to tell RAW files from the TIFFs they mimic."""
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
    if head.startswith(b"MM\0+"):  # Pillow misreads the header of a big-endian BigTIFF
        refuse_variant()
    _prepare_pillow()
    return name


def open_photo(stream: BinaryIO, format_name: str) -> ImageFile.ImageFile:
    """Read a photo's header, and leave its pixels to be decoded later."""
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


def check_for_zeros(stream: BinaryIO, format_name: str) -> None:
    """Raise for a file that a failed copy left full of zeros, in the formats whose decoders take those for pixels."""
    if format_name == "PNG":
        with contextlib.suppress(OSError):  # a file that lacks only its end is whole, and decoding will tell
            open_photo(stream, "PNG").verify()
    elif format_name in ("HEIC", "AVIF"):  # no checksums here, but the pixels must not depend on a tail of zeros
        stream.seek(0)
        content = stream.read()
        if content.endswith(bytes(256)):
            other = content[: len(content.rstrip(b"\0")) + 128].ljust(len(content), b"U")
            if open_photo(io.BytesIO(other), format_name).tobytes() != open_photo(stream, format_name).tobytes():
                raise OSError("The picture's data end in zeros.")


def refuse_for(error: Exception) -> NoReturn:
    """Refuse a photo for the cause that its decoder's exception shows."""
    if isinstance(error, Image.DecompressionBombError):
        refuse_size(f"above the limit of {MAX_PIXELS // 10**6} megapixels")
    if isinstance(error, MemoryError):
        refuse_size("too large for the memory that is free")
    if "MAX_TEXT" in str(error):
        refuse_size(f"stored with more than {_MAX_PNG_METADATA // 10**6} MB of metadata")
    if isinstance(error, NotImplementedError) or _LACKING_FEATURE.search(str(error)):
        refuse_variant()
    raise UnreadablePhotoError("The file is cut off or damaged. Copy or download it again.", "cut_off_or_damaged")


def refuse_variant() -> NoReturn:
    """Refuse a photo whose format is known, but whose layout or compression cannot be read."""
    raise UnreadablePhotoError(
        "The file has a layout or a compression that fieldkey does not read. Save it as an RGB JPEG, PNG or TIFF.",
        "not_a_photo",
    )


def refuse_size(description: str) -> NoReturn:
    """Refuse a photo as too large. `description` follows "The photo is"."""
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
    """Set Pillow's limits. They hold for the whole process, so they wait until a photo is decoded."""
    if Image.MAX_IMAGE_PIXELS is not None:
        Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)
    PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_MEMORY = _MAX_PNG_METADATA
    # Complaints about damaged EXIF name no file, and the photo is read all the same.
    warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.TiffImagePlugin")
