"""Any PyTorch module as a feature."""

import sys
from collections.abc import Callable, Sequence
from copy import deepcopy
from typing import Any

import numpy as np
from numpy.typing import NDArray

from whatwhere.errors import ArgumentError, needs_extra
from whatwhere.image import ImageLike, load
from whatwhere.image.resample.resize import resize
from whatwhere.validation import check_whole

_MAX_SIDE = 4096


def as_feature(function: Callable[..., Any]) -> Callable[..., Any]:
    """A module as a `TorchFeature`, and any other function as it is."""
    torch = sys.modules.get("torch")  # Whoever has a module has imported it.
    return TorchFeature(function) if torch and isinstance(function, torch.nn.Module) else function


class TorchFeature:
    """A function from any image to the flattened output of a module, which runs on a GPU if there is one.

    Parameters
    ----------
    module : torch.nn.Module
        From a float32 (1, 3, size, size) batch to a tensor. A copy runs, in evaluation mode.
    size : int
        Pictures are squeezed to this square.
    mean, deviation : three numbers each
        What is taken from red, green and blue in 0..1, and what they are then divided by. The defaults are
        ImageNet's.
    """

    def __init__(
        self,
        module: Any,
        size: int = 224,
        mean: Sequence[float] = (0.485, 0.456, 0.406),
        deviation: Sequence[float] = (0.229, 0.224, 0.225),
    ) -> None:
        with needs_extra("learned", "a PyTorch module"):
            import torch

        if not isinstance(module, torch.nn.Module):
            raise ArgumentError(f"module must be a torch.nn.Module, got a {type(module).__name__}")
        check_whole("size", size, 1, _MAX_SIDE)
        if np.shape(mean) != (3,) or np.shape(deviation) != (3,) or not np.min(deviation) > 0:
            raise ArgumentError("mean and deviation must be three numbers each, the deviations positive")
        self._module, self._size = deepcopy(module).eval().float(), size
        self._mean, self._deviation = np.array([mean, deviation], np.float32)

    def __call__(self, image: ImageLike) -> NDArray[np.float32]:
        import torch

        from whatwhere.appearance.networks.running import best_device, running_on

        pixels = load(image, colour=True, min_side=2 * self._size, max_side=4 * self._size, share=True).pixels
        values = (resize(pixels, (self._size,) * 2) / np.float32(255) - self._mean) / self._deviation
        batch = torch.from_numpy(values.transpose(2, 0, 1)[None].copy())
        with running_on(device := best_device()), torch.no_grad():
            output = self._module.to(device)(batch.to(device))
            if not isinstance(output, torch.Tensor):
                raise ArgumentError(f"the module must give a tensor, and gave a {type(output).__name__}")
            return output.flatten().float().cpu().numpy()
