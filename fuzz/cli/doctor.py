"""`tvm-fuzz doctor`."""

from collections import defaultdict

from fuzz.cli.options import Json
from fuzz.cli.sandboxes import SetupOptions, local_pool, with_setup_options
from fuzz.output import emit, say
from fuzz.sandbox import selftest
from fuzz.sandbox.client import Sandbox


@with_setup_options
def doctor(options: SetupOptions, as_json: Json = False) -> int:
    setup = options.resolve()
    with local_pool(setup, 1) as pool:
        environment = pool.submit(Sandbox.environment, setup).result()
        probes = pool.submit(selftest.probes, setup).result()
    if as_json:
        emit(environment.model_dump() | {"seen": {probe.wanted: probe.is_seen for probe in probes}})
    else:
        rows = {
            "TVM": environment.tvm,
            "NVRTC": environment.nvrtc,
            "device": environment.device,
            "fixes": str(len(environment.fixes) or "none"),
        } | {
            probe.wanted: "seen" if probe.is_seen else f"NOT SEEN: {probe.outcome}"
            for probe in probes
        }
        say("\n".join(f"{name:<14}{value}" for name, value in rows.items()))
        by_reason = defaultdict(list)
        for name, why in environment.stood_down.items():
            by_reason[why].append(name)
        for why, names in by_reason.items():
            say(f"\nEach of these fixes stands down, since {why}: {', '.join(names)}.")
    selftest.require_seen(probes)
    return 0
