"""Pretrained networks and PyTorch modules, against the libraries' own ways to run them."""

import http.server
import json
import shutil
import threading
import time
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from pictures import textured
from PIL import Image

import whatwhere as ww
from whatwhere.appearance.networks.modules import TorchFeature
from whatwhere.appearance.networks.pretrained import PretrainedNetwork, pretrained
from whatwhere.categories.classifier import Classifier
from whatwhere.categories.learned import Pretrained

pytestmark = pytest.mark.learned
needs = partial(pytest.importorskip, reason="needs whatwhere[learned]")
torch, hub, transformers = needs("torch"), needs("huggingface_hub"), needs("transformers")

from devices import devices_used  # noqa: E402

from whatwhere.appearance.networks import backbones, running  # noqa: E402

RESNET, DINO = "timm/resnet18.a1_in1k", "facebook/dinov2-small"
CAT = Path(__file__).parents[2] / "examples/objects/cat.jpg"
PHOTO = textured(0, 70, 50)
TINY = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}


def downloaded(name):
    if name == RESNET:
        needs("timm", exc_type=ImportError)
    try:
        return Path(hub.hf_hub_download(name, "model.safetensors")).parent
    except OSError:
        pytest.skip(f"needs {name} from the Hugging Face hub")


def unit(tensor):
    return torch.nn.functional.normalize(tensor.detach().flatten(), dim=0).numpy()


@pytest.fixture(scope="module")
def vit(tmp_path_factory):
    """A small classifier, whose files have no pooler, and its folder."""
    folder = tmp_path_factory.mktemp("vit")
    model = transformers.ViTForImageClassification(transformers.ViTConfig(image_size=32, **TINY)).eval()
    model.save_pretrained(folder)
    settings = {"size": 32, "image_mean": [0.1, 0.2, 0.3], "image_std": [0.5, 1, 2], "resample": 2}
    (folder / "preprocessor_config.json").write_text(
        json.dumps(settings | {"image_processor_type": "ViTImageProcessor"})
    )
    return model, folder


@pytest.fixture
def folder(vit, tmp_path):
    return shutil.copytree(vit[1], tmp_path / "my #1 network@home")


def configure(file, **settings):
    file.write_text(json.dumps(json.loads(file.read_text()) | settings))


def by_hand(image, size, box, resample, mean=(0.485, 0.456, 0.406), deviation=(0.229, 0.224, 0.225)):
    values = (np.asarray(image.resize(size, resample).crop(box)) / 255 - mean) / deviation
    return torch.tensor(values, dtype=torch.float32).permute(2, 0, 1)[None]


def test_resnet_gives_what_timm_does_and_knows_a_cat():
    downloaded(RESNET)
    model = needs("timm").create_model(f"hf-hub:{RESNET}", pretrained=True).eval()
    cat = Image.open(CAT).resize((470, 235))  # The short side is 224 / 0.95.
    batch = by_hand(cat, cat.size, (123, 6, 347, 230), Image.BICUBIC)
    expected = model.forward_head(model.forward_features(batch), pre_logits=True)
    np.testing.assert_allclose(pretrained(cat, RESNET), unit(expected), atol=1e-4)
    assert 281 <= model.fc(expected).argmax() <= 285  # ImageNet's cats


def test_dinov2_gives_what_transformers_does():
    downloaded(DINO)
    cat = Image.open(CAT).resize((768, 512))
    with torch.no_grad():
        batch = by_hand(cat, (384, 256), (80, 16, 304, 240), Image.BICUBIC)
        expected = transformers.AutoModel.from_pretrained(DINO)(batch).pooler_output
    np.testing.assert_allclose(pretrained(cat), unit(expected), atol=1e-4)


def test_a_model_holds_the_name_and_commit_and_needs_no_hub_once_they_are_cached(tmp_path, monkeypatch):
    commit = downloaded(RESNET).name
    cat, coffee = (np.asarray(Image.open(CAT.with_stem(name))) for name in ("cat", "coffee"))
    pictures = [cat, cat[20:], coffee, coffee[20:]]
    model = Classifier.train(pictures, ["cat", "cat", "cup", "cup"], features=f"pretrained:{RESNET}")
    model.save(tmp_path / "model")
    assert (tmp_path / "model").stat().st_size < 50_000
    backbones._built.cache_clear()
    monkeypatch.setattr(hub.constants, "HF_HUB_OFFLINE", True)
    loaded, state = ww.load(tmp_path / "model"), torch.get_rng_state()
    assert loaded.members[0].look.learned == PretrainedNetwork(RESNET, commit)
    assert loaded.classify(cat[:, ::-1]).label == "cat"
    assert torch.equal(torch.get_rng_state(), state)
    assert PretrainedNetwork.named(f"{RESNET}@{commit}").revision == commit


