import subprocess
import sys
from dataclasses import dataclass, replace

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import softmax
from skimage.feature import fisher_vector
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA, sparse_encode
from sklearn.mixture import GaussianMixture

import whatwhere as ww
from whatwhere.errors import ArgumentError
from whatwhere.keypoints.features import BinaryFeatures, Features
from whatwhere.learning.gmm import Mixture
from whatwhere.learning.lasso import Lasso
from whatwhere.storage.models import Saveable, load, storable
from whatwhere.words import BagCodebook, FisherCodebook, SparseCodebook, VladCodebook

SIZE = 200, 120
SETTINGS = {
    "bag": (BagCodebook, {"idf": True}),
    "soft bag": (BagCodebook, {"soft": True}),
    "vlad": (VladCodebook, {}),
    "fisher": (FisherCodebook, {"dimensions": 7, "positions": True}),
    "sparse": (SparseCodebook, {}),
}
every_encoding = pytest.mark.parametrize("name", SETTINGS)


def described(seed, count=300, kind="bytes"):
    """Descriptors around six centres, which are the same for every seed."""
    random = np.random.default_rng(seed)
    centres = np.random.default_rng(99).uniform(30, 97, (6, 20))
    rows = (centres[random.integers(0, 6, count)] + random.normal(0, 14, (count, 20))).clip(0, 127)
    rows = {"floats": rows[:, :19] / 50 - 1, "wide bytes": (2 * rows).astype(np.uint8)}.get(
        kind, rows.astype(np.uint8)
    )
    points, ones = (random.uniform(0, SIZE, (count, 2)) - 0.5).astype(np.float32), np.ones(count, np.float32)
    return (BinaryFeatures if kind == "bits" else Features)(points, ones, ones, rows)


def trained(name, descriptors, count=9, **options):
    codebook, settings = SETTINGS[name]
    return codebook.train(descriptors, count, **settings | options)


def cells(features, levels):
    """The members of each cell of a pyramid."""
    for side in 2 ** np.arange(levels + 1):
        column, row = ((features.points + 0.5) / SIZE * side).astype(int).T
        yield from ((row == y) & (column == x) for y in range(side) for x in range(side))


def unit(values):
    return values / (np.linalg.norm(values) or 1)


def root(values):
    return np.sign(values) * np.sqrt(abs(values))


def sklearn_mixture(mixture):
    peer = GaussianMixture(len(mixture.weights), covariance_type="diag")
    peer.weights_, peer.means_, peer.covariances_ = map(
        np.float64, (mixture.weights, mixture.means, mixture.variances)
    )
    peer.precisions_cholesky_ = peer.covariances_**-0.5
    return peer


@pytest.mark.parametrize("kind", ["bytes", "wide bytes", "floats"])
@pytest.mark.parametrize("soft", [False, True])
def test_bag_is_the_weighted_pyramid_of_counts(kind, soft):
    codebook, features = (
        BagCodebook.train(described(0, kind=kind), 70, levels=2, soft=soft),
        described(1, 1100, kind),
    )
    squares = cdist(features.descriptors, codebook.centres, "sqeuclidean")
    shares = np.eye(70)[squares.argmin(axis=1)]
    if soft:
        shares = softmax(-squares / codebook.softness, axis=1)
        assert 0.3 < shares.max(axis=1).mean() < 0.9
    weights = [1 / 4] * 5 + [1 / 2] * 16
    expected = np.ravel(
        [w * shares[cell].sum(axis=0) for w, cell in zip(weights, cells(features, 2), strict=True)]
    )
    assert abs(codebook.encode(features, SIZE) - expected / 1100).sum() < (0.04 if soft else 1e-5)


def test_idf_favours_the_word_that_few_pictures_have():
    common, both = np.zeros((4, 3)), np.array([[0, 0, 0], [9, 9, 9.0]])
    histogram = BagCodebook.train([common, common, both], 2, idf=True).encode(both)
    np.testing.assert_allclose(sorted(histogram), np.array([1, 1 + np.log(2)]) / (2 + np.log(2)), rtol=1e-6)


