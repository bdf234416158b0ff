#include "kernels.h"

namespace {

using testing::HasSubstr;
using testing::StartsWith;

class CInterface : public testing::Test {
 protected:
  ~CInterface() override {
    plait_config_free(config);
    plait_module_free(module);
    plait_context_free(context);
  }

  // "kind: text" of the last failure.
  std::string failure() {
    std::string text = std::string(plait_diagnostic_kind(diagnostic)) + ": " + plait_diagnostic_text(diagnostic);
    plait_diagnostic_free(std::exchange(diagnostic, nullptr));
    return text;
  }

  plait_diagnostic* diagnostic = nullptr;
  plait_context* context = plait_context_create("host", 2, nullptr);
  plait_module* module = plait_module_parse(kMatmul, "matmul.plait", nullptr);
  plait_config* config = plait_config_create(nullptr);
};

TEST_F(CInterface, AKernelOutlivesAllThatMadeIt) {
  ASSERT_EQ(plait_config_set(config, "schedule", "rows", nullptr), 0);
  ASSERT_EQ(plait_config_bind_int(config, "W", 8, nullptr), 0);
  plait_kernel* kernel = plait_compile(context, module, config, nullptr);
  plait_config_free(std::exchange(config, nullptr));
  plait_module_free(std::exchange(module, nullptr));
  plait_context_free(std::exchange(context, nullptr));
  EXPECT_THAT(plait_kernel_emit(kernel, "report", nullptr, nullptr), HasSubstr(R"("W": "8")"));
  EXPECT_THAT(plait_kernel_emit(kernel, "schedule", nullptr, nullptr), HasSubstr("vectorize(j, 8)"));
  EXPECT_THAT(plait_kernel_emit(kernel, "o", nullptr, nullptr), StartsWith("\177ELF"));
  EXPECT_STREQ(plait_kernel_parameter(kernel, 2)->name, "C");
  EXPECT_EQ(plait_kernel_parameter(kernel, 2)->role, PLAIT_OUTPUT);
  EXPECT_EQ(plait_kernel_parameter(kernel, 3), nullptr);
  plait_kernel_free(kernel);
}

TEST_F(CInterface, ACloneTakesACandidateAndLeavesTheOriginal) {
  plait_module* clone = plait_module_clone(module, nullptr);
  EXPECT_NE(plait_module_add(clone, "schedule mine for matmul { } schedule rows for matmul { }", &diagnostic), 0);
  EXPECT_THAT(failure(), HasSubstr("type: <text>:1:39: error: schedule rows for matmul is already defined"));
  ASSERT_EQ(plait_module_add(clone, "schedule mine for matmul { C.reorder(j, i) }", nullptr), 0);
  plait_config_set(config, "schedule", "mine", nullptr);
  plait_kernel* kernel = plait_compile(context, clone, config, nullptr);
  EXPECT_THAT(plait_kernel_emit(kernel, "schedule", nullptr, nullptr), HasSubstr("C.reorder(j, i)"));
  EXPECT_EQ(plait_compile(context, module, config, &diagnostic), nullptr);
  EXPECT_THAT(failure(), StartsWith("schedule: error: matmul has no schedule called mine"));
  plait_kernel_free(kernel);
  plait_module_free(clone);
}

TEST_F(CInterface, MisuseGivesADiagnostic) {
  EXPECT_EQ(plait_module_parse("kernel (", "bad.plait", &diagnostic), nullptr);
  EXPECT_THAT(failure(), StartsWith("syntax: bad.plait:1:"));
  EXPECT_EQ(plait_module_load(nullptr, &diagnostic), nullptr);
  EXPECT_EQ(failure(), "input: error: path is a null pointer");
  EXPECT_EQ(plait_compile(nullptr, module, config, &diagnostic), nullptr);
  EXPECT_EQ(failure(), "input: error: context is a null pointer");
  EXPECT_EQ(plait_context_create("host,aarch64", 0, &diagnostic), nullptr);
  EXPECT_THAT(failure(), StartsWith("target: error: host cannot share a library"));
  EXPECT_NE(plait_config_set(config, "speed", "high", &diagnostic), 0);
  EXPECT_THAT(failure(), StartsWith("input: error: there is no option called speed"));
  EXPECT_NE(plait_kernel_call(nullptr, nullptr, 0, nullptr), 0);
}

TEST_F(CInterface, ShapesAndCallsCheckTheirArguments) {
  plait_config_set(config, "schedule", "naive", nullptr);
  plait_kernel* kernel = plait_compile(context, module, config, nullptr);
  const std::array<int64_t, 3> extents = {5, 3, 7};
  const plait_array a = {nullptr, PLAIT_CPU, 0, 2, PLAIT_FLOAT, 32, 1, extents.data()};
  const plait_array b = {nullptr, PLAIT_CPU, 0, 2, PLAIT_FLOAT, 32, 1, extents.data() + 1};
  std::array<const void*, 3> arguments = {&a, &b, nullptr};
  std::array<int64_t, 2> shape{};
  EXPECT_EQ(plait_kernel_shape(kernel, arguments.data(), 3, 2, shape.data(), nullptr), 0);
  EXPECT_THAT(shape, testing::ElementsAre(5, 7));
  EXPECT_NE(plait_kernel_call(kernel, arguments.data(), 3, &diagnostic), 0);
  EXPECT_EQ(failure(), "input: error: C is a null pointer");
  EXPECT_NE(plait_kernel_call(kernel, arguments.data(), 2, &diagnostic), 0);
  EXPECT_THAT(failure(), StartsWith("input: error: matmul takes 3 arguments, not 2"));
  arguments[1] = nullptr;
  EXPECT_NE(plait_kernel_shape(kernel, arguments.data(), 3, 2, shape.data(), &diagnostic), 0);
  EXPECT_EQ(failure(), "input: error: B is a null pointer");
  plait_kernel_free(kernel);
}

}  // namespace
