"""The CPU that kernels are compiled for."""

import os
from dataclasses import dataclass

from llvmlite import binding as llvm

from whatwhere.errors import ArgumentError


@dataclass(frozen=True)
class Target:
    """A vector path, and the processor in LLVM's terms."""

    path: str
    triple: str
    cpu: str
    features: str

    @property
    def register_bytes(self) -> int:
        # NEON's 32 narrow registers are used in pairs, which keeps its several pipelines busy.
        return {"avx512": 64, "avx2": 32, "neon": 32, "generic": 16, "generic64": 64}[self.path]

    def has(self, feature: str) -> bool:
        return f"+{feature}" in self.features.split(",")

    def machine(self) -> llvm.TargetMachine:
        if self.triple == llvm.get_process_triple():  # Loading every target would map 8 MB more of LLVM.
            llvm.initialize_native_target()
            llvm.initialize_native_asmprinter()
        else:
            llvm.initialize_all_targets()
            llvm.initialize_all_asmprinters()
        return llvm.Target.from_triple(self.triple).create_target_machine(
            cpu=self.cpu, features=self.features, opt=3, codemodel="jitdefault", jit=True
        )


def _host_features() -> str:
    try:
        return llvm.get_host_cpu_features().flatten()
    except RuntimeError:  # Some systems report none, and the CPU's name then implies them.
        return ""


def _host() -> Target:
    """This CPU on its best path."""
    triple, cpu, features = llvm.get_process_triple(), llvm.get_host_cpu_name(), _host_features()
    offered = set(features.split(","))
    if triple.startswith(("aarch64", "arm64")):
        from numpy._core._multiarray_umath import __cpu_features__  # LLVM does not report dotprod.

        wanted = filter(None, [features, "+neon", "+dotprod" * __cpu_features__["ASIMDDP"]])
        return Target("neon", triple, cpu, ",".join(wanted))
    if {"+avx512bw", "+avx512dq", "+avx512vl"} <= offered:
        return Target("avx512", triple, cpu, f"{features},-prefer-256-bit")
    return Target("avx2" if {"+avx2", "+fma"} <= offered else "generic", triple, cpu, features)


HOST = _host()

#: Typical processors, by the names that ``WHATWHERE_SIMD`` takes.
PRESETS = {
    "avx512vnni": Target(
        "avx512", "x86_64-unknown-linux-gnu", "icelake-server", "+avx512vnni,-prefer-256-bit"
    ),
    "avx512": Target("avx512", "x86_64-unknown-linux-gnu", "skylake-avx512", "-prefer-256-bit"),
    "avx2": Target("avx2", "x86_64-unknown-linux-gnu", "x86-64-v3", ""),
    "neondot": Target("neon", "aarch64-unknown-linux-gnu", "neoverse-n1", "+dotprod"),
    "neon": Target("neon", "aarch64-unknown-linux-gnu", "generic", ""),
    "generic": Target("generic", HOST.triple, "generic", ""),
    # This has as many lanes as AVX-512 and runs on any CPU, so that tests can try that width.
    "generic64": Target("generic64", HOST.triple, "generic", ""),
}


def can_run(target: Target) -> bool:
    """Whether this CPU executes the instructions of `target`."""
    paths = {HOST.path, "generic", "generic64"} | ({"avx2"} if HOST.path == "avx512" else set())
    return target.path in paths and all(HOST.has(f) for f in ("avx512vnni", "dotprod") if target.has(f))


def _chosen() -> Target:
    name = os.environ.get("WHATWHERE_SIMD")
    if not name:
        return HOST
    if name not in PRESETS:
        raise ArgumentError(f"WHATWHERE_SIMD is {name!r}, but must be one of {', '.join(PRESETS)}")
    preset = PRESETS[name]
    return Target(preset.path, HOST.triple, preset.cpu, preset.features) if can_run(preset) else preset


TARGET = _chosen()

#: This is Numba's own switch, and here it covers vector loads, stores and gathers too.
CHECKS_BOUNDS = os.environ.get("NUMBA_BOUNDSCHECK") == "1"
