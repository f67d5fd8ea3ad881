"""The search for the pose between two pictures, in steps from the cheapest to the dearest.

Keypoints propose poses, and the pixels test and correct them. Where that fails, the pictures may have an
overlay, come from different sensors, or need more views. Each step runs only while no pose has been accepted.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from numpy.typing import NDArray

from whatwhere.alignment.ambiguity import fits_one_tile_further, is_mirror_image
from whatwhere.alignment.correlation import (
    OTHER_ANGLES,
    UPRIGHT_ANGLES,
    OrientationPyramid,
    correlation_peaks,
    mirrored_score,
)
from whatwhere.alignment.hypothesis import PairHypothesis, verify_proposal
from whatwhere.alignment.inputs import AlignmentInput, Describer, extractor_of
from whatwhere.alignment.multimodal import MultimodalHypothesis, verify_on_blocks
from whatwhere.alignment.overlays import follows_stripes, is_still, is_the_scene, without_overlay
from whatwhere.alignment.proposals import Proposal, affine_rounds, coarse_rounds, fine_rounds
from whatwhere.alignment.refusals import Refusal
from whatwhere.geometry.estimation.models import model_named
from whatwhere.image import ImageLike
from whatwhere.lazy import cached_property
from whatwhere.simd import in_parallel
from whatwhere.verification.overlap import Overlap, overlap_of
from whatwhere.verification.symmetric_comparison import refine_subpixel

_MAX_HYPOTHESES = 8  # in each round
_MIN_KEYPOINTS = 4
_MAX_PEAKS = 4
_MIN_PEAK_SHARE = 0.7  # of the best score
_MIRROR_RATIO = 1.5  # times the score, for the flipped picture to win
_MAX_DOUBTS = 2  # poses of keypoints that are tried on blocks, at each step
_MIN_DOUBT_AGREEMENT = 0.15
_SAME_POSE = 0.03  # of the overlap's side


class Solution(NamedTuple):
    """The refined pose, the matches that proposed it, and whether grey values agree across the overlap."""

    overlap: Overlap
    proposal: Proposal
    shares_greys: bool


class PairSearch:
    """One search. `lines` say what each step found."""

    def __init__(self, a: AlignmentInput, b: AlignmentInput, model: str) -> None:
        self._a, self._b, self._model = a, b, model
        self.lines: list[str] = []
        self._hypotheses: list[PairHypothesis] = []
        self._proposals: list[Proposal] = []  # of the latest step
        self._tried_on_blocks: list[Overlap] = []
        self._block_refusal: Refusal | None = None
        self._best_score = 0.0

    @classmethod
    def of(
        cls,
        image_a: ImageLike,
        image_b: ImageLike,
        model: str,
        features: str | Describer,
        mask_a: ImageLike | None,
        mask_b: ImageLike | None,
    ) -> "PairSearch":
        """From the arguments of `align`."""
        model_named(model)
        extractor = extractor_of(features)
        a, b = in_parallel(
            lambda given: AlignmentInput(*given, extractor), [(image_a, mask_a), (image_b, mask_b)]
        )
        return cls(a, b, model)

    def with_model(self, model: str) -> "PairSearch":
        return PairSearch(self._a, self._b, model)

    def run(self) -> Solution | Refusal:
        best = self._match("Keypoints", coarse_rounds(self._a, self._b))
        answer = best and self._concluded(best)
        if isinstance(answer, Solution) and not any(
            doubt(answer.overlap, answer.proposal) for doubt in (is_still, follows_stripes)
        ):
            return answer
        for moved in self._behind_overlay():
            if answer is None or is_the_scene(moved.overlap):
                return moved
        return answer or self._first_answer() or self._refusal()

    def _behind_overlay(self) -> Iterator[Solution]:
        """Poses of a scene that moves while something else stays in place."""
        for a, b in without_overlay(self._a, self._b):
            behind = self._changed(a, b)
            found = behind._by_keypoints("Keypoints, without what is fixed to the frame", coarse_rounds(a, b))
            found = found or behind._correlate("Edge orientations, without it", UPRIGHT_ANGLES)
            if isinstance(found, Solution) and not is_still(found.overlap, found.proposal):
                yield found

    def _first_answer(self) -> Solution | Refusal | None:
        a, b = self._a, self._b
        slanted = affine_rounds(a, b)
        steps: list[Callable[[], Solution | Refusal | None]] = [
            lambda: self._correlate("Edge orientations, upright", UPRIGHT_ANGLES),
            lambda: self._by_keypoints("Finer keypoints", fine_rounds(a, b)),
            self._verify_doubts,
            lambda: self._by_keypoints("Keypoints of slanted views", next(slanted)),
            lambda: self._by_keypoints("Keypoints of steeper views", next(slanted)),
            self._verify_doubts,
            lambda: self._changed(a, b.negative)._by_keypoints(
                "Keypoints of b's negative", coarse_rounds(a, b.negative)
            ),
            lambda: self._correlate("Edge orientations, at any angle", OTHER_ANGLES),
            lambda: self._by_keypoints("Keypoints of finer slanted views", next(slanted)),
            self._verify_doubts,
        ]
        return next(filter(None, (step() for step in steps)), None)

    def _changed(self, a: AlignmentInput, b: AlignmentInput) -> "PairSearch":
        """A search of altered pictures, which adds to the same lines."""
        search = PairSearch(a, b, self._model)
        search.lines = self.lines
        return search

    def _by_keypoints(self, title: str, rounds: Iterator[list[Proposal]]) -> Solution | Refusal | None:
        best = self._match(title, rounds)
        return None if best is None else self._concluded(best)

    def _match(self, title: str, rounds: Iterator[list[Proposal]]) -> PairHypothesis | None:
        known, best, self._proposals = len(self._hypotheses), None, []
        for proposals in rounds:
            proposals.sort(key=lambda proposal: -proposal.count)
            self._proposals += proposals
            if best := _best_of(self._a, self._b, proposals, self._model, self._hypotheses):
                break
        if shown := best or _most_supported(self._hypotheses[known:]):
            agreement, share = shown.comparison.agreement, max(shown.overlap.shares)
            self.lines.append(
                f"{title}: {shown.proposal.count} match at the best pose. It overlaps {share:.0%} of a "
                f"picture, and {agreement:.0%} of the edges agree there."
            )
        else:
            self.lines.append(f"{title}: no new pose.")
        return best

    def _concluded(self, best: PairHypothesis) -> Solution | Refusal:
        if fits_one_tile_further(self._a, self._b, best, self._proposals, self._model):
            return Refusal.REPEATS
        if is_mirror_image(self._a, self._b, best):
            return Refusal.MIRRORED
        return Solution(refine_subpixel(best.comparison, self._model), best.proposal, shares_greys=True)

    @cached_property
    def _pyramids(self) -> list[OrientationPyramid]:
        return in_parallel(OrientationPyramid, [self._a, self._b])

    def _correlate(self, title: str, angles: NDArray) -> Solution | Refusal | None:
        peaks = correlation_peaks(self._pyramids[0], self._pyramids[1], angles, _MAX_PEAKS)
        self._best_score = max(self._best_score, peaks[0].score)
        self.lines.append(f"{title}: the best correlation is {peaks[0].score:.1f} deviations high.")
        likely = (peak for peak in peaks if peak.score > _MIN_PEAK_SHARE * self._best_score)
        return self._verify_on_blocks(
            (overlap_of(self._a, self._b, peak.matrix) for peak in likely), "affine"
        )

    def _verify_doubts(self) -> Solution | Refusal | None:
        """Keypoints often find the pose across sensors too, and then too few small cells agree."""
        doubts = [
            each.overlap
            for each in sorted(self._hypotheses, key=lambda each: -each.comparison.support)
            if each.comparison.agreement >= _MIN_DOUBT_AGREEMENT and self._is_new(each.overlap)
        ]
        return self._verify_on_blocks(doubts[:_MAX_DOUBTS], "projective")

    def _verify_on_blocks(self, overlaps: Iterable[Overlap | None], model: str) -> Solution | Refusal | None:
        for overlap in overlaps:
            if overlap is None or not self._is_new(overlap):
                continue
            self._tried_on_blocks.append(overlap)
            if found := verify_on_blocks(overlap, model):
                self._tried_on_blocks.append(found.finest.overlap)
                inliers = found.finest.inliers
                self.lines.append(f"Blocks: {inliers.sum()} of {len(inliers)} fit best at one pose.")
                if isinstance(answer := self._concluded_on_blocks(found), Solution):
                    return answer
                self._block_refusal = self._block_refusal or answer
                if answer is Refusal.REPEATS:  # Any other pose of the pattern is as doubtful.
                    break
        return None

    def _is_new(self, overlap: Overlap) -> bool:
        return all(tried.shift_to(overlap) > _SAME_POSE for tried in self._tried_on_blocks)

    def _concluded_on_blocks(self, found: MultimodalHypothesis) -> Solution | Refusal:
        # Where most small cells agree after all, they are the more exact.
        if found.is_alike:
            alike = self._changed(self._a, self._b.negative) if found.is_negative else self
            hypothesis = verify_proposal(alike._a, alike._b, found.finest.proposal, self._model)
            if hypothesis is not None and hypothesis.is_clear:
                return alike._concluded(hypothesis)
        if refusal := found.refusal(self._best_score):
            return refusal
        if mirrored_score(*self._pyramids) > _MIRROR_RATIO * self._best_score:
            return Refusal.MIRRORED
        if (restricted := found.restricted_to(self._model)) is None:
            return Refusal.MODEL
        return Solution(restricted.overlap, restricted.proposal, shares_greys=False)

    def _refusal(self) -> Refusal:
        """Why the most promising pose was not accepted."""
        if self._block_refusal:
            return self._block_refusal
        if min(len(image.coarse.features) for image in (self._a, self._b)) < _MIN_KEYPOINTS:
            return Refusal.BLANK
        best = _most_supported(self._hypotheses)
        return best.refusal if best else Refusal.UNRELATED


def _most_supported(hypotheses: Iterable[PairHypothesis]) -> PairHypothesis | None:
    return max(hypotheses, key=lambda each: each.comparison.support, default=None)


def _best_of(
    a: AlignmentInput,
    b: AlignmentInput,
    proposals: Sequence[Proposal],
    model: str,
    hypotheses: list[PairHypothesis],
) -> PairHypothesis | None:
    """Add to `hypotheses` until one is clear. Failing that, the largest plane of the scene is best."""
    limit = len(hypotheses) + _MAX_HYPOTHESES
    for proposal in proposals:
        if any(known.covers(proposal) for known in hypotheses):
            continue
        if hypothesis := verify_proposal(a, b, proposal, model):
            if hypothesis.is_clear:
                return hypothesis
            hypotheses.append(hypothesis)
        if len(hypotheses) == limit:
            break
    return _most_supported(each for each in hypotheses if each.is_a_plane_among(hypotheses))
