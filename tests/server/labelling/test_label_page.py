"""The labelling page in a real browser, from the command to the trained model."""

import csv
import json
import shutil
from contextlib import contextmanager

import numpy as np
import pytest
from browsing import button, drag
from catalogs import contents
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from services import served

import whatwhere as ww
from whatwhere.metrics.iou import box_iou

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
TRAINING = 300_000  # milliseconds, as a first run compiles kernels

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="needs chromium on the PATH")
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@contextmanager
def labelling(browser, folder, *options):
    """The command and its page, which must neither throw nor break its policy."""
    with served(folder, *options, command="label") as process, browser.new_page() as page:
        faults = []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
        page.goto(process.url)
        yield process, page
        assert not faults


def trained(process, page, report):
    button(page, "Train the model").click()
    expect(page.locator("#report:not(:empty), #training[data-state=error]")).to_be_visible(timeout=TRAINING)
    expect(page.locator("#report-dialog")).to_contain_text(report)
    return ww.load(json.loads(process.stdout.readline())["output"])


def test_one_key_accepts_all_proposals_of_the_networks_and_ends_the_photo(browser, scenes, weights):
    folder, boxes = scenes
    with labelling(browser, folder, "--neural") as (_, page):
        status = page.locator("#status")
        expect(status).to_contain_text("Drag a box")
        drag(page.locator("#scene"), *np.reshape(boxes["0.jpg"], (2, 2)) / (320, 240))
        expect(page.locator("#labels option")).to_have_count(1)
        held = []
        page.route("**/proposals?photo=1.jpg", lambda route: held.append(route), times=1)
        with page.expect_request("**/proposals?photo=1.jpg"):
            page.keyboard.press("Space")
        page.keyboard.press("a")  # Before the proposals are there, it must not end the photo.
        expect(status).to_contain_text("Looking for objects")
        held[0].continue_()
        for done in range(1, 5):
            expect(page.locator("#progress")).to_have_text(f"{done} of 6 photos done")
            expect(status).to_contain_text("1 proposal", timeout=TRAINING)
            page.keyboard.press("a")
        expect(page.locator("#progress")).to_have_text("5 of 6 photos done")
    for picture in (pictures := ww.datasets.read_boxes(folder).pictures):
        assert picture.boxes + 0.5 == pytest.approx(np.array([boxes[picture.path.name]]), abs=1.5)
    assert len(pictures) == 5


def test_one_drawn_box_and_keys_give_a_detector(browser, scenes):
    (folder, boxes), label = scenes, "<b>print</b>"
    for name in "4.jpg", "5.jpg":
        (folder / name).rename(folder.parent / name)
    before = contents(folder)
    with labelling(browser, folder) as (process, page):
        status, rows, keys = page.locator("#status"), page.locator("#boxes li"), page.keyboard
        expect(status).to_contain_text("Drag a box")
        button(page, "Train the model").click()
        expect(page.locator("#training")).to_have_text("no photo with a box is done yet")
        button(page, "Close").click()
        page.locator("#class").fill(label)
        drag(page.locator("#scene"), *np.reshape(boxes["0.jpg"], (2, 2)) / (320, 240))
        expect(page.locator("#labels option")).to_have_count(1)  # The answer to the save lists the class.
        page.reload()
        expect(rows).to_have_text(["yours"])
        expect(page.locator("#tags bdi")).to_have_text(label)
        for done in 1, 2, 3:
            keys.press("Space")
            expect(page.locator("#progress")).to_have_text(f"{done} of 4 photos done")
            expect(status).to_contain_text("1 proposal", timeout=TRAINING)
            keys.press("Delete")
            expect(rows).to_have_count(0)
            keys.press("u")
            keys.press("Enter")
            expect(rows).to_have_text(["yours"])
        keys.press("Space")
        expect(status).to_contain_text("All photos are done")
        detector = trained(process, page, "Validation")
    for picture in (pictures := ww.datasets.read_boxes(folder).pictures):
        assert picture.labels == (label,)
        assert picture.boxes[0] + 0.5 == pytest.approx(boxes[picture.path.name], abs=1.5)
    assert len(pictures) == 4
    assert box_iou([detector.detect(folder.parent / "4.jpg")[0].box], [boxes["4.jpg"]]).item() > 0.5
    after = contents(folder)
    assert after.keys() - before.keys() == {"whatwhere-boxes.json", "detector.model"}
    assert before.items() <= after.items()


def test_named_and_corrected_groups_give_a_classifier(browser, tmp_path):
    rng = np.random.default_rng(0)
    for number in range(8):
        stripes = np.sin(np.arange(96) / 2 + number)[:, None, None] * [90, 0, 0] + [150, 30, 30]
        pixels = (
            stripes + rng.normal(0, 3, (96, 96, 3)) if number < 4 else rng.random((96, 96, 3)) * [60, 60, 255]
        )
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(tmp_path / f"{number}.png")

    def table():
        with (tmp_path / "whatwhere-classes.csv").open(encoding="utf-8-sig", newline="") as file:
            return [row["class"] for row in csv.DictReader(file)]

    with labelling(browser, tmp_path, "--classes", "--token=secret") as (process, page):
        page.get_by_label("Token", exact=True).fill("secret")
        page.keyboard.press("Enter")
        for name, named in ("red", 4), ("blue", 8):
            expect(page.locator(".unnamed input").first).to_be_focused()
            page.keyboard.type(f"{name}\n")
            expect(page.locator("#progress")).to_have_text(f"{named} of 8 photos named")
        button(page, "0.png").click()
        page.locator("#destination").fill("blue")
        button(page, "Move").click()
        expect(page.locator("#toast-text")).to_have_text("1 photo: blue")
        assert table() == ["blue"] + ["red"] * 3 + ["blue"] * 4
        button(page, "Undo").click()
        expect(page.locator("#toast-text")).to_have_text("Undone.")
        assert table() == ["red"] * 4 + ["blue"] * 4
        classifier = trained(process, page, "8 pictures of 2 classes")
    assert [classifier.classify(tmp_path / f"{number}.png").label for number in (0, 7)] == ["red", "blue"]
