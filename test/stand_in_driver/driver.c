/* A stand-in for the CUDA driver, which runs no kernel. See __init__.py.

   It does without cuda.h, so functions have the names that the library exports, and numbers stand
   for the header's constants. Only the stack of contexts is safe to use from several threads. */

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { INVALID_CONTEXT = 201, NOT_FOUND = 500 };

#define ANSWER(name, parameters, statement) int name parameters { statement; return 0; }
#define ACCEPT(name) int name() { return 0; }

static void *copy(const void *data, size_t size) { return memcpy(malloc(size), data, size); }

/* The device */

static const int device_attributes[256] = {
  [1] = 1024, [2] = 1024, [3] = 1024, [4] = 64,  /* threads in a block */
  [5] = INT32_MAX, [6] = 65535, [7] = 65535,     /* blocks in a grid */
  [8] = 49152, [81] = 233472, [97] = 232448,     /* shared memory: default, in all, on request */
  [10] = 32, [12] = 65536, [16] = 132,           /* warp size, registers, multiprocessors */
  [39] = 2048, [75] = 9,                         /* threads on each, compute capability */
  [41] = 1, [83] = 1, [95] = 1, [120] = 1,       /* unified, managed, cooperative, clusters */
};

ACCEPT(cuInit)
ANSWER(cuDriverGetVersion, (int *version), *version = 13000)
ANSWER(cuGetErrorString, (int error, const char **text), *text = "refused by the stand-in driver")
ANSWER(cuDeviceGetCount, (int *count), *count = 1)
ANSWER(cuDeviceGet, (int *device), *device = 0)
ANSWER(cuDeviceGetName, (char *name), strcpy(name, "Stand-in"))
ANSWER(cuDeviceComputeCapability, (int *major, int *minor), *major = 9; *minor = 0)
ANSWER(cuDeviceTotalMem_v2, (size_t *size), *size = 1 << 30)
ANSWER(cuDeviceGetAttribute, (int *value, int which), *value = device_attributes[which & 255])

/* Contexts */

static char primary;
static __thread void *stack[64];  /* stack[0] stays null, for no context */
static __thread int depth;

ANSWER(cuCtxPushCurrent_v2, (void *context), stack[++depth] = context)
ANSWER(cuCtxCreate_v2, (void **context), stack[++depth] = *context = malloc(1))
ANSWER(cuCtxCreate_v4, (void **context), cuCtxCreate_v2(context))
ANSWER(cuCtxGetCurrent, (void **context), *context = stack[depth])
ANSWER(cuCtxSetCurrent, (void *context), depth -= depth > 0; if (context) stack[++depth] = context)
ANSWER(cuCtxDetach, (void *context), depth -= stack[depth] == context)
ANSWER(cuDevicePrimaryCtxRetain, (void **context), *context = &primary)
ANSWER(cuDevicePrimaryCtxGetState, (int device, unsigned *flags, int *exists), *exists = 1)
ACCEPT(cuDevicePrimaryCtxRelease_v2) ACCEPT(cuCtxGetApiVersion)
ACCEPT(cuCtxSetLimit)
int cuCtxAttach(void **context) { return (*context = stack[depth]) ? 0 : INVALID_CONTEXT; }
int cuCtxGetDevice(int *device) { *device = 0; return depth ? 0 : INVALID_CONTEXT; }
int cuCtxSynchronize(void) { return depth ? 0 : INVALID_CONTEXT; }

int cuCtxPopCurrent_v2(void **context)
{
  if (!depth) return INVALID_CONTEXT;
  if (context) *context = stack[depth];
  --depth;
  return 0;
}

/* Memory, which is the host's */

#define COPY(name) ANSWER(name, (void *to, void *from, size_t size), memmove(to, from, size))
#define FILL(name, type) ANSWER(name, (type *to, type value, size_t n), while (n--) to[n] = value)

