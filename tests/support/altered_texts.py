"""Seeded damage to small files."""

import os
import re

import numpy as np

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 40))
WORDS = ["", "0", "1", "-1", "2", "0.5", "999999999", "9" * 400, "1e308", "-1e308", "1e-320", "NaN", "null"]
WORDS += [
    "true",
    "[]",
    "{}",
    "[[1, 2]]",
    '""',
    '"',
    ",",
    ";",
    "\n",
    "\0",
    "..",
    "/",
    "²",
    r"\ud800",
    r"\u0000",
]


def damaged(content, rounds=ROUNDS):
    """Copies that are cut, or have a bit flipped, a line moved, or words replaced."""
    spans = [found.span() for found in re.finditer(rb'-?\d[\d.]*|"[^"]*"|\[[^][]*]|[\w.?]+', content)]
    for seed in range(rounds):
        random, copy = np.random.default_rng(seed), bytearray(content)
        kind, at = random.integers(8), random.integers(len(content))
        if kind == 0:
            del copy[at:]
        elif kind == 1:
            copy[at] ^= 1 << int(random.integers(8))
        elif kind == 2:
            lines = content.split(b"\n")
            lines[random.integers(len(lines))] = lines[random.integers(len(lines))]
            copy = b"\n".join(lines)
        else:
            for place in sorted(random.integers(len(spans), size=1 + (kind == 3)), reverse=True):
                copy[slice(*spans[place])] = WORDS[random.integers(len(WORDS))].encode()
        yield bytes(copy)
