"""Compiles with the quick route's headers, since the real ones cost each process a second or more.

A source that names libcu++'s version gets the real ones. test_quick_route.py compares the two.
"""

import wrapt

REAL_HEADERS = "CCCL_VERSION"


@wrapt.when_imported("fuzz.devices.nvrtc")
def lighten(module):
    def light_first(compile_afresh, _, arguments, __):
        text, *options = arguments
        if REAL_HEADERS not in text and module._LIGHT[0] not in options:
            output = compile_afresh(text, *module._LIGHT, *options)
            if output.failure is None:
                return output
        return compile_afresh(*arguments)

    wrapt.wrap_function_wrapper(module, "Nvrtc._compile_afresh", light_first)