ANSWER(cuMemAlloc_v2, (void **memory, size_t size), *memory = calloc(1, size))
ANSWER(cuMemAllocManaged, (void **memory, size_t size), *memory = calloc(1, size))
ANSWER(cuMemHostAlloc, (void **memory, size_t size), *memory = calloc(1, size))
ANSWER(cuMemFree_v2, (void *memory), free(memory))
ANSWER(cuMemFreeHost, (void *memory), free(memory))
ACCEPT(cuMemHostRegister_v2) ACCEPT(cuMemHostUnregister)
COPY(cuMemcpyHtoD_v2) COPY(cuMemcpyDtoH_v2) COPY(cuMemcpyDtoD_v2)
COPY(cuMemcpyHtoDAsync_v2) COPY(cuMemcpyDtoHAsync_v2) COPY(cuMemcpyDtoDAsync_v2)
FILL(cuMemsetD8_v2, uint8_t) FILL(cuMemsetD16_v2, uint16_t) FILL(cuMemsetD32_v2, uint32_t)
FILL(cuMemsetD8Async, uint8_t) FILL(cuMemsetD16Async, uint16_t) FILL(cuMemsetD32Async, uint32_t)

/* Streams and events */

struct stream { unsigned flags, is_capturing; };
struct wait { void *later, *earlier; size_t launches_before; };

struct wait waits[1000];
size_t wait_count;
extern size_t launch_count;
static void (*host_functions[1000])(void *), *host_data[1000];
static size_t host_function_count;

static struct stream state(struct stream *stream)  /* 0 to 2 are the default streams */
{
  return (size_t) stream > 2 ? *stream : (struct stream) {0};
}

ANSWER(cuStreamCreate, (void **stream, unsigned flags),
       *stream = copy(&(struct stream) {flags}, sizeof(struct stream)))
ANSWER(cuStreamGetFlags, (void *stream, unsigned *flags), *flags = state(stream).flags)
ANSWER(cuStreamBeginCapture_v2, (struct stream *stream), stream->is_capturing = 1)
ANSWER(cuStreamIsCapturing, (void *stream, int *status), *status = state(stream).is_capturing)
ANSWER(cuEventCreate, (void **event), *event = calloc(1, sizeof(void *)))
ANSWER(cuEventRecord, (void **event, void *stream), *event = stream)
ANSWER(cuStreamWaitEvent, (void *stream, void **event),
       waits[wait_count++ % 1000] = ((struct wait) {stream, *event, launch_count}))
ANSWER(cuLaunchHostFunc, (void *stream, void (*function)(void *), void *data),
       host_functions[host_function_count] = function; host_data[host_function_count++] = data)
ANSWER(cuStreamSynchronize, (void),
       for (size_t i = 0; i < host_function_count; ++i) host_functions[i](host_data[i]);
       host_function_count = 0)
ACCEPT(cuStreamDestroy_v2) ACCEPT(cuStreamQuery)
ACCEPT(cuEventDestroy_v2) ACCEPT(cuEventQuery) ACCEPT(cuEventSynchronize)

/* Modules. Any image loads. A cubin is read for its kernels and the places of their parameters,
   which a launch needs. Every other image has a kernel of any name, without parameters. */

struct elf { char start[40]; uint64_t sections; char rest[12]; uint16_t count, names; };
struct section { uint32_t name, type; uint64_t flags, address, offset, size, rest[3]; };
struct variable { struct variable *next; char *name; uint64_t value[512]; };
struct module { char *cubin; struct variable *variables; };
struct kernel { char *name; size_t count, offsets[256], sizes[256]; int attributes[32]; };

void (*while_loading)(void);  /* for a test to set */

int cuModuleLoadData(struct module **module, const struct elf *image)
{
  if (!depth) return INVALID_CONTEXT;
  if (while_loading) while_loading();
  *module = calloc(1, sizeof **module);
  if (!strncmp(image->start, "\177ELF", 4))
    (*module)->cubin = copy(image, image->sections + image->count * sizeof(struct section));
  return 0;
}

int cuModuleLoadDataEx(struct module **module, const struct elf *image, unsigned count,
                       const int *options, void **values)
{
  while (count--)
    if (options[count] == 4 || options[count] == 6) values[count] = 0;  /* the logs are empty */
  return cuModuleLoadData(module, image);
}

ACCEPT(cuModuleUnload)

