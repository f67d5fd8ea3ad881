"""Building a pretrained network, with its own preprocessing, from timm's files or those of transformers.

The files may be a stranger's. Architectures come from the installed libraries and weights from safetensors.
"""

import json
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image

from whatwhere.appearance.networks.running import best_device, running_on
from whatwhere.appearance.networks.sources import CONFIG, WEIGHTS, first_line, folder_of, is_for_timm
from whatwhere.errors import ModelError, WhatwhereError, needs_extra

_building = threading.Lock()


class Backbone(NamedTuple):
    """`preprocess` gives a (3, H, W) tensor, and `forward` a vector for each of a batch of them."""

    preprocess: Callable[[Image.Image], torch.Tensor]
    forward: Callable[[torch.Tensor], torch.Tensor]
    device: torch.device

    def __call__(self, picture: Image.Image) -> NDArray[np.float32]:
        with running_on(torch.device("cpu")):
            batch = self.preprocess(picture)[None]
        with running_on(self.device), torch.inference_mode():
            return self.forward(batch.to(self.device)).flatten().float().cpu().numpy()


def backbone(name: str, revision: str) -> Backbone:
    """Load a network. The four that were used last stay in memory."""
    with _building:
        return _built(name, revision, best_device())


@lru_cache(4)
def _built(name: str, revision: str, device: torch.device) -> Backbone:
    folder = folder_of(name, revision)
    try:
        config = json.loads((folder / CONFIG).read_bytes(), object_hook=_without_remote_code)
        # Both libraries draw random weights before they read the real ones.
        with running_on(device), torch.random.fork_rng(devices=[]):
            built = _timm(folder, device) if is_for_timm(config) else _transformers(folder, config, device)
        built(Image.new("RGB", (64, 64)))
    except WhatwhereError:
        raise
    except Exception as error:  # The libraries raise all kinds for files that they do not understand.
        raise ModelError(f"{name}: this network cannot describe pictures: {first_line(error)}") from error
    return built


def _without_remote_code(settings: dict[str, Any]) -> dict[str, Any]:
    """Leave out the settings by which transformers would fetch kernels or further networks."""
    for key in "quantization_config", "backbone", "backbone_config":
        if settings.get(key):
            raise ValueError(f"one with a {key} is not supported")
    return {key: value for key, value in settings.items() if "_implementation" not in key}


def _timm(folder: Path, device: torch.device) -> Backbone:
    with needs_extra("learned", "a pretrained network"):
        import timm.data

    model: Any = timm.create_model(f"local-dir:{folder}", pretrained=True).eval().to(device)
    return Backbone(
        timm.data.create_transform(**timm.data.resolve_model_data_config(model)),
        lambda batch: model.forward_head(model.forward_features(batch), pre_logits=True),
        device,
    )


def _transformers(folder: Path, settings: dict[str, Any], device: torch.device) -> Backbone:
    with needs_extra("learned", "a pretrained network"):
        from safetensors.torch import load_file
        from transformers import CONFIG_MAPPING, MODEL_MAPPING, AutoImageProcessor

    if (kind := settings.get("model_type")) not in CONFIG_MAPPING:
        raise ValueError(f"transformers knows no {kind!r}, and code that comes with a network is never run")
    if is_masked := kind == "vit_mae":
        # It would hide a random three quarters of the patches, as in its training. Its paper recognises whole
        # pictures (He et al., "Masked autoencoders are scalable vision learners", 2022).
        settings = settings | {"mask_ratio": 0.0}
    with _quiet_transformers():
        config = CONFIG_MAPPING[kind].from_dict(settings)
        processor = AutoImageProcessor.from_pretrained(folder, backend="pil", trust_remote_code=False)
        model, report = MODEL_MAPPING[type(config)].from_pretrained(
            None,  # Given the folder, it would also follow an adapter's pointers to other files.
            config=config,
            state_dict=load_file(folder / WEIGHTS),
            dtype=torch.float32,
            output_loading_info=True,
        )
    if missing := [key for key in report["missing_keys"] if "pooler" not in key]:
        raise ValueError(f"the weights lack {min(missing)}")
    # A classifier's files leave out the pooler that it never used, whose weights are then random.
    has_pooler = not report["missing_keys"]
    model = getattr(model, "vision_model", model).eval().to(device)  # CLIP and its kind also read text.
    options = {}
    if is_masked:  # It sorts the patches by this, and a random order would change the last bits.
        options["noise"] = torch.arange(model.embeddings.patch_embeddings.num_patches, device=device)[None]

    def forward(batch: torch.Tensor) -> torch.Tensor:
        output = model(pixel_values=batch, **options)
        if has_pooler and output.get("pooler_output") is not None:
            return output.pooler_output
        states = output.last_hidden_state
        return states.mean(dim=(2, 3)) if states.ndim == 4 else states[:, 0]

    return Backbone(lambda picture: processor(picture, return_tensors="pt").pixel_values[0], forward, device)


@contextmanager
def _quiet_transformers() -> Iterator[None]:
    """Silence the progress bar of transformers, and its list of the unused weights of the head."""
    from transformers.utils import logging

    with ExitStack() as undo:
        undo.callback(logging.set_verbosity, logging.get_verbosity())
        logging.set_verbosity(logging.ERROR)
        if logging.is_progress_bar_enabled():
            undo.callback(logging.enable_progress_bar)
            logging.disable_progress_bar()
        yield
