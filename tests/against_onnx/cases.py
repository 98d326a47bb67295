"""Each case is a model of one node, with inputs and the outputs that it must give."""

import importlib
import pkgutil
import warnings

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.backend.test.case import node as package

import tepal
from tepal.frontend.onnx.operators import STANDARD
from tepal.frontend.python.types import named_by

# From which position on an operator's inputs decide shapes, so that they must be constants.
CONSTANT_FROM = {
    **dict.fromkeys(("ConstantOfShape", "Range"), 0),
    **dict.fromkeys(("Reshape", "Squeeze", "Unsqueeze", "Expand", "Tile", "Split", "Slice", "Pad"), 1),
    **dict.fromkeys(("Trilu", "CumSum", "Dropout", "Resize", *(x for x in STANDARD if "Reduce" in x)), 1),
}
LIMITS = "tepal has it only"


def collect(modules=None):
    """The cases that these modules of the package make, or all of them, for the operators that tepal has."""
    known = {name.lower() for name in STANDARD}
    every = [each.name for each in pkgutil.iter_modules(package.__path__)]
    with warnings.catch_warnings(action="ignore"):
        for name in modules or [
            x for x in every if x.replace("_", "") in known or x.endswith(("equal", "rangeop"))
        ]:
            importlib.import_module(f"{package.__name__}.{name}")
    found = {each.name: each for each in package._NodeTestCases if "_expanded" not in each.name}
    return [x for x in found.values() if len(x.model.graph.node) == 1 and operator_of(x) in STANDARD]


def operator_of(case):
    return case.model.graph.node[0].op_type


def _array(value):
    value = numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value
    is_ours = isinstance(value, np.ndarray | np.generic) and named_by(value.dtype)
    return np.asarray(value) if is_ours else None


def check(case, folder, *, hardware=False, all_constant=False):
    """Gives "passed", "other types" or "refused". Raises on a wrong output."""
    inputs, expected = ([*map(_array, each)] for each in case.data_sets[0])
    if any(each is None for each in (*inputs, *expected)):
        return "other types"
    model, data = onnx.ModelProto(), {}
    model.CopyFrom(case.model)
    fixed = model.graph.node[0].input[0 if all_constant else CONSTANT_FROM.get(operator_of(case), 99) :]
    for given, value in zip(model.graph.input, inputs, strict=True):
        if given.name in fixed:
            model.graph.initializer.append(numpy_helper.from_array(value, given.name))
        else:
            data[f"arg{len(data)}"] = value
    onnx.save(model, path := folder / "model.onnx")
    try:
        result = tepal.compile(path).simulate(data) if hardware else tepal.run(path, data)
    except tepal.TepalError as error:
        assert LIMITS in error.message, str(error)
        return "refused"
    assert not hardware or result.match
    for at, want in enumerate(expected):
        tolerance = max(case.rtol, 4 * np.finfo(want.dtype).eps) if want.dtype.kind == "f" else 0
        got = result.outputs[f"result{at}"]
        np.testing.assert_allclose(got, want, tolerance, case.atol + 1e-6 * bool(tolerance), strict=True)
    return "passed"
