from pathlib import Path

import numpy as np
from PIL import Image
from swatches import swatch, write

LEFT = np.tile(np.arange(128) < 64, (64, 1))


def halves(seed):
    return np.hstack([swatch(seed, "red"), swatch(seed, "blue")])


def test_pixels_are_learned_drawn_and_written_as_masks(command):
    write(Path("set"), {"images/a": halves(0), "masks/a": LEFT, "images/b": halves(1)})
    trained = command("train pixels set -o red.model --json")
    assert trained.status == 1 and "b.png" in trained.errors[0] and trained.records[0]["cues"] == ["colour"]
    users = Path("set/masks/a.png").read_bytes()
    for _ in range(2):
        result = command("classify red.model set/images/a.png absent.png --draw out --masks set/masks --json")
    first, second = result.records
    assert (result.status, first["share"], Path(first["mask"]).name) == (1, 0.5, "a-2.png")
    assert (
        Path("set/masks/a.png").read_bytes() == users
        and Path(first["drawing"]).exists()
        and "error" in second
    )
    with Image.open(first["mask"]) as mask:
        np.testing.assert_array_equal(mask, LEFT * 255)
    assert command("classify red.model set/images/b.png").table[1][1] == "50.0%"
    assert command("classify red.model set/images/b.png --top 2").status == 2


def test_blocks_are_learned_and_drawn(command):
    write(
        Path("set"),
        {f"{colour}/{seed}": swatch(seed, colour) for colour in ("red", "blue") for seed in range(4)},
    )
    write(Path(), {"both": halves(9)})
    assert command("train blocks set -o blocks.model --features colour_histogram").status == 0
    (record,) = command("classify blocks.model both.png --draw out --json").records
    assert record["labels"] == [["red", "blue"]] and Path(record["drawing"]).exists()
    assert [row[1:] for row in command("classify blocks.model both.png").table[1:]] == [
        ["blue", "50.0%"],
        ["red", "50.0%"],
    ]
    assert command("classify blocks.model both.png --masks out").status == 2
