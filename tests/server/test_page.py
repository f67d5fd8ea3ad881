"""The page in a real browser. All tests share one, and one service, since both are slow to start."""

import csv
import io
import itertools
import re
import shutil

import numpy as np
import pytest
from browsing import Held, boxes, button, choose, drag, drop_path, point, route_of, send, touch, until, visit
from catalogs import cover, write_covers
from pictures import encoded, textured
from PIL import ExifTags, Image
from playwright.sync_api import expect, sync_playwright
from services import CORNERS, PHOTO_SIZE, photo, served

import whatwhere as ww

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
TOKEN = "secret"
PHONE, LAPTOP = {"width": 390, "height": 844}, {"width": 1366, "height": 650}
CORNERS_ON_SCREEN = """polygon => [...polygon.points]
  .map((point) => point.matrixTransform(polygon.getScreenCTM())).map(({ x, y }) => [x, y])"""
CAMERA_IS_OFF = "() => !document.querySelector('video').srcObject.active"
TIMES = "\N{MULTIPLICATION SIGN}"
BUSY = {"status": 503, "json": {"error": "busy"}}

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="needs chromium on the PATH")
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    """Its camera shows the photo of cover 1."""
    (clip := tmp_path_factory.mktemp("camera") / "clip.mjpeg").write_bytes(photo(1))
    camera = ["--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream"]
    camera.append(f"--use-file-for-fake-video-capture={clip}")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=camera)


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    path = tmp_path_factory.mktemp("page") / "shop.ww"
    with served(path, "--queue=2", WHATWHERE_TOKEN=TOKEN) as process:
        yield process.url, ww.Catalog(path)


@pytest.fixture
def catalog(service):
    _, catalog = service
    for label in catalog.labels:
        catalog.remove(label)
    return catalog


@pytest.fixture(scope="module")
def context(browser, service):
    options = {"viewport": LAPTOP, "has_touch": True, "reduced_motion": "reduce"}
    with browser.new_context(base_url=service[0], **options) as context:
        yield context


@pytest.fixture
def page(context, service, catalog):
    """It knows the token, and must neither throw, nor break its policy, nor ask another host."""
    url, _ = service
    with context.new_page() as page:
        faults = []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda sent: url in sent.url or sent.url[:4] == "data" or faults.append(sent.url))
        page.goto("/health")
        page.evaluate("token => sessionStorage.setItem('token', token)", TOKEN)
        yield page
    assert faults == []


def names(page, where):
    return page.locator(f"#{where} .name")


def assert_outline_on_object(page):
    """The photo shows upright, and the outline lies on its object, in pixels of the screen."""
    corners = np.array(page.locator("#outlines polygon").evaluate(CORNERS_ON_SCREEN))
    ((x0, y0, x1, y1),) = boxes(page.locator("#photo"))
    found = (corners - (x0, y0)) / (x1 - x0, y1 - y0) * PHOTO_SIZE - 0.5
    assert np.linalg.norm(found[:, None] - CORNERS, axis=2).min(axis=0).max() < 3
    pixels = page.evaluate("""() => {
      const context = new OffscreenCanvas(26, 17).getContext("2d");
      context.imageSmoothingQuality = "high";
      context.drawImage(document.querySelector("#photo"), 0, 0, 26, 17);
      return [...context.getImageData(0, 0, 26, 17).data];
    }""")
    upright = Image.open(io.BytesIO(photo(1))).convert("RGBA").resize((26, 17))
    assert np.abs(np.reshape(pixels, (17, 26, 4)) - np.asarray(upright)).mean() < 4


def turned(file_format, by_xmp=False):
    """The photo of cover 1, stored on its side."""
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    xmp = b'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:Description tiff:Orientation="6"/></x:xmpmeta>'
    pixels = np.rot90(np.asarray(Image.open(io.BytesIO(photo(1)))))
    return encoded(pixels, file_format, **({"xmp": xmp} if by_xmp else {"exif": exif}))


