import multiprocessing
import os
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import whatwhere as ww
from whatwhere import neural
from whatwhere.neural.weights import CHECKPOINTS, DINO, MOBILENET, _find, load_tensors

pytestmark = pytest.mark.usefixtures("weights")
PHOTOS = sorted((Path(__file__).parents[2] / "examples/objects").glob("*.jpg"))


def photos(height, width, count=3):
    return np.stack([Image.open(path).convert("RGB").resize((width, height)) for path in PHOTOS[:count]])


def cosines(a, b):
    return (a * b).sum(-1) / np.linalg.norm(a, axis=-1) / np.linalg.norm(b, axis=-1)


def all_features(rgb):
    return *neural.light_features(rgb), *neural.dino_features(rgb)


def for_torch(rgb, checkpoint):
    torch = pytest.importorskip("torch", reason="needs whatwhere[learned]")
    pixels = (rgb / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    state = {name: torch.tensor(array) for name, array in load_tensors(checkpoint).items()}
    return torch.tensor(pixels).float().permute(0, 3, 1, 2), state


@pytest.mark.learned
def test_light_features_are_those_of_timm():
    timm = pytest.importorskip("timm", reason="needs whatwhere[learned]")
    for size in (96, 128), (75, 101), (3, 1):
        rgb = photos(*size, 2)
        pixels, state = for_torch(rgb, MOBILENET)
        peer = timm.create_model("mobilenetv3_large_100.ra_in1k").eval().requires_grad_(False)
        peer.load_state_dict(state)
        expected = peer.forward_intermediates(pixels, indices=[2, 3], intermediates_only=True)
        for ours, theirs in zip(neural.light_features(rgb), expected, strict=True):
            np.testing.assert_allclose(ours, theirs.permute(0, 2, 3, 1), atol=2e-3)


@pytest.mark.learned
def test_dino_features_are_those_of_transformers(tmp_path):
    transformers = pytest.importorskip("transformers", reason="needs whatwhere[learned]")
    transformers.Dinov2Config(hidden_size=384, num_attention_heads=6, image_size=518).save_pretrained(
        tmp_path
    )
    (tmp_path / "model.safetensors").symlink_to(_find(DINO))
    peer = transformers.Dinov2Model.from_pretrained(tmp_path).eval().requires_grad_(False)
    for size in (98, 154), (14, 14), (560, 28):
        rgb = photos(*size, 2)
        states = peer(for_torch(rgb, DINO)[0], output_hidden_states=True).hidden_states
        for layer, ours in zip(
            (3, 9, 12), neural.dino_features(rgb, (3, 9, 12), quantised=False), strict=True
        ):
            np.testing.assert_allclose(ours, peer.layernorm(states[layer]), atol=1e-2)


@pytest.mark.parametrize("side", [98, 154])
def test_eight_bit_tokens_are_close_to_float32(side):
    rgb = photos(side, side, 5)
    for quick, exact in zip(
        neural.dino_features(rgb), neural.dino_features(rgb, quantised=False), strict=True
    ):
        assert cosines(quick, exact).mean(axis=1).min() > 0.98
        assert cosines(quick, exact)[:, 0].min() > 0.98


def test_a_photo_is_nearest_to_its_own_darker_crop():
    whole, crops = photos(112, 112), photos(126, 126)[:, 7:-7, 7:-7] // 4 * 3
    for a, b in zip(all_features(whole), all_features(crops), strict=True):
        a, b = (x.reshape(3, -1, x.shape[-1]).mean(axis=1) for x in (a, b))
        assert cosines(a[:, None], b).argmax(axis=1).tolist() == [0, 1, 2]


def test_features_depend_on_neither_the_batch_nor_the_threads():
    rgb = photos(56, 70)
    try:
        ww.set_threads(3)
        together = all_features(rgb)
        ww.set_threads(1)
        alone = all_features(np.asfortranarray(rgb[1:2]))
    finally:
        ww.set_threads(None)
    for batch, single in zip(together, alone, strict=True):
        np.testing.assert_array_equal(batch[1:2], single)


def test_stopping_early_gives_the_same_tokens():
    rgb = photos(42, 28)
    np.testing.assert_array_equal(neural.dino_features(rgb, [9])[0], neural.dino_features(rgb, [12, 9])[1])


def test_an_empty_batch_and_a_large_picture_have_their_shapes():
    shapes = [x.shape for x in all_features(np.zeros((0, 28, 42, 3), np.uint8))]
    assert shapes == [(0, 4, 6, 40), (0, 2, 3, 112), (0, 7, 384), (0, 7, 384)]
    assert neural.light_features(photos(900, 1201, 1))[1].shape == (1, 57, 76, 112)


@pytest.mark.parametrize(
    ("shape", "dtype", "layers"),
    [
        ((1, 15, 14, 3), "u1", [9]),
        ((14, 14, 3), "u1", [9]),
        ((1, 14, 14, 3), "f4", [9]),
        ((1, 14, 14, 3), "u1", [8]),
    ],
)
def test_wrong_arguments_are_refused(shape, dtype, layers):
    with pytest.raises(ww.ArgumentError):
        neural.dino_features(np.zeros(shape, dtype), layers)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_forked_while_the_networks_run_gets_the_same_features():
    rgb, done = photos(56, 56, 2), threading.Event()
    expected = all_features(rgb)

    def keep_running():
        while not done.is_set():
            all_features(rgb)

    def compare():
        assert all(map(np.array_equal, all_features(rgb), expected))

    busy = threading.Thread(target=keep_running)
    busy.start()
    child = multiprocessing.get_context("fork").Process(target=compare)
    child.start()
    done.set()
    busy.join()
    child.join(120)
    child.kill()
    assert child.exitcode == 0


def test_a_graph_is_built_once_and_again_if_it_is_damaged(tmp_path):
    script = """
import os, sys, numpy as np
from whatwhere import neural
total = neural.light_features(np.full((1, 32, 32, 3), 9, np.uint8))[1].sum()
print(total, os.environ["ORT_DISABLE_TELEMETRY"], *{"onnx", "torch", "huggingface_hub"} & set(sys.modules))
"""
    folder = _find(CHECKPOINTS[0]).parent
    settings = {
        "WHATWHERE_CACHE": str(tmp_path),
        "WHATWHERE_WEIGHTS": str(folder),
        "ORT_DISABLE_TELEMETRY": "0",
    }

    def run():
        return subprocess.check_output(
            [sys.executable, "-c", script], env=os.environ | settings, text=True
        ).split()

    total, *first = run()
    assert first == ["1", "onnx"]
    assert run() == [total, "1"]
    [graph] = (path for path in tmp_path.glob("mobilenet-*") if not path.suffix)
    content = bytearray(graph.read_bytes())
    content[len(content) // 2] ^= 0x40
    graph.write_bytes(content)
    assert run() == [total, "1", "onnx"]
