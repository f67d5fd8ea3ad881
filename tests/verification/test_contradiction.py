from importlib import resources

import numpy as np
import pytest
from scipy import ndimage

from whatwhere.verification.cell_features import FEATURE_COUNT
from whatwhere.verification.contradiction import DILATIONS, run_network


def naive_network(features, weights):
    is_seen = features[..., 0] > 0

    def layer(name, values):
        return values @ weights[f"{name}.weight"] + weights[f"{name}.bias"]

    def pooled(values):
        return np.concatenate([values[is_seen].mean(axis=0), values[is_seen].max(axis=0)])

    hidden = layer("input", features).clip(0) * is_seen[..., None]
    for number, dilation in enumerate(DILATIONS):
        taps = weights[f"local{number}.weight"].reshape(3, 3, hidden.shape[2], -1)
        update = weights[f"local{number}.bias"] + layer(f"global{number}", pooled(hidden))
        for y, x in np.ndindex(3, 3):
            update = (
                update
                + ndimage.shift(hidden, ((1 - y) * dilation, (1 - x) * dilation, 0), order=0) @ taps[y, x]
            )
        hidden = hidden + update.clip(0) * is_seen[..., None]
    summary = layer("summary", pooled(layer("head", hidden).clip(0))).clip(0)
    return layer("verdict", summary)[0], layer("cells", hidden)[..., 0][is_seen]


@pytest.mark.parametrize("shape", [(2, 2), (3, 17), (11, 9)])
def test_the_network_matches_a_naive_one(shape):
    random = np.random.default_rng(0)
    features = random.uniform(0, 1, (*shape, FEATURE_COUNT)).astype(np.float32)
    features[0, 1::2] = 0
    weights = dict(np.load(resources.files("whatwhere.verification") / "contradiction.npz"))
    verdict, cells = naive_network(
        features.astype(float), {name: each.astype(float) for name, each in weights.items()}
    )
    log_odds, cell_log_odds = run_network(features)
    np.testing.assert_allclose(
        [log_odds, *cell_log_odds[features[..., 0] > 0]], [verdict, *cells], rtol=1e-3, atol=1e-3
    )
    assert (cell_log_odds[0, 1::2] == -np.inf).all()
