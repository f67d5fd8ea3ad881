"""``whatwhere download``."""

from pathlib import Path
from typing import Annotated

from whatwhere.cli.options import AsCsv, AsJson, path_argument
from whatwhere.cli.records import form_of, present


def download(
    folder: Annotated[Path, path_argument("DIR", "The folder to fill.")],
    as_json: AsJson = False,
    as_csv: AsCsv = False,
) -> None:
    """Fetch the networks' weights for a machine without a network.

    Copy the folder there, and set WHATWHERE_WEIGHTS to it.
    """
    from whatwhere.neural import download_weights

    form = form_of(as_json, as_csv)
    records = [
        {"file": str(path), "bytes": path.stat().st_size, "status": "downloaded" if is_new else "unchanged"}
        for path, is_new in download_weights(folder).items()
    ]
    present(
        records,
        lambda record: [record | {"bytes": f"{record['bytes']:,}"}],
        form,
        csv_rows_of=lambda each: [each],
    )
