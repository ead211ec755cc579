"""Run the benchmarks and print their tables as Markdown."""

import pkgutil
import sys
import tempfile
import traceback
from importlib import import_module
from pathlib import Path
from time import perf_counter

import click

from benchmarks.harness import Bench
from benchmarks.harness.inputs import Inputs
from benchmarks.harness.report import describe_machine

CASE_DIRECTORY = Path(__file__).resolve().parent
CASES = [
    module.name
    for module in pkgutil.iter_modules([CASE_DIRECTORY])
    if not module.ispkg and module.name[0] != "_"
]
REAL_DATA = CASE_DIRECTORY.parents[1] / "shared" / "data"
DIRECTORY = click.Path(file_okay=False, resolve_path=True, path_type=Path)


@click.command()
@click.argument("cases", nargs=-1, type=click.Choice(CASES))
@click.option("--skip", multiple=True, type=click.Choice(CASES), help="Leave out a case.")
@click.option("--quick", is_flag=True, help="Use tiny inputs, only to show that the cases run.")
@click.option(
    "--inputs", type=DIRECTORY, help="Keep the generated inputs (about 4 GB) here, for the next run."
)
@click.option(
    "--data", type=DIRECTORY, default=REAL_DATA, help="The directory of real images, if there is one."
)
@click.option("--pybdsf", type=click.Path(exists=True, path_type=Path), help="A Python that has PyBDSF.")
def main(
    cases: tuple[str, ...],
    skip: tuple[str, ...],
    quick: bool,
    inputs: Path | None,
    data: Path,
    pybdsf: Path | None,
) -> None:
    """Time skysift beside its peers, after checking that their results agree. Runs every case by default."""
    print(
        describe_machine() + (" This is a quick run: its figures mean nothing." if quick else ""), end="\n\n"
    )
    failed = []
    with tempfile.TemporaryDirectory() as temporary:
        generated = Inputs(inputs or Path(temporary))
        generated.directory.mkdir(parents=True, exist_ok=True)
        for case in [case for case in cases or CASES if case not in skip]:
            with tempfile.TemporaryDirectory(dir=temporary) as scratch:
                # Resolving the interpreter's link would lead out of its virtual environment.
                bench = Bench(
                    quick,
                    generated,
                    Path(scratch),
                    data if data.is_dir() else None,
                    pybdsf and pybdsf.absolute(),
                )
                if not run_case(case, bench):
                    failed.append(case)
    if failed:
        raise click.ClickException(f"failed: {', '.join(failed)}")


def run_case(case: str, bench: Bench) -> bool:
    """Print a case's tables. A failure does not stop the other cases."""
    start = perf_counter()
    try:
        for table in import_module(f"benchmarks.{case}").run_benchmark(bench):
            print(table.to_markdown(), flush=True)
    except Exception:
        traceback.print_exc()
        return False
    print(f"[{case} took {perf_counter() - start:.0f} s]", file=sys.stderr)
    return True


if __name__ == "__main__":
    main()
