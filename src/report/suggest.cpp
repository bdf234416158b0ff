// Each rule reads only a report, and cites the fields that made it speak.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "report/report.h"
#include "support/readable.h"
#include "support/scalar.h"

namespace plait {
namespace {

enum Confidence : uint8_t { kHigh, kMedium, kLow };
constexpr std::array kConfidenceNames = {"high", "medium", "low"};

constexpr double kLeastShare = 0.1;        // of the work, for a stage to be worth a change
constexpr double kLeastExcessTraffic = 2;  // over fetching everything once
constexpr double kLeastRecomputation = 1.5;
constexpr double kLeastSerialSeconds = 1e-4;  // below this, starting threads costs what they save
constexpr double kLeastBalance = 0.75;
constexpr size_t kMostSuggestions = 64;

// A field of the report, and the way to it.
struct At {
  const Json* json = nullptr;
  std::string path;

  At operator[](const std::string& name) const { return {&(*json)[name], path.empty() ? name : path + "." + name}; }
  const Json* operator->() const { return json; }
  [[nodiscard]] std::vector<At> items() const {
    std::vector<At> all;
    for (const Json& item : json->items()) all.push_back({&item, fmt::format("{}[{}]", path, all.size())});
    return all;
  }
};

struct Suggestion {
  std::string kind;
  Confidence confidence = kLow;
  std::string finding;
  std::string experiment;
  std::vector<At> evidence;
};

class Adviser {
 public:
  Adviser(At target, const At& nest, std::vector<Suggestion>& found)
      : target_(std::move(target)), model_(nest["model"]), remarks_(nest["remarks"].items()), found_(found) {
    for (const At& instance : nest["instances"].items()) {
      for (const At& stage : instance["stages"].items()) applied_.push_back(stage);
      for (const At& allocation : instance["allocations"].items()) allocations_.push_back(allocation);
      if (!instance["inlined"]->items().empty()) inlined_ = instance["inlined"];
    }
    for (const At& stage : model_["stages"].items()) modelled_.emplace(stage["stage"]->text(), stage);
  }

  void run() {
    if (!check_caches()) check_whole_stages();
    check_parallel_work();
    check_remarks();
    check_recomputation();
    for (const At& stage : applied_) {
      check_lanes(stage);
      check_pipeline(stage);
    }
  }

  void check_spills() {
    const std::vector<At> loops = target_["static"]["hot_loops"].items();
    const auto spilling = std::ranges::find_if(loops, [](const At& loop) {
      return loop["vector_reloads"]->number() > 0 && loop["vector_spills"]->number() > 0;
    });
    std::optional<At> spills;
    if (spilling != loops.end()) spills = (*spilling)["vector_spills"];
    for (const auto& [name, figure] : target_["backend"]->fields()) {
      if (!spills && name.find("spill") != std::string::npos && figure.number() > 0) spills = target_["backend"][name];
    }
    if (!spills) return;
    const bool is_placed = spilling != loops.end();
    const std::string loop = is_placed ? (*spilling)["loop"]->text() : "";
    const auto weight = [&](const At& stage) {
      return !is_placed || modelled(stage)["loop"]->text() == loop ? vectors_at_once(stage) : 0;
    };
    const auto widest = std::ranges::max_element(applied_, {}, weight);
    if (widest == applied_.end() || weight(*widest) <= 1) return;
    const At& stage = *widest;
    add({"spills",
         is_placed && spilling == loops.begin() ? kHigh : kMedium,
         fmt::format("{} is unrolled {} times over {} lanes, and {} spills registers.", stage["stage"]->text(),
                     stage["unroll"]->number(), stage["vector_width"]->number(),
                     is_placed ? "its loop " + loop : "the code"),
         "Halve the unrolling or the vector width.",
         {*spills, stage["unroll"], stage["vector_width"]}});
  }

 private:
  void add(Suggestion suggestion) {
    if (found_.size() < kMostSuggestions) found_.push_back(std::move(suggestion));
  }

  // What rests on the model is less sure when it had to guess the sizes.
  [[nodiscard]] Confidence by_model(bool is_strong) const {
    return static_cast<Confidence>((is_strong ? kHigh : kMedium) + (model_->has("assumed_size") ? 1 : 0));
  }

  [[nodiscard]] At modelled(const At& stage) const {
    static const Json kNothing;
    const auto found = modelled_.find(stage["stage"]->text());
    return found != modelled_.end() ? found->second : At{&kNothing};
  }

  [[nodiscard]] double vectors_at_once(const At& stage) const {
    const double bytes =
        stage["vector_width"]->number() * bytes_of(scalar_named(stage["type"]->text()).value_or(Scalar::U8));
    return stage["unroll"]->number() * std::ceil(bytes / std::max(vector_bytes_, 1.0));
  }

