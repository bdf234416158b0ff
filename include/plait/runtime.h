/* The kernel ABI: all that a compiled kernel and its caller share. */
#ifndef PLAIT_RUNTIME_H
#define PLAIT_RUNTIME_H

#include <stdint.h>

/* Values of plait_array.type_code. They are DLPack's. */
enum { PLAIT_INT = 0, PLAIT_UINT = 1, PLAIT_FLOAT = 2, PLAIT_BFLOAT = 4, PLAIT_COMPLEX = 5, PLAIT_BOOL = 6 };

/* The value of plait_array.device_type for host memory. */
enum { PLAIT_CPU = 1 };

/* An array argument, laid out as DLPack's DLTensor. The last dimension is dense; the others have any stride. */
typedef struct plait_array {
  void* data;
  int32_t device_type;
  int32_t device_id;
  int32_t rank;
  uint8_t type_code;
  uint8_t type_bits;
  uint16_t type_lanes; /* always 1 */
  const int64_t* shape;
  const int64_t* strides; /* in elements; null means row-major and dense */
  uint64_t byte_offset;
} plait_array;

/* What a kernel returns. */
enum { PLAIT_OK = 0, PLAIT_BAD_INPUT = 1, PLAIT_OUT_OF_MEMORY = 2, PLAIT_UNSUPPORTED_CPU = 3 };

/* Filled in when a kernel fails. */
typedef struct plait_error {
  const char* message; /* lives as long as the kernel's code */
  int32_t has_values;  /* whether the next two mean anything */
  int64_t found;
  int64_t expected;
} plait_error;

#endif