def test_a_folder_of_timm_equals_its_name():
    folder, expected = downloaded(RESNET), pretrained(PHOTO, RESNET)
    np.testing.assert_array_equal(pretrained(PHOTO, folder), expected)


def test_a_folder_brings_its_own_preprocessing_and_no_random_pooler(vit, folder, monkeypatch, capfd):
    batch = by_hand(
        Image.fromarray(PHOTO), (32, 32), (0, 0, 32, 32), Image.BILINEAR, (0.1, 0.2, 0.3), (0.5, 1, 2)
    )
    expected = vit[0].vit(batch).last_hidden_state[:, 0]
    monkeypatch.chdir(folder.parent)
    capfd.readouterr()
    np.testing.assert_allclose(pretrained(PHOTO, folder.name), unit(expected), atol=1e-5)
    assert capfd.readouterr() == ("", "")


def test_a_folder_that_a_processor_saved(folder, tmp_path):
    expected, other = pretrained(PHOTO, folder), shutil.copytree(folder, tmp_path / "other")
    images = transformers.AutoImageProcessor.from_pretrained(folder, backend="pil")
    (other / "preprocessor_config.json").unlink()
    transformers.CLIPProcessor(images, transformers.CLIPTokenizer()).save_pretrained(other)
    assert not (other / "preprocessor_config.json").exists()
    np.testing.assert_array_equal(pretrained(PHOTO, other), expected)


def test_a_masked_autoencoder_sees_the_whole_picture_every_time(folder):
    config = transformers.ViTMAEConfig(image_size=32, patch_size=8, mask_ratio=0.0, **TINY)
    model = transformers.ViTMAEModel(config).eval()
    model.save_pretrained(folder)
    configure(folder / "config.json", mask_ratio=0.75)
    batch = by_hand(
        Image.fromarray(PHOTO), (32, 32), (0, 0, 32, 32), Image.BILINEAR, (0.1, 0.2, 0.3), (0.5, 1, 2)
    )
    expected, state = unit(model(batch).last_hidden_state[:, 0]), torch.get_rng_state()
    np.testing.assert_allclose(pretrained(PHOTO, folder), expected, atol=1e-5)
    np.testing.assert_array_equal(pretrained(PHOTO, folder), pretrained(PHOTO, folder))
    assert torch.equal(torch.get_rng_state(), state)


def test_any_picture_on_any_number_of_threads(folder):
    configure(folder / "preprocessor_config.json", image_processor_type="BitImageProcessor", crop_size=32)
    awkward = [PHOTO[:1, :1], PHOTO[:1, :64], np.resize(PHOTO, (5000, 3)), PHOTO * 0, PHOTO[::-1, :, 0] / 255]
    try:
        found = [ww.set_threads(threads) or Pretrained(folder).fit_transform(awkward) for threads in (1, 3)]
    finally:
        ww.set_threads(None)
    np.testing.assert_array_equal(*found)
    np.testing.assert_allclose(np.linalg.norm(found[0], axis=1), 1, atol=1e-5)


def test_changed_weights_are_refused(folder):
    network = PretrainedNetwork.named(folder)
    with (folder / "model.safetensors").open("r+b") as file:
        file.seek(-4, 2)
        file.write(b"more bytes")
    with pytest.raises(ww.ModelError, match="weights have changed"):
        network(PHOTO)