def test_add_an_object_and_see_it_outlined_however_the_photo_is_stored(page):
    visit(page, "objects")
    expect(page.get_by_text("No objects yet")).to_be_visible()
    choose(page, "Add objects", ("cover.png", cover(1)))
    page.locator("#label").fill("dune")
    button(page, "Add").click()
    expect(page.locator("#object-grid .badge")).to_have_text(["good"])

    page.get_by_role("link", name="Find").click()
    stored = [photo(1, True), turned("JPEG", by_xmp=True), turned("WEBP"), turned("TIFF")]
    choose(page, "Choose photos", *[(f"{at}", content) for at, content in enumerate(stored)])
    expect(page.locator("#photos .count")).to_have_text(["1"] * len(stored))
    for each in page.locator("#photos button").all():
        each.click()
        expect(each).to_have_attribute("aria-current", "true")
        assert_outline_on_object(page)

    page.get_by_role("button", name=re.compile(r"dune, \d+%")).press("Enter")
    expect(page.get_by_role("dialog", name="dune")).to_contain_text("were found again in the photo")


def shelf():
    """An answer with 3 rows of 8 boxes, which fill the photo. Their names differ only at the end."""
    detections = []
    for at, (row, column) in enumerate(itertools.product(range(3), range(8))):
        x0, y0, x1, y1 = 65 * column, 113 * row, 65 * column + 64, 113 * row + 112
        detections.append(
            {
                "label": f"=Crunchy breakfast cereal with honey, size {at % 12}",
                "score": 0.6 if at < 2 else 0.95,
                "box": [x0, y0, x1, y1],
                "outline": [[x0, y0], [x1, y0], [x1, y1], [x0, y1]],
                "metadata": {"gtin": 106141411234567897},
            }
        )
    detections[-1]["exact"] = False
    return {"detections": detections}


def open_shelf(page, viewport):
    page.set_viewport_size(viewport)
    page.route(route_of("find"), lambda route: route.fulfill(json=shelf()))
    visit(page, "find")
    send(page, "drop", ("shelf.jpg", photo(1)))
    expect(page.locator("#results li")).to_have_count(13)


def assert_tags_are_apart_and_whole(page):
    tags, (stage,) = boxes(page.locator("#tags > :visible")), boxes(page.locator("#viewport"))
    for a, b in itertools.combinations(tags, 2):
        assert a[2] <= b[0] or b[2] <= a[0] or a[3] <= b[1] or b[3] <= a[1]
    assert np.all(np.array(tags)[:, :2] >= np.subtract(stage[:2], 1))
    assert np.all(np.array(tags)[:, 2:] <= np.add(stage[2:], 1))
    return len(tags)


@pytest.mark.parametrize("viewport", [PHONE, LAPTOP], ids=["phone, by touch", "laptop, by mouse"])
def test_a_crowded_shelf_is_readable_at_any_zoom(page, viewport):
    open_shelf(page, viewport)
    assert assert_tags_are_apart_and_whole(page) == 24
    assert page.evaluate("document.documentElement.scrollWidth") == viewport["width"]
    assert names(page, "results").evaluate_all(
        "all => all.every((each) => each.scrollWidth <= each.clientWidth)"
    )

    scene = page.locator("#scene")
    (x, y), width = point(scene, 0.3, 0.5), scene.bounding_box()["width"]
    if viewport is PHONE:
        touch(page, *[[(x - half, y), (x + half, y)] for half in (20, 50, 80)])
    else:
        page.mouse.move(x, y)
        page.mouse.wheel(0, -700)
    until(page, lambda: scene.bounding_box()["width"] > 3.5 * width)
    np.testing.assert_allclose(point(scene, 0.3, 0.5), (x, y), atol=5)
    if viewport is PHONE:
        touch(page, [(x, y)], [(x + 20, y + 20)], [(x + 40, y + 30)])
    else:
        stage = page.locator("#viewport").bounding_box()
        drag(page.locator("#viewport"), (0.5, 0.5), (0.5 + 40 / stage["width"], 0.5 + 30 / stage["height"]))
    until(page, lambda: np.allclose(point(scene, 0.3, 0.5), (x + 40, y + 30), atol=6))
    assert_tags_are_apart_and_whole(page)
    expect(page.locator("#tags bdi:visible").filter(has_text=re.compile("size 10$"))).to_be_visible()
    expect(page.locator("dialog[open]")).to_have_count(0)

    page.locator("#viewport").press("0")
    assert scene.bounding_box()["width"] == width


