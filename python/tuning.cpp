#include "tuning.h"

#include "options.h"

namespace plait::python {
namespace {

// An exception ends the search, and is raised after it.
struct Callbacks {
  PyObject* progress;
  PyObject* measure;
  std::array<PyObject*, 3> failure{};  // as PyErr_Fetch gives it
  std::string answer;

  template <typename Call>
  static bool succeeds(void* user, const Call& call) {
    auto& self = *static_cast<Callbacks*>(user);
    const PyGILState_STATE state = PyGILState_Ensure();
    const bool has_result = PyErr_CheckSignals() == 0 && Object(for_python([&] { return call(self); })) != nullptr;
    if (!has_result && self.failure[0] == nullptr) PyErr_Fetch(self.failure.data(), &self.failure[1], &self.failure[2]);
    PyErr_Clear();
    PyGILState_Release(state);
    return has_result;
  }

  static int report(void* user, double spent, int64_t trials, double speedup) {
    const auto call = [&](Callbacks& self) {
      return owned(PyObject_CallFunction(self.progress, "dLd", spent, static_cast<long long>(trials), speedup));
    };
    return succeeds(user, call) ? 1 : 0;
  }

  static const char* ask(void* user, const char* setup, const char* requests) {
    const auto call = [&](Callbacks& self) {
      Object answer = owned(PyObject_CallFunction(self.measure, "ss", setup, requests));
      self.answer = text_of(answer.get());
      return answer;
    };
    return succeeds(user, call) ? static_cast<Callbacks*>(user)->answer.c_str() : nullptr;
  }
};

using Worker = detail::Owned<plait_worker>;

}  // namespace

Object tune(Arguments arguments) {
  const Module& module = held_in<Module>(arguments[0]);
  const Options options = options_of(arguments[1]);
  const auto field = [&](const char* name) { return field_of(arguments[2], name); };
  Callbacks callbacks{field("progress"), field("measure")};
  Search search{.budget = text_of(field("budget")),
                .strategy = text_of(field("strategy")),
                .seed = static_cast<uint64_t>(integer_of(field("seed"))),
                .dynamic = field("dynamic") == Py_True,
                .inputs = map_of(field("inputs"), text_of),
                .at_most = map_of(field("at_most"), integer_of),
                .at_least = map_of(field("at_least"), integer_of),
                .hooks = {&callbacks, Callbacks::report, callbacks.measure == Py_None ? nullptr : Callbacks::ask,
                          static_cast<size_t>(integer_of(field("batch")))}};
  for (Py_ssize_t i = 0; i < PyList_Size(field("shapes")); ++i)
    search.shapes.push_back(map_of(PyList_GetItem(field("shapes"), i), integer_of));
  const Tuning tuning = interruptibly([&] {
    try {
      return module.tune(options, search);
    } catch (const Error&) {
      return callbacks.failure[0] != nullptr ? Tuning() : throw;
    }
  });
  PyErr_Restore(callbacks.failure[0], callbacks.failure[1], callbacks.failure[2]);
  if (callbacks.failure[0] != nullptr || PyErr_CheckSignals() != 0) throw Raised();
  return owned(PyTuple_Pack(3, string_of(tuning.schedule).get(), string_of(tuning.summary).get(),
                            string_of(tuning.report).get()));
}

Object new_worker(Arguments arguments) {
  const std::string setup = text_of(arguments[0]);
  return capsule_of(Worker(detail::checked(plait_worker_create, detail::c_text(setup)), plait_worker_free));
}

Object run_worker(Arguments arguments) {
  plait_worker* worker = held_in<Worker>(arguments[0]).get();
  const std::string request = text_of(arguments[1]);
  return string_of(interruptibly([&] { return detail::checked(plait_worker_run, worker, detail::c_text(request)); }));
}

}  // namespace plait::python
