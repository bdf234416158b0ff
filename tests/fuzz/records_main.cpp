// Exported tuning records. What is read must be written back in a form that reads the same.
#include "fuzz/fuzz.h"
#include "tune/wire.h"

void plait::try_input(const std::string& bytes) {
  for (const Record& record : records_from(bytes, "records")) {
    const std::string line = to_line(record);
    std::string again;
    may_refuse([&] { again = to_line(record_from(line)); });
    if (again != line) internal_error("a record changes when it is stored: " + line);
  }
}
