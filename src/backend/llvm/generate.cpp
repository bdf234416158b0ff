#include <llvm/CodeGen/Passes.h>
#include <llvm/Config/llvm-config.h>
#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/DiagnosticPrinter.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Verifier.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/TargetParser/Host.h>

#include <mutex>

#include "backend/llvm/bound_entries.h"
#include "backend/llvm/compile_module.h"
#include "backend/llvm/dispatch.h"
#include "backend/llvm/emitter.h"
#include "backend/llvm/llvm_backend.h"
#include "backend/llvm/loop_inputs.h"
#include "backend/llvm/single_lane_stores.h"
#include "backend/llvm/standalone.h"
#include "support/parallel.h"

namespace plait {
namespace {

// The nest already has its vectors, tiles and peeled loops. What is left is to keep values in registers.
constexpr const char* kPipeline =
    "sroa,early-cse<memssa>,simplifycfg,instcombine<no-verify-fixpoint>,loop-mssa(licm),early-cse<memssa>,simplifycfg";

std::unique_ptr<llvm::TargetMachine> machine_for(const Target& target, Effort effort) {
  const bool is_host = target.cpu == "host";
  const llvm::Triple triple(is_host ? llvm::sys::getProcessTriple() : target.triple);
#if LLVM_VERSION_MAJOR >= 21
  const llvm::Triple& key = triple;
#else
  const std::string key = triple.str();
#endif
  std::string problem;
  const llvm::Target* backend = llvm::TargetRegistry::lookupTarget(key, problem);
  if (backend == nullptr)
    throw Error(ErrorKind::Target, "this LLVM cannot generate code for " + target.name + ": " + problem);
  std::string features = target.feature_list();
  for (const auto& feature : is_host ? llvm::sys::getHostCPUFeatures() : decltype(llvm::sys::getHostCPUFeatures())()) {
    features += (features.empty() ? "" : ",") + std::string(feature.second ? "+" : "-") + feature.first().str();
  }
  llvm::TargetOptions options;
  options.AllowFPOpFusion = llvm::FPOpFusion::Strict;
  options.MCOptions.AsmVerbose = true;
  options.UseInitArray = 1;
  return std::unique_ptr<llvm::TargetMachine>(backend->createTargetMachine(
      key, is_host ? llvm::sys::getHostCPUName() : target.cpu, features, options, llvm::Reloc::PIC_,
      llvm::CodeModel::Small, effort == Effort::Full ? llvm::CodeGenOptLevel::Default : llvm::CodeGenOptLevel::None));
}

void optimise(llvm::Module& module, const Target& target, llvm::TargetMachine& machine) {
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager components;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder(&machine);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(components);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, components, modules);
  llvm::FunctionPassManager passes;
  if (auto error = builder.parsePassPipeline(passes, kPipeline)) internal_error(llvm::toString(std::move(error)));
  for (llvm::Function& function : module) {
    if (function.isDeclaration() || function.hasOptNone()) continue;
    passes.run(function, functions);
    // A GPU's back end simplifies addresses in ways of its own, for which it must see them whole.
    if (target.family == Family::Cpu) hide_loop_inputs(function);
  }
  scalarise_single_lane_stores(module);
}

// x86 processors reorder instructions themselves, so ordering them again after allocation only costs time.
class CodePasses final : public llvm::legacy::PassManager {
 public:
  explicit CodePasses(const llvm::TargetMachine& machine) : is_x86_(machine.getTargetTriple().isX86()) {}

  void add(llvm::Pass* pass) override {
    std::unique_ptr<llvm::Pass> owned(pass);
    if (!is_x86_ || pass->getPassID() != &llvm::PostRASchedulerID) PassManager::add(owned.release());
  }

