#include "tuning.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "plait/plait.hpp"

namespace plait::python {
namespace {

namespace nb = nanobind;
using Numbers = std::map<std::string, int64_t>;

// An exception, such as that of Ctrl-C, ends the search and is raised after it.
struct Callbacks {
  nb::handle progress;
  nb::handle measure;
  std::exception_ptr failure;
  std::string answer;

  template <typename Call>
  static bool succeeds(void* user, const Call& call) {
    auto& self = *static_cast<Callbacks*>(user);
    const nb::gil_scoped_acquire locked;
    try {
      if (PyErr_CheckSignals() != 0) throw nb::python_error();
      call(self);
      return true;
    } catch (...) {
      if (!self.failure) self.failure = std::current_exception();
      return false;
    }
  }

  static int report(void* user, double spent, int64_t trials, double speedup) {
    return succeeds(user, [&](Callbacks& self) { self.progress(spent, trials, speedup); }) ? 1 : 0;
  }

  static const char* ask(void* user, const char* setup, const char* requests) {
    const auto call = [&](Callbacks& self) { self.answer = nb::cast<std::string>(self.measure(setup, requests)); };
    return succeeds(user, call) ? static_cast<Callbacks*>(user)->answer.c_str() : nullptr;
  }
};

nb::tuple tune(const Module& module,
               const std::tuple<std::string, std::string, std::string, int, decltype(Options::bindings)>& what,
               const std::tuple<std::string, std::string, uint64_t, std::vector<Numbers>, bool,
                                decltype(Search::inputs), Numbers, Numbers>& how,
               nb::handle progress, nb::handle measure, size_t batch) {
  Options options;
  Search search;
  std::tie(options.kernel, options.schedule, options.target, options.threads, options.bindings) = what;
  std::tie(search.budget, search.strategy, search.seed, search.shapes, search.dynamic, search.inputs, search.at_most,
           search.at_least) = how;
  Callbacks callbacks{progress, measure};
  search.hooks = {&callbacks, Callbacks::report, measure.is_none() ? nullptr : Callbacks::ask, batch};
  Tuning tuning;
  try {
    const nb::gil_scoped_release unlocked;
    tuning = module.tune(options, search);
  } catch (const Error&) {
    if (!callbacks.failure) throw;
  }
  if (callbacks.failure) std::rethrow_exception(callbacks.failure);
  return nb::make_tuple(tuning.schedule, tuning.summary, tuning.report);
}

class Worker {
 public:
  explicit Worker(const std::string& setup)
      : handle_(detail::checked(plait_worker_create, detail::c_text(setup)), plait_worker_free) {}

  std::string run(const std::string& request) {
    const nb::gil_scoped_release unlocked;
    return detail::checked(plait_worker_run, handle_.get(), detail::c_text(request));
  }

 private:
  std::shared_ptr<plait_worker> handle_;
};

}  // namespace

void add_tuning(nb::module_& module) {
  module.def("tune", tune, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg());
  nb::class_<Worker>(module, "Worker", nb::is_final()).def(nb::init<const std::string&>()).def("run", &Worker::run);
}

}  // namespace plait::python
