// auto cuts a long kernel into groups, and schedules and compiles each distinct one once.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include "api/build.h"
#include "compile/native.h"
#include "ir/interpreter.h"
#include "ir/print.h"
#include "report/remarks.h"
#include "support/temporary_folder.h"
#include "testing/arrays.h"

namespace plait {
namespace {

using testing::HasSubstr;
using testing::Not;

// Each layer has weights of its own. The one numbered `odd` has another activation.
std::string perceptron(int layers, int odd = -1) {
  std::string weights;
  std::string body;
  for (int n = 0; n < layers; ++n) {
    weights += fmt::format(", w{}: f32[D, D]", n);
    body += fmt::format("{}h{}[i, j] = max(sum(h{}[i, k] * w{}[k, j] for k in 0..D), {})\n",
                        n + 1 < layers ? "let " : "", n + 1, n, n, n == odd ? -1 : 0);
  }
  return fmt::format("kernel net(h0: f32[B, D]{}) -> (h{}: f32[B, D]) {{\n{}}}\n", weights, layers, body);
}

struct Network {
  Network(const std::string& text, const SizeValues& sizes, const std::string& target = "host",
          const std::string& schedule = "auto")
      : build(parse_module(text), {.schedule = schedule, .sizes = sizes}, {target_named(target, 2)}, times) {}

  [[nodiscard]] const Scheduled& scheduled() const { return build.versions[0].scheduled; }
  [[nodiscard]] const Nest& nest() const { return scheduled().nests.back().second; }
  [[nodiscard]] size_t distinct_groups() const {
    return nest().calls ? distinct_invokes(nest().calls->body).size() : 1;
  }

  [[nodiscard]] std::string difference(const Executable& code, const SizeValues& sizes) const {
    const Arguments got = complete_arguments(build.algorithm, {}, sizes, {.guarded = true});
    Arguments wanted = got.clone();
    PackedArguments(build.algorithm.signature, got).call(code);
    interpret(build.algorithm, wanted);
    return describe_difference(build.algorithm, got, wanted);
  }