def test_code_that_comes_with_a_network_never_runs(folder, tmp_path):
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    classes = dict.fromkeys(["AutoConfig", "AutoModel", "AutoImageProcessor"], "own.Own")
    configure(folder / "preprocessor_config.json", auto_map=classes)
    configure(folder / "config.json", auto_map=classes, attn_implementation="no such attention")
    assert pretrained(PHOTO, folder).shape == (16,)
    backbones._built.cache_clear()
    configure(folder / "config.json", model_type="own")
    with pytest.raises(ww.ModelError, match="never run"):
        pretrained(PHOTO, folder)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda at: (at / "model.safetensors").rename(at / "pytorch_model.bin"), "no model.safetensors"),
        (lambda at: (at / "model.safetensors").write_bytes(b"broken"), "cannot describe pictures"),
        (lambda at: (at / "preprocessor_config.json").unlink(), "no preprocessor_config.json"),
        (lambda at: (at / "config.json").write_text("{"), "config.json is damaged"),
        (lambda at: configure(at / "config.json", num_hidden_layers=2), "weights lack"),
        (lambda at: configure(at / "config.json", backbone="other/network"), "backbone is not supported"),
        (shutil.rmtree, "no such folder"),
    ],
)
def test_a_bad_folder_is_one_line(folder, spoil, message):
    spoil(folder)
    with pytest.raises(ww.ModelError, match=message) as raised:
        pretrained(PHOTO, folder)
    assert str(raised.value).startswith(str(folder)) and "\n" not in str(raised.value)


class EmptyHub(http.server.BaseHTTPRequestHandler):
    """A repository's name says which kind of thing is not found, or that the connection breaks."""

    def do_HEAD(self):
        if (kind := self.path.split("/")[2]) != "broken":
            self.send_response(404)
            self.send_header("X-Error-Code", f"{kind}NotFound")
            self.end_headers()

    def log_message(self, *arguments):
        pass


@pytest.fixture
def empty_hub(tmp_path, monkeypatch):
    monkeypatch.setattr(time, "sleep", lambda seconds: None)  # between retries
    with http.server.HTTPServer(("127.0.0.1", 0), EmptyHub) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        download = partial(hub.hf_hub_download, endpoint=address, cache_dir=tmp_path, token=False)
        monkeypatch.setattr(hub, "hf_hub_download", download)
        yield
        server.shutdown()


@pytest.mark.parametrize(
    ("name", "is_offline", "message"),
    [
        ("nobody/Repo", False, "no network on the hub"),
        ("nobody/Revision@v2", False, "no revision v2"),
        ("nobody/Entry", False, "has no config.json"),
        ("not a/valid/name", False, "no network on the hub"),
        ("nobody/broken", False, "config.json"),
        ("nobody/network", True, "check the name and the connection"),
    ],
)
def test_an_unknown_name_or_no_connection_is_one_line(
    name, is_offline, message, empty_hub, monkeypatch, caplog
):
    monkeypatch.setattr(hub.constants, "HF_HUB_OFFLINE", is_offline)
    with pytest.raises(ww.ModelError, match=f"^[^\n]*{message}[^\n]*$"):
        pretrained(PHOTO, name)
    assert not caplog.records


@pytest.mark.parametrize(("cuda", "mps", "expected"), [(1, 1, "cuda"), (0, 1, "mps"), (0, 0, "cpu")])
def test_a_gpu_is_chosen_where_there_is_one(cuda, mps, expected, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: cuda)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
    assert running.best_device().type == expected


def test_networks_and_pictures_go_to_the_device(folder, monkeypatch):
    for module in running, backbones:
        monkeypatch.setattr(module, "best_device", lambda: torch.device("meta"))
    for describe in partial(pretrained, name=folder), TorchFeature(torch.nn.BatchNorm2d(3), 8):
        with devices_used() as kinds, pytest.raises(Exception, match="copy out of meta"):
            describe(PHOTO)
        assert kinds == {"meta"}


def test_a_module_gets_normalised_planes_and_is_left_as_it_was():
    module = torch.nn.Sequential(torch.nn.Dropout(), torch.nn.AdaptiveAvgPool2d(1))
    feature = TorchFeature(module, 8, mean=(0.5, 0, 0), deviation=(1, 0.5, 2))
    np.testing.assert_allclose(
        feature(np.full((5, 9, 3), (255, 51, 102), np.uint8)), [0.5, 0.4, 0.2], atol=1e-6
    )
    assert module.training
    pictures = [PHOTO // 4, PHOTO // 5, 255 - PHOTO // 4, 255 - PHOTO // 5]
    model = Classifier.train(pictures, ["dark", "dark", "light", "light"], features=feature)
    assert model.classify(PHOTO // 3).label == "dark"


@pytest.mark.parametrize("options", [{"module": len}, {"size": 0}, {"mean": 0.5}, {"deviation": (1, 0, 1)}])
def test_bad_arguments_for_a_module(options):
    with pytest.raises(ww.ArgumentError):
        TorchFeature(**{"module": torch.nn.Identity()} | options)
