/* Linked into a test bench. A call of the kernel stops here, while tepal reads and writes the program's memory. */
#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { RESUME, READ, WRITE, PAGE = 4096 };

static void transfer(int pipe, int is_read, void *data, uint64_t size) {
  for (char *at = data; size;) {
    ssize_t done = is_read ? read(pipe, at, size) : write(pipe, at, size);
    if (done == 0 || (done < 0 && errno != EINTR)) _exit(1);
    if (done > 0) at += done, size -= done;
  }
}

/* The size of an array is not known here. A `write` fails, and does not crash, where there is no memory. */
static void send_memory(int pipe, char *at, uint64_t size) {
  static char zeros[PAGE];
  while (size) {
    uint64_t part = PAGE - (uintptr_t)at % PAGE < size ? PAGE - (uintptr_t)at % PAGE : size;
    ssize_t done = write(pipe, at, part);
    if (done < 0 && errno == EINTR) continue;
    if (done <= 0) transfer(pipe, 0, zeros, done = part);
    at += done, size -= done;
  }
}

void tepal_call(void **places, int count) {
  int requests, replies, saved = errno;
  const char *pipes = getenv("TEPAL_PIPES");
  if (!pipes || sscanf(pipes, "%d %d", &requests, &replies) != 2) abort();
  fflush(NULL);
  for (int i = -1; i < count; i++) transfer(replies, 0, &(uint64_t){i < 0 ? count : (uintptr_t)places[i]}, 8);
  for (;;) {
    struct { uint64_t kind, address, size; } request;
    transfer(requests, 1, &request, sizeof request);
    if (request.kind == RESUME) break;
    if (request.kind == READ) send_memory(replies, (char *)(uintptr_t)request.address, request.size);
    if (request.kind == WRITE) transfer(requests, 1, (char *)(uintptr_t)request.address, request.size);
  }
  errno = saved;
}
