/* Every function, layout and value of the C interface. */
#include <assert.h>
#include <plait/plait.h>
#include <string.h>

#define AT(type, field, offset, size) \
  static_assert(offsetof(type, field) == offset && sizeof(((type*)0)->field) == size, #field)
AT(plait_array, data, 0, 8);
AT(plait_array, device_type, 8, 4);
AT(plait_array, device_id, 12, 4);
AT(plait_array, rank, 16, 4);
AT(plait_array, type_code, 20, 1);
AT(plait_array, type_bits, 21, 1);
AT(plait_array, type_lanes, 22, 2);
AT(plait_array, shape, 24, 8);
AT(plait_array, strides, 32, 8);
AT(plait_array, byte_offset, 40, 8);
AT(plait_error, message, 0, 8);
AT(plait_error, has_values, 8, 4);
AT(plait_error, found, 16, 8);
AT(plait_error, expected, 24, 8);
AT(plait_parameter, name, 0, 8);
AT(plait_parameter, role, 8, 4);
AT(plait_parameter, rank, 12, 4);
AT(plait_parameter, type_code, 16, 1);
AT(plait_parameter, type_bits, 17, 1);
AT(plait_hooks, user, 0, 8);
AT(plait_hooks, progress, 8, 8);
AT(plait_hooks, measure, 16, 8);
AT(plait_hooks, batch, 24, 8);
static_assert(sizeof(plait_array) == 48 && sizeof(plait_error) == 32 && sizeof(plait_hooks) == 32,
              "callers make these");
static_assert(PLAIT_INT == 0 && PLAIT_UINT == 1 && PLAIT_FLOAT == 2 && PLAIT_BFLOAT == 4 && PLAIT_BOOL == 6, "types");
static_assert(PLAIT_CPU == 1, "devices");
static_assert(PLAIT_OK == 0 && PLAIT_BAD_INPUT == 1 && PLAIT_OUT_OF_MEMORY == 2 && PLAIT_UNSUPPORTED_CPU == 3,
              "results");
static_assert(PLAIT_INPUT == 0 && PLAIT_OUTPUT == 1 && PLAIT_INOUT == 2 && PLAIT_SCALAR == 3, "roles");

static int progress(void* user, double spent, int64_t trials, double speedup) {
  return user != NULL && spent >= 0 && trials >= 0 && speedup >= 0;
}

static const char* measure(void* user, const char* setup, const char* requests) {
  plait_worker** worker = user;
  if (*worker == NULL) *worker = plait_worker_create(setup, NULL);
  return plait_worker_run(*worker, requests, NULL);
}

static void call(const plait_kernel* kernel) {
  const plait_parameter* output = plait_kernel_parameter(kernel, 2);
  assert(strcmp(output->name, "o") == 0 && output->role == PLAIT_OUTPUT && output->rank == 1);
  assert(output->type_code == PLAIT_FLOAT && output->type_bits == 32 && plait_kernel_parameter(kernel, 3) == NULL);
  float a[] = {-1, 1, 2}, by = 2, o[3];
  int64_t shape = 0;
  const plait_array A = {a, PLAIT_CPU, 0, 1, PLAIT_FLOAT, 32, 1, (int64_t[]){3}, NULL, 0};
  const plait_array O = {o, PLAIT_CPU, 0, 1, PLAIT_FLOAT, 32, 1, &shape, NULL, 0};
  const void* arguments[] = {&A, &by, &O};
  assert(plait_kernel_shape(kernel, arguments, 3, 2, &shape, NULL) == 0 && shape == 3);
  plait_set_stream(NULL);
  assert(plait_kernel_call(kernel, arguments, 3, NULL) == 0 && o[0] == 0.25 && o[2] == 4.25);
  const char* forms[] = {"nest", "schedule", "report", "notes", "h", "o", "a", "so"};
  for (size_t i = 0, size = 0; i < 8; ++i)
    assert(plait_kernel_emit(kernel, forms[i], &size, NULL) && (size > 0 || i == 3));
  assert(strstr(plait_kernel_emit(kernel, "h", NULL, NULL), "int renamed("));
}

static void tune(const plait_context* context, const plait_module* module, plait_config* config) {
  const char* options[][2] = {
      {"budget", "1"},           {"strategy", "random"},      {"seed", "2"}, {"dynamic", "false"}, {"shape", "N=4"},
      {"at_most", "spills=999"}, {"at_least", "code_bytes=1"}};
  for (size_t i = 0; i < 7; ++i) assert(plait_config_set(config, options[i][0], options[i][1], NULL) == 0);
  plait_worker* worker = NULL;
  const plait_hooks hooks = {&worker, progress, measure, 1};
  plait_tuning* tuning = plait_tune(context, module, config, &hooks, NULL);
  assert(worker && strstr(plait_tuning_emit(tuning, "schedule", NULL), "schedule tuned for scale"));
  assert(plait_tuning_emit(tuning, "summary", NULL) && plait_tuning_emit(tuning, "report", NULL)[0] == '{');
  assert(plait_config_set(config, "input", "a=a.npy", NULL) == 0);
  plait_tuning_free(tuning);
  plait_worker_free(worker);
}

int main(void) {
  assert(strchr(plait_version(), '.'));
  plait_diagnostic* failure = NULL;
  assert(plait_module_parse("kernel", "named.plait", &failure) == NULL);
  assert(strcmp(plait_diagnostic_kind(failure), "syntax") == 0 &&
         strstr(plait_diagnostic_text(failure), "named.plait:1:"));
  plait_diagnostic_free(failure);

  plait_context* context = plait_context_create("host", 1, NULL);
  plait_module* loaded = plait_module_load("common.plait", NULL);
  plait_module* module = plait_module_clone(loaded, NULL);
  plait_module_free(loaded);
  assert(plait_module_add(module, "schedule mine for scale { o.unroll(i, 2) }", NULL) == 0);
  assert(strcmp(plait_module_kernel(module, 0), "scale") == 0 && plait_module_kernel(module, 1) == NULL);

  plait_config* config = plait_config_create(NULL);
  assert(plait_config_set(config, "kernel", "scale", NULL) == 0 &&
         plait_config_set(config, "schedule", "mine", NULL) == 0);
  assert(plait_config_set(config, "symbol", "renamed", NULL) == 0 && plait_config_size(config, "N", 3, NULL) == 0);
  assert(plait_config_bind_int(config, "GAIN", 5, NULL) == 0 &&
         plait_config_bind_float(config, "BIAS", 0.25, NULL) == 0);
  assert(plait_config_bind_bool(config, "LOUD", 0, NULL) == 0);
  assert(plait_config_set(config, "specialize", "2", NULL) == 0);
  plait_kernel* kernel = plait_compile(context, module, config, NULL);
  call(kernel);
  tune(context, module, config);
  plait_kernel_free(kernel);
  plait_config_free(config);
  plait_module_free(module);
  plait_context_free(context);
}
