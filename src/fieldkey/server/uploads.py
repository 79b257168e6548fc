"""Receive the form of `POST /v1/identify` within limits of size and time."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, NoReturn

from fastapi import HTTPException, Request
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError
from starlette.datastructures import FormData, UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import ClientDisconnect

from fieldkey.server.messages import MOST_IMAGES, Options

_MULTIPART = "multipart/form-data"
_HOW = f"Send 1 to {MOST_IMAGES} photos of one specimen as files in the field 'images' of a {_MULTIPART} body."
_LONGEST_FIELD = 4096
_MOST_FIELDS = 1000  # `only` is repeated for each class
_LONGEST_SILENCE = 30  # seconds; a phone that loses its signal must not keep its place in the queue


def describe_form() -> dict[str, Any]:
    """Describe the form for OpenAPI. The route declares none, as FastAPI would read it whole before refusing."""
    photo = {"type": "string", "format": "binary"}
    images = {"type": "array", "items": photo, "minItems": 1, "maxItems": MOST_IMAGES, "description": _HOW}
    fields = {"images": images} | Options.model_json_schema()["properties"]
    schema = {"type": "object", "required": ["images"], "properties": fields}
    return {"requestBody": {"required": True, "content": {_MULTIPART: {"schema": schema}}}}


def check_declared_size(request: Request, limit: int) -> None:
    """Refuse a request that declares a body over the limit, before any of it is read."""
    declared = request.headers.get("content-length", "")
    if declared.isdecimal() and float(declared) > limit:
        _refuse_size(limit)


@asynccontextmanager
async def received(request: Request, limit: int) -> AsyncIterator[tuple[list[UploadFile], Options]]:
    """Yield the form's photos and options. A photo over 1 MB waits in a temporary file until the block ends."""
    if not request.headers.get("content-type", "").lower().startswith(_MULTIPART):
        raise HTTPException(422, _HOW)
    parser = MultiPartParser(
        request.headers,
        _chunks(request, limit),
        max_files=MOST_IMAGES,
        max_fields=_MOST_FIELDS,
        max_part_size=_LONGEST_FIELD,
    )
    try:
        form = await parser.parse()
    except MultiPartException as error:
        raise HTTPException(422, f"{error.message} {_HOW}") from error
    except OSError as error:
        raise HTTPException(503, "The server has no room for the photos. Try again later.") from error
    try:
        images, options = _images(form), _options(form)
        if options.crops is not None and len(options.crops) != len(images):
            raise HTTPException(422, "crops: Give one crop, or null, for each image.")
        yield images, options
    finally:
        await form.close()


async def _chunks(request: Request, limit: int) -> AsyncGenerator[bytes, None]:
    stream, size = request.stream(), 0
    try:
        while chunk := await asyncio.wait_for(anext(stream, b""), _LONGEST_SILENCE):
            size += len(chunk)
            if size > limit:
                _refuse_size(limit)
            yield chunk
    except (TimeoutError, ClientDisconnect) as error:
        raise HTTPException(408, "The upload stopped before its end. Send it again.") from error


def _refuse_size(limit: int) -> NoReturn:
    raise HTTPException(413, f"The upload is over the limit of {limit / 1e6:g} MB. Send fewer or smaller photos.")


def _images(form: FormData) -> list[UploadFile]:
    parts = form.getlist("images")
    images = [part for part in parts if isinstance(part, UploadFile)]
    if not images or len(images) < len(parts):
        raise HTTPException(422, _HOW)
    return images


def _options(form: FormData) -> Options:
    fields = {name: value for name, value in form.items() if name != "images" and value != ""}
    try:
        return Options.model_validate(fields | {"only": [name for name in form.getlist("only") if name != ""]})
    except ValidationError as error:
        raise RequestValidationError(error.errors()) from error
