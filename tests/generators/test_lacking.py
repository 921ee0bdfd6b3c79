"""What TVM has and no family draws. A new release that adds to it fails here until it is listed."""

import json
import subprocess
import sys

import pytest

from tests.support import ROOT

pytestmark = pytest.mark.slow

LACKING = {
    "onnx": {"It is TVM's own, and no reference runs it": "AllClassNMS"},
    "relax": {
        "An importer emits it for what the `onnx` and `torch` families draw": """
            dynamic_strided_slice hamming_window image.affine_grid image.grid_sample median
            nn.dropout nn.nll_loss nonzero tensor_to_shape unique vision.roi_align vision.roi_pool
            vision.all_class_non_max_suppression""",
        "A pass or a library makes it of what a family draws": """
            builtin.alloc_tensor call_builtin_with_ctx call_pure_packed grad.avg_pool2d_backward
            grad.max_pool2d_backward grad.take_backward invoke_closure invoke_pure_closure
            make_closure memory.alloc_storage memory.alloc_tensor memory.kill_storage
            memory.kill_tensor multinomial_from_uniform null_value vm.alloc_storage
            vm.alloc_tensor vm.call_tir_dyn vm.kill_object wrap_param""",
        "It calls or prints outside the module": """
            call_dps_packed call_inplace_packed call_py_func print""",
        "It needs several devices": """
            ccl.allgather ccl.allreduce ccl.broadcast_from_worker0 ccl.scatter_from_worker0
            dist.annotate_sharding dist.call_tir_local_view dist.redistribute
            dist.redistribute_replica_to_shard""",
        "It steers differentiation": "call_tir_with_grad grad.end_checkpoint grad.start_checkpoint",
        "It reads a tensor's header, on the host": """
            inspect.tensor_byte_offset inspect.tensor_dtype_bits inspect.tensor_dtype_code
            inspect.tensor_dtype_lanes inspect.tensor_elem_offset inspect.tensor_ndim
            inspect.tensor_shape_i inspect.tensor_stride_i""",
        "TVM says that it cannot lower it": "nn.attention_var_len",
    },
    "options": {
        "It is a function of the user's": """
            ConvertLayout(layout_cb) LegalizeOps(customize_legalize_map)""",
        "It is for an external code generator": "FuseOpsByPattern(annotate_codegen)",
        "It only logs": "LegalizeOps(enable_warning)",
        "It changes how the module is called": """
            LiftTransformParams(shared_transform) ToMixedPrecision(fp16_input_names)""",
    },
}


def test_each_converter_operator_and_option_is_drawn_or_listed_with_its_reason():
    found = subprocess.check_output([sys.executable, "-m", "benchmarks.lacking"], cwd=ROOT)
    listed = {kind: sorted(" ".join(rows.values()).split()) for kind, rows in LACKING.items()}
    assert json.loads(found) == listed
