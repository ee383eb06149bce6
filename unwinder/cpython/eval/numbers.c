#include "unwinder/cpython/eval/numbers.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "unwinder/cpython/dict.h"
#include "unwinder/cpython/eval/limits.h"
#include "unwinder/cpython/threads.h"
#include "unwinder/support/text.h"

static bool is(const char *sign, const char *wanted)
{
    return strcmp(sign, wanted) == 0;
}

/** strtod() rounds rightly, even to a subnormal, so it is given the leading bits and a sticky one.
 */
static double ratio(struct evaluator *ev, mpz_srcptr top, mpz_srcptr bottom)
{
    AUTO_INTEGER(quotient);
    AUTO_INTEGER(rest);
    long shift = DBL_MANT_DIG + 4 + (long)mpz_sizeinbase(bottom, 2) - (long)mpz_sizeinbase(top, 2);
    mpz_mul_2exp(quotient, top, MAX(shift, 0));
    mpz_mul_2exp(rest, bottom, MAX(-shift, 0));
    mpz_tdiv_qr(quotient, rest, quotient, rest);
    char text[64];
    snprintf(text, sizeof(text), "%c0x%lxp%ld",
             (mpz_sgn(top) < 0) != (mpz_sgn(bottom) < 0) ? '-' : '+',
             mpz_get_ui(quotient) | !!mpz_sgn(rest), -shift);
    double number = strtod(text, NULL);
    if (isinf(number))
        eval_raise(ev, "OverflowError", "an int is too large for a float");
    return number;
}

double numbers_as_double(struct evaluator *ev, const struct eval_value *number)
{
    const struct eval_value one = eval_integer(1);
    mpz_t room, other_room;
    if (!eval_is_integer(number))
        return number->real;
    return number->limbs
               ? ratio(ev, eval_as_integer(number, room), eval_as_integer(&one, other_room))
               : (double)number->signed_size * (double)number->only_limb;
}

int64_t numbers_clamp(const struct eval_value *integer)
{
    int64_t size =
        integer->limbs || integer->only_limb > INT64_MAX ? INT64_MAX : (int64_t)integer->only_limb;
    return integer->signed_size < 0 ? -size : size;
}

static struct eval_value divide_by_zero(struct evaluator *ev)
{
    return eval_raise(ev, "ZeroDivisionError", "division by zero");
}

static struct eval_value raise_to_power(struct evaluator *ev, double base, double exponent)
{
    bool are_finite = isfinite(base) && isfinite(exponent);
    if (are_finite && base == 0 && exponent < 0)
        return divide_by_zero(ev);
    if (are_finite && base < 0 && exponent != floor(exponent))
        return eval_raise(ev, "", "a power that is complex is not worked out");
    double power = pow(base, exponent);
    return are_finite && isinf(power) ? eval_raise(ev, "OverflowError", "the power is too large")
                                      : eval_float(power);
}

static struct eval_value on_floats(struct evaluator *ev, const char *sign, double left,
                                   double right)
{
    if (is(sign, "**"))
        return raise_to_power(ev, left, right);
    if (strchr("+-*", *sign))
        return eval_float(*sign == '+' ? left + right : *sign == '-' ? left - right : left * right);
    if (right == 0)
        return divide_by_zero(ev);
    if (is(sign, "/"))
        return eval_float(left / right);
    // The remainder has the divisor's sign, and the quotient is the whole number that goes with it.
    double rest = fmod(left, right), quotient = (left - rest) / right;
    bool wraps = rest != 0 && (rest < 0) != (right < 0);
    if (*sign == '%')
        return eval_float(wraps ? rest + right : rest != 0 ? rest : copysign(0, right));
    quotient -= wraps;
    return eval_float(quotient != 0 ? floor(quotient) + (quotient - floor(quotient) > 0.5)
                                    : copysign(0, left / right));
}

/** Versions of Python differ in what they make of a zero's sign and of an infinity here. */
static struct eval_value on_complex(struct evaluator *ev, const char *sign,
                                    const struct eval_value *left, const struct eval_value *right)
{
    double a = numbers_as_double(ev, left), b = left->kind == EVAL_COMPLEX ? left->imaginary : 0,
           c = numbers_as_double(ev, right), d = right->kind == EVAL_COMPLEX ? right->imaginary : 0;
    // A product of two complex numbers may be rounded once or twice, by the compiler's choice.
    struct eval_value result = is(sign, "+")   ? eval_complex(a + c, b + d)
                               : is(sign, "-") ? eval_complex(a - c, b - d)
                               : is(sign, "*") && (b == 0 || d == 0)
                                   ? eval_complex(a * c - b * d, a * d + b * c)
                               : is(sign, "/") && d == 0 ? eval_complex(a / c, b / c)
                                                         : eval_complex(NAN, NAN);
    if ((isnormal(result.real) && isnormal(result.imaginary)) ||
        (strchr("+-", *sign) && (result.imaginary != 0 || left->kind == right->kind)))
        return result;
    return eval_raise(ev, "", "this arithmetic on a complex is not worked out");
}

