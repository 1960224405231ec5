"""The `streameval` command."""

import sys

_EXTRA = ("duckdb", "pyarrow", "rich", "typer")


def main() -> None:
    try:
        from streameval.cli.commands import run
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] not in _EXTRA:
            raise
        print(
            f"streameval: the command line needs {error.name}. Install the extra streameval[cli]; "
            'in a checkout, that is: pip install ".[cli]"',
            file=sys.stderr,
        )
        sys.exit(2)
    sys.exit(run(sys.argv[1:]))
