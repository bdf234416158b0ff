/* The entries of a kernel with const arguments. */
#include <assert.h>
#include <stddef.h>

#include "layer.h"

int main(void) {
  float x[] = {1, 2}, w[] = {1, 2, 3, 4}, y[2];
  const plait_array X = {x, PLAIT_CPU, 0, 2, PLAIT_FLOAT, 32, 1, (int64_t[]){1, 2}, NULL, 0};
  const plait_array W = {w, PLAIT_CPU, 0, 2, PLAIT_FLOAT, 32, 1, (int64_t[]){2, 2}, NULL, 0};
  const plait_array Y = {y, PLAIT_CPU, 0, 2, PLAIT_FLOAT, 32, 1, (int64_t[]){1, 2}, NULL, 0};
  void* state = NULL;
  assert(layer_prepare(&W, 2, &state, NULL) == PLAIT_OK);
  w[0] = 0;
  assert(layer_run(state, &X, &Y, NULL) == PLAIT_OK && y[0] == 14 && y[1] == 20);
  layer_release(state);
  assert(layer(&X, &W, 1, &Y, NULL) == PLAIT_OK && y[0] == 6 && y[1] == 10);
}