static bool is_too_large(const char *sign, mpz_srcptr left, mpz_srcptr right)
{
    double bits = (double)mpz_sizeinbase(left, 2),
           other = mpz_sizeinbase(right, 2) > 64 ? INFINITY : mpz_get_d(right);
    if (is(sign, "**"))
        return mpz_cmpabs_ui(left, 1) > 0 && bits * other > EVAL_MAX_BITS;
    if (is(sign, "<<"))
        return mpz_sgn(left) && bits + other > EVAL_MAX_BITS;
    return is(sign, "*") && bits + (double)mpz_sizeinbase(right, 2) > EVAL_MAX_BITS;
}

static struct eval_value on_integers(struct evaluator *ev, const char *sign,
                                     const struct eval_value *left, const struct eval_value *right)
{
    static const struct {
        const char *sign;
        void (*apply)(mpz_ptr, mpz_srcptr, mpz_srcptr);
    } operations[] = {{"+", mpz_add},    {"-", mpz_sub}, {"*", mpz_mul}, {"//", mpz_fdiv_q},
                      {"%", mpz_fdiv_r}, {"&", mpz_and}, {"|", mpz_ior}, {"^", mpz_xor}};
    mpz_t left_room, right_room;
    mpz_srcptr a = eval_as_integer(left, left_room), b = eval_as_integer(right, right_room);
    if (strchr("/%", *sign) && !mpz_sgn(b))
        return divide_by_zero(ev);
    if (is(sign, "/"))
        return eval_float(ratio(ev, a, b));
    if (is(sign, "**") && mpz_sgn(b) < 0)
        return raise_to_power(ev, numbers_as_double(ev, left), numbers_as_double(ev, right));
    if (strchr("<>", *sign) && !mpz_fits_slong_p(b) && !cpython_since(ev->py, 3, 7))
        return eval_raise(ev, "OverflowError", "the shift count is too large");
    if (strchr("<>", *sign) && mpz_sgn(b) < 0)
        return eval_raise(ev, "ValueError", "negative shift count");
    if (is_too_large(sign, a, b))
        return eval_raise(ev, "", "this makes an int of over %d bits", EVAL_MAX_BITS);
    AUTO_INTEGER(result);
    // A count past the limit acts as any other of its parity.
    unsigned long count =
        MIN(numbers_clamp(right), 2L * EVAL_MAX_BITS + (long)(right->only_limb & 1));
    if (is(sign, "**"))
        mpz_pow_ui(result, a, count);
    else if (strchr("<>", *sign))
        (*sign == '<' ? mpz_mul_2exp : mpz_fdiv_q_2exp)(result, a, count);
    for (size_t i = 0; i < COUNT_OF(operations); i++)
        if (is(sign, operations[i].sign))
            operations[i].apply(result, a, b);
    ev->steps += mpz_size(result);
    if (left->kind == EVAL_BOOL && right->kind == EVAL_BOOL && strchr("&|^", *sign))
        return eval_bool(mpz_sgn(result));
    return eval_big_integer(ev->arena, result);
}

static struct eval_value leave_to_library(struct evaluator *ev, const struct eval_value *number)
{
    return eval_refuse(ev, "this arithmetic on a %s", eval_type_name(ev, number));
}

/** From NumPy 2, as in PyTorch, a Python number takes the type of the scalar that it meets. */
static bool narrows_python_numbers(struct evaluator *ev, const struct eval_value *scalar)
{
    const char *version = object_text(
        ev->py, dict_lookup(ev->py, threads_module_globals(ev->py, "numpy"), "__version__"));
    if (!version && scalar->library == EVAL_NUMPY)
        leave_to_library(ev, scalar);
    return scalar->library == EVAL_TORCH || (version && !text_starts_with(version, "1."));
}

/** Give the result the scalar's type. Where that would wrap round or warn, there is no answer. */
static struct eval_value fit(struct evaluator *ev, struct eval_value result,
                             const struct eval_value *scalar)
{
    mpz_t room;
    result.library = scalar->library;
    result.width = result.kind == scalar->kind ? scalar->width : sizeof(double);
    result.is_unsigned = scalar->is_unsigned && result.kind == EVAL_INT;
    if (result.kind == EVAL_FLOAT && result.width == sizeof(float))
        result.real = (float)result.real;
    if (result.kind == EVAL_INT && ((scalar->is_unsigned && result.signed_size < 0) ||
                                    mpz_sizeinbase(eval_as_integer(&result, room), 2) >
                                        8U * scalar->width - !scalar->is_unsigned))
        return leave_to_library(ev, scalar);
    return result;
}

