"""The networks as ONNX graphs, built from their publishers' weights. Each takes one picture.

MobileNetV3 follows Howard et al., "Searching for MobileNetV3" (2019). DINOv2 (Oquab et al., 2023) is the
vision transformer of Dosovitskiy et al. (2021), with LayerScale. Batch normalisation and LayerScale are
folded into the weights before them.
"""

from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

Tensors = dict[str, np.ndarray]

_IMAGENET_MEAN = 255 * np.array([0.485, 0.456, 0.406], np.float32)
_IMAGENET_STD = 255 * np.array([0.229, 0.224, 0.225], np.float32)

_BATCH_NORM_EPSILON = 1e-5
# Each stage's number of blocks, stride and activation.
_MOBILENET_STAGES = (1, 1, "Relu"), (2, 2, "Relu"), (3, 2, "Relu"), (4, 2, "HardSwish"), (2, 1, "HardSwish")

_LAYER_NORM_EPSILON = 1e-6
_WIDTH = 384
_HEADS = 6
_PATCH = 14  # pixels
_TRAINED_GRID = 37  # patches a side
# Without VNNI, x86 adds pairs of 8-bit products in 16 bits. 2 x 255 x 64 fits, so nothing saturates.
_MAX_WEIGHT = 64
# With the first layer in 8 bits too, the tokens' cosine to those of float32 falls from 0.99 to 0.96.
_FLOAT_LAYERS = 1

_CONTRIB = "com.microsoft"  # the domain of ONNX Runtime's fused operators


class _Graph:
    """A graph under construction. A value is its name, and an array becomes a constant."""

    def __init__(self, **inputs: tuple[int, list[int | str]]) -> None:
        self._inputs = [helper.make_tensor_value_info(name, *kind) for name, kind in inputs.items()]
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def add(self, operator: str, *inputs: str | np.ndarray, **attributes: Any) -> str:
        return self.add_with_outputs(1, operator, *inputs, **attributes)[0]

    def add_with_outputs(
        self, count: int, operator: str, *inputs: str | np.ndarray, **attributes: Any
    ) -> list[str]:
        outputs = [f"value{len(self._nodes)}.{number}" for number in range(count)]
        self._nodes.append(helper.make_node(operator, list(map(self._name, inputs)), outputs, **attributes))
        return outputs

    def serialise(self, *outputs: str) -> bytes:
        results = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs]
        graph = helper.make_graph(self._nodes, "network", self._inputs, results, self._constants)
        versions = [helper.make_opsetid("", 18), helper.make_opsetid(_CONTRIB, 1)]
        return helper.make_model(graph, opset_imports=versions, ir_version=8).SerializeToString()

    def _name(self, value: str | np.ndarray) -> str:
        if isinstance(value, str):
            return value
        self._constants.append(numpy_helper.from_array(value, f"constant{len(self._constants)}"))
        return self._constants[-1].name


