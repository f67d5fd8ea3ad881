from pathlib import Path

import pytest

from whatwhere.errors import ImageError
from whatwhere.image import list_images


def create(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def test_folders_are_searched_in_order_and_labelled_by_path(tmp_path):
    create(tmp_path, "书.png", "b/vol. 2.Jpeg", "b/Grüße.JPG", "a.webp", "שלום.tif")
    create(tmp_path, "._a.jpg", ".DS_Store", "Thumbs.db", "notes.txt", ".cache/c.jpg", "__MACOSX/d.jpg")
    found = list_images(str(tmp_path))
    assert [label for _, label in found] == ["a", "b/Grüße", "b/vol. 2", "שלום", "书"]
    assert found[1].path == tmp_path / "b/Grüße.JPG"


def test_files_keep_their_order_and_are_not_checked():
    assert list_images(["z/missing.jpg", Path("a.raw")]) == [
        (Path("z/missing.jpg"), "missing"),
        (Path("a.raw"), "a"),
    ]


def test_links_are_followed_but_not_round_in_circles(tmp_path):
    create(tmp_path, "covers/a.jpg", "elsewhere/b.jpg")
    (tmp_path / "covers/again").symlink_to(tmp_path / "covers")
    (tmp_path / "covers/itself").symlink_to(tmp_path / "covers/itself")
    (tmp_path / "covers/more").symlink_to(tmp_path / "elsewhere")
    assert [label for _, label in list_images(tmp_path / "covers")] == ["a", "more/b"]


def test_a_folder_without_pictures_is_an_error(tmp_path):
    create(tmp_path, "covers/notes.txt")
    with pytest.raises(ImageError, match="covers: no pictures"):
        list_images(tmp_path / "covers")
