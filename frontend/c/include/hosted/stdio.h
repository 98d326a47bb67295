#pragma once
#include <stddef.h>
typedef struct _IO_FILE FILE;
extern FILE *stdin, *stdout, *stderr;
int printf(const char *, ...), fprintf(FILE *, const char *, ...), puts(const char *), fputs(const char *, FILE *);
int putchar(int), fputc(int, FILE *), putc(int, FILE *), fflush(FILE *), fclose(FILE *);
FILE *fopen(const char *, const char *);
#define EOF (-1)
