#include "fuzz/fuzz.h"
#include "runtime/array_files.h"

void plait::try_input(const std::string& bytes) {
  std::vector<std::string> notes;
  const Array array = parse_array(bytes, {.scalar = Scalar::F32, .name = "a"}, notes);
  for (int64_t i = 0; i < array.count(); ++i) format_element(array.scalar(), array.get(i));
}