 private:
  bool is_x86_;
};

// With no handler, LLVM ends the process on an error.
void note_first_error(const llvm::DiagnosticInfo* diagnostic, void* text) {
  auto& first = *static_cast<std::string*>(text);
  if (diagnostic->getSeverity() != llvm::DS_Error || !first.empty()) return;
  llvm::raw_string_ostream stream(first);
  llvm::DiagnosticPrinterRawOStream printer(stream);
  diagnostic->print(printer);
}

std::string machine_code(llvm::Module& module, llvm::TargetMachine& machine, CodeFormat format) {
  llvm::SmallString<0> bytes;
  llvm::raw_svector_ostream stream(bytes);
  std::string failure;
  module.getContext().setDiagnosticHandlerCallBack(note_first_error, &failure);
  CodePasses passes(machine);
  const auto kind =
      format == CodeFormat::Object ? llvm::CodeGenFileType::ObjectFile : llvm::CodeGenFileType::AssemblyFile;
  if (machine.addPassesToEmitFile(passes, stream, nullptr, kind)) internal_error("LLVM cannot write this kind of file");
  passes.run(module);
  module.getContext().setDiagnosticHandlerCallBack(nullptr);
  if (!failure.empty()) {
    throw Error(ErrorKind::Limit, "the kernel does not fit the target: " + failure, {},
                "unroll less, or make private buffers smaller");
  }
  return std::string(bytes.str());
}

// LLVM cannot be interrupted, but a module of this size is soon done. A larger one may have to outlive its caller.
constexpr unsigned kMostInstructionsAtOnce = 3000;
struct ModuleJob {
  explicit ModuleJob(const std::string& name) : module(name, context) {}

  llvm::LLVMContext context;
  llvm::Module module;
  std::unique_ptr<llvm::TargetMachine> machine;
  std::string code;
};

void emit_all_groups(llvm::Module& module, const Nest& nest, const Target& target, const std::string& symbol) {
  for (const Invoke* invoke : distinct_invokes(nest.body))
    emit_group(module, *invoke, target, symbol)->setLinkage(llvm::Function::InternalLinkage);
}

}  // namespace

std::string compile_module(const std::string& name, const Target& target, CodeFormat format, PassTimes& times,
                           const std::function<void(llvm::Module&)>& fill, Effort effort) {
  const auto job = std::make_shared<ModuleJob>(name);
  job->context.setDiscardValueNames(format == CodeFormat::Object);
  llvm::Module& module = job->module;
  const auto& machine = job->machine = times.measure("llvm setup", [&] {
    start_llvm();
    return machine_for(target, effort);
  });
  module.setDataLayout(machine->createDataLayout());
#if LLVM_VERSION_MAJOR >= 21
  module.setTargetTriple(machine->getTargetTriple());
#else
  module.setTargetTriple(machine->getTargetTriple().str());
#endif
  std::string text;
  llvm::raw_string_ostream stream(text);
  times.measure("llvm emit", [&] {
    fill(module);
    if (llvm::verifyModule(module, &stream)) internal_error("LLVM rejects the generated code: " + text);
  });
  times.note_size("llvm emit", [&] { return module.getInstructionCount(); });
  const bool is_long = module.getInstructionCount() > kMostInstructionsAtOnce;
  const auto run = [&](const char* pass, const std::function<void()>& work) {
    times.measure(pass, [&] { is_long ? run_unless_interrupted(work) : work(); });
  };
  if (effort == Effort::Full) run("llvm optimise", [job, target] { optimise(job->module, target, *job->machine); });
  times.note_size("llvm optimise", [&] { return module.getInstructionCount(); });
  if (format != CodeFormat::LlvmIr) {
    run("llvm codegen", [job, format] { job->code = machine_code(job->module, *job->machine, format); });
    return std::move(job->code);
  }
  module.print(stream, nullptr);
  return text;
}

void start_llvm() {
  static std::once_flag once;
  std::call_once(once, [] {
    llvm::InitializeAllTargetInfos();
    llvm::InitializeAllTargets();
    llvm::InitializeAllTargetMCs();
    llvm::InitializeAllAsmPrinters();
    llvm::InitializeAllAsmParsers();
  });
}

