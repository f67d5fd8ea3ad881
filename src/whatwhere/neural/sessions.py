"""ONNX Runtime sessions for the graphs, which are built once for each machine and loaded once a process."""

import hashlib
import os
import threading
from pathlib import Path
from typing import Any

import numpy as np

from whatwhere.neural.weights import Checkpoint, load_tensors
from whatwhere.simd.cache import cached

_sessions: dict[tuple, Any] = {}
_loading = threading.Lock()


def run(checkpoint: Checkpoint, graph: str, *arguments: int, **inputs: np.ndarray) -> list[np.ndarray]:
    """The outputs of the graph that this function of `graphs` builds, computed on the calling thread."""
    key = checkpoint, graph, arguments
    if key not in _sessions:
        with _loading:
            if key not in _sessions:
                _sessions[key] = _open(_serialised(*key))
    return _sessions[key].run(None, inputs)


def _serialised(checkpoint: Checkpoint, graph: str, arguments: tuple[int, ...]) -> bytes:
    def build() -> bytes:
        tensors = load_tensors(checkpoint)
        from whatwhere.neural import graphs

        return getattr(graphs, graph)(tensors, *arguments)

    digest = hashlib.sha256(Path(__file__).with_name("graphs.py").read_bytes())
    digest.update(repr((checkpoint.sha256, arguments)).encode())
    return cached(f"{graph}-{digest.hexdigest()[:32]}", build)


def _open(model: bytes) -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # It is read when ONNX Runtime is imported.
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # for Windows, and for a program that imported it before us
    options = onnxruntime.SessionOptions()
    # A session with no threads, arena or memory plans of its own holds no lock that a fork could inherit,
    # and keeps no memory between pictures.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.enable_cpu_mem_arena = options.enable_mem_pattern = False
    options.log_severity_level = 3  # errors only
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def _unlock() -> None:
    global _loading
    _loading = threading.Lock()


if hasattr(os, "register_at_fork"):  # The thread that holds the lock does not exist in a child.
    os.register_at_fork(after_in_child=_unlock)
