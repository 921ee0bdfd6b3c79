/* Sees which functions run, with no rebuild: each starts with a breakpoint that removes itself. */
#define _GNU_SOURCE
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

enum { BREAKPOINT = 0xCC };

static uint8_t **starts, *first_bytes, *was_hit;
static size_t count;

static int by_address(const void *a, const void *b) {
  uintptr_t x = *(const uintptr_t *)a, y = *(const uintptr_t *)b;
  return (x > y) - (x < y);
}

static void on_trap(int number, siginfo_t *info, void *context) {
  greg_t *next = &((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
  uint8_t *at = (uint8_t *)*next - 1, **found = bsearch(&at, starts, count, sizeof at, by_address);
  if (!found) {
    signal(number, SIG_DFL);
    raise(number);
    return;
  }
  was_hit[found - starts] = 1;
  *at = first_bytes[found - starts];
  *next -= 1;
}

/* `addresses` rise. Those that `hits` marks are left alone. Returns 0, or -1 with errno set. */
int arm(uint8_t **addresses, size_t how_many, uint8_t *hits) {
  starts = addresses, count = how_many, was_hit = hits, first_bytes = malloc(count);
  uintptr_t page = (uintptr_t)starts[0] & -(uintptr_t)getpagesize();
  size_t length = (uintptr_t)starts[count - 1] + 1 - page;
  struct sigaction action = {.sa_sigaction = on_trap, .sa_flags = SA_SIGINFO};
  if (!first_bytes || mprotect((void *)page, length, PROT_READ | PROT_WRITE | PROT_EXEC) ||
      sigaction(SIGTRAP, &action, NULL))
    return -1;
  for (size_t n = 0; n < count; n++) {
    first_bytes[n] = *starts[n];
    if (!hits[n]) *starts[n] = BREAKPOINT;
  }
  return 0;
}
