/* A libcuda.so.1 for testing the GPU path with no card: the simulator's stand-in, with a real
 * driver's ways. Faults come late and stick, and a fork cannot use its parent's CUDA. */
#include <dlfcn.h>
#include <unistd.h>

#define cudaSetDevice unused_1
#define cudaGetDeviceCount unused_2
#define cudaStreamSynchronize unused_3
#include "../../../../../fuzz/devices/sim/driver.c"
#undef cudaSetDevice
#undef cudaGetDeviceCount
#undef cudaStreamSynchronize

enum { OUT_OF_MEMORY = 2, NOT_INITIALISED = 3, NO_DEVICE = 100, INVALID_CONTEXT = 201 };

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

int cuDeviceGetCount(int *out) {
  return *out = setting("PRETEND_CARDS", 1), owner == getpid() ? SUCCESS : NOT_INITIALISED;
}
int cuInit(int flags) {
  return setting("PRETEND_CARDS", 1) ? setting("PRETEND_INIT", initialise()) : NO_DEVICE;
}
int cuDriverGetVersion(int *out) { return *out = setting("PRETEND_CUDA", 13000), SUCCESS; }
int cuDeviceGet(int *out, int ordinal) { return *out = ordinal, SUCCESS; }
int cuDeviceGetAttribute(int *out, int which, int device) {
  int arch = setting("PRETEND_ARCH", 86);
  return *out = which == 75 ? arch / 10 : which == 76 ? arch % 10 : setting("PRETEND_MODE", 0), SUCCESS;
}

/* A context is its card's number, plus one. PRETEND_FREE_0 is the free memory of card 0, in GiB. */
static word current;

static int free_gib(int device) {
  char name[32];
  return snprintf(name, sizeof name, "PRETEND_FREE_%d", device), setting(name, 16);
}

int cuDevicePrimaryCtxRetain(word *out, int device) {
  return *out = device + 1, free_gib(device) ? SUCCESS : OUT_OF_MEMORY;
}
int cuCtxSetCurrent(word context) { return current = context, SUCCESS; }
int cuMemGetInfo_v2(size_t *available, size_t *total) {
  if (!current) return INVALID_CONTEXT;
  return *available = *total = (size_t)free_gib(current - 1) << 30, SUCCESS;
}

/* What a reproducer in CUDA alone calls, through cuda-bindings. */
int cuGetProcAddress_v2(const char *name, void **out, int version, uint64_t flags, int *status) {
  return *out = dlsym(dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD), name), SUCCESS;
}
int cuMemAlloc(void **out, size_t size) { return current ? cudaMalloc(out, size) : INVALID_CONTEXT; }
int cuMemcpyHtoD(void *to, void *from, size_t size) { return cudaMemcpyAsync(to, from, size, 1, 0); }
int cuMemcpyDtoH(void *to, void *from, size_t size) { return cudaMemcpyAsync(to, from, size, 2, 0); }
int cuMemcpyDtoD(void *to, void *from, size_t size) { return cudaMemcpyAsync(to, from, size, 3, 0); }
int cuCtxSynchronize(void) { return initialise(); }
int cuLaunchKernel(void *function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by,
                   unsigned bz, unsigned shared, void *stream, void **arguments, void **extra) {
  struct { unsigned sizes[7]; void *stream, *attributes; unsigned count; } config = {
      {gx, gy, gz, bx, by, bz, shared}};
  return cuLaunchKernelEx(&config, function, arguments, extra);
}
