"""Build the last commit, and use its packages as a user would, outside the checkout.

It needs git, uv and a package index. docs/development/releasing.md says what each step holds.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
MAX_SOURCE_BYTES = 2_000_000  # The tests or the manual's pictures would take it past this.
OBJECTS, PHOTO, CAT = "examples/objects", "examples/photo.jpg", "examples/objects/cat.jpg"
IN_PHOTO = ["astronaut", "astronaut", "cat", "coffee"]
#: For each extra, a command that needs it.
NEEDING = {
    "server": ["serve", OBJECTS, "--port", "0"],
    "video": ["find", CAT, "empty.mp4"],
    "cluster": ["add", "never.ww", CAT, "--scheduler", "inproc://absent"],
    "heic": ["find", CAT, "empty.heic"],
    "learned": ["search", OBJECTS, PHOTO, "--by", "autoencoder"],
}
SAMPLE_OF_TESTS = ["tests/simd/test_vector.py", "tests/storage", "-k", "not altered"]

ASK_SERVER = """
import sys
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener
url, fetch = sys.argv[1].rstrip("/"), build_opener(ProxyHandler({})).open
for page in "/health", "/", "/docs", "/openapi.json", "/metrics":
    fetch(url + page).close()
head = b'--edge\\r\\nContent-Disposition: form-data; name="image"; filename="photo.jpg"\\r\\n\\r\\n'
form = head + Path(sys.argv[2]).read_bytes() + b"\\r\\n--edge--\\r\\n"
with fetch(Request(url + "/find", form, {"Content-Type": "multipart/form-data; boundary=edge"})) as answer:
    print(answer.read().decode())
"""
WRITE_VIDEO = """
import sys, av, PIL.Image
with av.open("cat.mp4", "w") as file, PIL.Image.open(sys.argv[1]) as picture:
    stream = file.add_stream("libx264", 30, width=400, height=280)
    for x in range(0, 20, 2):
        file.mux(stream.encode(av.VideoFrame.from_image(picture.crop((x, 0, x + 400, 280)))))
    file.mux(stream.encode())
"""
WRITE_HEIC = """
import sys, pillow_heif, PIL.Image
with PIL.Image.open(sys.argv[1]) as picture:
    pillow_heif.from_pillow(picture).save("cat.heic")
