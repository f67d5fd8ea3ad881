"""Two small pretrained networks, run by ONNX Runtime: their weights, graphs and features.

Importing this package loads neither ONNX Runtime nor the hub's client. ``docs/recognition/networks.md`` is
the guide.
"""

from whatwhere.neural.backbones import dino_features, light_features
from whatwhere.neural.weights import download_weights, ensure_weights, has_weights, is_enabled

__all__ = [
    "dino_features",
    "download_weights",
    "ensure_weights",
    "has_weights",
    "is_enabled",
    "light_features",
]
