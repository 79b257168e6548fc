"""The API under `/v1`."""

import asyncio
from datetime import UTC, datetime
from pathlib import PurePosixPath
from typing import Annotated, Any

from fastapi import APIRouter, Header, HTTPException, Path, Query, Request, Response

from fieldkey.key.key import Key
from fieldkey.key.profile import ClassProfile, Profile
from fieldkey.server import uploads
from fieldkey.server.history import History, device_of, page_of
from fieldkey.server.identifier import Identifier
from fieldkey.server.messages import SPECIMEN_NAME, Entry, Filters, Identification, Page, Problem, Sighting, Stats

_DEVICE_KEY = Header(
    alias="X-Device-Key",
    pattern=r"^[0-9A-Za-z_-]{16,128}$",
    description="A random secret that names this device, such as 32 hex digits. Only its hash is stored.",
)
_NO_SPECIMEN = "This device has sent no specimen of this name."
_NO_PHOTO = "The key shares no photo of this name."


def problems(meanings: dict[int, str]) -> dict[int | str, dict[str, Any]]:
    """Describe refusals for OpenAPI, from the meaning of each status."""
    return {status: {"model": Problem, "description": meaning} for status, meaning in meanings.items()}


def identifying_routes(identifier: Identifier, history: History, max_upload_bytes: int) -> APIRouter:
    """Build the route that identifies photos and records the answer."""
    router = APIRouter()
    refusals = {
        408: "The upload stalled.",
        413: "The body is over `max_upload_bytes`.",
        422: "The form is wrong, or a photo is over 256 megapixels.",
        503: "The queue is full, or the answer could not be stored.",
    }

    @router.post(
        "/identify",
        responses=problems(refusals),
        response_model_exclude_unset=True,
        openapi_extra=uploads.describe_form(),
    )
    async def identify(request: Request, secret: Annotated[str | None, _DEVICE_KEY] = None) -> Identification:
        """One answer for the photos of one specimen.

        A photo that cannot be read is listed in `unreadable`. If none can be, the status is `unreadable` and the
        answer carries the key's hazards. The photos are not stored.
        """
        arrived = datetime.now(UTC)  # so that a slow request cannot replace a later one for its specimen
        uploads.check_declared_size(request, max_upload_bytes)
        with identifier.place_in_queue():
            async with uploads.received(request, max_upload_bytes) as (images, options):
                if options.specimen and not secret:
                    raise HTTPException(422, "A specimen belongs to a device. Send the header X-Device-Key with it.")
                entry, maps = await identifier.identify(images, options, arrived)
            await asyncio.to_thread(history.add, device_of(secret) if secret else None, entry)
        return Identification.model_validate(entry.model_dump() | ({"maps": maps} if options.maps else {}))

    return router


def history_routes(history: History) -> APIRouter:
    """Build the routes that read and amend past answers."""
    router = APIRouter(responses=problems({503: "The history cannot be used."}))

    @router.get("/history", responses=problems({422: "A filter is wrong, or the device is not named."}))
    def device_history(secret: Annotated[str, _DEVICE_KEY], filters: Annotated[Filters, Query()]) -> Page:
        """This device's past answers, newest first."""
        return page_of(history, device_of(secret), filters)

    refusals = {400: "The body is not text.", 404: _NO_SPECIMEN, 422: "A field is wrong, or the device is not named."}

    @router.patch("/specimens/{specimen}", responses=problems(refusals))
    def amend(
        specimen: Annotated[str, Path(pattern=SPECIMEN_NAME)], secret: Annotated[str, _DEVICE_KEY], sighting: Sighting
    ) -> Entry:
        """Change the place or time of one of this device's specimens. A field left out stays, and null clears it."""
        if entry := history.amend(device_of(secret), specimen, sighting):
            return entry
        raise HTTPException(404, _NO_SPECIMEN)

    @router.get("/stats")
    def stats() -> Stats:
        """The numbers of identifications and of devices."""
        return history.stats()

    return router


def key_routes(key: Key, profile: Profile) -> APIRouter:
    """Build the routes that describe the key and its classes."""
    router = APIRouter()
    # Held in memory, like the model, because `train` may replace the folder while the server runs.
    photos = {PurePosixPath(path).name: key.read_file(path) for each in profile.classes for path in each.photos}

    @router.get("/key")
    async def key_profile() -> Profile:
        """The key's name, notice, accuracy, and its classes or the number that it gives."""
        return profile

    @router.get("/classes")
    async def classes() -> list[ClassProfile]:
        """Each class's names, hazard and advice."""
        return profile.classes

    replies = problems({404: _NO_PHOTO, 422: "The name is wrong."})
    replies[200] = {"description": "The photo.", "content": {"image/jpeg": {}}}

    @router.get("/key/photos/{name}", response_class=Response, responses=replies)
    async def class_photo(name: str) -> Response:
        """A photo that a class lists. There are none unless the key is served `--with-photos`."""
        if name not in photos:
            raise HTTPException(404, _NO_PHOTO)
        return Response(photos[name], media_type="image/jpeg")

    return router
