"""The ``workbench`` command. Each command imports what it needs, so that help comes at once.

Typer makes a command of each decorated function: its docstring is the help, and its annotations
declare the options. `main` is the entry point, and turns errors and signals into one line.
"""

import gc
import inspect
import signal
import sys
import warnings
from collections.abc import Callable
from functools import partial, reduce
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

import workbench as wb
from workbench._support.wording import count

app = typer.Typer(
    help="Langevin potentials and stroke decomposition of movement trajectories.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _option(help: str, metavar: str | None = None, *names: str, **more: Any) -> Any:
    """A Typer option whose help shows no default. `metavar` stands for its value there.

    `names` are its spellings, such as "-p". Without them Typer uses the argument's name.
    """
    return typer.Option(*names, help=help, metavar=metavar, show_default=False, **more)


Files = Annotated[
    list[str],
    typer.Argument(help="Files, folders, globs or a {label} pattern.", metavar="FILE..."),
]
# The keywords of `wb.read`, as options such as ``--rate HZ``. Each has its type, its help,
# and the placeholder for its value in the help, which is None for a flag.
READING = {
    "trials": (Path, "A table of labels, a row for each trial.", "FILE"),
    "features": (Path, "A table of stimulus features.", "FILE"),
    "columns": (str, "Which is which: '{time: t, x: px}'.", "MAPPING"),
    "rate": (float, "Samples a second, if there are no times.", "HZ"),
    "time_unit": (str, "The unit of the times: s, ms, ...", "UNIT"),
    "keypoint": (str, "The body part or marker to follow.", "NAME"),
    "up": (str, "The vertical one of three axes: y, z, -y, ...", "AXIS"),
    "units": (str, "The unit of position: cm, px, ...", "UNIT"),
    "encoding": (str, "That of text which is not Unicode: cp1252, ...", "NAME"),
    "decimal": (str, "The decimal mark: . or ,", "MARK"),
    "date_order": (str, "Of dates like 01/02/24: dmy, mdy, ymd.", "ORDER"),
    "format": (str, "The format, if it is not recognised.", "NAME"),
    "ids_within": (str, "Ids restart in each level of this.", "LABEL"),
    "y_down": (bool, "Whether y runs down, as in a video.", None),
    "split_trials": (bool, "Start a trial where the clock restarts.", None),
    "match_case": (bool, "Tell apart labels such as cat and CAT.", None),
    "skip_bad": (bool, "Read the other files if some fail.", None),
}
Jobs = Annotated[int | None, _option("How many cores to use; all by default.", "N", min=1)]
Scheduler = Annotated[str | None, _option("A Dask scheduler to send the work to.", "ADDRESS")]


class _WithPairs(TyperCommand):
    """A command whose repeated option ``-p`` takes two values. Older Typers cannot declare it."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        for option in self.params:
            if option.name == "parameter":
                option.nargs = 2
        return super().parse_args(ctx, args)


def _reads(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options of `READING` in place of its last argument, ``**options``.

    Typer finds a command's options in its signature and annotations, so only those are rewritten.
    The function itself is unchanged, and still receives the values in ``**options``.
    """
    *parameters, _ = inspect.signature(command).parameters.values()
    for name, (kind, help, metavar) in READING.items():
        option = Annotated[kind | None, _option(help, metavar)]  # type: ignore[valid-type]
        keyword = inspect.Parameter.KEYWORD_ONLY
        parameters.append(inspect.Parameter(name, keyword, default=None, annotation=option))
        command.__annotations__[name] = option
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return command


@app.callback(invoke_without_command=True)
def _version(
    asked: Annotated[bool, _option("Show the version.", None, "--version")] = False,
) -> None:
    if asked:
        typer.echo(f"workbench {wb.__version__}")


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
            parser=lambda pair: pair,  # leaves the two words of `_WithPairs` as they were typed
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
    # (It validates notebooks for nbformat.) A None in `sys.modules` makes that import fail at once.
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
    from workbench.reports import parameters, running

    # A *set* is the dict of parameters for one run. The file holds one set, or a list of them.
    given = [{key: parameters.parse_value(key, value)} for key, value in parameter or []]
    stored = parameters.read_sets(params) if params else {}
    # `with_given(one)` starts from the set `one`, and lets each -p in turn override its values.
    with_given = partial(reduce, parameters.overridden, given)
    sets = [with_given(one) for one in stored] if isinstance(stored, list) else with_given(stored)
    for page in running.run(name, sets, out, each=each, jobs=jobs, scheduler=scheduler):
        typer.echo(f"Wrote {page}")
    gc.freeze()  # so that Python does not search all the imported modules for garbage as it exits


@app.command()
@_reads
def convert(
    files: Files,
    out: Annotated[Path, _option("A .csv, .csv.gz, .parquet or .nc file.", "FILE")],
    **options: Any,
) -> None:
    """Read recordings in any known format, and write them as one tidy table or netCDF file."""
    study = _read(files, {"--out": out}, (".csv", ".csv.gz", ".parquet", ".nc"), options)
    wb.write(study, out)
    typer.echo(
        f"Wrote {out} (trials: {study.sizes['trial']:,}, samples: {study.sizes['sample']:,})"
    )


@app.command()
@_reads
def strokes(
    files: Files,
    out: Annotated[Path, _option("A .csv file, with a row for each stroke.", "FILE")],
    profile: Annotated[
        str,
        typer.Option(
            help="gaussian, lognormal, gamma, beta, dbl, gev or minimum_jerk.", metavar="P"
        ),
    ] = "lognormal",
    curve: Annotated[str, typer.Option(help="clothoid, arc or line.", metavar="C")] = "clothoid",
    method: Annotated[str, typer.Option(help="refined or paper.", metavar="M")] = "refined",
    strokes: Annotated[int | None, _option("A fixed number of strokes in each run.", "N")] = None,
    per_trial: Annotated[
        Path | None, _option("A second .csv file, with each trial's features.", "FILE")
    ] = None,
    bandwidth: Annotated[
        float | None, _option("First bring all trials to one rate and this bandwidth.", "HZ")
    ] = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    **options: Any,
) -> None:
    """Decompose movements into strokes, and write the tables of strokes and of trials."""
    from workbench._support.files import write_csv
    from workbench.reports.settings import executor

    outputs = {"--out": out, "--per-trial": per_trial}
    study = _read(files, outputs, (".csv", ".csv.gz"), options)
    if bandwidth is not None:
        study = wb.harmonise(study, bandwidth)
    number = "auto" if strokes is None else strokes
    with executor(jobs, scheduler) as workers:  # threads, a Dask client, or None for the default
        result = wb.decompose(study, profile, curve, method, strokes=number, executor=workers)
    write_csv(result.table, out)
    typer.echo(f"Wrote {out} (trials: {study.sizes['trial']:,}, strokes: {len(result.table):,})")
    for caution in result.cautions:
        typer.echo(f"Warning: {caution}", err=True)
    if per_trial:
        # `trial_features` would warn of the cautions that were just printed.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            write_csv(wb.trial_features(result), per_trial)
        typer.echo(f"Wrote {per_trial}")


@app.command()
def init(
    folder: Annotated[Path, typer.Argument(help="The folder to work in.", metavar="DIR")],
) -> None:
    """Copy the notebooks and the example data into a folder. Files already there are kept."""
    from workbench.reports.bundle import copy_to

    copied, kept = copy_to(folder)
    also = f", and left the {len(kept)} that were already there as they are" if kept else ""
    typer.echo(f"Copied {count(len(copied), 'file')} to {folder}{also}.")
    typer.echo("Run `jupyter lab` in that folder, and open one of its notebooks.")


def main() -> None:
    """Run a command. A user's mistake ends it with the cause, and a signal after clearing up."""
    # Windows has no SIGHUP. A signal that is already ignored, as under nohup, stays ignored.
    for number in (signal.SIGINT, signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)):
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, _interrupt)
    for stream in (sys.stdout, sys.stderr):  # a file's name may not be in the console's alphabet
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    warnings.formatwarning = lambda message, *_: f"Warning: {message}\n"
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
    """End the command by an exception, so that its scratch files and kernels are cleared up."""
    for each in (signal.SIGINT, signal.SIGTERM):  # a second one must not cut the clearing up short
        signal.signal(each, signal.SIG_IGN)
    typer.echo("\nInterrupted.", err=True)
    raise SystemExit(128 + number)  # the status by which shells report a signal


