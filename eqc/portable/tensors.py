"""Torch's tensors behind NumPy's interface, so that Torch can differentiate a model's code.

A tensor cannot meet a NumPy array in arithmetic, and Torch spells some functions differently. This module
never imports Torch: whoever has a tensor has done so.
"""

import sys
from collections.abc import Callable, Iterator
from functools import partial, reduce
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from eqc.portable.arrays import Array

TORCH_NAMES = {"power": "pow", "equal": "eq", "dot": "matmul", "max": "amax", "min": "amin"}


class TorchArray(NDArrayOperatorsMixin):
    """A tensor that Torch is differentiating."""

    def __init__(self, tensor: Any) -> None:
        self.tensor, self.shape, self.ndim, self.size = (
            tensor,
            tuple(tensor.shape),
            tensor.ndim,
            tensor.numel(),
        )
        self.dtype = np.dtype(complex if tensor.is_complex() else float)

    def __array_namespace__(self) -> Any:
        return TorchNumPy()

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *arguments: Any, **options: Any) -> Array:
        return in_torch(ufunc.__name__, *arguments)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        raise TypeError("this use of a tensor would lose its derivative")

    def __bool__(self) -> bool:
        return bool(self.tensor)

    def __int__(self) -> int:
        return int(self.tensor)

    def __len__(self) -> int:
        return len(self.tensor)

    def __iter__(self) -> Iterator["TorchArray"]:
        return map(TorchArray, self.tensor)

    def __getitem__(self, index: Any) -> "TorchArray":
        return TorchArray(self.tensor[index])

    def reshape(self, *shape: Any) -> "TorchArray":
        return TorchArray(self.tensor.reshape(*shape))

    def sum(self, axis: int | None = None) -> "TorchArray":
        return TorchArray(self.tensor.sum(axis))


class TorchNumPy:
    def __getattr__(self, name: str) -> Callable[..., Array]:
        return partial(in_torch, name)


def as_tensor(value: Array) -> Any:
    return value.tensor if isinstance(value, TorchArray) else sys.modules["torch"].tensor(np.array(value))


def promoted(values: Any) -> list[Any]:
    torch, tensors = sys.modules["torch"], list(map(as_tensor, values))
    kind = reduce(torch.promote_types, (tensor.dtype for tensor in tensors))
    return [tensor.to(kind) for tensor in tensors]


def in_torch(name: str, *arguments: Any, **options: Any) -> Array:
    """NumPy's function of that name. Truth values come back as NumPy's own."""
    torch, (first, *others) = sys.modules["torch"], arguments
    match name:
        case "stack" | "concatenate":
            result = getattr(torch, name)(promoted(first), *others)
        case "tensordot":
            result = torch.tensordot(*promoted(arguments[:2]), arguments[2])
        case "where":
            result = torch.where(as_tensor(first).bool(), *promoted(others))
        case "reshape":
            result = first.tensor.reshape(*others)
        case "transpose":
            result = first.tensor.permute(*reversed(range(first.ndim)))
        case "cross":
            result = torch.linalg.cross(*promoted(arguments))
        case _:
            result = getattr(torch, TORCH_NAMES.get(name, name))(*promoted(arguments), **options)
    return np.array(result.tolist())[()] if result.dtype == torch.bool else TorchArray(result)


def is_tensor(value: Any) -> bool:
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


def from_torch(value: Any) -> Any:
    """Weights or samples with each tensor in double precision, and as NumPy's if it is not differentiated."""
    if is_tensor(value):
        torch = sys.modules["torch"]
        if value.requires_grad and torch.is_grad_enabled():
            return TorchArray(value.to(torch.promote_types(value.dtype, torch.float64)))
        return value.detach().numpy()
    if hasattr(value, "keys"):  # A ParameterDict is no Mapping.
        return {key: from_torch(value[key]) for key in value}
    return [from_torch(item) for item in value] if isinstance(value, list | tuple) else value


def has_leaf(value: Any, test: Callable[[Any], bool]) -> bool:
    """Whether anything in some nested dicts and lists passes the test."""
    if hasattr(value, "keys"):
        return any(has_leaf(value[key], test) for key in value)
    return any(has_leaf(item, test) for item in value) if isinstance(value, list | tuple) else test(value)


def accepting_tensors(function: Callable[..., dict[str, Array]], *arguments: Any) -> dict[str, Array]:
    """The function's results, which are tensors if any part of its arguments is one."""
    if "torch" not in sys.modules or not has_leaf(arguments, is_tensor):
        return function(*arguments)
    return {name: as_tensor(value) for name, value in function(*from_torch(arguments)).items()}


def unwrapped(value: Array) -> Array:
    return value.tensor if isinstance(value, TorchArray) else value
