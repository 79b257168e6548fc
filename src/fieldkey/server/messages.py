"""What the API takes and gives. The OpenAPI description is made from these."""

from collections.abc import Callable
from datetime import date, datetime
from typing import Annotated, Any, Literal, Self

from pydantic import AwareDatetime, BaseModel, Field, Json, field_validator, model_serializer, model_validator

from fieldkey.decision.answer import VALUE_FIELDS, Candidate, HazardLevel, Status

MOST_IMAGES = 10
SPECIMEN_NAME = r"^[0-9A-Za-z_-]{1,64}$"

_Share = Annotated[float, Field(ge=0, le=1)]
Crop = tuple[_Share, _Share, _Share, _Share]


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
    wake_seconds: int = Field(description="How long the server may take to wake. It is 0 except on Lambda.")


class Sighting(BaseModel, allow_inf_nan=False, extra="forbid"):
    """Where and when a specimen was photographed."""

    latitude: float | None = Field(None, ge=-90, le=90, description="Degrees north, kept in the history.")
    longitude: float | None = Field(None, ge=-180, le=180, description="Degrees east, kept in the history.")
    taken: AwareDatetime | None = Field(None, description="When the photo was taken, with its time zone.")

    @model_validator(mode="after")
    def _whole_place(self) -> Self:
        named = {"latitude", "longitude"} & self.model_fields_set
        if len(named) == 1 or (self.latitude is None) != (self.longitude is None):
            raise ValueError("give both latitude and longitude, or neither")
        return self


class Options(Sighting):
    """The fields of the form beside the photos."""

    crops: Json[list[Crop | None]] | None = Field(
        None,
        description="A JSON list with, for each image, null or the part to identify: `[left, top, right, bottom]` "
        "as shares of the upright photo.",
    )
    maps: bool = Field(False, description="Also give each photo's map.")
    specimen: str | None = Field(
        None,
        pattern=SPECIMEN_NAME,
        description="Your name for the specimen. This answer then replaces the device's earlier one of that name, "
        "in the history and the counts. It needs `X-Device-Key`.",
    )
    only: list[str] = Field([], description="A label or species that occurs locally. Repeat the field for each.")
    region: str | None = Field(None, description="Expect only the classes that the key has in this region.")
    month: int | None = Field(None, ge=1, le=12, description="Expect only the classes that the key has in this month.")

    @field_validator("crops")
    @classmethod
    def _not_empty(cls, crops: list[Crop | None] | None) -> list[Crop | None] | None:
        if any(crop and (crop[0] >= crop[2] or crop[1] >= crop[3]) for crop in crops or ()):
            raise ValueError("a crop's left and top must be less than its right and bottom")
        return crops


class Unreadable(BaseModel):
    """A photo that played no part in the answer."""

    index: int = Field(description="Its place among the images, from 0.")
    file: str
    reason: str


class Entry(BaseModel):
    """One answer, as the history keeps it."""

    file: str = Field(description="The name of the first image.")
    status: Status
    answer: str = Field(description="What the key stands behind: a label, a genus or family, a number, or nothing.")
    best_match: str = Field(description="The likeliest label, whatever the status. Empty when unreadable.")
    confidence: float | None = Field(description="The calibrated probability of `best_match`.")
    candidates: list[Candidate] = Field(description="The labels that cannot be ruled out.")
    hazard: str = Field(description="The hazards that cannot be ruled out. Empty never means safe.")
    hazard_labels: list[str] = Field(description="The classes behind `hazard`, whose `advice` applies.")
    not_expected: list[str] = Field([], description="The labels in this answer that the local list lacks.")
    reason: str
    reason_code: str
    rank: str = Field(description="What `answer` names: `label`, `genus`, `family`, `value`, or nothing.")
    unreadable: list[Unreadable]
    id: str = Field(description="Sorts by time.")
    time: datetime = Field(description="When the request arrived.")
    taken: datetime | None = Field(None, description="When the photo was taken, if that was sent.")
    specimen: str | None
    key: str = Field(description="The id of the key that answered.")
    images: int = Field(description="How many were sent.")
    latitude: float | None
    longitude: float | None
    hazard_level: HazardLevel = Field(
        description="`danger` where a hazardous class is named or likely, and `caution` where one only cannot be "
        "ruled out. Empty exactly when `hazard` is."
    )
    value: float | None = Field(
        None, description="Only from a key that gives a number. Null when the status is `unknown` or `unreadable`."
    )
    value_low: float | None = Field(None, description="The low end of the 90% interval of `value`.")
    value_high: float | None = Field(None, description="The high end of that interval.")

    @model_serializer(mode="wrap")
    def _as_given(self, dump: Callable[[Self], dict[str, Any]]):  # type: ignore[no-untyped-def]
        """Leave the numbers out of a class key's answer. A return type would replace the schema in OpenAPI."""
        absent = set(VALUE_FIELDS) - self.model_fields_set
        return {name: field for name, field in dump(self).items() if name not in absent}

    @model_validator(mode="before")
    @classmethod
    def _with_level(cls, stored: Any) -> Any:
        """Give a level to an entry that was stored without one, by what its best match was."""
        if not isinstance(stored, dict) or "hazard_level" in stored:
            return stored
        likely = stored.get("status") != "unknown" and stored.get("best_match") in stored.get("hazard_labels", ())
        return stored | {"hazard_level": "danger" if likely else "caution" if stored.get("hazard") else ""}

    def amended(self, sighting: Sighting) -> Self:
        """Return a copy with the fields that the sighting names."""
        return self.model_copy(update=sighting.model_dump(exclude_unset=True))


class Identification(Entry):
    """One answer for all the photos."""

    maps: list[list[list[float]] | None] | None = Field(
        None,
        description="Only with `maps=true`. For each image, the rows of a coarse map of the evidence for "
        "`best_match` over the upright photo, or its crop; null if it has none, or looks more like another label. "
        "For a number, the map shows what raised it.",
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

    identifications: int = Field(description="The entries whose status is not `unreadable`.")
    devices: int
