"""The thresholds of `find`, with what each decides and the case that it serves.

They are not for users to tune. They stand here so that ``benchmarks/recognition/ablation.py`` can switch each
rule off, and show that it still earns its place.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class ScheduleOptions:
    """When the search goes on to a further stage. Areas are shares of the photo's."""

    #: The search ends after the coarse view if one confident object is at least this large, as a cover that
    #: is held up to the camera is, and every other hypothesis of `min_other_score` lies on that object.
    early_stop_area: float = 0.1
    min_other_score: float = 0.1
    #: An object smaller than this suggests that there are others, which only tiles at full resolution show.
    small_object_area: float = 0.02
    #: Whether the rest of a large photo is searched even then, in its most detailed parts.
    searches_remainder: bool = True
    #: Outlines take several times as long as the coarse view. They are searched even then if this share of
    #: the views that may be answers is textureless, or if those are so few that any one is likely in a photo.
    min_textureless_share: float = 0.25
    few_views: int = 24


@dataclass(frozen=True)
class ProposalOptions:
    """Which keypoint poses are worth verifying."""

    #: A textureless view with fewer keypoints is a plain shape, and is left to its outline.
    min_keypoints: int = 40
    #: From this score on, the keypoints that a hypothesis explains are left out of all further matching.
    confident_score: float = 0.96
    #: Chance rarely gathers so many votes for one pose, so such a candidate is verified whatever its rank.
    #: This serves shelves with more kinds of object than a stage has candidates.
    strong_support: float = 7
    #: Whether the shortlist is drawn again from the unexplained keypoints, so that large objects do not crowd
    #: out small ones.
    repeats_shortlist: bool = True
    #: Poses smaller than this, in pixels of the loaded photo, are skipped, since so few pixels agree with
    #: anything.
    min_side: float = 32
    #: A pose that was tried in vain is tried again only with this many times the inliers.
    min_inlier_gain: float = 1.3
    #: A pose on a confident object is skipped if it has less than this share of that object's inliers.
    min_inlier_share: float = 0.2
    #: So many uncertain poses are rectified and matched again after each stage. This serves solids and
    #: buildings.
    max_rematches: int = 2
    min_rematch_score: float = 0.002
    #: Other references with this much support in a rectified view are verified there too, so that look-alikes
    #: compete on equal terms.
    min_look_alike_support: float = 7 / 3
    #: Whether a rectified view is matched near the expected positions, which tells a facade's windows apart.
    guides_matching: bool = True


@dataclass(frozen=True)
class VerificationOptions:
    """How a keypoint pose is tested."""

    #: A pose with fewer inliers may be several cells off, so it is first refined at a small size.
    firm_inliers: int = 40
    #: Below this agreement, matches off the plane count too if they satisfy one epipolar geometry. This
    #: serves buildings and cartons.
    planar_agreement: float = 0.6
    #: So many wrong matches meet their epipolar lines by chance, or fit a pose near which they were sought.
    chance_epipolar_inliers: int = 6
    chance_guided_inliers: int = 4
    #: Whether a pose is rejected if only a part of the size of a logo agrees.
    rejects_partial_matches: bool = True
    #: Whether a repeating pattern is moved to its best period, and rejected if none stands out.
    checks_repeats: bool = True
    #: Whether look-alikes are told from the object. That compares greys, so it needs some agreement in them,
    #: which an outline on a ground of any colour may lack.
    checks_contradictions: bool = True
    min_agreement_to_contradict: float = 0.2
    #: A picture needs no such test if so many cells agree, they are this share of its detail, and its hues
    #: correlate this well.
    clear_support: float = 45
    clear_agreement: float = 0.85
    clear_hue: float = 0.5


@dataclass(frozen=True)
class AppearanceOptions:
    """Which regions the networks look at."""

    #: So many views have their templates correlated with the photo. A larger catalog shortlists them.
    max_views: int = 40
    #: The most pixels of the finest feature map's picture. A photo is enlarged up to `min_photo_side`, and as
    #: far as it may be if a reference is smaller than `small_view_side`, as those of small parts are.
    max_pixels: int = 770_000
    max_enlargement: float = 1.75
    min_photo_side: int = 750
    small_view_side: int = 100
    #: A peak of correlation must be this high, and overlap a higher one by less than this.
    min_peak: float = 0.4
    max_iou: float = 0.3
    #: Regions are verified until there are so many, or until they stop reaching this score.
    max_regions: int = 64
    min_plausible_score: float = 0.05
    #: Unless a region has this score, the whole photo is one too, and so is a keypoint pose of
    #: `min_pose_score`.
    confident_score: float = 0.9
    min_pose_score: float = 0.002
    #: From this agreement of edges on, the object is a flat print, and is tested for contradictions.
    min_flat_agreement: float = 0.45


@dataclass(frozen=True)
class ConflictOptions:
    """How hypotheses that claim one region are decided between."""

    #: A look-alike with at least this score may still win a region, by fitting better where the two differ.
    min_competing_score: float = 0.05
    #: Within this margin of a label's best score, its best aligned pose is taken.
    score_margin: float = 0.1
    #: The weights of edges, hue, the pose's log odds and those of a contradiction, when two look-alikes are
    #: compared where they differ.
    edge_weight: float = 2.0
    hue_weight: float = 1.0
    logit_weight: float = 0.06
    contradiction_weight: float = 0.3
    #: The weight of the parts that only one of the two has, which tells a picture from a detail of it.
    extent_weight: float = 6.0
    #: A textureless view with so many keypoints is placed by them, where its outline finds it too.
    min_keypoints_over_outline: int = 100
    #: A box by appearance is suppressed by a better one that shares this much of the smaller of the two.
    max_box_overlap: float = 0.55
    #: Less is enough with the same label, since a part of an object resembles the whole.
    max_same_label_overlap: float = 0.4
    #: Whether two faces of a box, or two partly agreeing planes of a building, count as one instance.
    merges_planes: bool = True
    max_agreement_of_planes: float = 0.6


@dataclass(frozen=True)
class Options:
    """All thresholds of one search."""

    schedule: ScheduleOptions = ScheduleOptions()
    proposal: ProposalOptions = ProposalOptions()
    verification: VerificationOptions = VerificationOptions()
    appearance: AppearanceOptions = AppearanceOptions()
    conflicts: ConflictOptions = ConflictOptions()


DEFAULTS = Options()