def test_the_settings_decide_what_is_counted_and_saved(page):
    open_shelf(page, LAPTOP)
    expect(page.locator("#status")).to_contain_text("Found 23 objects. 1 look-alike is not counted.")
    expect(page.locator("#results .count")).to_have_text([f"{TIMES} 2"] * 11 + [f"{TIMES} 1", "look-alike"])
    expect(page.locator("#outlines .alike")).to_have_count(1)
    page.get_by_label("Least score").fill("80")
    page.get_by_label("Show look-alikes").uncheck()
    expect(page.locator("#status")).to_contain_text("Found 21 objects. The settings below hide 3.")

    with page.expect_download() as saved:
        button(page, "Save counts").click()
    header, *rows = csv.reader(saved.value.path().read_text("utf-8-sig").splitlines())
    assert header == ["image", "label", "count", "gtin"]
    assert rows[0] == [
        "shelf.jpg",
        "'=Crunchy breakfast cereal with honey, size 0",
        "1",
        "106141411234567897",
    ]
    assert sum(int(row[2]) for row in rows) == 21

    with page.expect_download() as saved:
        button(page, "Save drawing").click()
    drawing = np.asarray(Image.open(saved.value.path())).astype(int)
    saturation = np.ptp(drawing, axis=2)[130]  # This row crosses the first shelf's outlines.
    assert saturation[1048:1053].max() > 60 > saturation[146:153].max()  # The second box scores too low.


def test_a_miss_is_taught_and_a_wrong_name_is_corrected(page, catalog):
    catalog.add(cover(2), label="other")
    visit(page, "find")
    send(page, "drop", ("photo.jpg", photo(1)))
    expect(page.locator("#status")).to_have_text("None of your objects is in view.")
    button(page, "Teach an object").click()
    drag(page.locator("#photo"), (0.2, 0.15), (0.72, 0.82))
    page.keyboard.type("dune")
    button(page, "Add").click()
    expect(names(page, "results")).to_have_text(["dune"])
    np.testing.assert_allclose(catalog.picture("dune").size, np.multiply((0.52, 0.67), PHOTO_SIZE), atol=2)

    catalog.remove("dune")
    catalog.add(cover(1), label="wrong")
    send(page, "drop", ("photo.jpg", photo(1)))
    page.locator("#tags").get_by_text("wrong").click()
    button(page, "Correct the name").click()
    page.keyboard.type("right")
    button(page, "Add").click()
    expect(names(page, "results")).to_have_text(["right"])


def test_a_photo_dropped_on_the_matches_is_searched(page, catalog):
    catalog.add(cover(1), label="one")
    catalog.add(cover(2), label="two")
    visit(page, "find")
    send(page, "paste", ("one.jpg", photo(1)))
    expect(page.locator("#results img")).to_have_js_property("naturalWidth", 200)
    thumbnails = Held(page, "thumbnail", "GET")
    page.locator("#results button").click()
    thumbnails.wait()
    send(page, "drop", ("two.jpg", photo(2)))
    expect(names(page, "results")).to_have_text(["two"])
    thumbnails.release()
    expect(page.locator("#results img")).to_have_js_property("naturalWidth", 200)
    expect(page.locator("dialog[open]")).to_have_count(0)

    with page.expect_popup() as opened:
        page.get_by_role("link", name="API").click()
    with opened.value as docs:
        docs.get_by_text("/find", exact=True).click()
        expect(docs.get_by_role("button", name="Execute")).to_be_visible()
    page.get_by_role("link", name="Objects").click()
    page.go_back()
    expect(page.locator("#tags").get_by_text("two")).to_be_visible()


