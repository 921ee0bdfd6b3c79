"""What `check` says of a random sample of TVM's own files of CUDA tests.

python -m benchmarks.tvm_tests CHECKOUT [--files N] [--seed S] [--seconds T]
"""

import argparse
import json
import random
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

# A file names CUDA, builds something, and asks for a device.
_SIGNS = (
    r'has_cuda|requires_cuda|"cuda"',
    r"tvm\.compile|\.build\(",
    r'tvm\.cuda\(|"cuda", *0|tvm\.device\(',
)


def lines_of(path, seconds):
    """Those that come within the time."""
    command = ["timeout", "--signal=INT", str(seconds), Path(sys.executable).with_name("tvm-fuzz")]
    command += ["check", path, "--json", "--jobs", "1"]
    command += ["--arch", "sm_100a"] * ("tirx" in path.parts)
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    return [*map(json.loads, done.stdout.splitlines())], done.returncode == 124


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--files", type=int, default=15)
    parser.add_argument("--seed", type=int, default=24)
    parser.add_argument("--seconds", type=int, default=75)
    options = parser.parse_args()
    paths = sorted((options.checkout / "tests/python").rglob("test_*.py"), key=str)
    paths = [each for each in paths if all(re.search(sign, each.read_text()) for sign in _SIGNS)]
    for path in random.Random(options.seed).sample(paths, options.files):
        lines, is_cut = lines_of(path, options.seconds)
        print(path.name, dict(Counter(line["verdict"] for line in lines)), "(cut short)" * is_cut)
        others = (line for line in lines if line["verdict"] != "pass")
        said = Counter(
            (each["verdict"], (each.get("title") or each.get("message", ""))[-200:], each.get("id"))
            for each in others
        )
        for reason, count in said.most_common():
            print(f"    {count}", *filter(None, reason), flush=True)


if __name__ == "__main__":
    main()