  PassTimes times;
  Build build;
};

TEST(Groups, TheHundredthLayerRunsTheCodeThatOneLayerAloneGets) {
  const SizeValues sizes = {{"B", 64}, {"D", 256}};
  const Network one(perceptron(1), sizes);
  const Network hundred(perceptron(100), sizes);
  EXPECT_THAT(hundred.scheduled().notes, testing::IsEmpty());
  ASSERT_EQ(hundred.distinct_groups(), 1);
  EXPECT_THAT(to_string(hundred.scheduled().variants[0].directives),
              testing::StartsWith(to_string(one.scheduled().variants[0].directives) + "  h2.group(h1)\n"));
}

TEST(Groups, AllLayersShareTwoArraysAndOneTeam) {
  Network net(perceptron(20), {{"B", 64}, {"D", 256}});
  const Target& target = net.build.versions[0].target;
  const Nest lowered = lower(net.scheduled().nests, target, {.keeps_groups = true}, net.times);
  int arrays = 0;
  walk(lowered.body, [&](const Stmt& stmt) { arrays += stmt.as<Allocate>() != nullptr ? 1 : 0; });
  EXPECT_EQ(arrays, 2);
  const std::string code = generate_code(lowered, target, "net", CodeFormat::LlvmIr, net.times);
  const std::string start = "call void @GOMP_parallel";
  ASSERT_THAT(code, HasSubstr(start));
  EXPECT_EQ(code.find(start), code.rfind(start));
}

TEST(Groups, GiveTheInterpretersBitsOnEveryKindOfTarget) {
  const SizeValues sizes = {{"B", 13}, {"D", 35}};
  for (const char* target : {"host", "c", "riscv"}) {
    for (const SizeValues& known : {sizes, SizeValues{{"D", 35}}}) {
      Network net(perceptron(5, 2), known, target);
      EXPECT_EQ(net.distinct_groups(), 2) << target;
      EXPECT_EQ(net.difference(*net.build.load(net.times), sizes), "") << target;
    }
  }
  Network net(perceptron(2) + "schedule s for net { h1.bind(i, block_x).bind(j, thread_x); h2.group(h1) }", sizes,
              "simt", "s");
  EXPECT_EQ(net.difference(*net.build.load(net.times), sizes), "");
}

TEST(Groups, PrintTextThatGivesTheSameNests) {
  const std::string text = perceptron(6, 2);
  Network chosen(text, {});
  ASSERT_GT(chosen.scheduled().variants.size(), 1);
  Network pasted(text + chosen.build.emit("schedule", chosen.times), {}, "host", "edited");
  EXPECT_EQ(nests_text(pasted.scheduled().nests), nests_text(chosen.scheduled().nests));
}

TEST(Groups, AreReportedUnderTheirOwnNames) {
  Network net(perceptron(6), {{"B", 64}, {"D", 256}});
  EXPECT_THAT(net.build.emit("report", net.times), HasSubstr("\"h5_sum\""));
  const Network plain(perceptron(2) + "schedule s for net { h2.group(h1) }", {{"B", 64}, {"D", 256}}, "host", "s");
  const std::vector<Remark> remarks = remarks_on(plain.nest(), target_named("host", 1));
  ASSERT_EQ(remarks.size(), 2);
  EXPECT_THAT(remarks[1].text(), HasSubstr(":3: h2 has no lanes"));
}

TEST(Groups, AnEditCompilesOnlyItsOwnGroupAgain) {
  const TemporaryFolder folder;
  const CodeCache cache(folder.path() + "/code", folder.path() + "/secret", 1 << 30);
  const SizeValues sizes = {{"B", 8}, {"D", 32}};
  for (const int odd : {-1, 3}) {
    Network net(perceptron(6, odd), sizes);
    const std::string object =
        native_object(net.scheduled().nests, net.build.versions[0].target, {}, net.times, &cache);
    EXPECT_EQ(net.difference(*load_native(object, net.times), sizes), "");
  }
  EXPECT_EQ(cache.counts().hits, 1);
  EXPECT_EQ(cache.counts().misses, 2);
}

TEST(Groups, KeepTheProductsOfAttentionTogether) {
  const std::string text = R"(kernel net(x: f32[S, D], w: f32[4, D, D]) -> (y: f32[S, D]) {
    let q[i, d] = sum(x[i, e] * w[0, e, d] for e in 0..D)
    let k[i, d] = sum(x[i, e] * w[1, e, d] for e in 0..D)
    let v[i, d] = sum(x[i, e] * w[2, e, d] for e in 0..D)
    let s[i, j] = exp(sum(q[i, d] * k[j, d] for d in 0..D))
    let o[i, d] = sum(s[i, j] * v[j, d] for j in 0..S)
    y[i, d] = sum(o[i, e] * w[3, e, d] for e in 0..D)
  })";
  const std::string directives = to_string(Network(text, {{"S", 2048}, {"D", 64}}).scheduled().variants[0].directives);
  EXPECT_THAT(directives, AllOf(HasSubstr("v.group(q)"), HasSubstr("s.group()"), Not(HasSubstr("o.group("))));
}

TEST(Groups, CutALongPipelineIntoEqualPieces) {
  std::string text = "kernel net(s0: f32[H, W]) -> (s130: f32[H, W]) {\n";
  for (int n = 1; n <= 130; ++n) {
    text += fmt::format("{0}s{1}[y, x] = s{2}[clamp(y - 1, 0, H - 1), x] * 0.5 + s{2}[y, clamp(x + 1, 0, W - 1)]\n",
                        n < 130 ? "let " : "", n, n - 1);
  }
  const SizeValues sizes = {{"H", 9}, {"W", 40}};
  Network net(text + "}", sizes);
  EXPECT_EQ(net.distinct_groups(), 2);
  EXPECT_EQ(net.difference(*net.build.load(net.times), sizes), "");
}

}  // namespace
}  // namespace plait
