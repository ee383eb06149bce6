"""array_values.py SEED LIBRARY...: arrays, tensors and tables, as their libraries describe them."""

import random
import sys
import warnings

import numpy as np
from holding import hold

random.seed(int(sys.argv[1]))
warnings.simplefilter("ignore")
NUMBERS = "bool int8 int16 int32 int64 uint8 float16 float32 float64 complex64 complex128".split()
cases = []


def plain(value):
    """As tolist(), but a float has the fewest digits that its own width needs."""
    if isinstance(value, np.ndarray):
        return [plain(item) for item in value] if value.ndim else plain(value[()])
    if isinstance(value, np.complexfloating):
        return complex(plain(value.real), plain(value.imag))
    if isinstance(value, np.floating):
        return float(np.format_float_scientific(value))
    return value.item() if isinstance(value, np.generic) else value


def any_array(dtype, shape):
    count = int(np.prod(shape))
    top = 1 if dtype == "bool" else 255
    data = bytes(random.randint(0, top) for _ in range(count * np.dtype(dtype).itemsize))
    return np.frombuffer(data, dtype).reshape(shape).copy()


def add_array(array, dtype, elements=None):
    elements = f" {plain(array)!r}" if elements is None else elements
    name = "numpy.ndarray" if type(array) is np.ndarray else type(array).__name__
    cases.append((array, f"<{name} dtype={dtype} shape={array.shape}{elements}>"))


def add_numpy():
    for dtype in [*NUMBERS, "uint16", "uint32", "uint64"]:
        array = any_array(dtype, (3, 4, 5))
        swapped = array.astype(array.dtype.newbyteorder())
        for view in array, array.T, array[::-1, 1, ::2], array[:, :0], array[0, 0, 0, ...], swapped:
            add_array(view, dtype)
        scalar = array[1, 1, 1]
        cases.append((scalar, f"numpy.{type(scalar).__name__}({str(plain(scalar)).strip('()')})"))
    for dtype, exponents in ("float16", range(-24, 16)), ("float32", range(-149, 128, 3)):
        add_array(np.array([2.0**exponent for exponent in exponents], dtype), dtype)
    add_array(np.array(["a", "", "\xe9'\n"]), "str")
    add_array(np.array([b"ab", b"\xff"]), "bytes")
    add_array(np.array([None, {"a": 1}, 2], object), "object")
    add_array(np.broadcast_to(np.int8(1), (10**9, 10**9)), "int8", f" [[{'1, ' * 128}...], ...]")
    add_array(np.zeros((10**9, 0)), "float64", f" [{'[], ' * 128}...]")
    add_array(np.zeros(2, "i4,f4"), "void", "")
    add_array(np.ma.array([1, 2], mask=[0, 1]), "int64", "")
    loop = np.empty(1, object)
    loop[0] = loop
    add_array(loop, "object", " [<numpy.ndarray dtype=object shape=(1,) ...>]")


def add_tensor(tensor, elements=None):
    elements = f" {plain(tensor.detach().numpy())!r}" if elements is None else elements
    name = f"{type(tensor).__module__}.{type(tensor).__qualname__}"
    facts = f"dtype={str(tensor.dtype).split('.')[1]} shape={tuple(tensor.shape)}"
    facts += f" device={tensor.device} requires_grad={tensor.requires_grad}"
    cases.append((tensor, f"<{name} {facts}{elements}>"))


def add_torch():
    import torch

    for dtype in NUMBERS:
        tensor = torch.from_numpy(any_array(dtype, (3, 4, 5)))
        for view in tensor, tensor.permute(2, 0, 1), tensor[1:, 2, 1::2], tensor[:, :0]:
            add_tensor(view)
    weight = torch.nn.Parameter(torch.arange(6.0).reshape(2, 3))
    frozen, late = torch.ones(2, requires_grad=True).requires_grad_(False), torch.ones(2)
    view_of_late = late[1:]
    late.requires_grad_()
    with torch.no_grad():
        add_tensor(weight[0])
    with torch.inference_mode():
        add_tensor(torch.ones(2))
    for tensor in weight, weight * 2, weight.sum(), weight.detach(), frozen, frozen[1:]:
        add_tensor(tensor)
    for tensor in view_of_late, torch.ones(1, 2, 1, 2, 1, 2, 1), torch.ones(1).expand(3):
        add_tensor(tensor)
    add_tensor(torch.tensor([0.1, -3, 1e30, 1 / 3]).bfloat16(), " [0.1, -3.0, 1e+30, 0.334]")
    freed = torch.ones(4)
    freed.storage().resize_(0)
    # What the storage of each of these holds, if it has any, is not its elements.
    for tensor in (
        freed,
        torch.empty(2, 3, device="meta", requires_grad=True),
        torch.eye(2).to_sparse(),
        torch.eye(2).to_sparse_csr(),
        torch.tensor([1j]).conj(),
        torch.tensor([1j]).conj().imag,
        torch.quantize_per_tensor(torch.ones(2), 0.1, 0, torch.qint8),
    ):
        add_tensor(tensor, "")
    cases.append((torch.nested.nested_tensor([torch.ones(1), torch.ones(2)]), "<Tensor>"))


def add_table(table, has_columns=True):
    columns = f" columns={table.columns.tolist()!r}" if has_columns else ""
    cases.append((table, f"<{type(table).__module__}.DataFrame shape={table.shape}{columns}>"))


def add_pandas():
    import pandas as pd

    table = pd.DataFrame({"id": [1, 2, 3], "sc\xf6re": 0.5, "": "x"})
    for made in table, table[table.id > 1], table.iloc[:, 1:], table.set_index(""), table.T:
        add_table(made)
    add_table(pd.concat([table, table], axis=1))
    add_table(table.set_index(["id", ""]))
    add_table(pd.DataFrame())
    add_table(pd.DataFrame(np.zeros((2, 6))).iloc[:, ::-2])
    add_table(pd.DataFrame({1: [1], ("a", 2): [2]}, pd.date_range("2024", periods=1)))
    add_table(pd.DataFrame([[1, 2]], columns=[0.5, 7]))
    add_table(pd.DataFrame([[1]], columns=pd.Index(["a"], dtype="string[python]")))
    add_table(pd.DataFrame([[1]], columns=pd.CategoricalIndex(["a"])), has_columns=False)
    add_table(table.set_index(["id", ""]).T, has_columns=False)


for library in sys.argv[2:]:
    globals()["add_" + library]()
hold(cases)
