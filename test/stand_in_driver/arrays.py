"""Arrays that speak DLPack and the CUDA Array Interface, over host memory."""
from __future__ import annotations

import ctypes
from ctypes import CFUNCTYPE, POINTER, c_char_p, c_int, c_int32, c_void_p, py_object

import numpy as np


_pointer_of = ctypes.PYFUNCTYPE(c_void_p, py_object, c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi))
_new_capsule = ctypes.PYFUNCTYPE(py_object, c_void_p, c_char_p, c_void_p)(
    ("PyCapsule_New", ctypes.pythonapi))
TENSOR_SIZE = 48


class Interface:
    """Like CuPy's arrays. *fields* go into the interface."""

    def __init__(self, array, **fields):
        self.array, self.dtype = array, array.dtype
        self.__cuda_array_interface__ = {**array.__array_interface__, "stream": 1, **fields}


class Exported:
    """Has only DLPack, of the time before version 1.0. *streams* are those that it was given."""

    def __init__(self, array, device=(2, 0), code=None):
        self.array, self.device, self.code, self.streams = array, device, code, []

    def __dlpack_device__(self):
        return self.device

    def __dlpack__(self, stream):
        self.streams.append(stream)
        return self.capsule()

    def capsule(self):
        capsule = self.array.__dlpack__()
        tensor = _pointer_of(capsule, b"dltensor")
        (c_int32 * 2).from_address(tensor + 8)[:] = self.device
        if self.code is not None:
            ctypes.c_uint8.from_address(tensor + 20).value = self.code
        return capsule


@CFUNCTYPE(c_int, py_object, c_void_p)
def _borrow(tensor, view):
    tensor.borrowed = tensor.capsule()
    ctypes.memmove(view, _pointer_of(tensor.borrowed, b"dltensor"), TENSOR_SIZE)
    return 0


@CFUNCTYPE(c_int, c_int32, c_int32, POINTER(c_void_p))
def _current_stream(device_type, device, stream):
    stream[0] = Tensor.current_stream
    return 0


_TABLE = (c_void_p * 7)(1, *[None] * 4, *(ctypes.cast(each, c_void_p)
                                          for each in (_borrow, _current_stream)))
_TABLE_NAME = b"dlpack_exchange_api"


class Tensor(Exported):
    """Like PyTorch's tensors, if this module is given that library's name."""

    __dlpack_c_exchange_api__ = _new_capsule(ctypes.addressof(_TABLE), _TABLE_NAME, None)
    current_stream = None
    is_cuda = True
    flag = ""

    def is_complex(self):
        return np.iscomplexobj(self.array)

    def is_neg(self):
        return self.flag == "neg"

    def is_conj(self):
        return self.flag == "conj"
