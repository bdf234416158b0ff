/* The kernel ABI: today's code, called through the header that this release generated. */
#include <assert.h>
#include <stddef.h>
#include <string.h>

#include "stored/product.h"

/* Today's headers must get on with it. */
#include "product.h"
#include "product_in_c.h"

int main(void) {
  /* A has a spare cell before it and after each row. */
  float a[] = {9, 1, 2, 3, 9, 4, 5, 6}, b[] = {1, 0, 0, 1, 2, 2}, c[4];
  const plait_array A = {a, PLAIT_CPU, 0, 2, PLAIT_FLOAT, 32, 1, (int64_t[]){2, 3}, (int64_t[]){4, 1}, sizeof(float)};
  const plait_array B = {b, PLAIT_CPU, 0, 2, PLAIT_FLOAT, 32, 1, (int64_t[]){3, 2}, NULL, 0};
  plait_array C = {c, PLAIT_CPU, 0, 2, PLAIT_FLOAT, 32, 1, (int64_t[]){2, 2}, NULL, 0};
  assert(product(&A, &B, 2, &C, NULL) == PLAIT_OK && c[0] == 14 && c[3] == 34);
  assert(product_in_c(&A, &B, 1, &C, NULL) == PLAIT_OK && c[0] == 7 && c[3] == 17);

  struct {
    plait_error error;
    char after[8];
  } fenced = {.after = "intact"};
  C.rank = 1;
  assert(product(&A, &B, 2, &C, &fenced.error) == PLAIT_BAD_INPUT && strchr(fenced.error.message, 'C'));
  assert(fenced.error.has_values && fenced.error.found == 1 && fenced.error.expected == 2);
  assert(strcmp(fenced.after, "intact") == 0);
}
