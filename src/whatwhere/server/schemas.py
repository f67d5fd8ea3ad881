"""The shapes of the answers, for the OpenAPI document. The library's ``to_json`` methods make them."""

from typing import Any, Literal, TypeAlias

from pydantic import BaseModel, Field

Point: TypeAlias = tuple[float, float]


class _LibrarySchema(BaseModel):
    """The schema of one of the library's classes. OpenAPI lists it under that class's name."""

    def __init_subclass__(cls) -> None:
        cls.__name__ = cls.__qualname__ = cls.__name__.removesuffix("Schema")


class MatchesSchema(_LibrarySchema):
    """Pairs of points, in the original pixels of the reference and of the photo."""

    in_reference: list[Point]
    in_photo: list[Point]
    reference_size: tuple[int, int]


class Located(BaseModel):
    """One instance of an object, in pixels of the photo as a viewer shows it."""

    label: str
    score: float = Field(ge=0, le=1)
    box: tuple[float, float, float, float] = Field(description="x0, y0, x1, y1")
    corners: tuple[Point, Point, Point, Point] = Field(description="Around the object, clockwise.")


class DetectionSchema(Located, _LibrarySchema):
    """One instance of a catalog's object."""

    basis: Literal["keypoints", "outline", "appearance"] = Field(
        description="The evidence that it was found by. By appearance, its place is approximate."
    )
    outline: list[Point] = Field(description="The object's own edge.")
    exact: bool = Field(True, description="False for a look-alike, which only `similar` returns.")
    mirrored: bool = False
    metadata: dict[str, Any] = {}
    view: int | None = Field(None, description="With `matches`: which picture of the object was matched.")
    matches: MatchesSchema | None = None


class Found(BaseModel):
    image: str
    detections: list[DetectionSchema]


class Unreadable(BaseModel):
    image: str
    error: str


class FoundInEach(BaseModel):
    results: list[Found | Unreadable]


class Count(BaseModel, extra="allow"):
    """It also has the object's metadata keys. A photo without objects has one row, without a label."""

    image: str
    label: str | None
    count: int


class Counts(BaseModel):
    counts: list[Count | Unreadable]


class HitSchema(_LibrarySchema):
    label: str
    score: float
    verified: bool = Field(description="Whether the photo was matched to a part of the stored picture.")
    box: tuple[float, float, float, float] | None = Field(description="That part, in its original pixels.")
    view: int
    metadata: dict[str, Any] = {}


class Ranking(BaseModel):
    image: str
    hits: list[HitSchema]


class GradeSchema(_LibrarySchema):
    """How well a picture serves as a reference. Each reason names a fault and its remedy."""

    level: Literal["good", "fair", "poor"]
    reasons: list[str]


class Added(BaseModel):
    image: str
    label: str
    status: Literal["added", "updated", "unchanged"]
    grade: GradeSchema | None = None


class Removed(BaseModel):
    label: str
    status: Literal["removed"]
    undo: str | None = Field(description="What `POST /undo` takes, unless the removal is too large to keep.")


class OutcomeSchema(_LibrarySchema):
    image: str
    label: str
    status: Literal["added", "updated", "unchanged", "refused"]
    error: str | None = None


class Outcomes(BaseModel):
    outcomes: list[OutcomeSchema] = Field(description="One for each picture or row, in order.")
    warnings: list[str]


class CatalogObjectSchema(_LibrarySchema):
    label: str
    views: int
    metadata: dict[str, Any]


class GradedObject(CatalogObjectSchema):
    grades: list[GradeSchema] = Field(description="One for each view.")


class Replaced(CatalogObjectSchema):
    grade: GradeSchema = Field(description="Of the new picture.")


class DuplicatePictureSchema(_LibrarySchema):
    label: str
    edits: list[str] = Field(description="How it differs from the keeper, such as `resized`.")
    width: int
    height: int


class DuplicatesSchema(_LibrarySchema):
    labels: list[str]
    keeper: DuplicatePictureSchema
    copies: list[DuplicatePictureSchema]


class Groups(BaseModel):
    groups: list[DuplicatesSchema]


class Keys(BaseModel):
    keys: list[str]


class ServedCatalog(BaseModel):
    name: str
    objects: int
    read_only: bool


class Catalogs(BaseModel):
    catalogs: list[ServedCatalog]


class ServedModel(BaseModel):
    name: str
    task: Literal["classify", "detect"]
    labels: list[str]


class Models(BaseModel):
    models: list[ServedModel]


class Classified(BaseModel):
    """A picture has a `label` and a `score`. Pixel models give a `share`, and block models `shares`."""

    image: str
    label: str | None = None
    score: float | None = None
    scores: dict[str, float] | None = None
    share: float | None = None
    shares: dict[str, float] | None = None


class Detected(BaseModel):
    image: str
    detections: list[Located]


class Page(BaseModel):
    objects: list[CatalogObjectSchema]
    total: int
    next: str | None = Field(description="The `after` of the next page, if there is one.")


class Health(BaseModel):
    status: Literal["ready"]
    read_only: bool
    max_bytes: int
    max_pixels: int
    queue: int
    max_files: int


class Failure(BaseModel):
    error: str
    image: str | None = Field(None, description="The upload that is the cause.")