def mobilenet(tensors: Tensors) -> bytes:
    """From ``rgb`` (1, H, W, 3) to the last maps of stride 8 and 16, channels last."""
    graph = _Graph(rgb=(TensorProto.UINT8, [1, "height", "width", 3]))

    def convolve(x: str, name: str, norm: str, stride: int = 1) -> str:
        kernel = tensors[f"{name}.weight"]
        gain = tensors[f"{norm}.weight"] / np.sqrt(tensors[f"{norm}.running_var"] + _BATCH_NORM_EPSILON)
        bias = tensors[f"{norm}.bias"] - gain * tensors[f"{norm}.running_mean"]
        groups = len(kernel) if kernel.shape[1] == 1 else 1
        pads = [kernel.shape[2] // 2] * 4
        return graph.add(
            "Conv", x, kernel * gain[:, None, None, None], bias, group=groups, pads=pads, strides=[stride] * 2
        )

    def squeeze_and_excite(x: str, name: str) -> str:
        gate = graph.add("GlobalAveragePool", x)
        gate = graph.add("Relu", graph.add("Conv", gate, *_weight_and_bias(tensors, f"{name}.conv_reduce")))
        gate = graph.add("Conv", gate, *_weight_and_bias(tensors, f"{name}.conv_expand"))
        return graph.add("Mul", x, graph.add("HardSigmoid", gate, alpha=1 / 6))

    def block(x: str, name: str, stride: int, activation: str) -> str:
        if f"{name}.conv_pwl.weight" not in tensors:  # The first block does not expand its input.
            y = graph.add(activation, convolve(x, f"{name}.conv_dw", f"{name}.bn1"))
            return graph.add("Add", convolve(y, f"{name}.conv_pw", f"{name}.bn2"), x)
        y = graph.add(activation, convolve(x, f"{name}.conv_pw", f"{name}.bn1"))
        y = graph.add(activation, convolve(y, f"{name}.conv_dw", f"{name}.bn2", stride))
        if f"{name}.se.conv_reduce.weight" in tensors:
            y = squeeze_and_excite(y, f"{name}.se")
        y = convolve(y, f"{name}.conv_pwl", f"{name}.bn3")
        return (
            y if name.endswith(".0") else graph.add("Add", y, x)
        )  # A stage's first block changes the shape.

    x = graph.add("Cast", graph.add("Transpose", "rgb", perm=[0, 3, 1, 2]), to=TensorProto.FLOAT)
    x = graph.add("Mul", graph.add("Sub", x, _IMAGENET_MEAN[:, None, None]), 1 / _IMAGENET_STD[:, None, None])
    x = graph.add("HardSwish", convolve(x, "conv_stem", "bn1", 2))
    maps = []
    for stage, (blocks, stride, activation) in enumerate(_MOBILENET_STAGES):
        for number in range(blocks):
            x = block(x, f"blocks.{stage}.{number}", 1 if number else stride, activation)
        maps.append(x)
    return graph.serialise(*(graph.add("Transpose", maps[stage], perm=[0, 2, 3, 1]) for stage in (2, 4)))


def dino_positions(tensors: Tensors) -> bytes:
    """From ``grid`` (rows, columns) to the position embeddings (1, 1 + cells, 384), with the class token."""
    graph = _Graph(grid=(TensorProto.INT64, [2]))
    table = tensors["embeddings.position_embeddings"]
    cells = table[0, 1:].T.reshape(1, _WIDTH, _TRAINED_GRID, _TRAINED_GRID)
    sizes = graph.add("Concat", np.array([1, _WIDTH], np.int64), "grid", axis=0)
    x = graph.add("Resize", cells, "", "", sizes, mode="cubic")
    x = graph.add("Transpose", graph.add("Reshape", x, np.array([1, _WIDTH, -1], np.int64)), perm=[0, 2, 1])
    return graph.serialise(graph.add("Concat", tensors["embeddings.cls_token"] + table[:, :1], x, axis=1))


def dino_embedding(tensors: Tensors) -> bytes:
    """From ``patches`` (1, cells, 14 x 14 x 3) and `dino_positions` to the first layer's input."""
    graph = _Graph(
        patches=(TensorProto.UINT8, [1, "cells", 3 * _PATCH**2]),
        positions=(TensorProto.FLOAT, [1, "tokens", _WIDTH]),
    )
    kernel, bias = _weight_and_bias(tensors, "embeddings.patch_embeddings.projection")
    kernel = kernel.transpose(0, 2, 3, 1) / _IMAGENET_STD
    bias = bias - (kernel * _IMAGENET_MEAN).sum(axis=(1, 2, 3), dtype=np.float64).astype(np.float32)
    x = graph.add("Cast", "patches", to=TensorProto.FLOAT)
    x = graph.add("Add", graph.add("MatMul", x, kernel.reshape(_WIDTH, -1).T), bias)
    x = graph.add("Concat", np.zeros((1, 1, _WIDTH), np.float32), x, axis=1)
    return graph.serialise(graph.add("Add", x, "positions"))


def dino_layers(tensors: Tensors, start: int, stop: int, quantised: bool) -> bytes:
    """From the ``hidden`` state (1, tokens, 384) before layer `start` to that before `stop`, and its tokens.

    The tokens are the state after the final layer normalisation.
    """
    graph = _Graph(hidden=(TensorProto.FLOAT, [1, "tokens", _WIDTH]))
    x = "hidden"
    for layer in range(start, stop):
        x = _transformer_layer(
            graph, tensors, f"encoder.layer.{layer}", x, quantised and layer >= _FLOAT_LAYERS
        )
    return graph.serialise(x, _layer_norm(graph, tensors, "layernorm", x))


def _transformer_layer(graph: _Graph, tensors: Tensors, name: str, x: str, quantised: bool) -> str:
    def linear(y: str, *parts: str, gain: np.ndarray | float = 1.0) -> str:
        weight = gain * np.concatenate([tensors[f"{name}.{part}.weight"] for part in parts]).T
        bias = gain * np.concatenate([tensors[f"{name}.{part}.bias"] for part in parts])
        if not quantised:
            return graph.add("Add", graph.add("MatMul", y, weight), bias)
        steps = np.abs(weight).max(axis=0) / _MAX_WEIGHT  # one for each output channel
        levels = np.round(weight / steps).astype(np.int8)
        return graph.add("DynamicQuantizeMatMul", y, levels, steps, "", bias, domain=_CONTRIB)

    y = _layer_norm(graph, tensors, f"{name}.norm1", x)
    y = linear(y, *(f"attention.attention.{part}" for part in ("query", "key", "value")))
    query_key_value = graph.add_with_outputs(3, "Split", y, axis=2, num_outputs=3)
    y = graph.add("MultiHeadAttention", *query_key_value, num_heads=_HEADS, domain=_CONTRIB)
    x = graph.add("Add", x, linear(y, "attention.output.dense", gain=tensors[f"{name}.layer_scale1.lambda1"]))

    y = linear(_layer_norm(graph, tensors, f"{name}.norm2", x), "mlp.fc1")
    y = graph.add("FastGelu" if quantised else "Gelu", y, domain=_CONTRIB)
    return graph.add("Add", x, linear(y, "mlp.fc2", gain=tensors[f"{name}.layer_scale2.lambda1"]))


def _layer_norm(graph: _Graph, tensors: Tensors, name: str, x: str) -> str:
    return graph.add("LayerNormalization", x, *_weight_and_bias(tensors, name), epsilon=_LAYER_NORM_EPSILON)


def _weight_and_bias(tensors: Tensors, name: str) -> tuple[np.ndarray, np.ndarray]:
    return tensors[f"{name}.weight"], tensors[f"{name}.bias"]
