/* What the C interface adds. */
#include <assert.h>
#include <plait/plait.h>

static_assert(offsetof(plait_parameter, is_const) == 18 && PLAIT_COMPLEX == 5, "callers read these");

int main(void) {
  plait_context* context = plait_context_create("host", 1, NULL);
  plait_module* module = plait_module_load("words.plait", NULL);
  plait_config* config = plait_config_create(NULL);
  assert(plait_config_set(config, "kernel", "layer", NULL) == 0);
  plait_kernel* kernel = plait_compile(context, module, config, NULL);
  assert(!plait_kernel_parameter(kernel, 0)->is_const && plait_kernel_parameter(kernel, 1)->is_const);

  float x[] = {1, 2}, w[] = {1, 2, 3, 4}, gain = 2, y[2];
  const plait_array X = {x, PLAIT_CPU, 0, 2, PLAIT_FLOAT, 32, 1, (int64_t[]){1, 2}, NULL, 0};
  const plait_array W = {w, PLAIT_CPU, 0, 2, PLAIT_FLOAT, 32, 1, (int64_t[]){2, 2}, NULL, 0};
  const plait_array Y = {y, PLAIT_CPU, 0, 2, PLAIT_FLOAT, 32, 1, (int64_t[]){1, 2}, NULL, 0};
  plait_kernel* bound = plait_kernel_bind(kernel, (const void*[]){&W, &gain}, 2, NULL);
  plait_kernel_free(kernel);
  w[0] = gain = 0;
  assert(plait_kernel_parameter(bound, 1)->role == PLAIT_OUTPUT && plait_kernel_parameter(bound, 2) == NULL);
  assert(plait_kernel_call(bound, (const void*[]){&X, &Y}, 2, NULL) == 0 && y[0] == 14 && y[1] == 20);
  plait_kernel_free(bound);
  plait_config_free(config);
  plait_module_free(module);
  plait_context_free(context);
}
