#pragma once
#define __TEPAL_1(name) double name(double); float name##f(float);
#define __TEPAL_2(name) double name(double, double); float name##f(float, float);
__TEPAL_1(fabs) __TEPAL_1(sqrt) __TEPAL_1(cbrt) __TEPAL_1(floor) __TEPAL_1(ceil) __TEPAL_1(trunc) __TEPAL_1(round)
__TEPAL_1(rint) __TEPAL_1(nearbyint) __TEPAL_1(exp) __TEPAL_1(exp2) __TEPAL_1(expm1) __TEPAL_1(log) __TEPAL_1(log2)
__TEPAL_1(log10) __TEPAL_1(log1p) __TEPAL_1(erf) __TEPAL_1(sin) __TEPAL_1(cos) __TEPAL_1(tan) __TEPAL_1(asin)
__TEPAL_1(acos) __TEPAL_1(atan) __TEPAL_1(sinh) __TEPAL_1(cosh) __TEPAL_1(tanh) __TEPAL_1(asinh) __TEPAL_1(acosh)
__TEPAL_1(atanh) __TEPAL_2(pow) __TEPAL_2(atan2) __TEPAL_2(fmod) __TEPAL_2(fmin) __TEPAL_2(fmax) __TEPAL_2(fdim)
__TEPAL_2(copysign)
double fma(double, double, double), ldexp(double, int), scalbn(double, int), frexp(double, int *), modf(double, double *);
float fmaf(float, float, float), ldexpf(float, int), scalbnf(float, int), frexpf(float, int *), modff(float, float *);
long lround(double), lroundf(float), lrint(double), lrintf(float);
long long llround(double), llroundf(float), llrint(double), llrintf(float);
typedef float float_t;
typedef double double_t;
#define isnan(x) __builtin_isnan(x)
#define isinf(x) __builtin_isinf_sign(x)
#define isfinite(x) __builtin_isfinite(x)
#define signbit(x) __builtin_signbit(x)
#define INFINITY __builtin_inff()
#define NAN __builtin_nanf("")
#define HUGE_VAL __builtin_huge_val()
#define HUGE_VALF __builtin_huge_valf()
#define M_E 2.718281828459045
#define M_LOG2E 1.4426950408889634
#define M_LOG10E 0.4342944819032518
#define M_LN2 0.6931471805599453
#define M_LN10 2.302585092994046
#define M_PI 3.141592653589793
#define M_PI_2 1.5707963267948966
#define M_PI_4 0.7853981633974483
#define M_1_PI 0.3183098861837907
#define M_2_PI 0.6366197723675814
#define M_2_SQRTPI 1.1283791670955126
#define M_SQRT2 1.4142135623730951
#define M_SQRT1_2 0.7071067811865476
