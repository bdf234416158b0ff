#include "autoschedule/grouper.h"

#include "autoschedule/gpu_rules.h"
#include "autoschedule/rules.h"

namespace plait {
namespace {

// A statement joins the first group that it is offered to, so those that save the most traffic come first.
void group_for_cpu(Draft& draft) {
  // What shares no loop with the rest is done once, when the kernel is bound.
  for (Sketch& sketch : draft.sketches) {
    if (sketch.is_known_ahead() && sketch.is_open() && !schedule_contraction(draft, sketch))
      schedule_statement(draft, sketch, 0, true);
  }
  fuse_grouped_products(draft);
  tile_time_loops(draft);
  fuse_by_shared_rows(draft);
  fuse_by_bands(draft, false);
  schedule_shared_loops(draft);
  join_siblings(draft, true);
  fuse_by_row_blocks(draft);
  for (Sketch& sketch : draft.sketches) {
    if (sketch.is_open()) schedule_contraction(draft, sketch);
  }
  fuse_by_rows(draft);
  fuse_by_bands(draft, true);
  schedule_statements(draft);
}

}  // namespace

bool is_wanted(Draft& draft, const Switch& knob) {
  return draft.caution == 0 && (knob.name.empty() || draft.choose(knob.name, {1, 0}, knob.gain) != 0);
}

bool offer(Draft& draft, const Grouping& grouping) {
  if (!is_wanted(draft, grouping.knob)) return false;
  if (grouping.needs_proof && !draft.attempt(grouping.write)) return false;
  if (!grouping.needs_proof) grouping.write();
  for (Sketch* member : grouping.members) member->is_scheduled = true;
  return true;
}

void write_schedule(Draft& draft) {
  if (draft.caution < 2) inline_cheap_lets(draft);
  draft.target.family == Family::Gpu ? write_gpu_schedule(draft) : group_for_cpu(draft);
}

}  // namespace plait
