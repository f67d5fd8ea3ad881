"""`/docs` in a real browser."""

import shutil

import pytest
from catalogs import cover
from playwright.sync_api import sync_playwright
from services import served

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")


@pytest.mark.skipif(CHROMIUM is None, reason="needs chromium on the PATH")
def test_what_is_typed_is_stored_as_it_is(catalog):
    with served(catalog.path) as process, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=CHROMIUM).new_page()
        page.goto(f"{process.url}/docs")
        form = page.locator("#operations-Objects-add_object")
        form.locator(".opblock-summary-control").click()
        form.locator("[type=file]").set_input_files(
            {"name": "a.png", "mimeType": "image/png", "buffer": cover(3)}
        )
        for name, text in ("label", "1.50"), ("metadata", '{"ean": 106141411234567897}'):
            form.locator(f"[data-property-name={name}] input").first.fill(text)
        page.wait_for_timeout(1000)  # Swagger UI takes a field's text only 350 ms after the last key.
        with page.expect_response("**/objects") as answer:
            form.locator("button.execute").click()
        assert answer.value.status == 201
    assert catalog.metadata("1.50") == {"ean": 106141411234567897}
