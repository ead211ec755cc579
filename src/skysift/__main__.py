"""``python -m skysift``, which is the ``skysift`` command without its installed script."""

from skysift.cli.main import main

if __name__ == "__main__":
    main(prog_name="skysift")
