"""Repairs for the TVM bugs that would stop whole families of cases at the door.

Each module here is one fix, and stands alone: `is_needed()` provokes the bug, `apply()` patches it.
"""

import importlib
import pkgutil


def apply_fixes() -> list[str]:
    """Applies the fixes that the loaded TVM needs, and returns their names."""
    names = sorted(module.name for module in pkgutil.iter_modules(__path__))
    fixes = {name: importlib.import_module(f"{__name__}.{name}") for name in names}
    # Probe before patching anything, so that one fix cannot answer another's probe.
    needed = [name for name, fix in fixes.items() if fix.is_needed()]
    for name in needed:
        fixes[name].apply()
    return needed
