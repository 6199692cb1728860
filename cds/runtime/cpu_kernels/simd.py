"""float32 SIMD vectors for Numba, whose auto-vectorizer cannot keep a matmul tile in registers.

They are LLVM's portable vectors, which it lowers to the CPU's registers. Nothing checks bounds.
An intrinsic is called with Numba types, and returns a signature and a function that emits its IR.
"""

import operator
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.base import BaseContext
from numba.core.cgutils import alloca_once_value, for_range, get_or_insert_function, unpack_tuple
from numba.core.typing import Signature
from numba.extending import intrinsic, models, overload, register_model

type IntrinsicDefinition = tuple[Signature, Callable[..., ir.Value | None]]

_FLOAT32 = ir.FloatType()
_INT32 = ir.IntType(32)
_FMA_FLAGS = ("contract",)  # allows fused multiply-add
# An even degree has a node at 0, so 2**0 is exactly 1 and repeated rescaling does not drift.
_EXP2_POLYNOMIAL = np.polynomial.Chebyshev.interpolate(np.exp2, 6, [-0.5, 0.5]).convert(
    kind=np.polynomial.Polynomial
)


class Vector(types.Type):
    def __init__(self, lanes: int) -> None:
        super().__init__(f"Vector({lanes})")
        self.lanes = lanes


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: object, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(_FLOAT32, vector.lanes))


@overload(len, strict=False)
def _overload_len(vector: types.Type) -> Callable[[Vector], int] | None:
    if not isinstance(vector, Vector):
        return None
    lanes = vector.lanes
    return lambda vector: lanes


def _emit_address(
    context: BaseContext,
    builder: ir.IRBuilder,
    array_type: types.Array,
    array: ir.Value,
    index: ir.Value,
) -> ir.Value:
    """`array` must be contiguous, and `index` is a flat index."""
    return builder.gep(context.make_array(array_type)(context, builder, array).data, [index])


def _emit_broadcast(builder: ir.IRBuilder, scalar: ir.Value, lanes: int) -> ir.Value:
    single_lane = builder.insert_element(ir.VectorType(_FLOAT32, 1)(None), scalar, _INT32(0))
    return builder.shuffle_vector(single_lane, single_lane, ir.VectorType(_INT32, lanes)(None))


def _emit_prefetch(builder: ir.IRBuilder, address: ir.Value) -> None:
    function_type = ir.FunctionType(ir.VoidType(), [address.type, _INT32, _INT32, _INT32])
    read_access, l2_locality, data_cache = _INT32(0), _INT32(2), _INT32(1)
    function = get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
    builder.call(function, [address, read_access, l2_locality, data_cache])


@intrinsic(prefer_literal=True)
def zeros(
    _: object, count: types.IntegerLiteral, lanes: types.IntegerLiteral
) -> IntrinsicDefinition:
    """A tuple of `count` zero vectors. `count` and `lanes` must be compile-time constants."""
    tuple_type = types.UniTuple(Vector(lanes.literal_value), count.literal_value)
    return tuple_type(count, lanes), lambda context, *_: context.get_constant_null(tuple_type)


@intrinsic
def full(_: object, scalar: types.Number, like: Vector) -> IntrinsicDefinition:
    def emit_ir(
        context: BaseContext, builder: ir.IRBuilder, _: Signature, arguments: Sequence[ir.Value]
    ) -> ir.Value:
        return _emit_broadcast(builder, arguments[0], like.lanes)

    return like(types.float32, like), emit_ir


@intrinsic
def load(_: object, array: types.Array, index: types.Integer, like: Vector) -> IntrinsicDefinition:
    def emit_ir(
        context: BaseContext, builder: ir.IRBuilder, _: Signature, arguments: Sequence[ir.Value]
    ) -> ir.Value:
        address = _emit_address(context, builder, array, *arguments[:2])
        return builder.load(address, align=4, typ=arguments[2].type)

    return like(array, types.intp, like), emit_ir


@intrinsic
def store(
    _: object, array: types.Array, index: types.Integer, vector: Vector
) -> IntrinsicDefinition:
    def emit_ir(
        context: BaseContext, builder: ir.IRBuilder, _: Signature, arguments: Sequence[ir.Value]
    ) -> None:
        address = _emit_address(context, builder, array, *arguments[:2])
        vector_address = builder.bitcast(address, arguments[2].type.as_pointer())
        builder.store(arguments[2], vector_address, align=4)

    return types.void(array, types.intp, vector), emit_ir


