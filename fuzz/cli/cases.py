"""`tvm-fuzz case`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from fuzz.campaign.folder import RunFolder
from fuzz.campaign.redraw import case_of
from fuzz.output import say
from triage import files


def case(
    run: Annotated[Path, Argument(metavar="RUN", help="The run's folder.")],
    number: Annotated[int, Argument(metavar="N", min=0, help="As the journal has it.")],
) -> int:
    say(files.to_json(case_of(RunFolder(run), number)).rstrip())
    return 0
