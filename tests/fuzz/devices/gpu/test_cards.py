"""Choosing a device, against a driver that is loaded and asked as a real one is."""

import pytest

from fuzz.devices import choose_device, require_arch
from fuzz.devices.gpu import GpuDevice, cards
from fuzz.devices.sim import SimDevice
from triage.errors import BadInput, BrokenEnvironment


@pytest.fixture
def machine(pretend, monkeypatch):
    def set_up(*, cupy=True, **variables):
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        for name, value in (pretend | variables).items():
            monkeypatch.setenv(name, str(value))
        monkeypatch.setattr(cards.importlib.util, "find_spec", lambda name: cupy or None)
        cards.survey.cache_clear()

    yield set_up
    cards.survey.cache_clear()


def test_with_no_card_auto_is_the_simulator(machine):
    machine(PRETEND_CARDS=0, CUDA_VISIBLE_DEVICES="")
    assert choose_device("auto") == "sim"
    with pytest.raises(BrokenEnvironment, match=r'sees no GPU .CUDA_VISIBLE_DEVICES is ""'):
        choose_device("gpu")


@pytest.mark.parametrize(
    ("facts", "said"),
    [
        ({"PRETEND_CUDA": 12040}, r"supports CUDA 12\.4.*driver 580"),
        ({"PRETEND_ARCH": 70, "PRETEND_CUDA": 12040}, r"\(sm_70\) is older than sm_75"),
        ({"PRETEND_MODE": 3}, "nvidia-smi -c DEFAULT"),
        ({"PRETEND_INIT": 803}, "driver does not work: cuInit"),
        ({"cupy": False}, r"needs cupy.*\[gpu\]"),
    ],
)
def test_an_unusable_card_is_never_passed_over(machine, facts, said):
    machine(**facts)
    for choice in ("auto", "gpu"):
        with pytest.raises(BrokenEnvironment, match=f"{said}.*--device sim"):
            choose_device(choice)
    assert choose_device("sim") == "sim"


@pytest.mark.parametrize(
    ("visible", "bound"),
    [(None, ["0", "1"]), ("3, GPU-8932f937", ["3", "GPU-8932f937"]), ("2,0,-1,1", ["2", "0"])],
)
def test_each_visible_card_gets_sandboxes(machine, visible, bound):
    machine(
        PRETEND_CARDS=2,
        PRETEND_FREE_0=2,
        PRETEND_FREE_1=2,
        **({"CUDA_VISIBLE_DEVICES": visible} if visible else {}),
    )
    assert choose_device("auto") == "gpu"
    assert GpuDevice.sandbox_variables() == [{"CUDA_VISIBLE_DEVICES": name} for name in bound]
    assert SimDevice.sandbox_variables() == [{}]


@pytest.mark.parametrize(
    ("cores", "free_gib", "jobs"),
    [
        (16, [78], [16]),
        (64, [15], [10]),
        (1, [78, 78], [1, 1]),
        (12, [78, 78], [6, 6]),
        (16, [3, 78], [2, 14]),
        (16, [0, 6], [1, 4]),
    ],
)
def test_jobs_follow_the_cores_and_each_cards_free_memory(machine, cores, free_gib, jobs):
    free = {f"PRETEND_FREE_{n}": gib for n, gib in enumerate(free_gib)}
    machine(PRETEND_CARDS=len(free), **free)
    bound = [each["CUDA_VISIBLE_DEVICES"] for each in GpuDevice.sandbox_variables()]
    bound = bound[: GpuDevice.default_jobs(cores)]
    assert [bound.count(str(n)) for n in range(len(free))] == jobs


@pytest.mark.parametrize(
    ("arch", "card", "said"),
    [("sm_80", "sm_90", "the card is sm_90"), ("sm_70", "", "the simulator can be sm_75")],
)
def test_an_architecture_that_the_device_cannot_run_is_refused(arch, card, said):
    require_arch(card or "sm_75", card)
    with pytest.raises(BadInput, match=said):
        require_arch(arch, card)
