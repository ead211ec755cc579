"""Running skysift's commands as a user does, shared by their tests."""

from click.testing import CliRunner

from skysift.cli.main import main


def run_command(*arguments, exit_code=0):
    """Run a command in this process, and return all that it printed."""
    result = CliRunner().invoke(main, [str(argument) for argument in arguments], catch_exceptions=False)
    assert result.exit_code == exit_code, result.output
    return result.output


def read_files(directory):
    """Every file under a directory, by relative name."""
    return {
        str(path.relative_to(directory)): path.read_bytes() for path in directory.rglob("*") if path.is_file()
    }
