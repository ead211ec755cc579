"""The ``skysift`` command: turns the subcommands' expected failures into one line and an exit code."""

import gc
import io
import os
import sys
from typing import Any

import click

from skysift import __version__
from skysift.cli.completeness import completeness_command
from skysift.cli.export import export_command
from skysift.cli.import_votes import import_command
from skysift.cli.info import info_command
from skysift.cli.match import match_command
from skysift.cli.messages import translate_parameters
from skysift.cli.review import review_command
from skysift.cli.search.demo import demo_command
from skysift.cli.search.scan import scan_command
from skysift.cli.search.score import score_command
from skysift.cli.study import study_command
from skysift.errors import SkysiftError
from skysift.execution.process_setup import reduce_gc_frequency

#: In the order of the help page. Their modules import the library lazily, so that the help needs only Click.
COMMANDS = (
    demo_command,
    scan_command,
    score_command,
    info_command,
    match_command,
    review_command,
    export_command,
    import_command,
    study_command,
    completeness_command,
)


class CommandGroup(click.Group):
    """Reports bad input in one line. Any other exception is a programming error, and keeps its traceback."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        def translate_message(message: str) -> str:
            command = self.commands.get(ctx.invoked_subcommand or "")
            return translate_parameters(" ".join(message.splitlines()), command)

        try:
            return super().invoke(ctx)
        except SkysiftError as error:
            raise click.ClickException(translate_message(str(error))) from None
        except click.UsageError as error:
            raise click.UsageError(translate_message(error.format_message()), error.ctx) from None
        except BrokenPipeError:
            raise  # Click exits without a message, as a reader such as `head` expects.
        except OSError as error:
            prefix = f"{error.filename}: " if error.filename else ""
            raise click.ClickException(f"{prefix}{error.strerror or error}") from None
        except MemoryError:
            raise click.ClickException("out of memory") from None
        except KeyboardInterrupt:
            click.echo("Interrupted.", err=True)
            ctx.exit(130)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Run as the process's entry point, which may therefore change process-wide settings."""
        # skysift's own threads use every core, so OpenBLAS's would only contend with them.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        # A cluster's failure is reported in one line, so Dask need not log its traceback as well.
        os.environ.setdefault("DASK_LOGGING", "{'distributed': 'critical', 'distributed.client': 'critical'}")
        # After SIGKILL, loky's resource tracker removes the workers' semaphores, which needs no warning.
        os.environ.setdefault("PYTHONWARNINGS", "ignore:resource_tracker")
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        reduce_gc_frequency()
        try:
            return super().__call__(*args, **kwargs)
        finally:
            gc.freeze()  # The collection at exit takes a large fraction of a short run, and frees nothing.


@click.group(
    cls=CommandGroup,
    commands=COMMANDS,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(__version__, prog_name="skysift")
def main() -> None:
    """Rank the sources in radio images by complexity.

    Start with `skysift demo`, then `skysift scan MOSAIC -o RUN` on your own data.
    """
