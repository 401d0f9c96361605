"""The command line: arguments, and the display of results and errors."""

import atexit
import gc
import sys
import warnings

from hipposim.cli.commands import app
from hipposim.errors import HipposimError

USER_ERROR = 2


def main() -> None:
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    warnings.filterwarnings("ignore", r"[\d,]+ of [\d,]+ runs failed")  # the report says so
    atexit.register(gc.freeze)  # or Python spends a second on tidying up
    try:
        app()
    except (HipposimError, OSError, MemoryError) as error:
        print(f"Error: {str(error) or 'out of memory'}", file=sys.stderr)
        sys.exit(USER_ERROR)
