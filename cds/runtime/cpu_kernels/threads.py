"""Run a kernel on torch's OpenMP thread pool.

Those threads spin-wait between torch's operations, so Numba's own pool would contend with them.
"""

import ctypes
from collections.abc import Sequence

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing import Signature
from numba.extending import intrinsic

from cds.runtime.cpu_kernels.simd import IntrinsicDefinition
from cds.runtime.cpu_kernels.support import load_torch_library

_INT32 = ir.IntType(32)

# Registered with a prefix, because the process may have loaded a second OpenMP library.
for _symbol in ("GOMP_parallel", "omp_get_thread_num", "omp_get_num_threads"):
    _pointer = ctypes.cast(getattr(load_torch_library(), _symbol), ctypes.c_void_p)
    binding.add_symbol(f"cds_{_symbol}", _pointer.value)


def _emit_openmp_call(
    builder: ir.IRBuilder, symbol: str, return_type: ir.Type, *arguments: ir.Value
) -> ir.Value:
    function_type = ir.FunctionType(return_type, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, function_type, f"cds_{symbol}")
    return builder.call(function, arguments)


@intrinsic
def run_in_parallel(
    _: object, function: types.Dispatcher, arguments: types.BaseTuple, thread_count: types.Integer
) -> IntrinsicDefinition:
    """Calls `function(*arguments, thread_index, team_size)` on each thread of an OpenMP team.

    `team_size` may be less than `thread_count`.
    """
    signature = types.void(*arguments, types.intp, types.intp)
    compiled = function.dispatcher.get_compile_result(signature)

    def emit_thread_entry(
        context: BaseContext, module: ir.Module, state_type: ir.Type
    ) -> ir.Function:
        entry = ir.Function(module, ir.FunctionType(ir.VoidType(), [state_type]), "thread_entry")
        entry.linkage = "internal"
        builder = ir.IRBuilder(entry.append_basic_block())
        arguments_ir, error_flag = cgutils.unpack_tuple(builder, builder.load(entry.args[0]))
        values = cgutils.unpack_tuple(builder, arguments_ir)
        for symbol in ("omp_get_thread_num", "omp_get_num_threads"):
            value = _emit_openmp_call(builder, symbol, _INT32)
            values.append(builder.sext(value, context.get_value_type(types.intp)))
        context.add_linking_libs([compiled.library])
        status, _ = context.call_internal_no_propagate(builder, compiled.fndesc, signature, values)
        with builder.if_then(status.is_error):
            builder.store(status.is_error, error_flag)
        builder.ret_void()
        return entry

    def emit_ir(
        context: BaseContext, builder: ir.IRBuilder, _: Signature, values: Sequence[ir.Value]
    ) -> None:
        error_flag = cgutils.alloca_once_value(builder, ir.IntType(1)(0))
        state_struct = cgutils.make_anonymous_struct(builder, [values[1], error_flag])
        state = cgutils.alloca_once_value(builder, state_struct)
        entry = emit_thread_entry(context, builder.module, state.type)
        _emit_openmp_call(
            builder, "GOMP_parallel", ir.VoidType(), entry, state, values[2], _INT32(0)
        )
        with builder.if_then(builder.load(error_flag)):
            message = "A thread of a CPU kernel failed."
            context.call_conv.return_user_exc(builder, RuntimeError, (message,))

    return types.void(function, arguments, types.int32), emit_ir
