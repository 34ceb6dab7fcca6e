"""What `hsde report` runs: python -m drawing RESULTS NUMBERS OUT.

Without arguments it only checks that the modules are there. The exit codes are hsde's.
"""

import os
import sys
from importlib.util import find_spec
from pathlib import Path

BAD_USAGE, IO_FAILURE = 2, 4


def main(arguments: list[str]) -> int:
    needed = ("matplotlib", "jinja2", "h5py", "tomllib")
    if missing := [name for name in needed if find_spec(name) is None]:
        print(
            f"The report needs {', '.join(missing)}, which {sys.executable} lacks. Install "
            "python3-matplotlib, python3-jinja2 and python3-h5py, or set HSDE_PYTHON to a "
            "Python 3.11 or later that has those modules."
        )
        return BAD_USAGE
    if not arguments:
        return 0

    # Debian's h5py would take these for a sign that it is a rank, and start MPI.
    for name in ("OMPI_COMM_WORLD_SIZE", "MPI_LOCALNRANKS"):
        os.environ.pop(name, None)
    from .page import write_report

    results, numbers, out = map(Path, arguments)
    try:
        warnings, _ = write_report(results, numbers, out)
    except OSError as error:
        print(error)
        return IO_FAILURE
    lines = [f"Warning: {warning.headline} {warning.advice}" for warning in warnings]
    sys.stdout.buffer.write("\n".join(lines or ["The report has no warnings."]).encode())
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