std::string generate_code(const Nest& nest, const Target& target, const std::string& symbol, CodeFormat format,
                          PassTimes& times) {
  return compile_module(nest.signature.name, target, format, times, [&](llvm::Module& module) {
    emit_kernel(module, nest, target, symbol);
    emit_all_groups(module, nest, target, symbol);
    if (target.family != Family::Cpu) return;
    // Optimising the checks of the arguments takes milliseconds, and saves each call nanoseconds.
    for (const std::string& name : {symbol, symbol + "_packed"}) {
      module.getFunction(name)->addFnAttr(llvm::Attribute::NoInline);
      module.getFunction(name)->addFnAttr(llvm::Attribute::OptimizeNone);
    }
  });
}

std::string generate_loadable(const Nest& nest, const Target& target, const std::string& symbol, PassTimes& times,
                              const ObjectCache& of_groups) {
  const std::vector<const Invoke*> groups = distinct_invokes(nest.body);
  if (groups.empty()) return generate_code(nest, target, symbol, CodeFormat::Object, times);
  std::vector<std::string> objects(groups.size() + 1);
  run_in_parallel(objects.size(), times, [&](size_t i, PassTimes& own) {
    const auto fill = [&](llvm::Module& module) {
      i == 0 ? emit_kernel(module, nest, target, symbol) : void(emit_group(module, *groups[i - 1], target, symbol));
    };
    const auto compile = [&] {
      return compile_module(symbol, target, CodeFormat::Object, own, fill, i == 0 ? Effort::Least : Effort::Full);
    };
    objects[i] = i == 0 || !of_groups
                     ? compile()
                     : of_groups(compile_module(symbol, target, CodeFormat::LlvmIr, own, fill, Effort::Least), compile);
  });
  return archive_of(objects, symbol + ".o");
}

std::string generate_standalone(const NestsByTarget& versions, const std::string& symbol, PassTimes& times,
                                CodeFormat format, std::span<const NestsByTarget> halves) {
  Target baseline = versions[0].first;
  const bool is_x86 = baseline.cpu.starts_with("x86-64-v");
  const bool dispatches = is_x86 || !versions.back().first.features.empty();
  if (is_x86) baseline.cpu = "x86-64";
  baseline.features.clear();
  return compile_module(symbol, baseline, format, times, [&](llvm::Module& module) {
    const auto note_processor = [&](const Target& target) {
      for (llvm::Function& function : module) {
        if (function.isDeclaration() || function.hasFnAttribute("target-cpu")) continue;
        function.addFnAttr("target-cpu", target.cpu);
        if (!target.features.empty()) function.addFnAttr("target-features", target.feature_list());
      }
    };
    const auto define = [&](const NestsByTarget& nests, const std::string& whole_name) {
      std::vector<DispatchedVersion> entries;
      for (const auto& [target, nest] : nests) {
        const std::string name = dispatches ? whole_name + "." + target.label() : whole_name;
        emit_kernel(module, nest, target, name);
        emit_all_groups(module, nest, target, name);
        module.getFunction(name + "_packed")->eraseFromParent();
        note_processor(target);
        entries.push_back({&target, module.getFunction(name)});
        if (dispatches) entries.back().function->setLinkage(llvm::Function::InternalLinkage);
      }
      if (dispatches) emit_dispatcher(entries, whole_name);
      note_processor(baseline);
      return module.getFunction(whole_name);
    };
    define(versions, symbol);
    if (!halves.empty()) {
      const std::array functions = {define(halves[0], symbol + ".first"), define(halves[1], symbol + ".second")};
      for (llvm::Function* half : functions) half->setLinkage(llvm::Function::InternalLinkage);
      emit_bound_entries(versions[0].second, functions[0], functions[1], symbol);
      note_processor(baseline);
    }
    define_spare_blocks(module);
  });
}

}  // namespace plait