  // Speaks of the level that costs most, if it costs more than the roofline's whole time.
  bool check_caches() {
    std::vector<At> levels = model_["levels"].items();
    if (model_["assumed_indices"]->truth()) return false;
    if (levels.size() == 1) return check_scratchpad(levels[0]);
    std::erase_if(levels, [&](const At& level) {
      return level["traffic_bytes"]->number() < kLeastExcessTraffic * model_["footprint_bytes"]->number();
    });
    const auto level = std::ranges::max_element(levels, {}, [](const At& each) { return each["wait_s"]->number(); });
    if (level == levels.end() || modelled_.empty() || (*level)["wait_s"]->number() <= model_["roofline_s"]->number())
      return false;
    const std::string& name = (*level)["level"]->text();
    const At stage = std::ranges::max_element(modelled_, {}, [&](const auto& each) {
                       return (*each.second.json)["traffic_bytes"][name].number();
                     })->second;
    const At capacity = (*level)["capacity_bytes"];
    const bool overflows = stage["tiled"]->truth() && stage["working_set_bytes"]->number() > capacity->number();
    const std::string cost =
        fmt::format("{} is fetched into {} for {} of data", bytes_text((*level)["traffic_bytes"]->number()), name,
                    bytes_text(model_["footprint_bytes"]->number()));
    add({overflows ? "tile_overflow" : "no_tiling",
         by_model((*level)["wait_s"]->number() > 3 * model_["roofline_s"]->number()),
         overflows
             ? fmt::format("A tile of {} needs {}, and {} holds {}: {}.", stage["stage"]->text(),
                           bytes_text(stage["working_set_bytes"]->number()), name, bytes_text(capacity->number()), cost)
             : fmt::format("No tile of {} keeps its data in {}: {}.", stage["stage"]->text(), name, cost),
         overflows ? fmt::format("Shrink the tile until it fits in {}, or add a smaller tile inside it.", name)
                   : fmt::format("Tile its loops, those of a reduction too, so that one tile nearly fills {}.", name),
         {stage["tiled"], stage["working_set_bytes"], capacity, (*level)["traffic_bytes"], model_["footprint_bytes"]}});
    return true;
  }

  bool check_scratchpad(const At& level) {
    const At held = model_["held_bytes"];
    const bool overflows = held->number() > level["capacity_bytes"]->number();
    const bool rereads = held->number() == 0 && model_["roofline_bound"]->text() != "arithmetic" &&
                         level["traffic_bytes"]->number() > 8 * model_["footprint_bytes"]->number();
    if (!overflows && !rereads) return false;
    add({overflows ? "tile_overflow" : "no_tiling",
         by_model(overflows),
         overflows
             ? fmt::format("The tiles need {}, and shared memory holds {}.", bytes_text(held->number()),
                           bytes_text(level["capacity_bytes"]->number()))
             : fmt::format("{} comes from off the chip for {} of data.", bytes_text(level["traffic_bytes"]->number()),
                           bytes_text(model_["footprint_bytes"]->number())),
         overflows ? "Shrink the tiles." : "Tile the loops, and stage each tile's inputs with cache_read.",
         {held, level["capacity_bytes"], level["traffic_bytes"], model_["footprint_bytes"]}});
    return true;
  }

  void check_whole_stages() {
    const At capacity = target_["facts"]["l2_bytes"];
    const auto loose_bytes = [](const At& each) {
      return each["kind"]->text() == "let" && !each->has("inside") ? each["bytes"]->number() : 0;
    };
    const auto largest = std::ranges::max_element(allocations_, {}, loose_bytes);
    if (!model_->has("roofline_bound") || largest == allocations_.end() || capacity->number() == 0 ||
        loose_bytes(*largest) <= capacity->number() || model_["roofline_bound"]->text() == "arithmetic")
      return;
    add({"no_tiling",
         kMedium,
         fmt::format("All {} of {} is computed before any is read, and L2 holds {}.", bytes_text(loose_bytes(*largest)),
                     (*largest)["array"]->text(), bytes_text(capacity->number())),
         "Split its reader into strips or tiles, and move it inside with compute_at.",
         {(*largest)["bytes"], capacity, model_["roofline_bound"]}});
  }

  void check_parallel_work() {
    const At threads = target_["facts"]["threads"];
    const auto idle_share = [&](const auto& entry) {
      const At& stage = entry.second;
      const double tasks = stage["tasks"]->number();
      const double balance = tasks / (threads->number() * std::ceil(tasks / threads->number()));
      return tasks > 0 && balance < kLeastBalance ? stage["share"]->number() : 0;
    };
    if (threads->number() < 2 || modelled_.empty()) return;
    const auto worst = std::ranges::max_element(modelled_, {}, idle_share);
    double share = 0;
    for (const auto& entry : modelled_) share += idle_share(entry);
    if (share < 3 * kLeastShare || share * model_["estimate_s"]->number() < kLeastSerialSeconds) return;
    const At& stage = worst->second;
    const double tasks = stage["tasks"]->number();
    const auto explains = [&](const At& remark) {
      return remark["kind"]->text() == "no_threads" && remark["stage"]->text() == worst->first;
    };
    const auto remark = std::ranges::find_if(remarks_, explains);
    add({"little_parallelism",
         by_model(share > 0.6),
         fmt::format("{} gives {} {} to {} threads.{}", worst->first, tasks, tasks == 1 ? "task" : "tasks",
                     threads->number(),
                     remark == remarks_.end()
                         ? ""
                         : fmt::format(" At line {}, {}.", (*remark)["line"]->number(), (*remark)["reason"]->text())),
         "Make an outer loop parallel; if one is, give it more iterations with smaller tiles or fuse.",
         {stage["tasks"], threads, stage["share"], model_["estimate_s"]}});
  }

