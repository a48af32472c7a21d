"""Real recordings, downloaded from their authors' repositories."""

from dataclasses import dataclass
from pathlib import Path

import xarray as xr

from workbench._support.files import PathLike
from workbench.io.reading import read

SERVER = "https://raw.githubusercontent.com"


@dataclass(frozen=True)
class Example:
    """A file at one commit of a repository on GitHub."""

    address: str
    sha256: str
    credit: str


EXAMPLES = {
    "mousetrap": Example(
        "PascalKieslich/mousetrap-resources/caa97cf69f7101e983b6e59ad6901c4dd9c6513b"
        "/KieslichHenninger2017/merged_data/raw_data.csv.gz",
        "b016d37c29ddd05bbc71727c8cfd86a6b559b44b672fb51964e0e7179a5a5dbb",
        "Kieslich and Henninger, 2017 (PascalKieslich/mousetrap-resources)",
    ),
    "handwriting": Example(
        "BDALab/handwriting-sample/8dde2aa529e4af101bfd1e956049297ca034a8d2"
        "/examples/svc_data/signal.svc",
        "1c095a1867b45721f41f6549ee8e5f0299b678105aed8b7fccb3d5697dd93ebe",
        "BDALab (BDALab/handwriting-sample, MIT licence)",
    ),
}


def fetch_example(name: str, *, cache: PathLike | None = None, server: str = SERVER) -> xr.Dataset:
    """The real recording "mousetrap" (cursors) or "handwriting" (a pen), with its ``credit``.

    It is downloaded once, checked against its checksum, and kept in `cache`: by default the
    user's cache folder. `server` is a mirror that has the same paths.

    Example:
        >>> cursors = wb.fetch_example("mousetrap")
    """
    import pooch

    if name not in EXAMPLES:
        raise ValueError(f'There is no example "{name}". The examples are: {", ".join(EXAMPLES)}.')
    example = EXAMPLES[name]
    url = f"{server.rstrip('/')}/{example.address}"
    folder = pooch.os_cache("trajectory-workbench") if cache is None else cache
    try:
        path = pooch.retrieve(url, example.sha256, name + "".join(Path(url).suffixes), folder)
    except OSError as error:
        raise OSError(f"{url} could not be downloaded ({error}).") from None
    except ValueError:
        raise ValueError(f"{url} does not have the expected checksum, and was not kept.") from None
    return read(path).assign_attrs(credit=example.credit)
