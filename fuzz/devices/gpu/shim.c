/* Sits between TVM's CUDA runtime and the real one: it poisons new memory, counts launches, waits
 * for each, and keeps the first error for gpu.py. */
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { SUCCESS = 0, HOST_TO_DEVICE = 1, DEVICE_CUDA = 2 };
/* Large and finite in every dtype. NaN and -1 are too often the right answer. */
enum { POISON = 0x7b };

struct { int launches, status; const char *call; size_t refused_bytes; } shim_state;

static void *runtime, *driver;
static char poison[1 << 20];

void shim_attach(void *runtime_handle, void *driver_handle, int poisons) {
  runtime = runtime_handle, driver = driver_handle;
  if (poisons) memset(poison, POISON, sizeof poison);
}

static int noted(const char *call, int status) {
  if (status && !shim_state.status) shim_state.status = status, shim_state.call = call;
  return status;
}

#define REAL(library, name, ...) noted(#name, ((__typeof__(name) *)dlsym(library, #name))(__VA_ARGS__))

int cudaMemcpyAsync(void *to, const void *from, size_t size, int kind, void *stream);
int cudaStreamSynchronize(void *stream);

void shim_synchronize(void) { REAL(runtime, cudaStreamSynchronize, NULL); }

int cudaMalloc(void **out, size_t size) {
  int earlier = shim_state.status, status = REAL(runtime, cudaMalloc, out, size);
  if (status && !earlier) shim_state.refused_bytes = size;
  for (size_t at = 0; poison[0] && !status && at < size; at += sizeof poison) {
    size_t part = size - at < sizeof poison ? size - at : sizeof poison;
    status = REAL(runtime, cudaMemcpyAsync, (char *)*out + at, poison, part, HOST_TO_DEVICE, NULL);
  }
  return status;
}

int cuFuncSetAttribute(void *function, int which, int value) {
  return REAL(driver, cuFuncSetAttribute, function, which, value);
}

int cuModuleLoadData(void **out, const void *image) {
  return REAL(driver, cuModuleLoadData, out, image);
}

/* The head of CUlaunchConfig. */
struct launch { unsigned grid[3], block[3], shared; void *stream; };

int cuLaunchKernelEx(const struct launch *config, void *function, void **arguments, void **extra) {
  int status = REAL(driver, cuLaunchKernelEx, config, function, arguments, extra);
  if (status) return status;
  shim_state.launches++;
  /* A kernel's fault would otherwise surface in whichever call came next. */
  return REAL(runtime, cudaStreamSynchronize, config->stream);
}

/* Destructors call these. After a fault every call fails, and TVM would abort the process. */
int cudaSetDevice(int device) { return REAL(runtime, cudaSetDevice, device), SUCCESS; }
int cudaFree(void *pointer) { return REAL(runtime, cudaFree, pointer), SUCCESS; }
int cudaFreeHost(void *pointer) { return REAL(runtime, cudaFreeHost, pointer), SUCCESS; }
int cuModuleUnload(void *module) { return REAL(driver, cuModuleUnload, module), SUCCESS; }

/* tvm::runtime::WorkspacePool::AllocWorkspace and FreeWorkspace. The pool recycles memory, which
 * may still hold the right answer from the case before. */
struct device { int32_t type, id; };

void *_ZN3tvm7runtime13WorkspacePool14AllocWorkspaceE8DLDevicem(
    void *pool, struct device device, size_t size) {
  void *pointer = NULL;
  if (device.type != DEVICE_CUDA) return aligned_alloc(256, (size / 4096 + 1) * 4096);
  /* TVM takes a null workspace for a failure, even if it is empty. */
  return cudaMalloc(&pointer, size ? size : 1) ? NULL : pointer;
}

void _ZN3tvm7runtime13WorkspacePool13FreeWorkspaceE8DLDevicePv(
    void *pool, struct device device, void *pointer) {
  if (device.type == DEVICE_CUDA) cudaFree(pointer);
  else free(pointer);
}