def _read(
    files: list[str], outputs: dict[str, Any], suffixes: tuple[str, ...], options: dict[str, Any]
) -> Any:
    """The study in these files, read with the `options` of `READING` that were given.

    First it checks the `outputs`, which are paths by the names of their options. Each must end in
    one of the `suffixes`, and be neither an input nor another output.
    """
    from workbench.io import list_files
    from workbench.reports.parameters import parse_value

    options = {name: value for name, value in options.items() if value is not None}
    tables = [value for value in options.values() if isinstance(value, Path)]  # also inputs
    outputs = {option: path for option, path in outputs.items() if path}
    if len({path.resolve() for path in outputs.values()}) < len(outputs):
        raise ValueError(f"{' and '.join(outputs)} must name different files.")
    for option, out in outputs.items():
        if not out.name.lower().endswith(suffixes):
            endings = " or ".join(suffixes)
            raise ValueError(f"{option} must name a file that ends in {endings}, not {out}.")
        if out.exists() and any(map(out.samefile, [*list_files(files), *tables])):
            raise ValueError(f"{out} is one of the inputs. Choose another {option}.")
    if "columns" in options:  # typed as YAML text, which `parse_value` turns into a dict or list
        options["columns"] = columns = parse_value("--columns", options["columns"])
        if not isinstance(columns, dict | list):
            raise ValueError("--columns must be a mapping, such as '{time: t, x: px, y: py}'.")
    return wb.read(files, **options)