/** NumPy takes an IntEnum or the like for a number of its own default type. */
static bool is_of_subclass(struct evaluator *ev, const struct eval_value *number)
{
    return number->object && object_type_of(ev->py, number->object)->is_subclass;
}

/** An int of any width, a float32 or a float64. PyTorch's kernels round floats in ways of their
 * own. */
static bool can_compute(const struct eval_value *number)
{
    return !number->library || number->kind == EVAL_INT ||
           (number->kind == EVAL_FLOAT && number->library == EVAL_NUMPY &&
            number->width >= sizeof(float));
}

static struct eval_value on_scalars(struct evaluator *ev, const char *sign,
                                    const struct eval_value *left, const struct eval_value *right)
{
    const struct eval_value *scalar = left->library ? left : right,
                            *other = left->library ? right : left;
    bool is_wide = scalar->width == 8 && !scalar->is_unsigned,
         is_alike = other->library
                        ? other->library == scalar->library && other->width == scalar->width &&
                              other->is_unsigned == scalar->is_unsigned &&
                              (is_wide || other->kind == scalar->kind)
                        : other->kind != EVAL_COMPLEX &&
                              (is_wide ||
                               (!is_of_subclass(ev, other) && narrows_python_numbers(ev, scalar)));
    bool are_integers = eval_is_integer(left) && eval_is_integer(right),
         is_single = scalar->kind == EVAL_FLOAT && !is_wide,
         is_exact = are_integers && !is(sign, "/");
    if (!can_compute(left) || !can_compute(right) || !is_alike ||
        (scalar->library == EVAL_TORCH && !is_exact) ||
        (strchr("<>", *sign) && (uint64_t)numbers_clamp(right) >= 8UL * scalar->width) ||
        (eval_is_integer(other) && other->limbs) ||
        (is(sign, "**") && (!are_integers || right->signed_size < 0)) ||
        (is_single && (is(sign, "//") || is(sign, "%"))))
        return leave_to_library(ev, scalar);
    if (scalar->kind == EVAL_INT && are_integers && !other->library)
        fit(ev, numbers_unary(ev, "+", other), scalar);
    double a = numbers_as_double(ev, left), b = numbers_as_double(ev, right);
    if (strchr("/%", *sign) && (is_single ? (float)b : b) == 0)
        return leave_to_library(ev, scalar);
    return fit(ev,
               is_exact ? on_integers(ev, sign, left, right)
                        : on_floats(ev, sign, is_single ? (float)a : a, is_single ? (float)b : b),
               scalar);
}

struct eval_value numbers_binary(struct evaluator *ev, const char *sign,
                                 const struct eval_value *left, const struct eval_value *right)
{
    bool are_integers = eval_is_integer(left) && eval_is_integer(right);
    bool has_complex = left->kind == EVAL_COMPLEX || right->kind == EVAL_COMPLEX;
    if (*sign == '@' || (strchr("&|^<>", *sign) && !are_integers) ||
        (has_complex && (is(sign, "//") || is(sign, "%")) && cpython_since(ev->py, 3, 0)))
        return left->library || right->library
                   ? leave_to_library(ev, left->library ? left : right)
                   : eval_raise(ev, "TypeError",
                                "unsupported operand type(s) for %s: '%s' and '%s'", sign,
                                eval_type_name(ev, left), eval_type_name(ev, right));
    if (left->library || right->library)
        return on_scalars(ev, sign, left, right);
    if (has_complex)
        return on_complex(ev, sign, left, right);
    return are_integers
               ? on_integers(ev, sign, left, right)
               : on_floats(ev, sign, numbers_as_double(ev, left), numbers_as_double(ev, right));
}

