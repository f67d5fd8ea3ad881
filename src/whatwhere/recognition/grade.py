"""The verdict on a reference picture."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

#: What lowers a grade, and to which level.
Fault: TypeAlias = tuple[Literal["fair", "poor"], str]


class Limits(NamedTuple):
    """The values of a measure beyond which a picture is fair, and poor. Their order shows the direction."""

    fair: float
    poor: float

    def level_of(self, value: float) -> Literal["fair", "poor"] | None:
        """None if the value is good."""
        worse = 1 if self.poor > self.fair else -1
        return (
            "poor"
            if worse * value > worse * self.poor
            else "fair"
            if worse * value > worse * self.fair
            else None
        )


@dataclass(frozen=True)
class Grade:
    """How well a picture serves as a reference. Each of `reasons` names a fault and its remedy."""

    level: Literal["good", "fair", "poor"]
    reasons: tuple[str, ...] = ()

    def to_json(self) -> dict[str, Any]:
        """The form that ``--json`` prints."""
        return {"level": self.level, "reasons": list(self.reasons)}
