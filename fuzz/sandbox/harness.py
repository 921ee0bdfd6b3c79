"""What a sandbox's worker can be asked to do."""

import contextlib
import re
import subprocess
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path

import tvm

from fuzz import fixes
from fuzz.devices import toolkit
from fuzz.devices.device import CudaDevice
from fuzz.devices.nvrtc import Nvrtc
from fuzz.sandbox.trial import Trial, execute
from fuzz.tvm.tracing import RuleWatcher
from fuzz.tvm.tvmscript import case_from_script
from generators.case import Case
from generators.families import draw_case
from oracles.outcome import Environment, Outcome, Setup, Stage
from triage.classify.tracebacks import PATCH_PREFIX, Raised
from triage.errors import BadInput, BrokenEnvironment


class Bench:
    def __init__(self, device: CudaDevice, workdir: Path) -> None:
        self.device = device
        self.nvrtc = Nvrtc(workdir, for_simulator=device.runs_ptx)
        self.nvrtc.install()
        self.on_stage: Callable[[Stage], None] = lambda stage: None
        self.rules = RuleWatcher(on_change=lambda: self.on_stage("compile"))
        # The worker may be in no state for another case.
        self.is_spent = False
        self.fixes: Sequence[str] = ()
        self.path = Path(tvm.__file__).resolve().parent
        checkout = _checkout_commit(self.path)
        built = getattr(getattr(tvm, "_version", None), "commit_id", None) or ""
        self.commit = checkout or built.removeprefix("g")
        is_release = not checkout and re.fullmatch(r"[\d.]+(post\d+)?", tvm.__version__)
        self.label = tvm.__version__ + ("" if is_release else f"@{self.commit}")

    def warm_up(self) -> None:
        """Does before the fork what each worker would otherwise do again."""
        # If the probes do not fit this TVM, `prepare` says so to whoever asks for the fixes.
        with contextlib.suppress(Exception):
            fixes.needed()

    def prepare(self, setup: Setup) -> None:
        try:
            self.fixes = fixes.apply_fixes(setup.without_fixes) if setup.fixes else ()
        except Exception as error:
            raise BrokenEnvironment(
                f"our fixes do not fit TVM {self.label} ({error!r}). Use --stock."
            ) from None
        for patch in setup.patches:
            try:
                execute(patch.source, f"{PATCH_PREFIX} {patch.name}>", {"__name__": "patch"})
            except (Exception, SystemExit) as error:
                raise BadInput(f"the patch {patch.name} failed: {error!r}") from None
        # Last, so that it sees each rule as the fixes and patches have left it.
        self.rules.install()

    def environment(self) -> Environment:
        return Environment(
            version=tvm.__version__,
            commit=self.commit or "commit unknown",
            path=str(self.path),
            label=self.label,
            nvrtc=toolkit.nvrtc_version(),
            device=self.device.name,
            card_arch=self.device.card_arch,
            fixes=tuple(self.fixes),
        )

    def draw(self, *arguments: object) -> tuple[str, Case] | str:
        """A family and a case, or the traceback of a strategy that failed."""
        try:
            return draw_case(*arguments)  # type: ignore[arg-type]
        except Exception:
            return traceback.format_exc()

    def judge(self, case: Case, setup: Setup) -> Outcome:
        try:
            outcome = Trial(self, case, setup).outcome()
        except MemoryError:
            outcome = Outcome(verdict="inconclusive", message="out of memory")
        except Exception as error:
            raised = Raised.of(error)
            outcome = Outcome(verdict="harness-error", message=repr(error), traceback=raised.text())
        # A worker that lacks a fix is for one experiment.
        self.is_spent |= bool(setup.without_fixes)
        self.is_spent |= outcome.verdict == "harness-error" or self.device.is_spent
        return outcome.but(tvm=self.label, fixes=tuple(self.fixes), card_arch=self.device.card_arch)

    def read_script(self, name: str, text: str) -> Case:
        # The file's code has run here, and may have changed anything.
        self.is_spent = True
        return case_from_script(name, text)


def _checkout_commit(package: Path) -> str:
    """A checkout's version file, if it has one, may be older than its commit."""
    if package.parent.name != "python" or not (package.parents[1] / ".git").exists():
        return ""
    command = ["git", "-C", str(package), "describe", "--always", "--dirty", "--exclude=*"]
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip()
