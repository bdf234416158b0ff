// The symbolic checker and the proof, against nests that have been spoilt on purpose.
#include <gmock/gmock.h>

#include "compile/lowering_check.h"
#include "compile/samples.h"
#include "ir/index.h"
#include "lower/passes.h"
#include "poly/proof.h"
#include "testing/errors.h"
#include "testing/kernels.h"

namespace plait {
namespace {

using testing::HasSubstr;
using testing::Not;

const std::string kTaps = R"(
kernel f(N: size, a: f32[N + 2], w: f32[3]) -> (o: f32[N]) {
  let scaled[i] = a[i] * 2
  o[i] = scaled[i] * w[0] + scaled[i + 1] * w[1] + scaled[i + 2] * w[2]
}
)";

symbolic::Checker checker_for(const Proved& proved, const SizeValues& sizes) {
  return {proved.algorithm, sample_arguments(proved.algorithm, {}, sizes, 0), 1000000};
}

Nest with_stores(Nest nest, const std::function<void(Store&)>& change) {
  walk(nest.body, [&](Stmt& stmt) {
    if (auto* store = stmt.as<Store>()) change(*store);
  });
  return nest;
}

// As a scheduler would go wrong: in the store and in the statement that it names alike.
Nest with_values(const Nest& nest, const std::string& buffer, const std::function<Expr(const Expr&)>& rule) {
  return with_stores(nest, [&](Store& store) {
    if (store.buffer != buffer) return;
    Origin origin = *store.origin;
    origin.statement.value = rewrite(origin.statement.value, rule);
    store.value = rewrite(store.value, rule);
    store.origin = std::make_shared<Origin>(origin);
  });
}

TEST(Checker, AcceptsLoweredCodeWithTailsAndThreads) {
  const Proved proved(
      kTaps + "schedule s for f { o.split(i, io, i, 32).parallel(io).vectorize(i, 8); scaled.compute_at(o, io) }");
  for (const int64_t n : {0, 1, 32, 77})
    EXPECT_EQ(LoweringCheck(proved.nests, target_named("host")).fault_after_any_pass(checker_for(proved, {{"N", n}})),
              "");
}

TEST(Checker, SeesAnotherOrderOfAFloatSumThatNoDataHadToShow) {
  const Proved proved("kernel f(a: f32[3]) -> (o: f32) { o = a[0] + a[1] + a[2] }");
  const auto regrouped = [](const Expr& e) {
    return e.is(Op::Add) && e[0].is(Op::Add) ? e[0][0] + (e[0][1] + e[1]) : e;
  };
  EXPECT_THAT(checker_for(proved, {}).fault_in(with_values(proved.nest(), "o", regrouped)),
              HasSubstr("o[] is another term"));
  for (const char* text : {"kernel f(a: i32[3]) -> (o: i32) { o = a[0] + a[1] + a[2] }",
                           "kernel f(a: f32[3]) -> (o: f32) { numerics relaxed; o = a[0] + a[1] + a[2] }"}) {
    const Proved free(text);
    EXPECT_EQ(checker_for(free, {}).fault_in(with_values(free.nest(), "o", regrouped)), "");
  }
}

TEST(Checker, SeesAReadPastTheEndWhoseValueIsNotUsed) {
  const Proved proved("kernel f(a: f32[N]) -> (o: f32[N]) { o[i] = a[i] } schedule s for f { o.vectorize(i, 8) }");
  const Nest unmasked = with_stores(proved.lowered("x86-64-v4"), [](Store& store) {
    store.value = rewrite(store.value, [](const Expr& e) {
      return e.is(Op::Load) ? load(e->name, e.scalar(), indices_of(e), boolean(true, e.lanes()), e.lanes()) : e;
    });
  });
  EXPECT_EQ(checker_for(proved, {{"N", 16}}).fault_in(unmasked), "");
  EXPECT_EQ(checker_for(proved, {{"N", 13}}).fault_in(unmasked), "it reads a at offset 13, where it has no element");
}

TEST(Checker, SeesARaceAndAMissingCheck) {
  const Proved proved("kernel f(at: i32[N], inout o: i32[2]) { for i in 0..N { o[at[i]] += 1 } }");
  Nest racing = proved.lowered("host");
  walk(racing.body, [](Stmt& stmt) {
    if (auto* loop = stmt.as<For>()) loop->kind = LoopKind::Parallel;
  });
  EXPECT_EQ(checker_for(proved, {{"N", 5}}).fault_in(racing), "it writes o where another thread is at work");

  Nest trusting = proved.lowered("host");
  rewrite(trusting.body, [](Stmt stmt) { return stmt.as<Assert>() != nullptr ? Body() : only(std::move(stmt)); });
  const symbolic::Checker on_bad_data(proved.algorithm, complete_arguments(proved.algorithm, {}, {{"N", 5}}), 1000);
  EXPECT_THAT(on_bad_data.failure(), HasSubstr("o[at[i]] on line 1 is out of range"));
  EXPECT_THAT(on_bad_data.fault_in(trusting), HasSubstr("where it has no element"));
}

TEST(Checker, NamesWhereTheFaultBegins) {
  const Proved proved(kTaps);
  const Nest wrong = with_values(proved.nest(), "scaled", [](const Expr& e) { return e.is(Op::Mul) ? e[0] : e; });
  EXPECT_THAT(LoweringCheck({{boolean(true), wrong}}, target_named("host")).fault(checker_for(proved, {{"N", 4}})),
              HasSubstr("as it is scheduled, o[0] is another term"));
}

TEST(Checker, RefusesTooMuchWork) {
  const Proved proved("kernel f(a: f32[N]) -> (o: f32) { o = sum(a[i] * a[j] for i in 0..N, j in 0..N) }");
  EXPECT_THAT([&] { std::ignore = checker_for(proved, {{"N", 2000}}).failure(); },
              fails_with(ErrorKind::Limit, "give smaller sizes"));
}

void expect_spoilt(const Proved& proved, const Nest& nest, const std::string& what) {
  EXPECT_NO_THROW(prove(proved.algorithm, proved.nest()));
  EXPECT_THAT([&] { prove(proved.algorithm, nest); }, fails_with(ErrorKind::Illegal, "changed " + what));
}

TEST(StatementProof, RefusesAWrongInliningOrCopy) {
  const auto first_cell = [](const Expr& e) {
    return e.is(Op::Load) && e->name == "a" ? load("a", e.scalar(), {0}) : e;
  };
  const Proved inlined(kTaps + "schedule s for f { scaled.inline() }");
  expect_spoilt(inlined, with_values(inlined.nest(), "o", first_cell), "its value");
  const Proved copied(kTaps + "schedule s for f { scaled.cache_read(a, near, i) }");
  expect_spoilt(copied, with_values(copied.nest(), "near", first_cell), "which cell is copied");
}

TEST(StatementProof, RefusesAMissingStatementAndAWrongStartOfPartialResults) {
  const Proved proved(
      "kernel f(a: i32[N]) -> (o: i32) { o = sum(a[k] for k in 0..N) } schedule s for f { o.split(k, ko, k, "
      "4).rfactor(k, part) }");
  const auto one = [](const Expr& e) { return e == constant(Scalar::I32, 0) ? constant(Scalar::I32, 1) : e; };
  expect_spoilt(proved, with_values(proved.nest(), "part", one), "the start of its partial results");
  Nest short_of_one = proved.nest();
  rewrite(short_of_one.body, [](Stmt stmt) {
    const auto* store = stmt.as<Store>();
    return store != nullptr && store->buffer == "o" && store->origin->statement.is_start ? Body()
                                                                                         : only(std::move(stmt));
  });
  expect_spoilt(proved, short_of_one, "its list of statements");
}

TEST(Counterexample, IsGivenOnlyIfARunBearsItOut) {
  const std::string head = "kernel f(x: f32[N], at: i32[N], inout o: f32[N]) { let to[i] = ";
  const std::string tail = "; for i in 0..N { o[to[i]] = x[i] } } schedule s for f { o.parallel(i) }";
  const Error real = error_of(head + "at[i]" + tail);
  EXPECT_EQ(real.message, "parallel(i) would make threads race");
  EXPECT_TRUE(real.witness);
  const Error doubt = error_of(head + "i32(N - 1 - i)" + tail);
  EXPECT_EQ(doubt.kind, ErrorKind::Illegal);
  EXPECT_EQ(doubt.message, "parallel(i) cannot be proved: it might make threads race");
  EXPECT_THAT(explanation_of(doubt), HasSubstr("The solver could not tell"));
  EXPECT_FALSE(doubt.witness);
}

TEST(Counterexample, OfAnUnwrittenCellIsTriedToo) {
  const Error gap =
      error_of("kernel f(x: f32[R, C]) -> (o: f32[R * C]) { for r in 0..R, c in 1..C { o[r * C + c] = x[r, c] } }");
  EXPECT_EQ(gap.kind, ErrorKind::Bounds);
  EXPECT_THAT(gap.message, HasSubstr("written in full"));
  const Error doubt =
      error_of("kernel f(x: f32[N]) -> (o: f32[N]) { let to[i] = i32(i); for i in 0..N { o[to[i]] = x[i] } }");
  EXPECT_EQ(doubt.message, "the output o cannot be proved to be written in full");
  EXPECT_THAT(explanation_of(doubt), Not(HasSubstr("Nothing is sure")));
}

TEST(Verifier, HoldsEachPhaseToItsForms) {
  const Proved proved(kTaps + "schedule s for f { o.vectorize(i, 4) }");
  Nest nest = proved.lowered("host", "unroll");
  EXPECT_NO_THROW(verify(nest, "unroll"));
  nest.phase = Phase::Vectorized;
  EXPECT_THAT([&] { verify(nest, "vectorize"); },
              fails_with(ErrorKind::Internal, "after the pass vectorize: a vector loop is left"));
}

}  // namespace
}  // namespace plait