/* Read the parameters from the kernel's section .nv.info.NAME, if there is one. */
static int find_parameters(struct kernel *kernel, const char *cubin)
{
  const struct elf *elf = (const void *) cubin;
  const struct section *sections = (const void *) (cubin + elf->sections);
  for (const struct section *s = sections; s < sections + elf->count; ++s) {
    const char *name = cubin + sections[elf->names].offset + s->name;
    if (strncmp(name, ".nv.info.", 9) || strcmp(name + 9, kernel->name)) continue;
    /* An entry is a format and an attribute, and then a value or, in format 4, a length. */
    const uint16_t *entry = (const void *) (cubin + s->offset), *end = entry + s->size / 2;
    for (; entry < end; entry += 2 + ((entry[0] & 255) == 4 ? entry[1] / 2 : 0))
      if (entry[0] == 0x1704 || entry[0] == 0x4504) {
        kernel->offsets[entry[4]] = entry[5];
        kernel->sizes[entry[4]] = entry[0] == 0x1704 ? entry[7] >> 2 : entry[6];
        ++kernel->count;
      }
    return 0;
  }
  return NOT_FOUND;
}

int cuModuleGetFunction(struct kernel **kernel, struct module *module, const char *name)
{
  *kernel = calloc(1, sizeof **kernel);
  (*kernel)->name = copy(name, strlen(name) + 1);
  (*kernel)->attributes[0] = 1024;   /* threads in a block */
  (*kernel)->attributes[8] = 49152;  /* dynamic shared memory */
  return module->cubin ? find_parameters(*kernel, module->cubin) : 0;
}

/* Every symbol is a variable of 4096 bytes. */
int cuModuleGetGlobal_v2(void **address, size_t *size, struct module *module, const char *name)
{
  if (strpbrk(name, "<:(")) return 500;  /* not found, as it is a C++ name */
  struct variable *found = module->variables;
  while (found && strcmp(found->name, name)) found = found->next;
  if (!found)
    found = module->variables = copy(
        &(struct variable) {module->variables, copy(name, strlen(name) + 1)}, sizeof *found);
  if (address) *address = found->value;
  if (size) *size = sizeof found->value;
  return 0;
}

ANSWER(cuFuncGetAttribute, (int *value, int which, struct kernel *k), *value = k->attributes[which])
ANSWER(cuFuncSetAttribute, (struct kernel *k, int which, int value), k->attributes[which] = value)
ACCEPT(cuFuncSetBlockShape) ACCEPT(cuFuncSetCacheConfig)
ANSWER(cuOccupancyMaxActiveBlocksPerMultiprocessor, (int *count, void *kernel, int threads),
       *count = 2048 / threads)
ANSWER(cuOccupancyMaxActiveClusters, (int *count), *count = 16)
int cuGetProcAddress_v2(const char *name, void **function) { *function = 0; return NOT_FOUND; }

/* Launches, which are only recorded */

struct attribute { int id, padding; unsigned value[16]; };
struct config { unsigned grid[3], block[3], shared; void *stream; struct attribute *attributes;
                unsigned count; };
struct launch { char *kernel; struct config config; char *parameters; size_t size; };

struct launch *launches;
size_t launch_count;

int cuLaunchKernelEx(const struct config *config, struct kernel *kernel, void **each, void **extra)
{
  if (!depth) return INVALID_CONTEXT;
  struct launch launch = {kernel->name, *config};
  launch.config.attributes = copy(config->attributes, config->count * sizeof(struct attribute));
  if (extra) {  /* a buffer, and then its size */
    launch.size = *(size_t *) extra[3];
    launch.parameters = copy(extra[1], launch.size);
  } else if (kernel->count) {
    launch.size = kernel->offsets[kernel->count - 1] + kernel->sizes[kernel->count - 1];
    launch.parameters = calloc(1, launch.size);
    for (size_t i = 0; i < kernel->count; ++i)
      memcpy(launch.parameters + kernel->offsets[i], each[i], kernel->sizes[i]);
  }
  launches = realloc(launches, (launch_count + 1) * sizeof launch);
  launches[launch_count++] = launch;
  return 0;
}

#define SHAPE unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz, \
              unsigned shared, void *stream

int cuLaunchKernel(struct kernel *kernel, SHAPE, void **each, void **extra)
{
  struct config config = {{gx, gy, gz}, {bx, by, bz}, shared, stream};
  return cuLaunchKernelEx(&config, kernel, each, extra);
}

int cuLaunchCooperativeKernel(struct kernel *kernel, SHAPE, void **each)
{
  struct attribute cooperative = {2, 0, {1}};
  struct config config = {{gx, gy, gz}, {bx, by, bz}, shared, stream, &cooperative, 1};
  return cuLaunchKernelEx(&config, kernel, each, 0);
}
