/* The functions of the C library that a kernel may call, and that are plain C. */
#include <math.h>
#include <stddef.h>
#include <stdint.h>

/* True is the bit that glibc has for the class. */
int isdigit(int c) { return c >= '0' && c <= '9' ? 2048 : 0; }
int islower(int c) { return c >= 'a' && c <= 'z' ? 512 : 0; }
int isupper(int c) { return c >= 'A' && c <= 'Z' ? 256 : 0; }
int isalpha(int c) { return islower(c) || isupper(c) ? 1024 : 0; }
int isalnum(int c) { return isalpha(c) || isdigit(c) ? 8 : 0; }
int isblank(int c) { return c == ' ' || c == '\t' ? 1 : 0; }
int iscntrl(int c) { return (c >= 0 && c < ' ') || c == 127 ? 2 : 0; }
int isgraph(int c) { return c > ' ' && c < 127 ? 32768 : 0; }
int isprint(int c) { return c >= ' ' && c < 127 ? 16384 : 0; }
int ispunct(int c) { return isgraph(c) && !isalnum(c) ? 4 : 0; }
int isspace(int c) { return c == ' ' || (c >= '\t' && c <= '\r') ? 8192 : 0; }
int isxdigit(int c) { return isdigit(c) || (c >= 'a' && c <= 'f') || (c >= 'A' && c <= 'F') ? 4096 : 0; }
int tolower(int c) { return isupper(c) ? c + ('a' - 'A') : c; }
int toupper(int c) { return islower(c) ? c - ('a' - 'A') : c; }

size_t strlen(const char *text) {
  unsigned length = 0;
  while (text[length]) length++;
  return length;
}

void *memchr(const void *memory, int c, size_t count) {
  const unsigned char *bytes = memory;
  for (size_t i = 0; i < count; i++)
    if (bytes[i] == (unsigned char)c) return (void *)(bytes + i);
  return NULL;
}

char *strchr(const char *text, int c) {
  unsigned i = 0;
  while (text[i] && text[i] != (char)c) i++;
  return text[i] == (char)c ? (char *)text + i : NULL;
}

int memcmp(const void *left, const void *right, size_t count) {
  const unsigned char *a = left, *b = right;
  int difference = 0;
  for (size_t i = 0; i < count; i++) {
    int here = a[i] - b[i];
    difference = difference ? difference : here;
  }
  return difference;
}

int strncmp(const char *a, const char *b, size_t count) {
  for (size_t i = 0; i < count; i++)
    if (a[i] != b[i] || !a[i]) return (unsigned char)a[i] - (unsigned char)b[i];
  return 0;
}

int strcmp(const char *a, const char *b) {
  unsigned i = 0;
  while (a[i] && a[i] == b[i]) i++;
  return (unsigned char)a[i] - (unsigned char)b[i];
}

char *strcpy(char *to, const char *text) {
  for (unsigned i = 0; (to[i] = text[i]); i++) {}
  return to;
}

char *strncpy(char *to, const char *text, size_t count) {
  char c = 1;
  for (size_t i = 0; i < count; i++) to[i] = c = c ? text[i] : 0;
  return to;
}

char *strcat(char *to, const char *text) {
  strcpy(to + strlen(to), text);
  return to;
}

double fdim(double a, double b) { return a <= b ? 0 : a - b; }
float fdimf(float a, float b) { return a <= b ? 0 : a - b; }
long lround(double x) { return round(x); }
long lroundf(float x) { return roundf(x); }
long long llround(double x) { return round(x); }
long long llroundf(float x) { return roundf(x); }
long lrint(double x) { return rint(x); }
long lrintf(float x) { return rintf(x); }
long long llrint(double x) { return rint(x); }
long long llrintf(float x) { return rintf(x); }

double modf(double x, double *whole) {
  *whole = trunc(x);
  return copysign(isinf(x) ? 0 : x - trunc(x), x);
}

float modff(float x, float *whole) {
  *whole = truncf(x);
  return copysignf(isinf(x) ? 0 : x - truncf(x), x);
}

typedef union { double number; uint64_t bits; } double_bits;

static double power_of_two(int exponent) { return (double_bits){.bits = (uint64_t)(exponent + 1023) << 52}.number; }

double frexp(double x, int *exponent) {
  int is_tiny = fabs(x) < 0x1p-1022, is_special = x == 0 || !isfinite(x);
  double_bits scaled = {is_tiny ? x * 0x1p64 : x};
  *exponent = is_special ? 0 : (int)(scaled.bits >> 52 & 2047) - 1022 - 64 * is_tiny;
  scaled.bits = (scaled.bits & ~(2047UL << 52)) | 1022UL << 52;
  return is_special ? x : scaled.number;
}

float frexpf(float x, int *exponent) { return frexp(x, exponent); }

/* The first product is exact, so a subnormal result is rounded once. */
double ldexp(double x, int shift) {
  int own;
  double fraction = frexp(x, &own);
  long sum = (long)own + shift;
  int exponent = sum < -1100 ? -1100 : sum > 1100 ? 1100 : sum;
  return fraction * power_of_two(exponent / 2) * power_of_two(exponent - exponent / 2);
}

float ldexpf(float x, int shift) { return x * power_of_two(shift < -400 ? -400 : shift > 400 ? 400 : shift); }
double scalbn(double x, int shift) { return ldexp(x, shift); }
float scalbnf(float x, int shift) { return ldexpf(x, shift); }

uint16_t bswap16(uint16_t x) { return x << 8 | x >> 8; }
uint32_t bswap32(uint32_t x) { return (uint32_t)bswap16(x) << 16 | bswap16(x >> 16); }
uint64_t bswap64(uint64_t x) { return (uint64_t)bswap32(x) << 32 | bswap32(x >> 32); }
int ffs(int x) { return x ? __builtin_ctz(x) + 1 : 0; }
int parity(unsigned x) { return __builtin_popcount(x) & 1; }
int parityl(unsigned long x) { return __builtin_popcountl(x) & 1; }
int parityll(unsigned long long x) { return __builtin_popcountll(x) & 1; }
