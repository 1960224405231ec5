"""The `streameval` command."""

import sys

from streameval.extras import needs


def main() -> None:
    try:
        with needs("cli"):
            from streameval.cli.commands import run
    except ModuleNotFoundError as error:
        print(f"streameval: {error}", file=sys.stderr)
        sys.exit(2)
    sys.exit(run(sys.argv[1:]))
