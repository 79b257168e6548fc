"""Decoding a TIFF, with the layouts that microscopes and scientific programs write."""

import math
from typing import Any, BinaryIO
from xml.etree import ElementTree

import numpy as np
from PIL import Image
from PIL.ExifTags import Base as Tag

from fieldkey.images import depth, exif, formats

_WHITE_IS_ZERO, _BLACK_IS_ZERO, _RGB = 0, 1, 2
_SEPARATE_PLANES = 2
_UNSIGNED = 1
_ALPHA_KINDS = (1, 2)
# What ImageJ gives channels that have no colour of their own: red, green, blue, grey, cyan, magenta and yellow.
_CHANNEL_COLOURS = 255 * np.array([(1, 0, 0), (0, 1, 0), (0, 0, 1), (1, 1, 1), (0, 1, 1), (1, 0, 1), (1, 1, 0)])


def load_tiff(stream: BinaryIO, tags: Image.Exif) -> tuple[Image.Image, Image.Transpose | None]:
    """Decode a TIFF's first picture to 8 bits a sample, and give the turn that it still needs."""
    from PIL.TiffImagePlugin import COMPRESSION_INFO

    formats.check_tiff_tags(tags)
    if _is_beyond_pillow(tags):
        return _load_with_tifffile(stream, tags), exif.upright_turn(tags)
    if COMPRESSION_INFO.get(tags.get(Tag.Compression, 1)) in (None, "webp"):  # Pillow's wheels name it, but lack it
        formats.refuse_variant()
    if channels := _channel_pages(stream, tags):
        return _load_composite(stream, channels), None  # Pillow sets a TIFF upright as it loads
    return depth.load_as_8_bit(stream, "TIFF"), None


def _is_beyond_pillow(tags: Image.Exif) -> bool:
    """Tell whether the samples have a layout that Pillow refuses or misreads, such as float colour."""
    bits = _first(tags.get(Tag.BitsPerSample, 1))
    channels = tags.get(Tag.SamplesPerPixel, 1)
    photometric = tags.get(Tag.PhotometricInterpretation)
    if bits <= 8 or photometric not in (_WHITE_IS_ZERO, _BLACK_IS_ZERO, _RGB):
        return photometric == _BLACK_IS_ZERO and channels >= 3
    sample_format = _first(tags.get(Tag.SampleFormat, _UNSIGNED))
    if channels == 1:
        return (bits, sample_format) in ((64, 1), (64, 2), (64, 3), (16, 3))
    interleaved = tags.get(Tag.PlanarConfiguration) != _SEPARATE_PLANES
    return not (bits == 16 and sample_format == _UNSIGNED and interleaved and photometric == _RGB)


def _load_with_tifffile(stream: BinaryIO, tags: Image.Exif) -> Image.Image:
    import tifffile

    stream.seek(0)
    with tifffile.TiffFile(stream, name="photo") as tiff:
        page = tiff.pages.first
        colours = 3 if page.photometric == _RGB else 1
        channels = colours + (_first(page.extrasamples or 0) in _ALPHA_KINDS)
        if page.imagedepth != 1 or page.samplesperpixel > max(channels, 3):
            formats.refuse_variant()
        planes = page.asarray(squeeze=False, maxworkers=1)[:, 0]
    samples = np.moveaxis(planes, 0, -1).reshape(*planes.shape[1:3], -1)
    if samples.shape[-1] != 3:  # three grey planes are colour that was saved without saying so
        samples = samples[..., :channels]
    return depth.to_image(samples, {"icc_profile": tags.get(Tag.InterColorProfile)}, page.photometric)


def _channel_pages(stream: BinaryIO, tags: Image.Exif) -> dict[int, Any]:
    """Give the page and the colour of each channel, where an ImageJ or OME file keeps a picture on several pages."""
    description = str(tags.get(Tag.ImageDescription, ""))
    if tags.get(Tag.SamplesPerPixel, 1) > 1 or not (description.startswith("ImageJ=") or "OME" in description):
        return {}
    import tifffile

    stream.seek(0)
    with tifffile.TiffFile(stream, name="photo") as tiff:
        imagej, ome, pages = tiff.imagej_metadata or {}, tiff.ome_metadata, len(tiff.pages)
    count, step = imagej.get("channels", 1), 1
    colours = [lut[:, -1] for lut in np.reshape(imagej.get("LUTs", []), (-1, 3, 256))]
    if ome and (pixels := ElementTree.fromstring(ome).find(".//{*}Pixels")) is not None:
        count = int(pixels.get("SizeC", 1))
        step = math.prod(
            int(pixels.get(f"Size{axis}", 1)) for axis in pixels.attrib["DimensionOrder"][2:].split("C")[0]
        )
        codes = [int(channel.attrib["Color"]) for channel in pixels.iterfind("{*}Channel[@Color]")]
        colours = [tuple((code % 2**32).to_bytes(4)[:3]) for code in codes]
    if count < 2 or (count - 1) * step >= pages:  # an OME set may keep each channel in a file of its own
        return {}
    if count > len(_CHANNEL_COLOURS):
        formats.refuse_variant()
    has_colours = len(colours) == count and np.ptp(colours, axis=0).any()
    return dict(zip(range(0, count * step, step), colours if has_colours else _CHANNEL_COLOURS, strict=False))


def _load_composite(stream: BinaryIO, channels: dict[int, Any]) -> Image.Image:
    """Add up the channels, each in its colour, as ImageJ shows them."""
    opened = formats.open_photo(stream, "TIFF")
    if opened.width * opened.height * len(channels) > formats.MAX_PIXELS:
        formats.refuse_size(f"above the limit of {formats.MAX_PIXELS // 10**6} megapixels, over all its channels")
    planes = []
    for page in channels:
        opened.seek(page)
        planes.append(np.asarray(opened))
    levels, colours = depth.to_bytes(np.dstack(planes)), np.array(list(channels.values()), np.float32) / 255
    return Image.fromarray(np.stack([np.rint(row @ colours).clip(0, 255).astype(np.uint8) for row in levels]))


def _first(value: Any) -> Any:
    return value[0] if isinstance(value, tuple) else value