@pytest.mark.parametrize("kind", ["bytes", "floats"])
def test_words_fit_unseen_descriptors_as_well_as_scikit_learns(kind):
    rows, unseen = (described(seed, 6000, kind).descriptors for seed in range(2))
    ours, peer = BagCodebook.train(rows, 60).centres, KMeans(60, random_state=0).fit(rows).cluster_centers_
    errors = [cdist(unseen, centres, "sqeuclidean").min(axis=1).mean() for centres in (ours, peer)]
    assert errors[0] < 1.02 * errors[1]


@pytest.mark.parametrize("kind", ["bytes", "floats"])
@pytest.mark.parametrize(("intra", "power"), [(True, 0.5), (False, 1)])
def test_vlad_matches_the_definition(kind, intra, power):
    codebook = VladCodebook.train(described(0, kind=kind), 5, levels=1, intra=intra, power=power)
    features, parts = described(1, 1100, kind), []
    rows = features.descriptors.astype(float)
    owners = cdist(rows, codebook.centres).argmin(axis=1)
    for cell in cells(features, 1):
        sums = [
            (rows[cell & (owners == k)] - centre).sum(axis=0) for k, centre in enumerate(codebook.centres)
        ]
        parts.append(unit(np.ravel([unit(root(each)) for each in sums] if intra else sums)))
    np.testing.assert_allclose(codebook.encode(features, SIZE), unit(np.ravel(parts)), atol=1e-4)


@pytest.mark.parametrize("positions", [False, True])
def test_fisher_agrees_with_scikit_image(positions):
    codebook = FisherCodebook.train(described(0, 2000), 11, dimensions=7, levels=1, positions=positions)
    features, parts = described(1, 1100), []
    points = (features.descriptors - codebook.mean.astype(float)) @ codebook.projection
    if positions:
        points = np.hstack([points, ((features.points + 0.5) / SIZE - 0.5) * 12**0.5])
    for cell in cells(features, 1):
        # Its vector starts with the weights' gradient, and has the variances' with the other sign.
        means, variances = np.split(fisher_vector(points[cell], sklearn_mixture(codebook.mixture))[11:], 2)
        parts.append(unit(root(np.concatenate([means, -variances]))))
    assert codebook.encode(features, SIZE) @ unit(np.ravel(parts)) > 0.9999


def test_fisher_training_finds_the_principal_axes_and_a_likely_mixture():
    rows = described(0, 2000, "floats").descriptors
    codebook = FisherCodebook.train(rows, 10, dimensions=4)
    axes = codebook.projection / np.linalg.norm(codebook.projection, axis=0)
    np.testing.assert_allclose(abs(PCA(4).fit(rows).components_ @ axes), np.eye(4), atol=1e-3)
    points = (rows - codebook.mean) @ codebook.projection
    peer = GaussianMixture(10, covariance_type="diag", random_state=0).fit(points)
    assert sklearn_mixture(codebook.mixture).score(points) > peer.score(points) - 0.05


@pytest.mark.parametrize(("pooling", "penalty"), [("max", 0.3), ("mean", 0.02)])
def test_sparse_coding_pools_the_lasso(pooling, penalty):
    codebook = SparseCodebook.train(
        described(0, kind="floats"), 45, levels=1, pooling=pooling, penalty=penalty
    )
    features = described(1, 150, "floats")
    rows = np.array([unit(row) for row in features.descriptors])
    codes = abs(sparse_encode(rows, codebook.atoms.astype(float), algorithm="lasso_lars", alpha=penalty))
    expected = unit(np.ravel([getattr(codes[cell], pooling)(axis=0) for cell in cells(features, 1)]))
    np.testing.assert_allclose(codebook.encode(features, SIZE), expected, atol=2e-3)


def test_sparse_codes_are_optimal_even_with_dependent_atoms():
    random = np.random.default_rng(0)
    atoms, rows = (np.float32([unit(row) for row in random.normal(size=(count, 3))]) for count in (20, 200))
    atoms, codes = np.vstack([atoms, atoms[:5]]), np.zeros((200, 25))
    found = Lasso(atoms, 0.01)(rows)
    np.add.at(codes, (found.rows, found.words), found.weights)
    correlations = (rows - codes @ atoms) @ atoms.T
    assert abs(correlations).max() < 0.0101
    np.testing.assert_allclose(correlations[codes != 0], 0.01 * np.sign(codes[codes != 0]), atol=1e-4)


