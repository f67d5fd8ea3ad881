"""What holds whether or not the extra is installed."""

import subprocess
import sys

import numpy as np
import pytest
from pictures import textured

import whatwhere as ww
from whatwhere.categories.learned import TorchFeature
from whatwhere.categories.looks import Look

_CORE = """
import sys
import numpy as np
import whatwhere as ww, whatwhere.cli.app
from whatwhere.categories.classifier import Classifier
from whatwhere.categories.learned import Autoencoder, Cnn, Gan, Pretrained, TorchFeature
from whatwhere.categories.learned.encoder import Encoder
from whatwhere.appearance.networks.pretrained import PretrainedNetwork

for module in ww, ww.features:
    [getattr(module, name) for name in dir(module)]
PretrainedNetwork("owner/network", "0" * 40)
shapes = (32, 3), (64, 32), (128, 64)
filters = tuple(np.ones((*shape, 4, 4), np.float32) for shape in shapes)
Encoder(filters, tuple(np.ones(shape[0], np.float32) for shape in shapes))(np.zeros((9, 9)))
print(*{"torch", "timm", "transformers", "huggingface_hub"} & set(sys.modules))
"""


def test_neither_the_core_nor_a_trained_network_imports_pytorch():
    run = subprocess.run([sys.executable, "-c", _CORE], capture_output=True, text=True)
    assert (run.returncode, run.stdout) == (0, "\n"), run.stderr


@pytest.mark.parametrize("feature", ["autoencoder", "gan", "cnn", "pretrained", "pretrained:a/b", None])
def test_a_missing_extra_is_named(feature, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    for name in "trainer", "methods":
        monkeypatch.delitem(sys.modules, f"whatwhere.categories.learned.{name}", raising=False)
    with pytest.raises(ww.WhatwhereError, match=r"needs torch: pip install 'whatwhere\[learned\]'$"):
        Look.fit(feature, [textured(0, 40, 40), np.zeros((9, 9))], [0, 1]) if feature else TorchFeature(None)
