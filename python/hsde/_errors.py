"""The program's failures as exceptions, and its notices as warnings."""


class Error(Exception):
    """Its text is the program's, and names the cause and the remedy."""

    exit_code: int


class InputError(Error, ValueError):
    """The data, a setting or an argument is wrong."""

    exit_code = 2


class NumericalError(Error, ArithmeticError):
    """A fit or a filter diverged."""

    exit_code = 3


class FileError(Error, OSError):
    """A file could not be read or written."""

    exit_code = 4


class Notice(UserWarning):
    """Something that you should know, such as a column that was left out."""


def error_of(exit_code: int, text: bytes) -> Error:
    kinds = {kind.exit_code: kind for kind in (InputError, NumericalError, FileError)}
    return kinds[exit_code](text.decode(errors="replace"))
