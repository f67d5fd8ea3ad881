"""Training on random patches of the user's pictures, for a fixed number of steps.

A batch is a few shards, each with its own random numbers and its own batch normalisation. They run on
whatwhere's threads and their gradients are added in order, so the number of threads changes no bit.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor, nn

from whatwhere.appearance.networks.running import best_device, running_on
from whatwhere.categories.learned import layers
from whatwhere.categories.learned.encoder import SIDE, Encoder, centred
from whatwhere.results import Progress
from whatwhere.simd import in_parallel

PATCH = 32  # pixels
SHARD = 8  # patches
_SHARDS = 4
_NORMALISING_PATCHES = 256


@dataclass(frozen=True)
class NetworkTrainer:
    """Trains on (N, SIDE, SIDE, 3) `pictures`, whose `classes` count from 0, for so many `steps`."""

    pictures: NDArray[np.uint8]
    classes: NDArray[np.intp]
    steps: int
    random: Generator
    progress: Progress
    device: torch.device = field(default_factory=best_device)

    def network(self, build: Callable[[], nn.Sequential]) -> nn.Sequential:
        return layers.initialised(build, self.random, self.device)

    def noise(self, random: Generator, *shape: int) -> Tensor:
        return torch.from_numpy(random.standard_normal(shape, np.float32)).to(self.device)

    def patches(self, random: Generator, count: int = SHARD) -> tuple[Tensor, Tensor]:
        """Random patches in -1..1, half of them mirrored, and their classes, which are sampled equally."""
        sizes = np.bincount(self.classes)
        chosen = random.choice(len(self.pictures), count, p=1 / (len(sizes) * sizes[self.classes]))
        places, ways = random.integers(0, SIDE - PATCH + 1, (count, 2)), random.choice([-1, 1], count)
        cut = [
            self.pictures[index, y : y + PATCH, x : x + PATCH][:, ::way]
            for index, (x, y), way in zip(chosen, places, ways, strict=True)
        ]
        batch = torch.from_numpy(centred(np.stack(cut))).permute(0, 3, 1, 2)
        return batch.to(self.device), torch.from_numpy(self.classes[chosen]).to(self.device)

    def optimise(
        self,
        networks: Sequence[nn.Module],
        losses: Callable[[Generator], Sequence[Tensor]],
        rate: float,
        momentum: float = 0.9,
    ) -> None:
        """Minimise each network's own loss by Adam, at a learning `rate` that decays to zero."""
        weights = [list(network.parameters()) for network in networks]
        parameters = [weight for own in weights for weight in own]
        adam = torch.optim.Adam(parameters, rate, (momentum, 0.999))
        for step in range(self.steps):
            shards = in_parallel(partial(self._gradients, weights, losses), self.random.spawn(_SHARDS))
            for weight, gradients in zip(parameters, zip(*shards, strict=True), strict=True):
                weight.grad = sum(gradients[1:], gradients[0])
            adam.param_groups[0]["lr"] = rate * min(1, 2 * (1 - step / self.steps))
            adam.step()
            self.progress(step + 1, self.steps)

    def _gradients(
        self,
        weights: Sequence[Sequence[Tensor]],
        losses: Callable[[Generator], Sequence[Tensor]],
        random: Generator,
    ) -> list[Tensor]:
        with running_on(self.device):
            return [
                gradient
                for own, loss in zip(weights, losses(random), strict=True)
                for gradient in torch.autograd.grad(loss, own, retain_graph=True)
            ]

    def run(self, method: Callable[["NetworkTrainer"], nn.Sequential]) -> Encoder:
        """`method` trains a `layers.encoder`."""
        # Leaving inference mode also turns gradients on, whatever block the caller is in.
        with running_on(self.device), torch.inference_mode(False):
            return layers.frozen(method(self), self.patches(self.random, _NORMALISING_PATCHES)[0])