  void check_remarks() {
    for (const At& remark : remarks_) {
      if (remark["kind"]->text() != "no_lanes") continue;
      add({"no_lanes",
           kMedium,
           remark["text"]->text() + ".",
           "Vectorize a loop whose iterations are independent, or restate the statement so that one is.",
           {remark["stage"], remark["line"]}});
    }
  }

  void check_recomputation() {
    bool is_explained = false;
    for (const auto& [name, stage] : modelled_) {
      const double factor = stage["recomputation"]->number();
      if (factor < kLeastRecomputation || stage["share"]->number() < kLeastShare) continue;
      is_explained = true;
      add({"recomputation",
           by_model(factor > 2),
           fmt::format("Each point of {} is computed {:.1f} times.", name, factor),
           "Let it slide, with store_at outside its compute_at, or compute it for larger tiles.",
           {stage["recomputation"], stage["share"]}});
    }
    const double needed = model_["needed_flops"]->number();
    if (is_explained || needed == 0 || model_["flops"]->number() < kLeastRecomputation * needed) return;
    const double factor = model_["flops"]->number() / needed;
    Suggestion suggestion{
        "recomputation",
        factor > 3 ? kMedium : kLow,
        fmt::format("The schedule does {:.1f} times the arithmetic of the kernel as written.", factor),
        inlined_ ? "Store the inlined stages that are read more than once, with compute_at."
                 : "Let the stages slide, or compute them for larger tiles.",
        {model_["flops"], model_["needed_flops"]}};
    if (inlined_) suggestion.evidence.push_back(*inlined_);
    add(std::move(suggestion));
  }

  void check_lanes(const At& stage) {
    const Json::List& arrays = stage["strided"]->items();
    const At model = modelled(stage);
    if (arrays.empty() || (model->has("share") && model["share"]->number() < kLeastShare)) return;
    // Where lowering left no gather or scatter, it may have turned the lanes by shuffles.
    Suggestion suggestion{
        "strided_lanes",
        stage->has("static") ? kLow : kMedium,
        fmt::format("The lanes of {} run along {}, which strides through {}.", stage["stage"]->text(),
                    stage["vector_loop"]->text(), arrays[0].text()),
        fmt::format(
            "Vectorize the loop that runs along the rows of {}, or copy it with cache_read and reorder_storage.",
            arrays[0].text()),
        {stage["vector_loop"], stage["strided"]}};
    for (const char* name : {"gathers", "scatters"}) {
      if (stage["static"][name]->number() == 0) continue;
      suggestion.confidence = kHigh;
      suggestion.evidence.push_back(stage["static"][name]);
    }
    add(std::move(suggestion));
  }

  // No model knows whether the processor had hidden the latency already.
  void check_pipeline(const At& stage) {
    const At pipeline = stage["pipeline"];
    if (pipeline["depth"]->number() < 2) return;
    const std::string& loop = pipeline["loop"]->text();
    add({"pipeline_depth",
         pipeline["queued_values"]->number() == 0 ? kMedium : kLow,
         fmt::format("{} pipelines {} at depth {}, which costs registers and a prologue.", stage["stage"]->text(), loop,
                     pipeline["depth"]->number()),
         fmt::format("Time it beside pipeline({}, 1), and keep the depth only if it wins.", loop),
         {pipeline["depth"], pipeline["queued_values"]}});
  }

  At target_;
  At model_;
  std::vector<At> remarks_;
  double vector_bytes_ = target_["facts"]["vector_bytes"]->number();
  std::vector<Suggestion>& found_;
  std::vector<At> applied_;
  std::vector<At> allocations_;
  std::optional<At> inlined_;
  std::map<std::string, At> modelled_;
};

}  // namespace

Json suggestions_for(const Json& report) {
  // Of several targets, the last is the best.
  const At target = At{&report}["targets"].items().back();
  const std::vector<At> nests = target["nests"].items();
  std::vector<Suggestion> found;
  for (size_t i = 0; i < std::min(nests.size(), kMostSuggestions); ++i) {
    Adviser adviser(target, nests[i], found);
    if (std::ranges::count(found, "spills", &Suggestion::kind) == 0) adviser.check_spills();
    adviser.run();
  }
  std::ranges::stable_sort(found, {}, &Suggestion::confidence);
  Json::List all;
  for (const Suggestion& each : found) {
    Json::Object evidence;
    for (const At& field : each.evidence) {
      if (!field->is_null()) evidence.emplace_back(field.path, *field.json);
    }
    all.emplace_back(Json::Object{{"kind", each.kind},
                                  {"confidence", kConfidenceNames.at(each.confidence)},
                                  {"finding", each.finding},
                                  {"experiment", each.experiment},
                                  {"evidence", std::move(evidence)}});
  }
  return all;
}

}  // namespace plait
