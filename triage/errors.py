"""The errors that reach the user as one line."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class BadInput(Exception):
    """The user's file or option is at fault: exit status 2."""


class BrokenEnvironment(Exception):
    """The harness or its surroundings cannot do the job: exit status 3."""


def first_problem(error: "ValidationError") -> str:
    problem = error.errors()[0]
    where = ".".join(map(str, problem["loc"]))
    return f"{where}: {problem['msg']}" if where else problem["msg"]


def last_line(log: str) -> str:
    """Where a traceback or a dying process says what went wrong."""
    return "".join(log.strip().splitlines()[-1:])
