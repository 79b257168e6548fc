"""What the API takes and gives. The OpenAPI description is made from these."""

from datetime import date, datetime
from typing import Any, Literal, Self

from pydantic import BaseModel, Field, model_validator

from fieldkey.decision.answer import Candidate, HazardLevel, Status

MOST_IMAGES = 10


class Problem(BaseModel):
    """Why a request was refused."""

    detail: str = Field(description="The cause and the fix, in plain words.")


class Health(BaseModel):
    """The server's limits. It tells nothing of the key."""

    status: Literal["ok"] = "ok"
    version: str = Field(description="The version of fieldkey.")
    max_upload_bytes: int = Field(description="The largest request body, with all its photos.")
    max_images: int = MOST_IMAGES
    needs_token: bool


class Options(BaseModel, allow_inf_nan=False, extra="forbid"):
    """The fields of the form beside the photos."""

    latitude: float | None = Field(None, ge=-90, le=90, description="Degrees north, kept in the history.")
    longitude: float | None = Field(None, ge=-180, le=180, description="Degrees east, kept in the history.")
    maps: bool = Field(False, description="Also give each photo's map.")
    specimen: str | None = Field(
        None,
        pattern=r"^[0-9A-Za-z_-]{1,64}$",
        description="Your name for the specimen. This answer then replaces the device's earlier one of that name, "
        "in the history and the counts. It needs `X-Device-Key`.",
    )

    @model_validator(mode="after")
    def _whole_place(self) -> Self:
        if (self.latitude is None) != (self.longitude is None):
            raise ValueError("give both latitude and longitude, or neither")
        return self


class Unreadable(BaseModel):
    """A photo that played no part in the answer."""

    index: int = Field(description="Its place among the images, from 0.")
    file: str
    reason: str


class Entry(BaseModel):
    """One answer, as the history keeps it."""

    file: str = Field(description="The name of the first image.")
    status: Status
    answer: str = Field(description="What the key stands behind: a label, a genus or family, or nothing.")
    best_match: str = Field(description="The likeliest label, whatever the status. Empty when unreadable.")
    confidence: float | None = Field(description="The calibrated probability of `best_match`.")
    candidates: list[Candidate] = Field(description="The labels that cannot be ruled out.")
    hazard: str = Field(description="The hazards that cannot be ruled out. Empty never means safe.")
    hazard_labels: list[str] = Field(description="The classes behind `hazard`, whose `advice` applies.")
    reason: str
    reason_code: str
    rank: str = Field(description="What `answer` names: `label`, `genus`, `family`, or nothing.")
    unreadable: list[Unreadable]
    id: str = Field(description="Sorts by time.")
    time: datetime = Field(description="When the request arrived.")
    specimen: str | None
    key: str = Field(description="The id of the key that answered.")
    images: int = Field(description="How many were sent.")
    latitude: float | None
    longitude: float | None
    hazard_level: HazardLevel = Field(
        description="`danger` where a hazardous class is named or likely, and `caution` where one only cannot be "
        "ruled out. Empty exactly when `hazard` is."
    )

    @model_validator(mode="before")
    @classmethod
    def _with_level(cls, stored: Any) -> Any:
        """Give a level to an entry that was stored without one, by what its best match was."""
        if not isinstance(stored, dict) or "hazard_level" in stored:
            return stored
        likely = stored.get("status") != "unknown" and stored.get("best_match") in stored.get("hazard_labels", ())
        return stored | {"hazard_level": "danger" if likely else "caution" if stored.get("hazard") else ""}


class Identification(Entry):
    """One answer for all the photos."""

    maps: list[list[list[float]] | None] | None = Field(
        None,
        description="Only with `maps=true`. For each image, the rows of a coarse map of the evidence for "
        "`best_match` over the upright photo; null if it has none, or looks more like another label.",
    )


class Filters(BaseModel, frozen=True, extra="forbid"):
    """Which entries of a history are wanted."""

    label: str | None = Field(None, max_length=1000, description="The `answer` or the `best_match`.")
    status: Status | None = None
    since: date | None = Field(None, description="The first day, in UTC.")
    until: date | None = Field(None, description="The last day, in UTC.")
    limit: int = Field(50, ge=1, le=200, description="The most entries on a page.")
    before: str | None = Field(None, pattern=r"^[0-9A-Za-z:.-]{1,64}$", description="The `next` of the page before.")


class Page(BaseModel):
    """Entries, newest first."""

    entries: list[Entry]
    next: str | None = Field(description="Send it as `before` for the next page. Null on the last.")


class Stats(BaseModel):
    """Counts over all devices."""

    identifications: int
    devices: int
