"""The ``workbench`` command. Each command imports what it needs, so that help comes at once."""

import signal
import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

import workbench as wb

app = typer.Typer(
    help="Langevin potentials and stroke decomposition of movement trajectories.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _option(help: str, metavar: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, help=help, metavar=metavar, show_default=False, **more)


Files = Annotated[
    list[str],
    typer.Argument(help="Files, folders, globs or a {label} pattern.", metavar="FILE..."),
]
Rate = Annotated[float | None, _option("Samples a second, if the files have no times.", "HZ")]
TimeUnit = Annotated[str | None, _option("The unit of the time column: s, ms, ...", "UNIT")]
Keypoint = Annotated[str | None, _option("The body part or marker to follow.", "NAME")]
Trials = Annotated[Path | None, _option("A table of labels, a row for each trial.", "FILE")]
Columns = Annotated[str | None, _option("Which column is which: '{time: t, x: px}'.", "MAPPING")]
Jobs = Annotated[int | None, _option("How many cores to use; all by default.", "N", min=1)]
Scheduler = Annotated[str | None, _option("A Dask scheduler to send the work to.", "ADDRESS")]


class _WithPairs(TyperCommand):
    """Older versions of Typer have no annotation for a repeated option with two values."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        for option in self.params:
            if option.name == "parameter":
                option.nargs = 2
        return super().parse_args(ctx, args)


@app.command(cls=_WithPairs)
def report(
    name: Annotated[
        str,
        typer.Argument(
            help="pacf, potential, primitives, simulation, all, or a notebook's path.",
            metavar="NAME",
        ),
    ],
    parameter: Annotated[
        list[Any] | None,
        _option(
            "Set a parameter; may be repeated.",
            "KEY VALUE",
            "-p",
            "--parameter",
            parser=lambda pair: pair,
        ),
    ] = None,
    params: Annotated[
        Path | None, _option("Parameters in YAML, or a list of parameter sets.", "FILE")
    ] = None,
    out: Annotated[Path, typer.Option(help="The folder to write to.", metavar="DIR")] = Path(
        "reports"
    ),
    each: Annotated[str | None, _option("A report for each level of this label.", "LABEL")] = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Write a report as offline HTML, with its executed notebook and its tables as CSV."""
    # jsonschema would spend a second on this optional grammar of IRIs, which notebooks never use.
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
    from workbench.reports import parameters, running

    given = {key: parameters.parse_value(key, value) for key, value in parameter or []}
    stored = parameters.read_sets(params) if params else {}
    sets = [one | given for one in stored] if isinstance(stored, list) else stored | given
    for page in running.run(name, sets, out, each=each, jobs=jobs, scheduler=scheduler):
        typer.echo(f"Wrote {page}")


@app.command()
def convert(
    files: Files,
    out: Annotated[Path, _option("A .csv, .csv.gz, .parquet or .nc file.", "FILE")],
    rate: Rate = None,
    time_unit: TimeUnit = None,
    keypoint: Keypoint = None,
    columns: Columns = None,
    trials: Trials = None,
    features: Annotated[Path | None, _option("A table of stimulus features.", "FILE")] = None,
) -> None:
    """Read recordings in any known format, and write them as one tidy table or netCDF file."""
    _require_suffix(out, ".csv", ".csv.gz", ".parquet", ".nc")
    options = {"rate": rate, "time_unit": time_unit, "keypoint": keypoint}
    study = _read(files, out, columns, trials=trials, features=features, **options)
    wb.write(study, out)
    typer.echo(
        f"Wrote {out} (trials: {study.sizes['trial']:,}, samples: {study.sizes['sample']:,})"
    )


@app.command()
def strokes(
    files: Files,
    out: Annotated[Path, _option("A .csv file, with a row for each stroke.", "FILE")],
    profile: Annotated[
        str, typer.Option(help="gaussian, lognormal, gamma, beta, dbl or gev.", metavar="P")
    ] = "lognormal",
    curve: Annotated[str, typer.Option(help="clothoid or arc.", metavar="C")] = "clothoid",
    method: Annotated[str, typer.Option(help="refined or paper.", metavar="M")] = "refined",
    rate: Rate = None,
    time_unit: TimeUnit = None,
    keypoint: Keypoint = None,
    columns: Columns = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Decompose movements into strokes, and write the table of strokes."""
    from workbench._support.files import write_csv
    from workbench.reports.workers import executor

    _require_suffix(out, ".csv", ".csv.gz")
    study = _read(files, out, columns, rate=rate, time_unit=time_unit, keypoint=keypoint)
    choices: dict[str, Any] = {"profile": profile, "curve": curve, "method": method}
    with executor(jobs, scheduler) as workers:
        result = wb.decompose(study, **choices, executor=workers)
    write_csv(result.table, out)
    typer.echo(f"Wrote {out} (trials: {study.sizes['trial']:,}, strokes: {len(result.table):,})")


@app.command()
def init(
    folder: Annotated[Path, typer.Argument(help="The folder to work in.", metavar="DIR")],
) -> None:
    """Copy the notebooks and the example data into a folder. Files already there are kept."""
    from workbench.reports.bundle import copy_to

    copied, kept = copy_to(folder)
    also = f", and left the {len(kept)} that were already there as they are" if kept else ""
    files = "file" if len(copied) == 1 else "files"
    typer.echo(f"Copied {len(copied)} {files} to {folder}{also}.")
    typer.echo("Run `jupyter lab` in that folder, and open one of its notebooks.")


def main() -> None:
    """Run a command. A user's mistake ends it with the cause, and a signal after clearing up."""
    for number in (signal.SIGINT, signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)):
        if signal.getsignal(number) is not signal.SIG_IGN:  # as it is under nohup
            signal.signal(number, _interrupt)
    try:
        app(prog_name="workbench")
    except OSError as error:
        named = error.filename is not None and error.strerror
        sys.exit(f"Error: {error.filename}: {error.strerror}." if named else f"Error: {error}")
    except ValueError as error:
        sys.exit(f"Error: {error}")
    except MemoryError:
        sys.exit("Error: out of memory. Try fewer files at a time.")


def _interrupt(number: int, frame: Any) -> None:
    for each in (signal.SIGINT, signal.SIGTERM):  # a second one must not cut the clearing up short
        signal.signal(each, signal.SIG_IGN)
    typer.echo("\nInterrupted.", err=True)
    raise SystemExit(128 + number)


def _require_suffix(out: Path, *suffixes: str) -> None:
    if not out.name.lower().endswith(suffixes):
        raise ValueError(f"--out must name a file that ends in {' or '.join(suffixes)}, not {out}.")


def _read(files: list[str], out: Path, columns: str | None, **options: Any) -> Any:
    """The study in these files, unless `out` is one of the inputs."""
    from workbench.io import list_files
    from workbench.reports.parameters import parse_value

    tables = [value for value in options.values() if isinstance(value, Path)]
    if out.exists() and any(out.samefile(path) for path in [*list_files(files), *tables]):
        raise ValueError(f"{out} is one of the inputs. Choose another --out.")
    if columns is not None:
        options["columns"] = parse_value("--columns", columns)
        if not isinstance(options["columns"], dict | list):
            raise ValueError("--columns must be a mapping, such as '{time: t, x: px, y: py}'.")
    return wb.read(files, **options)
