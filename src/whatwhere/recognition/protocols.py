"""The parts that a search is put together from, and the state that they share."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from whatwhere.geometry import Fit
from whatwhere.keypoints.features import Features
from whatwhere.keypoints.view_synthesis import QueryImage, QueryView
from whatwhere.recognition.filters import WantedViews
from whatwhere.recognition.hypothesis import Hypothesis
from whatwhere.recognition.options import DEFAULTS, Options
from whatwhere.recognition.shortlist import CandidateView
from whatwhere.recognition.store import ReferenceStore
from whatwhere.verification.score import SCORE_THRESHOLD


class Proposals(NamedTuple):
    """What a source made of one view of the photo."""

    hypotheses: list[Hypothesis]  # verified and scored, with the failed ones
    keypoints: int = 0
    shortlist: Sequence[tuple[int, int]] = ()  # each stored view, and the votes for its best pose
    rematched: Hypothesis | None = None  # the uncertain pose that the view was rectified by


@dataclass
class Query:
    """One photo's search so far. Only the pipeline changes it, between stages."""

    store: ReferenceStore
    photo: QueryImage
    options: Options = DEFAULTS
    #: The views that may be answers, or None for all. The others still compete with them.
    wanted: WantedViews | None = None
    #: The least score of an answer.
    min_score: float = SCORE_THRESHOLD
    #: What each stage that ran has proposed, under the stage's name.
    results: list[tuple[str, Proposals]] = field(default_factory=list)
    #: The hypotheses of all those results.
    hypotheses: list[Hypothesis] = field(default_factory=list)

    @property
    def area(self) -> int:
        """Of the photo, in its original pixels."""
        return math.prod(self.photo.size)

    def of_basis(self, basis: str) -> list[Hypothesis]:
        return [each for each in self.hypotheses if each.basis == basis]

    def accepted(self) -> list[Hypothesis]:
        """The hypotheses that found an object, or a look-alike of one."""
        return [each for each in self.hypotheses if each.pose_score >= SCORE_THRESHOLD]


class Retriever(Protocol):
    """Shortlists the stored views that a photo may show."""

    def __call__(
        self, store: ReferenceStore, features: Features, *, among: WantedViews | None = None
    ) -> list[CandidateView]:
        """The likeliest views with their tentative matches, best first."""


class Verifier(Protocol):
    """Tests a pose that matches propose."""

    def __call__(self, query: Query, view: QueryView, candidate: CandidateView, pose: Fit) -> Hypothesis:
        """The pose refined and scored. It maps the candidate's reference to `view`."""


class HypothesisSource(Protocol):
    """Proposes where objects lie, from one kind of evidence."""

    def propose(self, query: Query) -> list[Proposals]:
        """An entry for each view of the photo that it looked at."""


@dataclass(frozen=True)
class Stage:
    """One step of a search. A thorough search takes it even where it `is_needed` not."""

    name: str
    source: HypothesisSource
    is_needed: Callable[[Query], bool] = lambda _: True
