import numpy as np
import pytest

from whatwhere.storage import decode_arrays, encode_arrays, map_file, whole_file, write_atomically

ARRAYS = {
    "odd": np.arange(3, dtype=np.uint8),
    "empty": np.empty((0, 4), np.float32),
    "strided": np.arange(24).reshape(4, 6)[:, ::2],
}


def test_arrays_come_back_aligned_and_uncopied(tmp_path):
    write_atomically(tmp_path / "file", encode_arrays(ARRAYS))
    arrays = decode_arrays(map_file(tmp_path / "file"))
    assert list(arrays) == list(ARRAYS)
    for name, array in arrays.items():
        np.testing.assert_array_equal(array, ARRAYS[name], strict=True)
        assert not array.flags.writeable
    assert arrays["strided"].ctypes.data % 64 == 0


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"[]\n",
        b'{"a": 1}\n',
        b'{"a": ["O", [1]]}\n' + bytes(99),
        b'{"a": ["<u4", [99]]}\n',
        b'{"a": ["|u1", [-1]]}\n' + bytes(99),
        b'{"a": ["|u1", ["x", 99999999999999]]}\n',
    ],
)
def test_damaged_arrays_raise(content):
    with pytest.raises(ValueError):
        decode_arrays(content)


@pytest.mark.parametrize("name", ["file", "x" * 255])
def test_two_writers_of_one_file_each_put_a_whole_one_there(tmp_path, name):
    with whole_file(tmp_path / name) as first:
        first.write(b"first")
        write_atomically(tmp_path / name, [b"the second"])
        assert (tmp_path / name).read_bytes() == b"the second"
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"first"]


def test_a_locked_writer_replaces_what_a_crash_left_without_following_it(tmp_path):
    (tmp_path / "other").write_bytes(b"other")
    (tmp_path / "file.unfinished").symlink_to("other")
    write_atomically(tmp_path / "file", [b"new"], locked=True)
    assert {file.name: file.read_bytes() for file in tmp_path.iterdir()} == {
        "file": b"new",
        "other": b"other",
    }


def test_a_failed_write_leaves_the_old_file(tmp_path):
    def chunks():
        yield b"new"
        raise OSError("full")

    write_atomically(tmp_path / "file", [b"old"])
    with pytest.raises(OSError, match="full"):
        write_atomically(tmp_path / "file", chunks())
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]