struct eval_value numbers_unary(struct evaluator *ev, const char *sign,
                                const struct eval_value *number)
{
    if (number->library && (number->kind == EVAL_BOOL || number->kind == EVAL_COMPLEX))
        return leave_to_library(ev, number);
    struct eval_value result = *number;
    result.object = 0;
    if (eval_is_integer(number)) {
        struct eval_value minus_one = eval_integer(-1);
        result.kind = EVAL_INT;
        result.signed_size = *sign == 'a'   ? labs(number->signed_size)
                             : *sign == '-' ? -number->signed_size
                                            : number->signed_size;
        result = *sign == '~' ? on_integers(ev, "-", &minus_one, number) : result;
        return number->library ? fit(ev, result, number) : result;
    }
    if (*sign == '~')
        return eval_raise(ev, "TypeError", "bad operand type for unary ~: '%s'",
                          eval_type_name(ev, number));
    double size = hypot(number->real, number->imaginary);
    if (*sign == 'a' && number->kind == EVAL_COMPLEX)
        return isinf(size) && isfinite(number->real) && isfinite(number->imaginary)
                   ? eval_raise(ev, "OverflowError", "the absolute value is too large")
                   : eval_float(size);
    result.real = *sign == 'a' ? fabs(number->real) : *sign == '-' ? -number->real : number->real;
    result.imaginary = *sign == '-' ? -number->imaginary : number->imaginary;
    return result;
}

static enum eval_order order_of(double left, double right)
{
    return left < right    ? ORDER_BELOW
           : left > right  ? ORDER_ABOVE
           : left == right ? ORDER_EQUAL
                           : ORDER_NONE;
}

static enum eval_order compare_exactly(const struct eval_value *left,
                                       const struct eval_value *right)
{
    mpz_t room, other_room;
    if ((left->kind == EVAL_COMPLEX ? left->imaginary : 0) !=
        (right->kind == EVAL_COMPLEX ? right->imaginary : 0))
        return ORDER_NONE;
    if (eval_is_integer(left) && eval_is_integer(right))
        return order_of(mpz_cmp(eval_as_integer(left, room), eval_as_integer(right, other_room)),
                        0);
    if (eval_is_integer(left))
        return isnan(right->real)
                   ? ORDER_NONE
                   : order_of(mpz_cmp_d(eval_as_integer(left, room), right->real), 0);
    if (eval_is_integer(right))
        return isnan(left->real) ? ORDER_NONE
                                 : order_of(0, mpz_cmp_d(eval_as_integer(right, room), left->real));
    return order_of(left->real, right->real);
}

/**
 * A library first converts both numbers to one type. Which one depends on its version, but that
 * matters only if they are close, or if one is out of that type's range.
 */
static bool may_convert_alike(struct evaluator *ev, const struct eval_value *scalar,
                              const struct eval_value *other)
{
    double a = numbers_as_double(ev, scalar), b = numbers_as_double(ev, other);
    if (eval_is_integer(scalar) && eval_is_integer(other))
        return scalar->library == EVAL_TORCH
                   ? fabs(b) >= ldexp(1, 8 * scalar->width - 1) || (b < 0 && scalar->is_unsigned)
                   : fabs(b) >= 0x1p63 || (a == b && fabs(a) >= 0x1p53 && scalar->is_unsigned);
    bool is_half = !eval_is_integer(scalar) && scalar->width == 2;
    if (a == b)
        return fabs(a) >= 0x1p24 && (eval_is_integer(scalar) || eval_is_integer(other));
    return fabs(a - b) <=
               fabs(a) * (is_half ? 0x1p-6 : 0x1p-22) + (is_half ? 0x1p-24 : FLT_TRUE_MIN) ||
           (isinf(a) && isfinite(b));
}

enum eval_order numbers_compare(struct evaluator *ev, const struct eval_value *left,
                                const struct eval_value *right)
{
    const struct eval_value *scalar = left->library ? left : right,
                            *other = left->library ? right : left;
    bool are_alike = left->library == right->library && left->kind == right->kind &&
                     left->width == right->width && left->is_unsigned == right->is_unsigned &&
                     left->is_bfloat == right->is_bfloat;
    if (!scalar->library || are_alike)
        return compare_exactly(left, right);
    if (eval_is_integer(other) && other->limbs)
        eval_refuse(ev, "comparing a large int with a %s", eval_type_name(ev, scalar));
    bool has_complex = left->kind == EVAL_COMPLEX || right->kind == EVAL_COMPLEX;
    if (!has_complex && scalar->kind == EVAL_FLOAT && scalar->width >= sizeof(float) &&
        !other->library && !is_of_subclass(ev, other)) {
        double a = numbers_as_double(ev, left), b = numbers_as_double(ev, right);
        return scalar->width == sizeof(float) && narrows_python_numbers(ev, scalar)
                   ? order_of((float)a, (float)b)
                   : order_of(a, b);
    }
    if (has_complex ||
        (other->library &&
         (other->library != scalar->library || may_convert_alike(ev, other, scalar))) ||
        may_convert_alike(ev, scalar, other))
        eval_refuse(ev, "this comparison with a %s", eval_type_name(ev, scalar));
    return compare_exactly(left, right);
}
