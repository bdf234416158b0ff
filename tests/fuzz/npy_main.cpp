#include "fuzz/fuzz.h"
#include "runtime/npy.h"

void plait::try_input(const std::string& bytes) {
  const Array array = parse_npy(bytes);
  if (array.bytes() > bytes.size()) internal_error("the array is larger than its file");
  for (int64_t i = 0; i < array.count(); ++i) format_element(array.scalar(), array.get(i));
}
