/* The compiler as a C library. docs/c-api.md describes it.
 *
 * A function that takes a plait_diagnostic** fails by returning null or a value other than 0, and then, unless that
 * argument is null, leaves there a diagnostic for the caller to free. Any number of threads may share a handle that
 * they pass as const. No handle depends on another staying alive, and every _free takes null. */
#ifndef PLAIT_PLAIT_H
#define PLAIT_PLAIT_H

#include <stddef.h>

#include "plait/runtime.h"

#ifdef __cplusplus
extern "C" {
#endif

const char* plait_version(void);

/* What went wrong. Its strings live as long as it does. */
typedef struct plait_diagnostic plait_diagnostic;
/* "syntax", "type", "bounds", "schedule", "illegal", "input", "limit", "target", "io" or "internal" */
const char* plait_diagnostic_kind(const plait_diagnostic* diagnostic);
/* As the command prints it: the place, the message, the source line, the witness and the hint. */
const char* plait_diagnostic_text(const plait_diagnostic* diagnostic);
void plait_diagnostic_free(plait_diagnostic* diagnostic);

/* The machine to compile for, named as by `plait compile --target`. With 0 threads, a call takes
 * OpenMP's setting, or else the cores that the process may use. */
typedef struct plait_context plait_context;
plait_context* plait_context_create(const char* target, int threads, plait_diagnostic** diagnostic);
void plait_context_free(plait_context* context);

/* Parsed text. `path` names it in diagnostics and places its imports, and may be null. */
typedef struct plait_module plait_module;
plait_module* plait_module_load(const char* path, plait_diagnostic** diagnostic);
plait_module* plait_module_parse(const char* text, const char* path, plait_diagnostic** diagnostic);
plait_module* plait_module_clone(const plait_module* module, plait_diagnostic** diagnostic);
/* Adds definitions, such as a candidate schedule. On failure the module is as it was. */
int plait_module_add(plait_module* module, const char* text, plait_diagnostic** diagnostic);
/* The name of a kernel, or null past the last. It lives until the module is changed or freed. */
const char* plait_module_kernel(const plait_module* module, size_t index);
void plait_module_free(plait_module* module);

/* The choices for one compilation. A new one means the last kernel, with all sizes left to run time, under the winner
 * that tuning stored or else auto. */
typedef struct plait_config plait_config;
plait_config* plait_config_create(plait_diagnostic** diagnostic);
/* `option` is "kernel", "schedule" or "symbol"; or "specialize", the number of shapes that get code of their own at
 * their first call. For plait_tune it is also "budget", "strategy", "seed" or "dynamic", or adds a "shape", "input",
 * "at_most" or "at_least". */
int plait_config_set(plait_config* config, const char* option, const char* value, plait_diagnostic** diagnostic);
int plait_config_size(plait_config* config, const char* name, int64_t value, plait_diagnostic** diagnostic);
/* These bind a param or override a const. */
int plait_config_bind_int(plait_config* config, const char* name, int64_t value, plait_diagnostic** diagnostic);
int plait_config_bind_float(plait_config* config, const char* name, double value, plait_diagnostic** diagnostic);
int plait_config_bind_bool(plait_config* config, const char* name, int value, plait_diagnostic** diagnostic);
void plait_config_free(plait_config* config);

/* Values of plait_parameter.role. A size is a PLAIT_SCALAR of 64 bits. */
enum { PLAIT_INPUT = 0, PLAIT_OUTPUT = 1, PLAIT_INOUT = 2, PLAIT_SCALAR = 3 };

/* The library owns these, and a later one may add fields at the end. */
typedef struct plait_parameter {
  const char* name;
  int32_t role;
  int32_t rank;
  uint8_t type_code;
  uint8_t type_bits;
  uint8_t is_const; /* whether plait_kernel_bind takes it */
} plait_parameter;

/* A kernel that is proved and, if this machine can run it, ready to call. `config` may be null. */
typedef struct plait_kernel plait_kernel;
plait_kernel* plait_compile(const plait_context* context, const plait_module* module, const plait_config* config,
                            plait_diagnostic** diagnostic);
/* As declared, then the outputs; null past the last. */
const plait_parameter* plait_kernel_parameter(const plait_kernel* kernel, size_t index);
/* `arguments` has `count` pointers, one for each parameter: to its plait_array, or to a scalar of its type. */
int plait_kernel_call(const plait_kernel* kernel, const void* const* arguments, size_t count,
                      plait_diagnostic** diagnostic);
/* A kernel that takes the other arguments, with the work that depends only on these done once. `arguments` has a
 * pointer for each const parameter, and they are copied. */
plait_kernel* plait_kernel_bind(const plait_kernel* kernel, const void* const* arguments, size_t count,
                                plait_diagnostic** diagnostic);
/* The CUDA or HIP stream on which this thread's later calls queue their work. Null is the default stream. */
void plait_set_stream(void* stream);
/* Writes the extents that the output `index` must have in such a call. The outputs among `arguments` are not read. */
int plait_kernel_shape(const plait_kernel* kernel, const void* const* arguments, size_t count, size_t index,
                       int64_t* shape, plait_diagnostic** diagnostic);
/* The text of "nest", "schedule", "report" or "notes", or the file with the extension "h", "c", "o", "a", "so",
 * "ptx", "hsaco" or "cl". It lives as long as the kernel, and a zero byte follows it. `size` may be null. */
const char* plait_kernel_emit(const plait_kernel* kernel, const char* form, size_t* size,
                              plait_diagnostic** diagnostic);
void plait_kernel_free(plait_kernel* kernel);

/* How a caller watches a search, and may measure elsewhere. Either function may be null. It will never grow. */
typedef struct plait_hooks {
  void* user;
  /* Is told the part of the budget that is spent, the trials so far and the best speedup. 0 ends the search. */
  int (*progress)(void* user, double spent, int64_t trials, double speedup);
  /* `requests` has up to `batch` lines. Returns a line for each, from a plait_worker that was made from `setup`, in
   * memory that lasts until the next call; or null, which fails the tuning. */
  const char* (*measure)(void* user, const char* setup, const char* requests);
  size_t batch;
} plait_hooks;

/* Searches the params of the config's schedule, or else the space behind auto, and stores the winner. Trials run in a
 * process of the command `plait`, which is installed with the library. `hooks` may be null. */
typedef struct plait_tuning plait_tuning;
plait_tuning* plait_tune(const plait_context* context, const plait_module* module, const plait_config* config,
                         const plait_hooks* hooks, plait_diagnostic** diagnostic);
/* "schedule", which defines the winner as `tuned`; "summary"; or "report", in JSON. It lives as long as the tuning. */
const char* plait_tuning_emit(const plait_tuning* tuning, const char* form, plait_diagnostic** diagnostic);
void plait_tuning_free(plait_tuning* tuning);

/* Measures for a tuner elsewhere. A request fails with the kind "target" if this machine or compiler is not like the
 * tuner's. The answer lives until the next. */
typedef struct plait_worker plait_worker;
plait_worker* plait_worker_create(const char* setup, plait_diagnostic** diagnostic);
const char* plait_worker_run(plait_worker* worker, const char* request, plait_diagnostic** diagnostic);
void plait_worker_free(plait_worker* worker);

#ifdef __cplusplus
}
#endif

#endif
