"""What whatwhere raises when the cause lies with its input or surroundings."""

from collections.abc import Iterator
from contextlib import contextmanager


class WhatwhereError(Exception):
    """The base of all. The message is one line that names the input and the cause."""


class ArgumentError(WhatwhereError, ValueError):
    """An argument has a value or shape that makes no sense."""


class ImageError(WhatwhereError, ValueError):
    """A picture cannot be read, or cannot serve for what it was given."""


class CatalogError(WhatwhereError):
    """A catalog cannot be opened or changed as asked."""


class ModelError(WhatwhereError):
    """A trained model or a mesh cannot be saved, opened or used as asked."""


class WeightsError(WhatwhereError):
    """The pretrained networks' weights are not on this machine, and cannot be downloaded."""


class WhatwhereWarning(UserWarning):
    """Part of a job was left undone, such as one bad picture in a folder."""


@contextmanager
def needs_extra(extra: str, job: str) -> Iterator[None]:
    """Turn a failed import within the block into the command that installs the package."""
    try:
        yield
    except ImportError as error:
        package = (error.name or "a package").partition(".")[0]
        raise WhatwhereError(f"{job} needs {package}: pip install 'whatwhere[{extra}]'") from error
