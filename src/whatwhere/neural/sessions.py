"""ONNX Runtime sessions for the graphs, which are built once for each machine and loaded once a process."""

import hashlib
import os
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from whatwhere.neural.weights import LOADING, MOBILENET, Checkpoint, load_tensors, require_runtime
from whatwhere.simd.cache import cached

# MobileNetV3's large maps come from an arena, which halves its time and holds about 130 bytes a pixel.
_MAX_KEPT_INPUT_BYTES = 3 * 1280 * 800  # After a larger picture the arena is given back.

_sessions: dict[tuple, Any] = {}
_inherited: list[Any] = []


def run(checkpoint: Checkpoint, graph: str, *arguments: int, **inputs: np.ndarray) -> list[np.ndarray]:
    """The outputs of the graph that this function of `graphs` builds, computed on the calling thread."""
    key, has_arena = (checkpoint, graph, arguments), checkpoint == MOBILENET
    if key not in _sessions:
        with LOADING:
            if key not in _sessions:
                _sessions[key] = _open(_serialised(*key), has_arena)
    options = _runtime().RunOptions()
    if has_arena and sum(array.nbytes for array in inputs.values()) > _MAX_KEPT_INPUT_BYTES:
        options.add_run_config_entry("memory.enable_memory_arena_shrinkage", "cpu:0")
    return _sessions[key].run(None, inputs, options)


def _serialised(checkpoint: Checkpoint, graph: str, arguments: tuple[int, ...]) -> bytes:
    def build() -> bytes:
        tensors = load_tensors(checkpoint)
        from whatwhere.neural import graphs

        return getattr(graphs, graph)(tensors, *arguments)

    digest = hashlib.sha256(Path(__file__).with_name("graphs.py").read_bytes())
    digest.update(repr((checkpoint.sha256, arguments)).encode())
    return cached(f"{graph}-{digest.hexdigest()[:32]}", build)


def _open(model: bytes, has_arena: bool) -> Any:
    options = _runtime().SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1  # The threads are those of our own pool.
    options.enable_cpu_mem_arena = has_arena
    options.enable_mem_pattern = False  # It would keep a plan for each size of picture.
    options.log_severity_level = 3  # errors only
    return _runtime().InferenceSession(model, options, providers=["CPUExecutionProvider"])


@cache
def _runtime() -> Any:
    require_runtime()
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # It is read when ONNX Runtime is imported.
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # for Windows, and for a program that imported it before us
    return onnxruntime


def _set_arenas_aside() -> None:
    """Another thread may have held an arena's lock at the fork, so the child neither uses nor frees it."""
    _inherited.extend(_sessions.pop(key) for key in list(_sessions) if key[0] == MOBILENET)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_set_arenas_aside)
