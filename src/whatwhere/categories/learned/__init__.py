"""Features that a network learns (``docs/training/learned.md``). Importing this loads no PyTorch."""

from typing import TYPE_CHECKING

import lazy_loader

from whatwhere.appearance.networks.modules import TorchFeature

if TYPE_CHECKING:
    from whatwhere.categories.learned.transformers import Autoencoder, Cnn, Gan, Pretrained

__getattr__, *_ = lazy_loader.attach(
    __name__, submod_attrs={"transformers": ["Autoencoder", "Cnn", "Gan", "Pretrained"]}
)

__all__ = ["Autoencoder", "Cnn", "Gan", "Pretrained", "TorchFeature"]
