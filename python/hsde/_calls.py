"""What surrounds a call of the library: MPI, notices, the progress bar and Ctrl-C."""

import atexit
import os
import signal
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Protocol

from tqdm.auto import tqdm

from . import _core
from ._errors import InputError, Notice
from ._frames import PathLike


class Communicator(Protocol):
    """What is needed of an `mpi4py.MPI.Comm`."""

    def py2f(self) -> int: ...
    def Get_size(self) -> int: ...


# MPI and HDF5 take one thread at a time.
ONE_AT_A_TIME = threading.RLock()


def environment() -> dict[bytes, bytes]:
    return {name: value for name, _, value in (e.partition(b"=") for e in _core.environment())}


@cache
def start_runtime() -> None:
    """MPI leaves variables behind by which a later `mpirun` or `hsde` would join this process."""
    before = environment()
    if b"OMPI_MCA_ess_singleton_isolated" not in before:
        os.putenv("OMPI_MCA_ess_singleton_isolated", "1")  # alone, Open MPI needs no daemon
    atexit.register([_core.Runtime()].clear)
    for name in environment().keys() - before.keys():
        os.unsetenv(name)


class Call:
    """`comm` is the handle that the library takes."""

    def __init__(self, comm: Communicator | None, cleanup: ExitStack) -> None:
        if comm is not None and not _core.mpi_has_started():
            raise InputError("mpi4py and hsde use different MPI libraries. Build both with one.")
        start_runtime()
        self.comm = _core.lone_rank() if comm is None else comm.py2f()
        self.notices: list[str] = []
        self.plan = ""
        self.interrupted = False
        self._cleanup = cleanup
        self._bar: tqdm | None = None
        self._stage = ""

    def output(self, folder: PathLike | None) -> _core.Output:
        return _core.Output(folder, self.notices.append)

    def run(
        self,
        out: PathLike | None = None,
        force: bool = False,
        resume: bool = False,
        max_time: float | None = None,
        progress: bool = False,
    ) -> _core.RunOptions:
        """From now on, the first Ctrl-C only asks for a stop."""
        if force and resume:
            raise InputError("force starts again, and resume goes on. Give one of them.")
        if max_time is not None and not max_time > 0:
            raise InputError(f"max_time is {max_time}. Give a positive number of seconds.")
        if threading.current_thread() is threading.main_thread():
            usual = signal.signal(signal.SIGINT, self._interrupt)
            self._cleanup.callback(signal.signal, signal.SIGINT, usual or signal.SIG_DFL)
        return _core.RunOptions(
            out,
            force,
            resume,
            max_time,
            self._keep_plan,
            self.notices.append,
            self._show if progress else None,
            lambda: self.interrupted,
        )

    def _interrupt(self, *_: object) -> None:
        self.interrupted = True
        signal.signal(signal.SIGINT, signal.default_int_handler)

    def _keep_plan(self, text: str) -> None:
        self.plan = text

    def _show(self, now: _core.Progress) -> None:
        if self._bar is None:
            self._bar = self._cleanup.enter_context(tqdm(unit="step", leave=False, miniters=1))
        if now.stage != self._stage or now.step < self._bar.n:
            self._stage = now.stage
            self._bar.set_description(now.stage, refresh=False)
            self._bar.reset(now.steps)
        self._bar.total = now.steps
        self._bar.set_postfix_str(f"loss {now.loss:.6g}", refresh=False)
        self._bar.update(now.step - self._bar.n)


@contextmanager
def calling(comm: Communicator | None) -> Iterator[Call]:
    """Notices wait for the end, since a warning may be raised, and on one rank alone."""
    with ONE_AT_A_TIME, ExitStack() as cleanup:
        call = Call(comm, cleanup)
        try:
            yield call
        finally:
            cleanup.close()
            for text in call.notices:
                warnings.warn(text, Notice, stacklevel=4)
    if call.interrupted:
        raise KeyboardInterrupt("The fit has stopped. With out=, it goes on by resume=True.")
