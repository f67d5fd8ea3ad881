"""Fitting the features that learn from pictures. `FeatureSpec.fit` names a function here.

What each returns must be `storable`. Importing its class here is what lets a saved model be loaded.
"""

from functools import partial

from whatwhere.appearance.networks.pretrained import DEFAULT_NETWORK, PretrainedNetwork
from whatwhere.categories.features.encoded import MAX_TRAINING_PICTURES, Encoded
from whatwhere.categories.features.inputs import FitData
from whatwhere.categories.features.subspaces import Subspace
from whatwhere.categories.learned.training import fit_encoder, training_steps
from whatwhere.words.encoding.bag import BagCodebook
from whatwhere.words.encoding.fisher import FisherCodebook
from whatwhere.words.encoding.sparse_coding import SparseCodebook
from whatwhere.words.encoding.vlad import VladCodebook

bag = partial(Encoded.fit, partial(BagCodebook.train, levels=1))
vlad = partial(Encoded.fit, VladCodebook.train)
fisher = partial(Encoded.fit, partial(FisherCodebook.train, components=128, dimensions=80, positions=True))
sparse = partial(Encoded.fit, partial(SparseCodebook.train, levels=1))

autoencoder = partial(fit_encoder, "autoencoder")
gan = partial(fit_encoder, "gan")
cnn = partial(fit_encoder, "cnn")


def eigenfaces(data: FitData) -> Subspace:
    return Subspace.eigenfaces(data.pictures())


def fisherfaces(data: FitData) -> Subspace:
    return Subspace.fisherfaces(data.pictures(), data.labels)


def pretrained(data: FitData) -> PretrainedNetwork:
    """The argument names the network. The pictures play no part."""
    return PretrainedNetwork.named(data.argument or DEFAULT_NETWORK)


def fitting_steps(feature: object, pictures: int) -> int:
    """How many steps of progress it takes to fit a feature to so many pictures."""
    is_encoding = isinstance(feature, str) and feature.partition(":")[0] in (
        "bag",
        "vlad",
        "fisher",
        "sparse",
    )
    return min(MAX_TRAINING_PICTURES, pictures) if is_encoding else training_steps(feature)
