"""The layers of neural networks that work along rows: activations, softmax, normalisation and attention."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from plait._ops.arrays import Array, Value, compute, elementwise
from plait._ops.builder import hint_of
from plait._ops.indices import proves, quotient
from plait._ops.joining import repeat
from plait._ops.products import matmul
from plait._ops.reductions import count_of, kept, reduce, total
from plait._ops.terms import Buffer, Term, Type, call, cast, constant, equal, is_float, is_integer, select, working_type
from plait._ops.views import move_axes, replaced, reshape

_LARGEST_MULTIPLIED_POWER = 4
# The stages that may stand between attention's scores and their softmax.
_MOST_STAGES_AFTER_SCORES = 8
_FEWEST_QUERIES_IN_LANES = 8


def converted(array: Array, type: Type) -> Array:
    return array if array.type == type else elementwise(lambda x: cast(x, type), array)


def pointwise(operation: Callable[..., Term], *values: Value, type: Type = "") -> Array:
    """`operation`, with halves computed in f32. The result has `type`, or else that of the first value."""

    def element(*operands: Term) -> Term:
        return cast(operation(*(cast(own, working_type(own.type)) for own in operands)), type or values[0].type)

    return elementwise(element, *values)


def power(x: Term, y: Term) -> Term:
    if y.is_constant and y.value in range(_LARGEST_MULTIPLIED_POWER + 1):
        square = call("square", x)
        return [constant(1, x.type), x, square, call("cube", x), call("square", square)][int(y.value)]
    if is_integer(x.type):
        reciprocal = select(equal(call("abs", x), 1), call("whole_power", x, y & 1), 0)
        return select(y < 0, reciprocal, call("whole_power", x, y))
    if y.is_constant and y.value in (0.5, -0.5, -1, -2):
        return {0.5: call("sqrt", x), -0.5: call("rsqrt", x), -1: 1 / x, -2: 1 / call("square", x)}[y.value]
    return call("pow", x, y)


def truncated_quotient(a: Term, b: Term) -> Term:
    if is_float(a.type):
        return call("trunc", a / b)
    if a.type == "i64" and not (a.has_data or b.has_data) and proves(a) and proves(b):
        return quotient(a, b)
    return call("//", a - call("truncated_remainder", a, b), b)


def gelu(x: Term, is_approximate: bool = False) -> Term:
    return call("tanh_gelu" if is_approximate else "gelu", x)


def elu(x: Term, alpha: float, inner_scale: float = 1) -> Term:
    return select(x > 0, x, alpha * call("expm1", x if inner_scale == 1 else x * inner_scale))


def clamp(x: Term, lo: Term | float | None, hi: Term | float | None) -> Term:
    x = x if lo is None else call("max", x, lo)
    return x if hi is None else call("min", x, hi)


def softplus(x: Term) -> Term:
    return call("max", x, 0) + call("log1p", call("exp", -call("abs", x)))


def scaled_sum(a: Array, a_factor: float, b: Array | None, b_factor: float, type: Type) -> Array:
    """A factor of 0 leaves `b` out, with any NaN that it has."""

    def scaled(own: Term, factor: float) -> Term:
        return cast(own, working_type(type)) if factor == 1 else cast(own, working_type(type)) * factor

    if b is None or b_factor == 0:
        return converted(a, type) if a_factor == 1 else pointwise(lambda own: scaled(own, a_factor), a, type=type)
    return pointwise(lambda own, other: scaled(own, a_factor) + scaled(other, b_factor), a, b, type=type)


def _comes_from_scores(buffer: Buffer, depth: int = _MOST_STAGES_AFTER_SCORES) -> bool:
    """Whether its values are those of a product of two arrays that are no weights."""
    if buffer.body is None or depth == 0:
        return False
    if any(part.op == "reduce" for part in buffer.body.walk()):
        return len(buffer.body.buffers) > 1 and not any(read.is_weight for read in buffer.body.buffers)
    wide = (read for read in buffer.body.buffers if len(read.shape) == len(buffer.shape))
    return any(_comes_from_scores(read, depth - 1) for read in wide)


def _sum_in_order(array: Array, axis: int) -> Array:
    """Zeros change no bit of it wherever they stand, so neither does masked padding at either end."""

    def element(*at: Term) -> Term:
        return total([array.shape[axis]], lambda own: array.at(replaced(at, axis, own)), array.type, "sum")

    return compute(replaced(array.shape, axis, constant(1, "i64")), element, "total")


def _exponentials(x: Array, axis: int, is_safe: bool = False) -> tuple[Array, Array, Array]:
    """The greatest of each row, exp of each element less that, and their sums. A safe row of -inf gives zeros."""
    peak = kept(reduce("max", x, [axis]), [axis])
    if is_safe:
        peak = elementwise(lambda own: select(equal(own, -math.inf), constant(0, own.type), own), peak, name="peak")
    is_attention = _comes_from_scores(x.buffer)
    # It takes no positive numbers, and gives 0 for what would be subnormal, which many processors multiply slowly.
    exp = "softmax_exp" if is_attention and x.type == "f32" else "exp"
    powers = elementwise(lambda own, most: call(exp, own - most), x, peak, name="exp")
    if not is_attention:
        return peak, powers, kept(reduce("sum", powers, [axis]), [axis])
    if axis == x.ndim - 1 > 0 and hint_of(x.shape[-2]) >= _FEWEST_QUERIES_IN_LANES * x.shape[-2].is_constant:
        assert powers.buffer.body is not None
        reads = (part for part in powers.buffer.body.walk() if part.op == "load" and part.value is peak.buffer)
        powers.buffer.lane_counter = next((read.args[-1] for read in reads if read.args), None)
    return peak, powers, _sum_in_order(powers, axis)


def _normalised_rows(powers: Array, totals: Array, is_safe: bool) -> Array:
    scales = elementwise(lambda own: select(equal(own, 0), own, 1 / own) if is_safe else 1 / own, totals, name="scale")
    result = elementwise(lambda own, scale: own * scale, powers, scales)
    result.buffer.is_softmax = True
    return result


def softmax(x: Array, axis: int, is_safe: bool = False) -> Array:
    _, powers, totals = _exponentials(converted(x, working_type(x.type)), axis, is_safe)
    return converted(_normalised_rows(powers, totals, is_safe), x.type)


def log_of_sum(terms: Array, axes: Sequence[int]) -> Array:
    """In the working type, with the axes kept. Terms of 1 are counted apart, as they would swallow the small ones."""
    type = working_type(terms.type)
    parts = (lambda own: cast(equal(own, 1), type)), lambda own: select(~equal(own, 1), own, 0)
    ones, others = (kept(reduce("sum", pointwise(part, terms, type=type), axes), axes) for part in parts)
    return elementwise(
        lambda n, rest: select(n > 0, call("log1p", n - 1 + rest), call("log", rest)), ones, others, name="log"
    )


def logarithm(x: Array) -> Array:
    if x.terms is None:
        return pointwise(lambda own: call("log", own), x)
    return converted(reshape(log_of_sum(*x.terms), x.shape), x.type)


def log_softmax(x: Array, axis: int) -> Array:
    peak, powers, _ = _exponentials(converted(x, working_type(x.type)), axis)
    return pointwise(lambda own, most, log: own - most - log, x, peak, log_of_sum(powers, [axis]))


def log_sum_exp(x: Array, axes: Sequence[int]) -> Array:
    """The axes are kept."""
    wide = converted(x, working_type(x.type))
    most = kept(reduce("max", wide, axes), axes)
    peak = elementwise(lambda own: select(call("isinf", own, type="bool"), constant(0, own.type), own), most)
    logs = log_of_sum(elementwise(lambda own, top: call("exp", own - top), wide, peak), axes)
    return pointwise(lambda own, top: own + top, logs, peak, type=x.type)


def mean_over(x: Array, axes: Sequence[int], name: str = "mean") -> Array:
    """In the working type, with the axes kept."""
    type = working_type(x.type)
    count = cast(count_of(x, axes), type)
    return elementwise(lambda own: own / count, kept(reduce("sum", x, axes, type), axes), name=name)


def moments(x: Array, axes: Sequence[int]) -> tuple[Array, Array]:
    """The mean and the variance, as mean_over gives them."""
    mean = mean_over(x, axes)
    squares = pointwise(lambda own, middle: call("square", own - middle), x, mean, type=mean.type)
    return mean, mean_over(squares, axes, "variance")


def inverse_deviation(variance: Array, epsilon: float) -> Array:
    return pointwise(lambda own: call("rsqrt", own + epsilon), variance, type=working_type(variance.type))


def rescaled(x: Array, centre: Array | None, factor: Array, weight: Array | None, bias: Array | None) -> Array:
    """(x - centre) * factor * weight + bias, with those that are given."""
    steps = [("-", centre), ("*", factor), ("*", weight), ("+", bias)]
    given = [(op, own) for op, own in steps if own is not None]

    def element(value: Term, *operands: Term) -> Term:
        for (op, _), operand in zip(given, operands, strict=True):
            value = call(op, value, cast(operand, value.type))
        return value

    return pointwise(element, x, *(own for _, own in given))


def normalised(
    x: Array, axes: Sequence[int], epsilon: float, weight: Array | None, bias: Array | None
) -> tuple[Array, Array, Array]:
    """With the mean and the inverse deviation."""
    mean, variance = moments(x, axes)
    factor = inverse_deviation(variance, epsilon)
    return rescaled(x, mean, factor, weight, bias), mean, factor


def along_channels(vector: Array | None, rank: int) -> Array | None:
    """As the second of `rank` dimensions."""
    return vector and vector.view([vector.shape[0], *[1] * (rank - 2)], lambda at: at[:1])


def batch_normalised(
    x: Array, mean: Array, variance: Array, epsilon: float, weight: Array | None, bias: Array | None
) -> Array:
    """Each of the others has an element for each channel."""
    factor = inverse_deviation(variance, epsilon)
    if weight is not None:
        factor = pointwise(lambda own, other: own * cast(other, own.type), factor, weight)
    centre, spread, shift = (along_channels(own, x.ndim) for own in (mean, factor, bias))
    assert spread
    return rescaled(x, centre, spread, None, shift)


def group_normalised(
    x: Array, groups: int, epsilon: float, weight: Array | None, bias: Array | None
) -> tuple[Array, Array, Array]:
    """With the mean and the inverse deviation of each sample's groups."""
    batch, channels, *rest = x.shape
    width = quotient(channels, groups)
    grouped = x.view([batch, groups, width, *rest], lambda at: [at[0], at[1] * width + at[2], *at[3:]])
    mean, variance = moments(grouped, range(2, grouped.ndim))
    factor = inverse_deviation(variance, epsilon)

    def of_channels(own: Array) -> Array:
        spread = own.view(
            [batch, channels, *[1] * len(rest)], lambda at: [at[0], quotient(at[1], width), at[1] * 0, *at[2:]]
        )
        return compute(spread.shape, lambda *at: spread.at(at), "spread", is_factored=False)

    result = rescaled(
        x, of_channels(mean), of_channels(factor), *(along_channels(own, x.ndim) for own in (weight, bias))
    )
    return result, mean, factor


def attention(
    query: Array, key: Array, value: Array, mask: Array | None, is_causal: bool, scale: Term
) -> tuple[Array, Array]:
    """With each row's log of the sum of exponentials. A row with no key to attend to gives zeros."""
    type = working_type(query.type)
    if query.ndim > 2 and key.shape[-3] != query.shape[-3]:
        key, value = (repeat(own, quotient(query.shape[-3], own.shape[-3]), own.ndim - 3) for own in (key, value))
    products = matmul(query, move_axes(key, [-1], [-2]), type)
    scores = elementwise(lambda own: own * cast(scale, type), products, name="scores")
    causal = compute(scores.shape[-2:], lambda row, column: column <= row) if is_causal else None
    for each in filter(None, (causal, mask)):
        scores = elementwise(
            lambda own, test: select(test, own, -math.inf) if test.type == "bool" else own + cast(test, type),
            scores,
            each,
            name="masked",
        )
    peak, powers, totals = _exponentials(scores, scores.ndim - 1, is_safe=mask is not None)
    result = matmul(_normalised_rows(powers, totals, mask is not None), value, type)
    return converted(result, query.type), elementwise(lambda most, own: most + call("log", own), peak, totals)
