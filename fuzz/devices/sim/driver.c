/* A stand-in for libcuda.so.1 and for the parts of libcudart that TVM's runtime calls.
 * Whatever needs thought goes to one Python callback, in __init__.py. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SUCCESS = 0, INVALID_DEVICE = 101, NOT_SUPPORTED = 801, DEVICE_CUDA = 2 };
typedef uintptr_t word;
typedef int (*callback)(const char *call, word, word, word, word);

static callback python;
static char message[2048];

/* Null detaches: TVM goes on freeing memory after Python has shut down. */
void standin_attach(callback handler) { python = handler; }
void standin_set_message(const char *text) { snprintf(message, sizeof message, "%s", text); }

#define CALL(name, a, b, c, d) \
  (python ? python(name, (word)(a), (word)(b), (word)(c), (word)(d)) : SUCCESS)

int cudaMalloc(void **out, size_t size) { return CALL("allocate", out, size, 0, 0); }
int cudaMemcpyAsync(void *to, const void *from, size_t size, int kind, void *stream) {
  return CALL("copy", to, from, size, kind);
}
int cudaDeviceGetAttribute(int *out, int which, int device) {
  return CALL("attribute", out, which, 0, 0);
}
int cuModuleLoadData(void **out, const void *image) { return CALL("load", out, image, 0, 0); }
int cuModuleGetFunction(void **out, void *module, const char *name) {
  return CALL("function", out, module, name, 0);
}
int cuFuncSetAttribute(void *function, int which, int value) {
  return CALL("configure", function, which, value, 0);
}
int cuLaunchKernelEx(const void *config, void *function, void **arguments, void **extra) {
  return CALL("launch", config, function, arguments, 0);
}

int cuTensorMapEncodeTiled(void *out, int type, unsigned rank, void *address, void *extents,
                           void *strides, void *box, void *steps, int interleave, int swizzle,
                           int promotion, int fill) {
  word given[] = {type, rank, (word)address, (word)extents, (word)strides, (word)box, (word)steps,
                  interleave, swizzle, fill};
  return CALL("tensor map", out, given, 0, 0);
}

int cudaStreamBeginCapture(void) { return CALL("begin capture", 0, 0, 0, 0); }
int cudaStreamEndCapture(void *stream, void **out) { return CALL("end capture", out, 0, 0, 0); }
int cudaGraphInstantiate(void **out, void *graph) { return *out = graph, SUCCESS; }
int cudaGraphLaunch(void *graph) { return CALL("launch graph", graph, 0, 0, 0); }

/* Destructors call these, and an error there would abort the process. */
int cudaFree(void *pointer) { return (void)CALL("free", pointer, 0, 0, 0), SUCCESS; }
int cudaGraphExecDestroy(void *graph) { return (void)CALL("destroy graph", graph, 0, 0, 0), SUCCESS; }
int cuModuleUnload(void *module) { return (void)CALL("unload", module, 0, 0, 0), SUCCESS; }

const char *cudaGetErrorName(int error) { return "cudaErrorSimulated"; }
const char *cudaGetErrorString(int error) { return error == INVALID_DEVICE ? "no such device" : message; }
int cuGetErrorName(int error, const char **out) { return *out = message, SUCCESS; }
int cuGetErrorString(int error, const char **out) { return *out = message, SUCCESS; }

static const char NAME[] = "tvm-fuzz simulator";
static const size_t MEMORY = (size_t)16 << 30;

int cudaGetDeviceCount(int *out) { return *out = 1, SUCCESS; }
int cudaGetDevice(int *out) { return *out = 0, SUCCESS; }
int cudaSetDevice(int device) { return device ? INVALID_DEVICE : SUCCESS; }
int cuDeviceGetName(char *out, int size, int device) { return snprintf(out, size, NAME), SUCCESS; }
int cudaMemGetInfo(size_t *available, size_t *total) { return *available = *total = MEMORY, SUCCESS; }

/* The head of cudaDeviceProp, which is all that TVM reads. */
struct properties { char name[256], uuid[16], luid[8]; unsigned mask; size_t memory; };
int cudaGetDeviceProperties(struct properties *out, int device) {
  *out = (struct properties){.memory = MEMORY};
  return strcpy(out->name, NAME), SUCCESS;
}

/* Whole pages, as in TVM's own pool. */
static void *host_memory(size_t size) { return aligned_alloc(256, (size / 4096 + 1) * 4096); }
int cudaMallocHost(void **out, size_t size) { return *out = host_memory(size), SUCCESS; }
int cudaFreeHost(void *pointer) { return free(pointer), SUCCESS; }

/* Every call finishes before it returns, so streams and events have nothing to do. */
#define NOTHING(name) int name(void) { return SUCCESS; }
#define HANDLE(name) int name(void **out) { return *out = (void *)16, SUCCESS; }
NOTHING(cudaGetLastError) NOTHING(cudaPeekAtLastError)
HANDLE(cudaStreamCreate) HANDLE(cudaStreamCreateWithFlags) NOTHING(cudaStreamDestroy)
NOTHING(cudaStreamSynchronize) NOTHING(cudaStreamWaitEvent)
HANDLE(cudaEventCreate) NOTHING(cudaEventDestroy) NOTHING(cudaEventRecord)
NOTHING(cudaEventSynchronize) NOTHING(cudaGraphDestroy)
/* Not zero: TVM's timer repeats until time has passed. */
int cudaEventElapsedTime(float *out) { return *out = 1, SUCCESS; }

#define UNMODELLED(name) int name(void) { return CALL("unmodelled", #name, 0, 0, 0), NOT_SUPPORTED; }
UNMODELLED(cudaMemcpyPeerAsync)

/* tvm::runtime::WorkspacePool::AllocWorkspace and FreeWorkspace. The pool rounds sizes up and
 * recycles memory, which would hide overruns and make a verdict depend on earlier cases. */
struct device { int32_t type, id; };

void *_ZN3tvm7runtime13WorkspacePool14AllocWorkspaceE8DLDevicem(
    void *pool, struct device device, size_t size) {
  void *pointer = NULL;
  if (device.type != DEVICE_CUDA) return host_memory(size);
  (void)CALL("workspace", &pointer, size, 0, 0);
  return pointer;
}

void _ZN3tvm7runtime13WorkspacePool13FreeWorkspaceE8DLDevicePv(
    void *pool, struct device device, void *pointer) {
  if (device.type == DEVICE_CUDA) cudaFree(pointer);
  else free(pointer);
}
