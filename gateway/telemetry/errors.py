"""Failures at run time, in words that can be shown or logged."""

import os


class ServiceError(Exception):
    """A failure at run time, such as a port in use. The message is one line."""


def cause_of(error: OSError) -> str:
    """The error in plain words, without its number or a repeated address."""
    from ..system import describe_error  # Only a failure needs it.

    known = error.errno and error.errno > 0 and type(error).__module__ == "builtins"
    text = describe_error(error.errno or 0) if known else error.strerror or str(error)
    return text[:1].lower() + text[1:] if text[1:2].islower() else text


def origin_of(error: BaseException) -> str:
    """The kind of an unexpected exception and where it was raised. Its message may quote a payload."""
    from traceback import walk_tb

    frames = walk_tb(error.__traceback__)
    places = [f"{os.path.basename(frame.f_code.co_filename)}:{line}" for frame, line in frames]
    return f"{type(error).__name__} at {', '.join(places[:-4:-1])}"