def test_failures_show_their_cause_and_a_full_queue_is_waited_for(page, catalog):
    visit(page, "find")
    send(page, "drop", ("sent.png", b"hello"))
    expect(page.locator("#status")).to_contain_text("sent.png: not a picture")
    page.route(route_of("find"), lambda route: route.abort(), times=1)
    send(page, "drop", ("photo.jpg", photo(1)))
    expect(page.locator("#status")).to_contain_text("does not answer")
    page.route(route_of("find"), lambda route: route.fulfill(**BUSY, headers={"Retry-After": "0"}), times=2)
    button(page, "Try again").click()
    expect(page.locator("#status")).to_contain_text("nothing to look for")
    catalog.add(cover(2), label="by command")
    send(page, "drop", ("photo.jpg", photo(1)))
    expect(page.locator("#status")).to_have_text("None of your objects is in view.")


def test_the_live_camera_outlasts_a_failure_and_stops_at_once(page, catalog):
    catalog.add(cover(1), label="dune")
    visit(page, "find")
    page.route(route_of("find"), lambda route: route.fulfill(**BUSY), times=1)
    button(page, "Live camera").click()
    expect(names(page, "results")).to_have_text(["dune"])

    page.mouse.move(*point(page.locator("#video"), 0.45, 0.6))
    page.mouse.down()
    pressed = page.locator("#outlines polygon").element_handle()
    page.wait_for_function("pressed => !pressed.isConnected", arg=pressed)
    page.mouse.up()
    expect(page.get_by_role("dialog", name="dune")).to_be_visible()
    page.keyboard.press("Escape")

    Held(page, "find", "POST").wait()
    button(page, "Stop camera").click()
    assert page.evaluate(CAMERA_IS_OFF)
    expect(page.locator("#status")).to_have_text("The camera is off.")


@pytest.mark.parametrize("loss", ["stop()", "dispatchEvent(new Event('ended'))"])
def test_a_lost_camera_is_reported(page, loss):
    visit(page, "find")
    button(page, "Live camera").click()
    expect(page.locator("#status")).to_contain_text("nothing to look for")
    page.evaluate(f"document.querySelector('video').srcObject.getTracks()[0].{loss}")
    expect(page.locator("#status")).to_contain_text("The camera was disconnected")
    expect(button(page, "Live camera")).to_be_visible()
    assert page.evaluate(CAMERA_IS_OFF)


def test_a_crop_is_drawn_moved_and_nudged(page, catalog):
    visit(page, "objects")
    send(page, "drop", ("sent.jpg", photo(1, is_turned=True)))
    drag(page.locator("#add-cropper"), (0.1, 0.1), (0.58, 0.8))
    drag(page.locator("#add-cropper"), (0.3, 0.3), (0.4, 0.35))
    expect(page.locator("#label")).to_be_focused()
    page.locator("#add-cropper").get_by_label("Bottom right corner").press("ArrowRight")
    button(page, "Add").click()
    expect(names(page, "object-grid")).to_have_text(["sent"])
    (found,) = catalog.find(photo(1))
    corner = found.transform[:2, 2]
    region = [*corner, *corner + catalog.picture("sent").size]
    np.testing.assert_allclose(region, np.multiply([0.2, 0.15, 0.7, 0.85], PHOTO_SIZE * 2), atol=4)


@pytest.mark.parametrize("answer", [{}, {"status": 500, "json": {"error": "late"}}], ids=["stored", "failed"])
def test_a_skipped_add_keeps_nothing_and_leaves_the_next_dialog_alone(page, catalog, answer):
    visit(page, "objects")
    adds = Held(page, "objects", "POST")
    choose(page, "Add objects", ("first.png", cover(1)), ("second.png", cover(2)))
    drag(page.locator("#add-cropper"), (0.1, 0.1), (0.9, 0.9))
    button(page, "Add").click()
    adds.wait()
    button(page, "Skip").click()
    expect(page.locator("#label")).to_have_value("second")
    with page.expect_request_finished(
        lambda sent: sent.method == ("POST" if answer else "DELETE") and "/object" in sent.url
    ):
        adds.release(**answer)
    expect(page.locator("#add-status")).to_have_text("")
    button(page, "Add").click()
    expect(page.locator("#toast")).to_contain_text("Added “second”")
    assert catalog.labels == ["second"]
    assert catalog.picture("second").size == (200, 150)


