"""Three ways to train the encoder.

References
----------
.. [1] Masci, Meier, Cireşan and Schmidhuber, "Stacked convolutional auto-encoders for hierarchical feature
   extraction", ICANN 2011.
.. [2] Vincent, Larochelle, Bengio and Manzagol, "Extracting and composing robust features with denoising
   autoencoders", ICML 2008.
.. [3] Radford, Metz and Chintala, "Unsupervised representation learning with deep convolutional generative
   adversarial networks", ICLR 2016.
"""

from numpy.random import Generator
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, mse_loss, softplus

from whatwhere.categories.learned.encoder import WIDTHS
from whatwhere.categories.learned.layers import decoder, encoder
from whatwhere.categories.learned.trainer import PATCH, SHARD, Course

_DEPTH, _MAP = WIDTHS[-1], PATCH >> len(WIDTHS)  # of the encoder's last layer
_BOTTLENECK, _NOISE = 32, 0.2
_LATENT = 64


def autoencoder(course: Course) -> nn.Sequential:
    """Restore a noisy patch from a code of a sixth of its size [1]_ [2]_."""
    encode = course.network(encoder)
    decode = course.network(
        lambda: nn.Sequential(nn.Conv2d(_DEPTH, _BOTTLENECK, 1), nn.Conv2d(_BOTTLENECK, _DEPTH, 1), decoder())
    )
    whole = nn.Sequential(encode, decode)

    def losses(random: Generator) -> list[Tensor]:
        clean, _ = course.patches(random)
        return [mse_loss(whole(clean + _NOISE * course.noise(random, *clean.shape)), clean)]

    course.descend([whole], losses, rate=2e-3)
    return encode


def gan(course: Course) -> nn.Sequential:
    """Tell real patches from those of a generator that learns to pass for real [3]_.

    Both players move at once, so that they share the forward pass. The rate is above the paper's, as there
    are far fewer steps.
    """
    encode = course.network(encoder)
    judge = nn.Sequential(encode, course.network(lambda: nn.Sequential(nn.Conv2d(_DEPTH, 1, _MAP))))
    generate = course.network(
        lambda: nn.Sequential(
            nn.Linear(_LATENT, _DEPTH * _MAP**2), nn.Unflatten(1, (_DEPTH, _MAP, _MAP)), decoder()
        )
    )

    def losses(random: Generator) -> list[Tensor]:
        real, fake = judge(course.patches(random)[0]), judge(generate(course.noise(random, SHARD, _LATENT)))
        return [(softplus(-real) + softplus(fake)).mean(), softplus(-fake).mean()]

    course.descend([judge, generate], losses, rate=5e-4, momentum=0.5)
    return encode


def cnn(course: Course) -> nn.Sequential:
    """Name the class of a patch, from the mean of the last maps."""
    encode = course.network(encoder)
    name = course.network(lambda: nn.Sequential(nn.Linear(_DEPTH, int(course.classes.max()) + 1)))

    def losses(random: Generator) -> list[Tensor]:
        patches, classes = course.patches(random)
        return [cross_entropy(name(encode(patches).mean(dim=(2, 3))), classes)]

    course.descend([nn.Sequential(encode, name)], losses, rate=3e-3)
    return encode
