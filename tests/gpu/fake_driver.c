/* Stands in for the CUDA and HIP drivers. It runs no kernel, and prints each call on standard error.
 * Where NVIDIA's header is at hand, the compiler checks these definitions against it. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#if __has_include(<cuda.h>)
#include <cuda.h>
_Static_assert(CUDA_ERROR_OUT_OF_MEMORY == 2 && CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES == 8, "");
_Static_assert(CU_MEMPOOL_ATTR_RELEASE_THRESHOLD == 4 && sizeof(CUmemPoolProps) == 88, "");
_Static_assert(CU_MEM_ALLOCATION_TYPE_PINNED == 1 && CU_MEM_LOCATION_TYPE_DEVICE == 1, "");
_Static_assert(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR == 75 && CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR == 76,
               "");
_Static_assert(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN == 97, "");
/* Drivers before 12.8 have only the first version. */
#undef cuEventElapsedTime
#else
typedef int CUresult, CUdevice, CUfunction_attribute, CUdevice_attribute, CUmemPool_attribute, CUmemPoolProps;
typedef unsigned long long CUdeviceptr;
typedef void *CUcontext, *CUmodule, *CUfunction, *CUstream, *CUevent, *CUmemoryPool;
#endif

#define SAY(...) (fprintf(stderr, __VA_ARGS__), fputc('\n', stderr), 0)
#define ALSO(hip, cuda) extern __typeof__(cuda) hip __attribute__((alias(#cuda)))

CUresult cuInit(unsigned flags) { return getenv("NO_DEVICE") ? 100 : SAY("init %u", flags); }
CUresult cuGetErrorString(CUresult error, const char** text) { return *text = "no device is detected", 0; }
CUresult cuDeviceGet(CUdevice* device, int number) { return *device = number, 0; }
CUresult cuCtxGetDevice(CUdevice* device) { return 201; }
/* DEVICE is a capability, the kibibytes of shared memory, and a name. */
static const char* described(void) { return getenv("DEVICE") ? getenv("DEVICE") : "90 227 Fake"; }
CUresult cuDeviceGetName(char* name, int length, CUdevice device) {
  return snprintf(name, length, "%s", strrchr(described(), ' ') + 1), 0;
}
CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute which, CUdevice device) {
  char* rest = NULL;
  const int capability = (int)strtol(described(), &rest, 10);
  return *value = which == 75 ? capability / 10 : which == 76 ? capability % 10 : (int)strtol(rest, NULL, 10) << 10, 0;
}
CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  return *context = (CUcontext)(size_t)(device + 1), 0;
}
CUresult cuCtxPushCurrent_v2(CUcontext context) { return SAY("select %d", (int)(size_t)context - 1); }
CUresult cuCtxPopCurrent_v2(CUcontext* context) { return SAY("restore"); }
CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  return *module = (CUmodule)image, SAY("load %s", memcmp(image, "\177ELF", 4) == 0 ? "elf" : "text");
}
CUresult cuModuleUnload(CUmodule module) { return SAY("unload"); }
CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  *function = (CUfunction)module;
  return *(const char*)module == '\177' || strstr((const char*)module, name) ? 0 : 500;
}
CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute which, int value) {
  return SAY("attribute %d %d", which, value);
}
CUresult cuMemGetInfo_v2(size_t* free, size_t* total) { return *free = *total = 8000, 0; }
CUresult cuMemPoolCreate(CUmemoryPool* pool, const CUmemPoolProps* properties) { return *pool = (CUmemoryPool)1, 0; }
CUresult cuMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute which, void* value) {
  return SAY("pool attribute %d %llu", which, *(unsigned long long*)value);
}
CUresult cuMemAllocFromPoolAsync(CUdeviceptr* buffer, size_t bytes, CUmemoryPool pool, CUstream stream) {
  return getenv("NO_MEMORY") ? 2 : (*buffer = (CUdeviceptr)calloc(bytes, 1), SAY("allocate %zu", bytes));
}
CUresult cuMemFreeAsync(CUdeviceptr buffer, CUstream stream) { return free((void*)buffer), SAY("free"); }
CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void* from, size_t bytes, CUstream stream) {
  return memcpy((void*)to, from, bytes), SAY("write %zu", bytes);
}
CUresult cuMemcpyDtoHAsync_v2(void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return memcpy(to, (void*)from, bytes), SAY("read %zu", bytes);
}
CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t bytes, CUstream stream) {
  return memset((void*)to, value, bytes), SAY("clear %zu", bytes);
}
CUresult cuEventCreate(CUevent* event, unsigned flags) { return 0; }
CUresult cuEventDestroy_v2(CUevent event) { return 0; }
CUresult cuEventRecord(CUevent event, CUstream stream) { return SAY("event"); }
CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) { return *milliseconds = 250, 0; }
CUresult cuCtxSynchronize(void) { return SAY("wait for all"); }
CUresult cuStreamSynchronize(CUstream stream) { return SAY("wait"); }
CUresult cuLaunchKernel(CUfunction function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by,
                        unsigned bz, unsigned shared, CUstream stream, void** arguments, void** extra) {
  return SAY("launch %u %u %u, %u %u %u, %u shared, stream %zu, first %#llx", gx, gy, gz, bx, by, bz, shared,
             (size_t)stream, *(unsigned long long*)arguments[0]);
}

int hipGetDevice(int* number) { return *number = 0; }
int hipSetDevice(int number) { return SAY("select %d", number); }
ALSO(hipInit, cuInit);
ALSO(hipDrvGetErrorString, cuGetErrorString);
ALSO(hipModuleLoadData, cuModuleLoadData);
ALSO(hipModuleUnload, cuModuleUnload);
ALSO(hipModuleGetFunction, cuModuleGetFunction);
ALSO(hipMemGetInfo, cuMemGetInfo_v2);
ALSO(hipMemPoolCreate, cuMemPoolCreate);
ALSO(hipMemPoolSetAttribute, cuMemPoolSetAttribute);
ALSO(hipMallocFromPoolAsync, cuMemAllocFromPoolAsync);
ALSO(hipMemsetD8Async, cuMemsetD8Async);
ALSO(hipEventCreateWithFlags, cuEventCreate);
ALSO(hipEventDestroy, cuEventDestroy_v2);
ALSO(hipEventRecord, cuEventRecord);
ALSO(hipEventElapsedTime, cuEventElapsedTime);
ALSO(hipDeviceSynchronize, cuCtxSynchronize);
ALSO(hipFreeAsync, cuMemFreeAsync);
ALSO(hipMemcpyHtoDAsync, cuMemcpyHtoDAsync_v2);
ALSO(hipMemcpyDtoHAsync, cuMemcpyDtoHAsync_v2);
ALSO(hipStreamSynchronize, cuStreamSynchronize);
ALSO(hipModuleLaunchKernel, cuLaunchKernel);
