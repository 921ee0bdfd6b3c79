"""Who wrote the IR that TVM works on, which decides whether a refusal of it is a bug."""

import re
from typing import NamedTuple

from generators.case import Case

BINDS_THREADS = re.compile(r"threadIdx|blockIdx|device_entry")
_SCHEDULERS = re.compile(r"ApplyDefaultSchedule|DefaultGPUSchedule|MetaSchedule")


class Authorship(NamedTuple):
    # A user's program may break TVM's rules. One that we draw, and a valid model, keep them.
    is_users: bool = False
    # The kernels came with the program. Otherwise TVM has made or scheduled them.
    has_own_kernels: bool = False

    @classmethod
    def of(cls, case: Case) -> "Authorship":
        program, handling = case.program, case.program.handling
        text = " ".join([program.original_text(), *handling.passes])
        is_kernel = program.calling in ("kernel", "in-place")
        is_users = program.is_code and not (program.may_be_invalid or handling.importer)
        written = cls.of_text(text, is_kernel)
        return cls(is_users, written.has_own_kernels and not handling.importer)

    @classmethod
    def of_text(cls, text: str, is_kernel: bool) -> "Authorship":
        """Of a user's module or script, with the passes that are applied to it."""
        has_kernels = is_kernel or bool(BINDS_THREADS.search(text))
        return cls(True, has_kernels and not _SCHEDULERS.search(text))


# Of a valid graph of operators, whose kernels TVM makes.
TVMS = Authorship()