def test_a_taken_label_is_asked_about_and_advice_shows_in_the_next_dialog(page, catalog):
    visit(page, "objects")
    choose(page, "Add objects", ("image.png", encoded(textured(1, 90, 70))), ("image.png", cover(2)))
    button(page, "Add").click()
    dialog = page.get_by_role("dialog", name="Add object 2 of 2")
    expect(dialog).to_contain_text("Added “image”")
    expect(dialog).to_contain_text(catalog.grade("image").reasons[0])
    button(page, "Add").click()
    expect(dialog).to_contain_text("“image” exists already")
    assert catalog.entry("image").views == 1
    button(page, "Add as another picture").click()
    expect(page.locator("#object-grid")).to_contain_text("2 pictures")


def test_an_object_is_edited_with_its_text_and_digits_intact(page, catalog):
    label = "../<img src=x> 100% 書"
    metadata = {"note": "<b>bold</b>", "gtin": 106141411234567897, "ean": 106141411234567897, "old": 1}
    catalog.add(cover(1), label=label, metadata=metadata)
    catalog.add(cover(2), label="other")
    visit(page, "objects")
    page.locator("#object-grid").get_by_text(label).click()
    expect(page.get_by_label("gtin", exact=True)).to_have_value("106141411234567897")
    expect(page.get_by_label("note", exact=True)).to_have_value("<b>bold</b>")
    page.get_by_label("ean", exact=True).fill("106141411234567899")
    button(page, "Delete old").click()
    button(page, "Add a field").click()
    page.keyboard.type("sku")
    page.get_by_label("Value", exact=True).fill("00417")
    page.once("dialog", lambda question: question.dismiss())
    page.keyboard.press("Escape")
    page.locator("#new-label").fill("dune")
    button(page, "Save").click()
    expect(names(page, "object-grid")).to_have_text(["dune", "other"])
    expected = {"note": "<b>bold</b>", "gtin": 106141411234567897, "ean": 106141411234567899, "sku": "00417"}
    assert catalog.metadata("dune") == expected

    page.locator("#object-grid").get_by_text("other").click()
    page.locator("#new-label").fill("dune")
    page.once("dialog", lambda question: question.accept())
    button(page, "Save").click()
    expect(names(page, "object-grid")).to_have_text(["dune"])

    page.locator("#object-grid button").click()
    choose(page, "Add a picture", ("third.png", cover(3)))
    button(page, "Add").click()
    expect(page.locator("#views li")).to_have_count(3)
    button(page, "Remove picture").first.click()
    expect(page.locator("#views li")).to_have_count(2)
    assert catalog.find(cover(1)) == []
    button(page, "Undo").click()
    expect(page.locator("#views li")).to_have_count(3)


def test_a_folder_with_a_list_is_added_and_managed_in_place(page, catalog, tmp_path):
    folder = write_covers(tmp_path / "shop" / "pictures", range(102)).parent
    rows = [
        f"{number:02}.png,tea {number},{'green' if number % 50 == 1 else 'black'}" for number in range(103)
    ]
    (folder / "list.csv").write_text("\n".join(["picture,label,kind", *rows]))
    (folder / "notes.txt").write_text("no picture")
    statuses = set()
    page.on("response", lambda response: statuses.add(response.status))
    visit(page, "objects")
    drop_path(page, folder)
    button(page, "Add").click()
    expect(page.locator("#import-status")).to_have_text("102 pictures added, 1 refused.", timeout=120_000)
    expect(page.locator("#import-failures li")).to_contain_text(["102.png"])
    page.keyboard.press("Escape")

    expect(names(page, "object-grid")).to_have_count(60)
    page.keyboard.press("End")
    expect(names(page, "object-grid")).to_have_text([f"tea {number}" for number in range(102)])
    page.get_by_text("tea 80", exact=True).click()
    scrolled = page.evaluate("scrollY")
    button(page, "Remove object").click()
    expect(names(page, "object-grid")).to_have_count(101)
    expect(page.locator(":focus .name")).to_have_text("tea 81")
    assert page.evaluate("scrollY") == scrolled > 0
    button(page, "Undo").click()
    expect(names(page, "object-grid")).to_have_count(102)

    page.get_by_role("searchbox").fill("GREEN")
    expect(names(page, "object-grid")).to_have_text(["tea 1", "tea 51", "tea 101"])
    assert 503 not in statuses


