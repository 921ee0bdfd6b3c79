"""The kinds of program. Each is one module or folder here, and one row below."""

from generators.case import KINDS
from generators.programs.graph import Graph
from generators.programs.graph.gradient import Gradient
from generators.programs.indices import IndexQuestions
from generators.programs.kernel.mixed import Mixed
from generators.programs.kernel.scheduled import Scheduled
from generators.programs.kernel.staging import Staging
from generators.programs.module import RelaxModule, TirModule
from generators.programs.module.drawn import DrawnKernel, DrawnRelax
from generators.programs.onnx import OnnxModel
from generators.programs.pytorch import TorchModule
from generators.programs.pytorch.graph import AtenGraph
from generators.programs.recipes import FromRecipe
from generators.programs.script import Script, WholeScript

KINDS["graph"] = Graph
KINDS["staging"] = Staging
KINDS["mixed"] = Mixed
KINDS["scheduled"] = Scheduled
KINDS["onnx"] = OnnxModel
KINDS["script"] = Script
KINDS["whole-script"] = WholeScript
KINDS["relax-module"] = RelaxModule
KINDS["tir-module"] = TirModule
KINDS["drawn-relax"] = DrawnRelax
KINDS["drawn-kernel"] = DrawnKernel
KINDS["gradient"] = Gradient
KINDS["torch"] = TorchModule
KINDS["aten"] = AtenGraph
KINDS["recipe"] = FromRecipe
KINDS["indices"] = IndexQuestions
