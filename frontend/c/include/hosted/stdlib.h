#pragma once
#include <stddef.h>
int abs(int), rand(void);
long labs(long);
long long llabs(long long);
void *malloc(size_t), *calloc(size_t, size_t), *realloc(void *, size_t), free(void *), exit(int), abort(void);
#define EXIT_SUCCESS 0
#define EXIT_FAILURE 1
#define RAND_MAX 2147483647
