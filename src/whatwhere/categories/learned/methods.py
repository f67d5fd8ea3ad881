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
from whatwhere.categories.learned.trainer import PATCH, SHARD, NetworkTrainer

_DEPTH, _MAP = WIDTHS[-1], PATCH >> len(WIDTHS)  # of the encoder's last layer
_BOTTLENECK, _NOISE = 32, 0.2
_LATENT = 64


def autoencoder(trainer: NetworkTrainer) -> nn.Sequential:
    """Restore a noisy patch from a code of a sixth of its size [1]_ [2]_."""
    encode = trainer.network(encoder)
    decode = trainer.network(
        lambda: nn.Sequential(nn.Conv2d(_DEPTH, _BOTTLENECK, 1), nn.Conv2d(_BOTTLENECK, _DEPTH, 1), decoder())
    )
    whole = nn.Sequential(encode, decode)

    def losses(random: Generator) -> list[Tensor]:
        clean, _ = trainer.patches(random)
        return [mse_loss(whole(clean + _NOISE * trainer.noise(random, *clean.shape)), clean)]

    trainer.optimise([whole], losses, rate=2e-3)
    return encode


def gan(trainer: NetworkTrainer) -> nn.Sequential:
    """Train the discriminator of a DCGAN [3]_.

    Both networks are updated at once, so that they share the forward pass. The learning rate is above the
    paper's, as there are far fewer steps.
    """
    encode = trainer.network(encoder)
    discriminator = nn.Sequential(encode, trainer.network(lambda: nn.Sequential(nn.Conv2d(_DEPTH, 1, _MAP))))
    generate = trainer.network(
        lambda: nn.Sequential(
            nn.Linear(_LATENT, _DEPTH * _MAP**2), nn.Unflatten(1, (_DEPTH, _MAP, _MAP)), decoder()
        )
    )

    def losses(random: Generator) -> list[Tensor]:
        real, fake = (
            discriminator(trainer.patches(random)[0]),
            discriminator(generate(trainer.noise(random, SHARD, _LATENT))),
        )
        return [(softplus(-real) + softplus(fake)).mean(), softplus(-fake).mean()]

    trainer.optimise([discriminator, generate], losses, rate=5e-4, momentum=0.5)
    return encode


def cnn(trainer: NetworkTrainer) -> nn.Sequential:
    """Name the class of a patch, from the mean of the last maps."""
    encode = trainer.network(encoder)
    name = trainer.network(lambda: nn.Sequential(nn.Linear(_DEPTH, int(trainer.classes.max()) + 1)))

    def losses(random: Generator) -> list[Tensor]:
        patches, classes = trainer.patches(random)
        return [cross_entropy(name(encode(patches).mean(dim=(2, 3))), classes)]

    trainer.optimise([nn.Sequential(encode, name)], losses, rate=3e-3)
    return encode