def test_a_dropped_folder_is_labelled_or_searched(page, catalog, tmp_path):
    write_covers(tmp_path / "shop" / "tea", [1, 2])
    visit(page, "objects")
    drop_path(page, tmp_path / "shop")
    page.get_by_label("By folder").check()
    button(page, "Add").click()
    expect(names(page, "object-grid")).to_have_text(["tea"])
    button(page, "Close").click()
    page.get_by_role("link", name="Find").click()
    expect(page.locator("#finder")).to_be_visible()
    drop_path(page, tmp_path / "shop")
    expect(page.locator("#photos .count")).to_have_text(["1", "1"])


def test_a_region_is_searched_for(page, catalog):
    for seed in 1, 2:
        catalog.add(cover(seed), label=f"cover {seed}")
    visit(page, "search")
    choose(
        page,
        "Choose a picture",
        ("both.png", encoded(np.hstack([textured(seed, 200, 150) for seed in (1, 2)]))),
    )
    expect(page.locator("#hits .badge")).to_have_count(2)
    drag(page.locator("#search-cropper"), (0.75, 0.05), (0.99, 0.95))
    expect(page.locator("#hits li:has(.badge) .name")).to_have_text(["cover 2"])
    expect(page.locator("#hits rect")).to_be_visible()
    ((x0, _, x1, _),) = boxes(page.locator("#hits rect"))
    ((left, top, right, bottom),) = boxes(page.locator("#hits img").first)
    middle, scale = (left + right) / 2, min((right - left) / 200, (bottom - top) / 150)
    assert abs(x0 - middle) < 3 and abs(x1 - middle - 96 * scale) < 3  # The cover's right half is outlined.


def test_duplicates_lie_side_by_side_and_a_removal_is_undone(page, catalog):
    large = Image.fromarray(textured(1, 400, 300))
    for label, picture in {"large": large, "small": large.resize((240, 180)), "other": cover(2)}.items():
        catalog.add(picture, label=label)
    visit(page, "duplicates")
    button(page, "Look for duplicates").click()
    expect(names(page, "groups")).to_have_text(["large", "small"])
    best, copy = boxes(page.locator("#groups img"))
    assert best[1] == copy[1] and best[2] < copy[0]
    button(page, "Remove").click()
    expect(button(page, "Remove")).to_be_disabled()
    assert catalog.labels == ["large", "other"]
    button(page, "Undo").click()
    expect(button(page, "Remove")).to_be_enabled()
    assert "small" in catalog


def test_a_read_only_catalog_offers_no_edits_and_searches_what_is_dropped(page, catalog):
    catalog.add(cover(1), label="dune")
    answer = {"catalogs": [{"name": "other", "read_only": False}, {"name": "shop", "read_only": True}]}
    page.route(route_of("catalogs"), lambda route: route.fulfill(json=answer))
    page.goto("/#objects")
    expect(button(page, "Add objects")).to_be_visible()
    page.get_by_label("Catalog").select_option("shop")
    expect(names(page, "object-grid")).to_have_text(["dune"])
    expect(button(page, "Add objects")).to_be_hidden()
    send(page, "drop", ("photo.jpg", photo(1)))
    expect(page.locator("#tags").get_by_text("dune")).to_be_visible()
    expect(button(page, "Teach an object")).to_be_hidden()


def test_the_token_can_be_given_later_and_is_asked_for_until_it_is_right(page, catalog):
    catalog.add(cover(1), label="dune")
    page.evaluate("sessionStorage.clear()")
    page.goto("/#objects")
    page.get_by_label("Token", exact=True).press("Escape")
    expect(page.locator("#objects-status")).to_have_text("This service needs its token.")
    button(page, "Enter the token").click()
    for given, hint in ("wrong", ""), (f"{TOKEN} ", "That token was refused."):
        expect(page.locator("#token-status")).to_have_text(hint)
        page.get_by_label("Token", exact=True).fill(given)
        page.keyboard.press("Enter")
    expect(page.locator("#object-grid img")).to_have_js_property("naturalWidth", 200)
    expect(page.locator("#unlock")).to_be_hidden()
