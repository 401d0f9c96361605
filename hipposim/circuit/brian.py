"""Brian2, imported without its effects on the rest of the program."""

import logging
import signal
import sys

from hipposim.errors import HipposimError

# Brian2 would ask for a bug report on any error, and let a run cut short by Ctrl+C look finished.
# Setting its handler also fails outside the main thread, where Dask's workers import it.
_excepthook, _set_handler = sys.excepthook, signal.signal
signal.signal = lambda number, _: signal.getsignal(number)  # type: ignore[assignment]
try:
    import brian2
finally:
    sys.excepthook, signal.signal = _excepthook, _set_handler
logging.captureWarnings(False)
if str(getattr(_excepthook, "__module__", "")).startswith("brian2"):  # the user imported it first
    sys.excepthook = lambda kind, *rest: (
        sys.__excepthook__ if issubclass(kind, HipposimError) else _excepthook
    )(kind, *rest)

__all__ = ["brian2"]
