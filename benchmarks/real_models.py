"""What released TVM gets wrong in real models, and whether each is right with its remedy.

uv run --group models python -m benchmarks.real_models FOLDER [NAME...]
"""

import argparse
import contextlib
import json
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil

_RANDOM = np.random.default_rng(0)
TOKENS = {"input_ids": _RANDOM.integers(1000, 20000, (1, 16))}
TEXT = TOKENS | {"attention_mask": np.array([[1] * 13 + [0] * 3])}
IMAGE = {"pixel_values": _RANDOM.normal(size=(1, 3, 224, 224))}
SPECTRUM = {"input_features": _RANDOM.normal(size=(1, 80, 3000))}
SOUND = {"input_values": _RANDOM.normal(size=(1, 16000))}


class Model(NamedTuple):
    repository: str
    # The class of `transformers` that loads it, or the file that its publisher has exported.
    source: str
    route: str
    dtype: str
    inputs: dict[str, np.ndarray] | None = None
    # The attribute of the model to export, in place of the whole.
    part: str = ""


MODELS = {
    "minilm": Model("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx", "onnx", "float32"),
    "distilbert": Model(
        "distilbert/distilbert-base-uncased-finetuned-sst-2-english",
        "AutoModelForSequenceClassification",
        "pt2",
        "float16",
        TEXT,
    ),
    "distilgpt2": Model("distilbert/distilgpt2", "AutoModelForCausalLM", "pt2", "float32", TEXT),
    "resnet": Model(
        "microsoft/resnet-50", "AutoModelForImageClassification", "onnx", "float16", IMAGE
    ),
    "dinov2": Model("facebook/dinov2-small", "AutoModel", "pt2", "float32", IMAGE),
    "vit": Model(
        "google/vit-base-patch16-224", "AutoModelForImageClassification", "onnx", "float16", IMAGE
    ),
    "whisper": Model("openai/whisper-tiny", "AutoModel", "onnx", "float32", SPECTRUM, "encoder"),
    "wav2vec2": Model("facebook/wav2vec2-base-960h", "AutoModelForCTC", "pt2", "float32", SOUND),
}


def export(model, path):
    import huggingface_hub
    import torch
    import transformers

    if model.inputs is None:
        shutil.copy(huggingface_hub.hf_hub_download(model.repository, model.source), path)
        return
    loaded = getattr(transformers, model.source).from_pretrained(model.repository)
    loaded.config.use_cache = False

    class FirstOutput(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.model = getattr(loaded, model.part) if model.part else loaded

        def forward(self, *tensors):
            return self.model(**dict(zip(model.inputs, tensors, strict=True)))[0]

    module = FirstOutput().eval().to(getattr(torch, model.dtype))
    feed = {k: a.astype(model.dtype) if a.dtype == float else a for k, a in model.inputs.items()}
    examples = tuple(map(torch.from_numpy, feed.values()))
    with torch.no_grad():
        if model.route == "pt2":
            torch.export.save(torch.export.export(module, examples), path)
        else:
            options = {"input_names": [*feed], "opset_version": 17, "dynamo": False}
            torch.onnx.export(module, examples, path, **options)
            np.savez(path.with_suffix(".npz"), **feed)


def cpu_s(pid):
    """Of a process and all that it has started."""
    total, process = 0, psutil.Process(pid)
    for each in (process, *process.children(recursive=True)):
        with contextlib.suppress(psutil.NoSuchProcess):
            total += sum(each.cpu_times()[:4])
    return total


def check(path):
    """Each verdict, with the time spent until it came."""
    command = [Path(sys.executable).with_name("tvm-fuzz"), "check", path.name, "--json"]
    command += ["--remedy", f"{path.stem}_remedy.py"]
    start = time.monotonic()
    with subprocess.Popen(command, cwd=path.parent, stdout=subprocess.PIPE) as process:
        for line in map(json.loads, process.stdout):
            said = [line.get(key) for key in ("remedy", "verdict", "title", "node", "id", "fixes")]
            said += [line.get("message", "")[:300]] * ("title" not in line)
            spent = f"{time.monotonic() - start:.0f} s, {cpu_s(process.pid):.0f} s of CPU"
            print(path.name, spent, *filter(None, said), sep=" | ", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", default=[*MODELS])
    options = parser.parse_args()
    options.folder.mkdir(exist_ok=True)
    for name in options.names:
        path = options.folder / f"{name}.{MODELS[name].route}"
        if not path.exists():
            export(MODELS[name], path)
        check(path)


if __name__ == "__main__":
    main()
