#include "model/traffic.h"

#include <algorithm>

namespace plait {

void for_each_child(Stores stores, size_t depth, const std::function<void(Stores)>& action) {
  const auto loop_of = [depth](const SurveyedStore& store) {
    return store.loops.size() > depth ? store.loops[depth].loop : nullptr;
  };
  while (!stores.empty()) {
    size_t count = 1;
    while (count < stores.size() && loop_of(stores[0]) != nullptr && loop_of(stores[count]) == loop_of(stores[0]))
      ++count;
    action(stores.first(count));
    stores = stores.subspan(count);
  }
}

double Traffic::footprint(Stores stores, size_t depth) const {
  std::map<std::string, double> by_buffer;
  for (const SurveyedStore& store : stores) {
    std::map<std::pair<std::string, bool>, double> own;
    for (const SurveyedAccess& access : store.accesses)
      own[{access.buffer, access.writes}] += store.footprint(access, depth, line_);
    for (const auto& [key, bytes] : own) by_buffer[key.first] = std::max(by_buffer[key.first], bytes);
  }
  double total = 0;
  for (const auto& [name, bytes] : by_buffer) {
    const auto allocated = survey_.allocated_bytes.find(name);
    total += allocated == survey_.allocated_bytes.end() ? bytes : std::min(bytes, allocated->second);
  }
  return total;
}

// A loop fetches each line once if one iteration's lines fit in the cache; otherwise no iteration helps the next.
double Traffic::fetched(Stores stores, size_t depth, double capacity, double caches) const {
  const auto room_inside = [&](Stores some, size_t loops) {
    const bool is_shared_out = std::ranges::any_of(some, [&](const SurveyedStore& store) {
      return std::ranges::count(std::span(store.loops).subspan(loops), LoopKind::Parallel, &SurveyedLoop::kind) > 0;
    });
    return capacity * (is_shared_out ? caches : 1);
  };
  if (const double whole = footprint(stores, depth); whole <= room_inside(stores, depth)) return whole;
  double total = 0;
  for_each_child(stores, depth, [&](Stores child) {
    const bool is_loop = child[0].loops.size() > depth;
    if (is_loop && child[0].loops[depth].kind == LoopKind::Vector) {
      total += fetched(child, depth + 1, capacity, caches);
      return;
    }
    const bool reuses = !is_loop || footprint(child, depth + 1) <= room_inside(child, depth + 1);
    total +=
        reuses ? footprint(child, depth) : child[0].loops[depth].trips * fetched(child, depth + 1, capacity, caches);
  });
  return total;
}

}  // namespace plait