@intrinsic
def accumulate_weighted_sums(
    _: object,
    initial: types.UniTuple,
    vectors: types.Array,
    count: types.Integer,
    weights: types.Array,
    starts: types.BaseTuple,
    stride: types.Integer,
    prefetch: types.BaseTuple,
) -> IntrinsicDefinition:
    """Returns `initial[j] + sum(vectors[i] * weights[start_j + i * stride] for i in range(count))`.

    `starts` is `(first, step, last)`, and `start_j` is `min(first + j * step, last)`.
    `prefetch` is `(array, start, stride)`: iteration `i` prefetches `array[start + i * stride]`,
    which may be out of bounds.
    """
    lanes, intp = initial.dtype.lanes, types.intp

    def emit_ir(
        context: BaseContext, builder: ir.IRBuilder, _: Signature, arguments: Sequence[ir.Value]
    ) -> ir.Value:
        initial_ir, vectors_ir, count_ir, weights_ir, starts_ir, stride_ir, prefetch_ir = arguments
        accumulators = [
            alloca_once_value(builder, value) for value in unpack_tuple(builder, initial_ir)
        ]
        start, step, last = unpack_tuple(builder, starts_ir)
        weight_rows = []
        for _ in accumulators:
            weight_rows.append(_emit_address(context, builder, weights, weights_ir, start))
            start = builder.add(start, step)
            start = builder.select(builder.icmp_signed("<", start, last), start, last)
        prefetch_array, prefetch_start, prefetch_stride = unpack_tuple(builder, prefetch_ir)
        with for_range(builder, count_ir) as loop:
            index = builder.mul(loop.index, loop.index.type(lanes))
            address = _emit_address(context, builder, vectors, vectors_ir, index)
            vector = builder.load(address, align=4, typ=initial_ir.type.element)
            for weight_row, accumulator in zip(weight_rows, accumulators, strict=True):
                weight = builder.load(builder.gep(weight_row, [builder.mul(loop.index, stride_ir)]))
                term = builder.fmul(
                    vector, _emit_broadcast(builder, weight, lanes), flags=_FMA_FLAGS
                )
                total = builder.fadd(builder.load(accumulator), term, flags=_FMA_FLAGS)
                builder.store(total, accumulator)
            index = builder.add(prefetch_start, builder.mul(loop.index, prefetch_stride))
            address = _emit_address(context, builder, prefetch[0], prefetch_array, index)
            _emit_prefetch(builder, address)
        totals = [builder.load(accumulator) for accumulator in accumulators]
        return context.make_tuple(builder, initial, totals)

    starts_type = types.UniTuple(intp, 3)
    prefetch_type = types.Tuple([prefetch[0], intp, intp])
    return initial(initial, vectors, intp, weights, starts_type, intp, prefetch_type), emit_ir


@intrinsic
def exp2(_: object, exponents: Vector) -> IntrinsicDefinition:
    """Accurate to rounding for `exponents` <= 0. Returns 0 below -80, to avoid slow subnormals."""

    def emit_ir(
        context: BaseContext, builder: ir.IRBuilder, _: Signature, arguments: Sequence[ir.Value]
    ) -> ir.Value:
        [exponent] = arguments
        float_vector, int_vector = exponent.type, ir.VectorType(_INT32, exponents.lanes)
        # Adding this rounds to an integer, and leaves it in the low bits as a biased exponent.
        rounding_constant = float_vector(1.5 * 2**23 + 127)
        rounded = builder.fadd(exponent, rounding_constant)
        exponent_bits = builder.shl(builder.bitcast(rounded, int_vector), int_vector(23))
        integer_power = builder.bitcast(exponent_bits, float_vector)
        fraction = builder.fsub(exponent, builder.fsub(rounded, rounding_constant))
        fraction_power, *coefficients = map(float_vector, _EXP2_POLYNOMIAL.coef[::-1].tolist())
        for coefficient in coefficients:  # Horner's method
            product = builder.fmul(fraction_power, fraction, flags=_FMA_FLAGS)
            fraction_power = builder.fadd(product, coefficient, flags=_FMA_FLAGS)
        underflows = builder.fcmp_ordered("<", exponent, float_vector(-80.0))
        power = builder.fmul(integer_power, fraction_power)
        return builder.select(underflows, float_vector(0.0), power)

    return exponents(exponents), emit_ir


def _register_binary_operator(
    function: Callable[..., object], emit_ir: Callable[[ir.IRBuilder, ir.Value, ir.Value], ir.Value]
) -> None:
    @intrinsic
    def apply_elementwise(_: object, left: Vector, right: Vector) -> IntrinsicDefinition:
        return left(left, right), lambda _, builder, __, arguments: emit_ir(builder, *arguments)

    @overload(function, strict=False)
    def overload_for_vectors(left: types.Type, right: types.Type) -> Callable[..., Vector] | None:
        if not (isinstance(left, Vector) and left == right):
            return None
        return lambda left, right: apply_elementwise(left, right)


def _emit_maximum(builder: ir.IRBuilder, left: ir.Value, right: ir.Value) -> ir.Value:
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


_register_binary_operator(operator.add, partial(ir.IRBuilder.fadd, flags=_FMA_FLAGS))
_register_binary_operator(operator.sub, ir.IRBuilder.fsub)
_register_binary_operator(operator.mul, partial(ir.IRBuilder.fmul, flags=_FMA_FLAGS))
_register_binary_operator(np.maximum, _emit_maximum)