def test_learned_atoms_find_the_parts_that_descriptors_mix():
    random = np.random.default_rng(0)
    parts = np.linalg.qr(random.normal(size=(20, 20)))[0][:8]
    rows = np.array([random.uniform(0.2, 1, 2) @ random.choice(parts, 2, replace=False) for _ in range(400)])
    atoms = SparseCodebook.train(rows, 12).atoms
    assert abs(parts @ atoms.T).max(axis=1).mean() > 0.97


@every_encoding
def test_bits_are_columns(name):
    features = described(0, kind="bits")
    floats = Features(*list(vars(features).values())[:3], np.unpackbits(features.descriptors, axis=1) * 1.0)
    np.testing.assert_array_equal(
        trained(name, features).encode(features), trained(name, floats).encode(floats)
    )


@every_encoding
def test_threads_change_no_bit_and_the_seed_does(name):
    pictures, results = [described(seed, 1300, "floats") for seed in range(2)], []
    try:
        for threads, seed in (1, 0), (3, 0), (1, 1):
            ww.set_threads(threads)
            results.append(trained(name, pictures, 40, levels=1, seed=seed).encode(pictures[0]).tobytes())
    finally:
        ww.set_threads(None)
    assert results[0] == results[1] != results[2]


@every_encoding
@pytest.mark.parametrize("kind", ["bytes", "floats"])
def test_scarce_and_constant_descriptors_give_finite_vectors(name, kind):
    features = described(0, 5, kind)
    flat = replace(features, descriptors=features.descriptors * 0)
    for training in features[:1], flat, [features[:0], features]:
        codebook = trained(name, training, levels=1)
        for query in features, flat, features[:1]:
            vector = codebook.encode(query)
            assert (
                vector.shape == (codebook.length,)
                and vector.dtype == np.float32
                and np.isfinite(vector).all()
            )
        np.testing.assert_array_equal(
            codebook.encode(features[:0]), np.zeros(codebook.length, np.float32), strict=True
        )


def test_a_centred_grid_needs_no_size():
    grid = np.stack(np.meshgrid(np.arange(9.5, 199, 20), np.arange(9.5, 119, 20)), axis=-1).reshape(-1, 2)
    features = replace(described(0, 60), points=np.float32(grid))
    codebook = BagCodebook.train(features, 5, levels=2)
    np.testing.assert_array_equal(codebook.encode(features), codebook.encode(features, SIZE))


@every_encoding
def test_bad_arguments_are_refused(name):
    features = described(0, kind="floats")
    codebook = trained(name, features, levels=1)
    for mistake in [
        lambda: trained(name, []),
        lambda: trained(name, features, 0),
        lambda: trained(name, features, 10**9),
        lambda: trained(name, features, levels=40),
        lambda: trained(name, [features, described(0)]),
        lambda: trained(name, ["a.jpg"]),
        lambda: codebook.encode(described(0)),
        lambda: codebook.encode(features.descriptors),
        lambda: codebook.encode(features, (0, 5)),
        lambda: codebook.encode(replace(features, descriptors=features.descriptors * np.nan)),
    ]:
        with pytest.raises(ArgumentError):
            mistake()


@storable("codebooks under test")
@dataclass
class Holder(Saveable):
    codebooks: tuple


def test_codebooks_survive_saving(tmp_path):
    features = described(0)
    codebooks = tuple(trained(name, features, levels=1) for name in SETTINGS)
    Holder(codebooks).save(tmp_path / "model")
    for before, after in zip(codebooks, load(tmp_path / "model").codebooks, strict=True):
        np.testing.assert_array_equal(before.encode(features), after.encode(features))


def test_inconsistent_parts_are_refused():
    bag, _, _, fisher, sparse = (trained(name, described(0)) for name in SETTINGS)
    for mistake in [
        lambda: replace(bag, idf=bag.idf[1:]),
        lambda: replace(bag, softness=-1),
        lambda: replace(fisher, positions=False),
        lambda: replace(sparse, atoms=sparse.atoms[:0]),
        lambda: Mixture(fisher.mixture.weights, fisher.mixture.means, fisher.mixture.variances * 0),
    ]:
        with pytest.raises(ValueError, match="expected"):
            mistake()


def test_codebooks_load_neither_scikit_learn_nor_scipy():
    script = (
        "import sys; from whatwhere.words import BagCodebook, FisherCodebook, SparseCodebook, VladCodebook;"
        "sys.exit('sklearn' in sys.modules or 'scipy' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