"""
WRITE_STRIPS = """
import sys, PIL.Image
with PIL.Image.open(sys.argv[1]) as photo:
    photo.crop((0, 0, photo.width * 2 // 3, photo.height)).reduce(2).save("left.png")
    photo.crop((photo.width // 3, 0, photo.width, photo.height)).reduce(2).save("right.png")
"""
RUN_CLUSTER = """
import signal, distributed
with distributed.LocalCluster(n_workers=1, host="127.0.0.1", dashboard_address=None) as cluster:
    signal.signal(signal.SIGTERM, lambda *_: None)
    print(cluster.scheduler_address, flush=True)
    signal.pause()
"""


def run(*command: object, status: int = 0) -> subprocess.CompletedProcess[str]:
    words = list(map(str, command))
    done = subprocess.run(words, capture_output=True, text=True, timeout=1800)
    assert done.returncode == status, f"{words} ended with {done.returncode}\n{done.stdout}{done.stderr}"
    if status == 0:
        print(done.stderr, end="")  # warnings
    return done


@contextmanager
def running(*command: object) -> Iterator[str]:
    """Keeps a process alive, and gives the first line that it prints."""
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.terminate()


def expect(records: list[dict[str, Any]], labels: list[str]) -> None:
    assert sorted(each["label"] for each in records) == labels, f"expected {labels}, got {records}"


class Environment:
    """A new virtual environment, which replaces the last one."""

    def __init__(self, interpreter: str, *, with_pip: bool = False) -> None:
        folder = Path("venv").absolute()
        shutil.rmtree(folder, ignore_errors=True)
        run(interpreter, "-m", "venv", *([] if with_pip else ["--without-pip"]), folder)
        self.python, self.command = folder / "bin/python", folder / "bin/whatwhere"

    def install(self, *arguments: object) -> "Environment":
        run("uv", "pip", "install", "-q", "--python", self.python, *arguments)
        return self

    def answer(self, *arguments: object) -> dict[str, Any]:
        return json.loads(run(self.command, *arguments, "--json").stdout)

    def find(self) -> None:
        expect(self.answer("find", OBJECTS, PHOTO, "--draw", "drawn")["detections"], IN_PHOTO)


def use_server(environment: Environment) -> None:
    with running(environment.command, *NEEDING["server"], "--json") as line:
        answer = run(environment.python, "-c", ASK_SERVER, json.loads(line)["url"], PHOTO).stdout
    expect(json.loads(answer)["detections"], IN_PHOTO)


def use_video(environment: Environment) -> None:
    run(environment.python, "-c", WRITE_VIDEO, CAT)
    expect(environment.answer("find", OBJECTS, "cat.mp4", "--draw", "drawn")["appearances"], ["cat"])


def use_cluster(environment: Environment) -> None:
    shutil.rmtree("shop.ww", ignore_errors=True)
    with running(environment.python, "-c", RUN_CLUSTER) as scheduler:
        run(environment.command, "add", "shop.ww", OBJECTS, "--scheduler", scheduler)
        answer = environment.answer("find", "shop.ww", PHOTO, "--scheduler", scheduler)
    expect(answer["detections"], IN_PHOTO)


def use_heic(environment: Environment) -> None:
    run(environment.python, "-c", WRITE_HEIC, CAT)
    expect(environment.answer("find", OBJECTS, "cat.heic")["detections"], ["cat"])


USES = {"server": use_server, "video": use_video, "cluster": use_cluster, "heic": use_heic}


def use_toolbox(environment: Environment) -> None:
    run(environment.python, "-c", WRITE_STRIPS, PHOTO)
    assert len(environment.answer("stitch", "left.png", "right.png", "-o", "whole.jpg")["used"]) == 2
    environment.answer("describe", CAT, "--feature", "hog", "--draw", "drawn")
    environment.install("pytest", "hypothesis")
    tests = (f"clone/{word}" if word.startswith("tests/") else word for word in SAMPLE_OF_TESTS)
    print(run(environment.python, "-m", "pytest", "-q", *tests).stdout, end="")


def built(pattern: str) -> Path:
    (file,) = Path("dist").absolute().glob(pattern)
    return file


def check_packages(interpreter: str) -> None:
    run("uv", "build", "-q", "--python", interpreter, "clone", "--sdist", "--wheel", "-o", "dist")
    wheel, source = built("*.whl"), built("*.tar.gz")
    with zipfile.ZipFile(wheel) as archive:
        packed = {f"src/{name}" for name in archive.namelist() if ".dist-info/" not in name}
    tracked = set(run("git", "-C", "clone", "ls-files", "src").stdout.splitlines())
    assert packed == tracked, f"the wheel and src/ differ in {sorted(packed ^ tracked)}"
    assert source.stat().st_size < MAX_SOURCE_BYTES, f"the source package has {source.stat().st_size:,} bytes"
    run("uv", "build", "-q", "--python", interpreter, source, "--wheel", "-o", "again")
    assert Path("again", wheel.name).read_bytes() == wheel.read_bytes(), "the source builds another wheel"
    run("uv", "tool", "run", "-q", "twine", "check", "--strict", wheel, source)


def check_installs(interpreter: str) -> None:
    for package in built("*.whl"), built("*.tar.gz"), f"git+{Path('clone').absolute().as_uri()}":
        Environment(interpreter).install(package).find()


def check_extras(interpreter: str) -> None:
    bare = Environment(interpreter).install(built("*.whl"))
    Path("empty.mp4").write_bytes(b"\0\0\0\x18ftypisom")
    Path("empty.heic").write_bytes(b"\0\0\0\x18ftypheic")
    for extra, arguments in NEEDING.items():
        said = run(bare.command, *arguments, status=1).stderr
        assert "pip install" in said and f"whatwhere[{extra}]" in said and "Traceback" not in said, said
    for extra, use in USES.items():
        use(Environment(interpreter).install(f"{built('*.whl')}[{extra}]"))


def check_toolbox(interpreter: str) -> None:
    use_toolbox(Environment(interpreter).install(built("*.whl")))


def check_bounds(interpreter: str) -> None:
    options = ["--resolution", "lowest-direct", "--only-binary", ":all:", *(f"--extra={x}" for x in USES)]
    environment = Environment(interpreter).install("-r", "clone/pyproject.toml", *options)
    environment.install("--no-deps", built("*.whl"))
    shared = os.environ["WHATWHERE_CACHE"]
    os.environ["WHATWHERE_CACHE"] = f"{shared}/oldest"  # or the oldest Numba would compile nothing
    try:
        for use in Environment.find, *USES.values(), use_toolbox:
            use(environment)
    finally:
        os.environ["WHATWHERE_CACHE"] = shared


def check_learned(interpreter: str) -> None:
    """With pip, and the extra by the very command that the message names."""
    environment = Environment(interpreter, with_pip=True)
    pip = environment.python, "-Wignore", "-m", "pip", "install", "-q", "--no-compile"
    run(*pip, built("*.whl"))
    environment.find()
    run(*pip, "whatwhere[learned]")
    for feature in "autoencoder:5", "pretrained", "pretrained:timm/resnet18.a1_in1k":
        expect(environment.answer("search", OBJECTS, CAT, "--by", feature, "--top", 1)["hits"], ["cat"])


ON_EACH = {"installs": check_installs, "extras": check_extras, "toolbox": check_toolbox}
ON_OLDEST = {"bounds": check_bounds, "learned": check_learned}


def passes(check: Callable[[str], None], interpreter: str) -> bool:
    name, start = f"{check.__name__} with {interpreter}", time.monotonic()
    try:
        check(interpreter)
    except (AssertionError, ValueError, subprocess.TimeoutExpired) as error:
        print(f"FAILED {name}: {error}", flush=True)
        return False
    print(f"passed {name} in {time.monotonic() - start:.0f} s", flush=True)
    return True


def main() -> bool:
    steps = ON_EACH | ON_OLDEST
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("interpreters", nargs="+", metavar="PYTHON", help="the oldest first")
    parser.add_argument("--steps", nargs="*", choices=steps, default=list(steps))
    arguments = parser.parse_args()
    found = [shutil.which(each) or parser.error(f"{each} is not found") for each in arguments.interpreters]
    interpreters = [str(Path(each).absolute()) for each in found]

    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        os.environ.pop("PYTHONPATH", None)
        os.environ.setdefault("WHATWHERE_CACHE", f"{scratch}/kernels")
        os.environ["PYTHONWARNINGS"] = "default::DeprecationWarning"
        run("git", "clone", "-q", ROOT, "clone")
        shutil.copytree("clone/examples", "examples")
        if not passes(check_packages, interpreters[0]):
            return False
        results = [
            passes(steps[name], interpreter)
            for name in arguments.steps
            for interpreter in (interpreters if name in ON_EACH else interpreters[:1])
        ]
    return all(results)


if __name__ == "__main__":
    sys.exit(not main())
