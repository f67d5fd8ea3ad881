"""The `Encoder` as PyTorch trains it, and the decoder that mirrors it."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
import torch
from torch import nn

from whatwhere.categories.learned.encoder import FILTER, LEAK, WIDTHS, Encoder

_INITIAL_DEVIATION = 0.02


def encoder() -> nn.Sequential:
    """From pictures in -1..1 to maps of an eighth of their size."""
    layers = [nn.Conv2d(3, WIDTHS[0], FILTER, 2, 1), nn.LeakyReLU(LEAK)]
    for inputs, outputs in pairwise(WIDTHS):
        layers += [nn.Conv2d(inputs, outputs, FILTER, 2, 1), _normalisation(outputs), nn.LeakyReLU(LEAK)]
    return nn.Sequential(*layers)


def decoder() -> nn.Sequential:
    """From such maps to pictures."""
    layers = [_normalisation(WIDTHS[-1]), nn.ReLU()]
    for inputs, outputs in pairwise(WIDTHS[::-1]):
        layers += [nn.ConvTranspose2d(inputs, outputs, FILTER, 2, 1), _normalisation(outputs), nn.ReLU()]
    return nn.Sequential(*layers, nn.ConvTranspose2d(WIDTHS[0], 3, FILTER, 2, 1), nn.Tanh())


def initialised(
    build: Callable[[], nn.Sequential], random: np.random.Generator, device: torch.device
) -> nn.Sequential:
    """The network, with weights drawn from `random`. PyTorch's own generator is left alone."""
    with torch.device("meta"):
        network = build()
    weights = {}
    for name, parameter in network.named_parameters():
        if parameter.ndim > 1:
            values = random.normal(0, _INITIAL_DEVIATION, parameter.shape)
        else:
            values = np.full(parameter.shape, name.endswith("weight"))  # Scales are 1, and biases 0.
        weights[name] = torch.from_numpy(values.astype(np.float32)).to(device)
    network.load_state_dict(weights, assign=True)
    return network


def frozen(network: nn.Sequential, batch: torch.Tensor) -> Encoder:
    """A trained `encoder` as arrays, which normalises every picture as it does this `batch`."""
    network.requires_grad_(False)
    filters, biases = [], []
    for layer in network:
        if isinstance(layer, nn.Conv2d):
            assert layer.bias is not None
            filters.append(layer.weight.data)
            biases.append(layer.bias.data)
        elif isinstance(layer, nn.BatchNorm2d):
            variance, mean = torch.var_mean(batch, dim=(0, 2, 3), correction=0)
            scale = layer.weight / torch.sqrt(variance + layer.eps)
            filters[-1] = filters[-1] * scale[:, None, None, None]
            biases[-1] = (biases[-1] - mean) * scale + layer.bias
        batch = layer(batch)
    return Encoder(*(tuple(each.cpu().contiguous().numpy() for each in part) for part in (filters, biases)))


def _normalisation(channels: int) -> nn.Module:
    return nn.BatchNorm2d(channels, track_running_stats=False)  # Threads would race to update them.
