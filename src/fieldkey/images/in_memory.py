"""Take the photos that a program holds. Each becomes a file's bytes, so the one decoder reads them all alike."""

import io
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import numpy as np
from PIL import Image

from fieldkey.arrays import Array
from fieldkey.errors import FieldkeyError

OnePhoto = str | Path | bytes | Image.Image | Array | IO[bytes]
Photos = OnePhoto | Iterable[OnePhoto]

_PNG_MODES = ("1", "L", "LA", "P", "RGB", "RGBA", "I;16")
_TIFF_MODES = ("CMYK", "I", "F")


class _FileBytes(bytes):
    name = ""


def as_sources(photos: Photos) -> list[str | Path | bytes]:
    """Return a path or a file's bytes for each photo, in order.

    A photo is a path, bytes, a PIL image, an array or an open binary file. Several come in any iterable, or as one
    array of shape [photos, height, width, channels].
    """
    return list(_sources(photos))


def name_of(source: str | Path | bytes) -> str:
    """Return the path that a source came from, which is empty where there is none."""
    return getattr(source, "name", "") if isinstance(source, bytes) else str(source)


def _sources(given: Any) -> Iterator[str | Path | bytes]:
    if isinstance(given, str | Path | bytes):
        yield given
    elif isinstance(given, os.PathLike):
        yield os.fsdecode(given)
    elif isinstance(given, bytearray | memoryview):
        yield bytes(given)
    elif isinstance(given, Image.Image):
        yield _image_bytes(given)
    elif isinstance(given, Iterable) and hasattr(given, "__array__"):  # pandas' and PyTorch's too
        yield from _array_sources(np.asarray(given))
    elif hasattr(given, "read"):
        yield _file_bytes(given)
    elif isinstance(given, Iterable) and not isinstance(given, Mapping):
        for each in given:
            yield from _sources(each)
    else:
        raise FieldkeyError(
            f"{given!r:.60} is not a photo. Give paths, PIL images, NumPy arrays or files opened with 'rb'."
        )


def _file_bytes(file: Any) -> bytes:
    if isinstance(file, io.TextIOBase) or getattr(file, "encoding", None):
        raise FieldkeyError("A file was opened as text, and a photo is not text. Open it with open(path, 'rb').")
    with suppress(AttributeError, OSError, ValueError):  # a download cannot go back to its start
        file.seek(0)
    try:
        content = _FileBytes(file.read())
    except (OSError, ValueError) as error:
        raise FieldkeyError(f"A file cannot be read ({error}). Give it while it is open, with mode 'rb'.") from error
    with suppress(AttributeError, OSError, TypeError, ValueError):  # the name of an archive's member is no path
        if os.path.samestat(os.fstat(file.fileno()), Path(file.name).stat()):
            content.name = str(file.name)
    return content


def _image_bytes(image: Any) -> bytes:
    # Until its pixels are loaded, an image is its file. A long list of them then never fills the memory.
    is_unloaded = image.format in ("JPEG", "MPO", "PNG", "TIFF") and getattr(image, "tile", None) and image.fp
    if is_unloaded and not image.tell() and not image.decoderconfig:
        return bytes(_file_bytes(image.fp))
    stream = io.BytesIO()
    try:
        image.load()
        kept = {name: image.info[name] for name in ("exif", "icc_profile", "dpi") if image.info.get(name)}
        if image.mode.startswith("I;"):
            image = Image.fromarray(np.asarray(image).astype(np.uint16))
        elif image.mode not in _PNG_MODES + _TIFF_MODES:
            image = image.convert("LA" if image.mode == "La" else "RGBA" if image.has_transparency_data else "RGB")
        image.save(stream, "TIFF" if image.mode in _TIFF_MODES else "PNG", compress_level=1, **kept)
    except Exception as error:  # Pillow raises every kind for an image that is closed or damaged
        raise FieldkeyError(
            f"A PIL image cannot be read ({error!r}). If its file was closed, call its load() before that."
        ) from error
    return stream.getvalue()


def _array_sources(array: Array) -> Iterator[str | Path | bytes]:
    if array.dtype.kind in "OUT" and array.shape[1:] not in ((), (1,)):
        raise FieldkeyError(f"This table has {array.shape[1]} columns. Give only the one with the photos.")
    if array.dtype.kind in "OUT":
        yield from _sources(array.ravel().tolist())
    elif array.ndim == 4:
        yield from (_image_bytes(_array_image(each)) for each in array)
    else:
        yield _image_bytes(_array_image(array))


def _array_image(array: Array) -> Image.Image:
    if not array.size or array.ndim < 2 or array.shape[2:] not in ((), (1,), (3,), (4,)):
        raise FieldkeyError(
            f"An array of shape {array.shape} is not one photo. Give height × width for grey, or height × width × 3 "
            "for RGB (4 with alpha), with the channels last. Give several photos in a list."
        )
    if array.dtype.kind == "f" and ((levels := np.rint(array * np.float32(255))) == levels.clip(0, 255)).all():
        array = levels.astype(np.uint8)
    if array.dtype != np.uint8:
        raise FieldkeyError(
            f"An array of {array.dtype} from {array.min()} to {array.max()} does not say which value is white. "
            "Give uint8 from 0 to 255, or floats from 0 to 1."
        )
    return Image.fromarray(array[..., 0] if array.shape[2:] == (1,) else array)
