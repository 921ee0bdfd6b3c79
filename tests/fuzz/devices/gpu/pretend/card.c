/* A libcuda.so.1 for testing the GPU path with no card: the simulator's stand-in, with a real
 * driver's ways. Faults come late and stick, and a fork cannot use its parent's CUDA. */
#include <unistd.h>

#define cudaSetDevice unused_1
#define cudaGetDeviceCount unused_2
#define cudaStreamSynchronize unused_3
#include "../../../../../fuzz/devices/sim/driver.c"
#undef cudaSetDevice
#undef cudaGetDeviceCount
#undef cudaStreamSynchronize

enum { NOT_INITIALISED = 3, NO_DEVICE = 100 };

int pretend_sticky;
static pid_t owner;

static int setting(const char *name, int usual) { return getenv(name) ? atoi(getenv(name)) : usual; }

static int initialise(void) {
  if (!owner) owner = getpid();
  return owner == getpid() ? pretend_sticky : NOT_INITIALISED;
}

int cudaSetDevice(int device) { return initialise(); }
int cudaGetDeviceCount(int *out) { return *out = 1, initialise(); }
int cudaStreamSynchronize(void *stream) { return initialise(); }

int cuDeviceGetCount(int *out) { return *out = setting("PRETEND_CARDS", 1), SUCCESS; }
int cuInit(int flags) { return setting("PRETEND_CARDS", 1) ? setting("PRETEND_INIT", 0) : NO_DEVICE; }
int cuDriverGetVersion(int *out) { return *out = setting("PRETEND_CUDA", 13000), SUCCESS; }
int cuDeviceGet(int *out, int ordinal) { return *out = ordinal, SUCCESS; }
int cuDeviceGetAttribute(int *out, int which, int device) {
  int arch = setting("PRETEND_ARCH", 86);
  return *out = which == 75 ? arch / 10 : which == 76 ? arch % 10 : setting("PRETEND_MODE", 0), SUCCESS;
}
