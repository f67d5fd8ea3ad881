"""The verdict on a reference picture."""

from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

#: What lowers a grade, and to which level.
Fault: TypeAlias = tuple[Literal["fair", "poor"], str]


@dataclass(frozen=True)
class Grade:
    """How well a picture serves as a reference. Each of `reasons` names a fault and its remedy."""

    level: Literal["good", "fair", "poor"]
    reasons: tuple[str, ...] = ()

    def to_json(self) -> dict[str, Any]:
        """The form that ``--json`` prints."""
        return {"level": self.level, "reasons": list(self.reasons)}
