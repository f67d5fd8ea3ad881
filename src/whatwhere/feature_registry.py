"""The one table of features by name: for `describe`, `align`, classifiers, galleries and encodings.

To add a feature, export its function in ``features.pyi`` and give it an entry in `FEATURES`. An entry names
functions and imports none, so that the command can list its choices without loading NumPy.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Literal, NamedTuple


class FeatureSpec(NamedTuple):
    """Where a feature can be used, and how. Its function is ``ww.features.<name>`` unless another is named.

    Attributes
    ----------
    family, use
        With these, ``whatwhere describe`` takes the feature, and its list says what to choose it for.
    metric
        With this, classifiers, galleries and clustering take the feature, and compare its vectors by it.
        ``"cosine"`` is for long vectors that suit a linear classifier.
    vector
        The function in ``categories/features/fixed_length.py`` that gives its vector, or a caller's own.
    fit
        The function in ``categories/features/fitting.py`` that learns the feature from pictures.
    takes_argument
        Its name may go on after a colon, as in ``"vlad:orb"``.
    supervised
        `fit` reads the labels.
    refit_per_fold
        It suits its training pictures better than new ones, so cross-validation fits it again in each fold.
    standardised
        Its values have different units, so each is scaled to unit variance.
    rotation_invariant
        Rotating the picture changes its vector little.
    needs_weights
        It runs a network of `whatwhere.neural`.
    matchable
        It detects and describes keypoints, so `align` and the encodings take it.
    dense
        The function in ``categories/features/local_descriptors.py`` that describes a grid, for the encodings.
    mirror_invariant
        That function gives a picture and its mirror image the same descriptors.
    """

    family: str = ""
    use: str = ""
    metric: str = ""
    vector: str | Callable = ""
    fit: str = ""
    takes_argument: bool = False
    supervised: bool = False
    refit_per_fold: bool = False
    standardised: bool = False
    rotation_invariant: bool = False
    needs_weights: bool = False
    matchable: bool = False
    dense: str = ""
    mirror_invariant: bool = False


FEATURES = {
    "harris": FeatureSpec("keypoints", "Sharp corners at one scale, to a fraction of a pixel"),
    "harris_laplace": FeatureSpec("keypoints", "Corners whose size varies between pictures"),
    "laplacian_of_gaussian": FeatureSpec("keypoints", "Blobs, such as cells, with their sizes"),
    "difference_of_gaussians": FeatureSpec("keypoints", "Nearly the same blobs, faster: SIFT's detector"),
    "fast": FeatureSpec("keypoints", "Corners at one scale, the quickest"),
    "dense_grid": FeatureSpec("keypoints", "Even coverage, also of areas without texture"),
    "sift": FeatureSpec(
        "local descriptors", "The first choice for matching, across scale, rotation and light", matchable=True
    ),
    "dense_sift": FeatureSpec(
        "local descriptors", "Scenes and materials, through an encoding", dense="multiscale_dense_sift"
    ),
    "gloh": FeatureSpec("local descriptors", "SIFT's gradients on a finer, log-polar grid", matchable=True),
    "surf": FeatureSpec(
        "local descriptors", "Like SIFT, from box filters. Patented in the US", matchable=True
    ),
    "patches": FeatureSpec(
        "local descriptors",
        "The pixels themselves, as a baseline or for small changes of view",
        matchable=True,
    ),
    "orb": FeatureSpec("local descriptors", "Matching in little time and memory", matchable=True),
    "brisk": FeatureSpec(
        "local descriptors", "As ORB, with twice the bits and more right matches", matchable=True
    ),
    "freak": FeatureSpec(
        "local descriptors", "As BRISK, with its bits in order from coarse to fine", matchable=True
    ),
    "brief": FeatureSpec(
        "local descriptors", "A binary descriptor for pictures that are all upright", matchable=True
    ),
    "colour_histogram": FeatureSpec(
        "colour", "Which colours there are, wherever they lie", "chi2", rotation_invariant=True
    ),
    "colour_moments": FeatureSpec(
        "colour", "The same in nine numbers", "l2", standardised=True, rotation_invariant=True
    ),
    "colour_layout": FeatureSpec("colour", "Where the colours lie", "l2"),
    "scalable_colour": FeatureSpec(
        "colour", "A histogram that can be truncated", "l1", rotation_invariant=True
    ),
    "dominant_colours": FeatureSpec("colour", "A palette for people to read"),
    "lbp": FeatureSpec(
        "texture and edges",
        "Fine texture in any light and at any rotation; on a grid, faces",
        "chi2",
        vector="completed_lbp",
        rotation_invariant=True,
    ),
    "haralick": FeatureSpec(
        "texture and edges",
        "A few named statistics of a texture",
        "l2",
        vector="haralick_means",
        standardised=True,
        rotation_invariant=True,
    ),
    "cooccurrence": FeatureSpec("texture and edges", "The matrices behind those statistics", "chi2"),
    "fractal_dimension": FeatureSpec("texture and edges", "Roughness in one number", "l2"),
    "gabor": FeatureSpec("texture and edges", "Texture with a direction or a period", "chi2"),
    "leung_malik": FeatureSpec("texture and edges", "How much there is of edges, bars and spots", "chi2"),
    "textons": FeatureSpec("texture and edges", "How often each kind of small structure occurs", "chi2"),
    "haar_wavelets": FeatureSpec("texture and edges", "Detail by scale, very quickly", "chi2"),
    "edge_directions": FeatureSpec(
        "texture and edges", "Which way edges run, as in buildings against nature", "chi2"
    ),
    "edge_histogram": FeatureSpec(
        "texture and edges", "Which way they run in each part of the picture", "chi2"
    ),
    "gist": FeatureSpec("texture and edges", "The layout of a whole scene", "chi2"),
    "hog": FeatureSpec(
        "texture and edges", "The shape of an object that fills a window", "l2", vector="square_hog"
    ),
    "felzenszwalb_hog": FeatureSpec(
        "texture and edges",
        "The same in fewer numbers, with the sign of contrast",
        "l2",
        vector="square_felzenszwalb_hog",
    ),
    "shape_measures": FeatureSpec(
        "shape",
        "Area, perimeter, circularity and other measures of a silhouette",
        "l2",
        vector="shape_ratios",
        standardised=True,
        rotation_invariant=True,
    ),
    "moments": FeatureSpec("shape", "Its moments about the centroid"),
    "hu_moments": FeatureSpec(
        "shape",
        "Seven numbers that are invariant to rotation and scale",
        "l2",
        vector="hu_roots",
        standardised=True,
        rotation_invariant=True,
    ),
    "outline": FeatureSpec("shape", "Its border pixels"),
    "chain_code": FeatureSpec("shape", "Its border as a sequence of directions"),
    "shape_context": FeatureSpec("shape", "Points to match one rigid outline with another"),
    "inner_distance_shape_context": FeatureSpec("shape", "The same for shapes with limbs that move"),
    "shape_signature": FeatureSpec(
        "shape", "One vector for classifying or ranking silhouettes", "l2", rotation_invariant=True
    ),
    # Only classifiers, galleries and clustering take these.
    "lbp_grid": FeatureSpec(metric="chi2", vector="gridded_lbp"),
    "blemishes": FeatureSpec(metric="l2", vector="defect_ratios", standardised=True, rotation_invariant=True),
    "pixels": FeatureSpec(metric="l2", vector="thumbnail"),
    # With its hyphen, this name cannot be one that a stored model has from `register_look`.
    "dinov2-small": FeatureSpec(metric="l2", vector="pooled_dino", needs_weights=True),
    "bag": FeatureSpec(metric="chi2", fit="bag", takes_argument=True),
    "vlad": FeatureSpec(metric="cosine", fit="vlad", takes_argument=True),
    "fisher": FeatureSpec(metric="cosine", fit="fisher", takes_argument=True),
    "sparse": FeatureSpec(metric="cosine", fit="sparse", takes_argument=True),
    "eigenfaces": FeatureSpec(metric="l2", fit="eigenfaces", refit_per_fold=True),
    "fisherfaces": FeatureSpec(metric="l2", fit="fisherfaces", supervised=True, refit_per_fold=True),
    "autoencoder": FeatureSpec(metric="l2", fit="autoencoder", takes_argument=True),
    "gan": FeatureSpec(metric="l2", fit="gan", takes_argument=True),
    "cnn": FeatureSpec(metric="l2", fit="cnn", takes_argument=True, supervised=True, refit_per_fold=True),
    "pretrained": FeatureSpec(metric="cosine", fit="pretrained", takes_argument=True),
    # Only the encodings take these, as in "fisher:colour".
    "colour": FeatureSpec(dense="colour_patches"),
    "folded_sift": FeatureSpec(dense="folded_sift", mirror_invariant=True),
}

#: What ``whatwhere describe`` takes: for each family, each feature's use by its name.
FAMILIES = {
    family: {name: spec.use for name, spec in FEATURES.items() if spec.family == family}
    for family in dict.fromkeys(spec.family for spec in FEATURES.values() if spec.family)
}

# The names that `align` takes. The command reads its choices from the Literal, which mypy cannot compute.
if TYPE_CHECKING:
    FeatureName = str
else:
    FeatureName = Literal[tuple(name for name, spec in FEATURES.items() if spec.matchable)]
