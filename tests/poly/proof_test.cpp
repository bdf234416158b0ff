#include "poly/proof.h"

#include <gmock/gmock.h>

#include "testing/kernels.h"

namespace plait {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;

const std::string kDiagonal =
    "kernel f(inout A: f32[N, M]) {\n  for i in 1..N, j in 0..M - 1 { A[i, j] = A[i - 1, j + 1] + 1 }\n}\n";
const std::string kDot = "(a: f32[N]) -> (o: f32) { o = sum(a[k] for k in 0..N) ";

int64_t named(const NamedValues& values, const std::string& name) {
  return std::ranges::find(values, name, &NamedValues::value_type::first)->second;
}

void expect_error(const Error& error, ErrorKind kind, const std::string& cause) {
  EXPECT_EQ(error.kind, kind) << error.render();
  EXPECT_THAT(explanation_of(error), HasSubstr(cause));
}

TEST(Refusal, GivesTwoRealIterationsTheCellAndTheWayOut) {
  const Error error = error_of(kDiagonal + "schedule s for f { A.unroll(i, 1).reorder(j, i) }");
  expect_error(error, ErrorKind::Illegal, "reorder(j, i) would change the result");
  EXPECT_EQ(error.where.text(), "reorder(j, i)");
  const Witness& witness = error.witness.value();
  EXPECT_EQ(witness.dependence, "flow");
  EXPECT_THAT(witness.distance, ElementsAre(1, -1));
  const NamedValues& writer = witness.iterations.at(0).at;
  const NamedValues& reader = witness.iterations.at(1).at;
  EXPECT_THAT(witness.cell, ElementsAre(named(writer, "i"), named(writer, "j")));
  EXPECT_THAT(witness.cell, ElementsAre(named(reader, "i") - 1, named(reader, "j") + 1));
  EXPECT_THAT(witness.sizes, ElementsAre(std::pair("N", 3), std::pair("M", 3)));
}

TEST(Refusal, ItsHintsWork) {
  EXPECT_EQ(error_of(kDiagonal + "schedule s for f { A.reorder(j, i) }").hint, "skew(j, i, 1) makes this order legal");
  EXPECT_NO_THROW(Proved(kDiagonal + "schedule s for f { A.skew(j, i, 1).reorder(j, i) }"));
  const std::string chain = "kernel f(a: f32[N]) -> (o: f32[N - 2]) { let p[i] = a[i]; o[i] = p[i] + p[i + 2] }\n";
  const std::string ring = "schedule s for f { p.store_root().compute_at(o, i).fold_storage(i, ";
  EXPECT_EQ(error_of(chain + ring + "2) }").hint, "a ring of 3 is long enough");
  EXPECT_NO_THROW(Proved(chain + ring + "3) }"));
}

TEST(Refusal, BlamesTheDirectiveAfterWhichTheNestStaysIllegal) {
  EXPECT_NO_THROW(Proved(kDiagonal + "schedule s for f { A.reorder(j, i).reorder(i, j) }"));
  const Error error =
      error_of(kDiagonal + "schedule s for f { A.reorder(j, i).reorder(i, j).parallel(i).unroll(j, 2) }");
  expect_error(error, ErrorKind::Illegal, "would make threads race");
  EXPECT_EQ(error.where.text(), "parallel(i)");
}

TEST(Refusal, DependsOnWhatIsKnownOfTheSizes) {
  const std::string swapped = kDiagonal + "schedule s for f { A.reorder(j, i) }";
  EXPECT_NO_THROW(Proved(swapped, {{"N", 2}}));
  expect_error(error_of(swapped, {{"N", 3}}), ErrorKind::Illegal, "distance (1, -1)");
}

TEST(Refusal, FloatSumsKeepTheirOrderUnlessRelaxed) {
  for (const std::string directive : {"vectorize(k, 4)", "reverse(k)", "split(k, ko, ki, 4).rfactor(ko, part)"}) {
    const std::string schedule = "schedule s for f { o." + directive + " }";
    expect_error(error_of("kernel f" + kDot + "}" + schedule), ErrorKind::Illegal, "numerics relaxed");
    const Proved relaxed("kernel f" + kDot + "numerics relaxed }" + schedule);
    EXPECT_EQ(relaxed.difference(*relaxed.compiled(), {{"N", 37}}), "");
  }
}

TEST(Refusal, TailsMayNotRepeatAnUpdateOrLeaveTheArray) {
  const std::string update = "kernel f(inout a: f32[N]) { a[i] = a[i] * 2 } schedule s for f { a.split(i, io, ii, 4, ";
  expect_error(error_of(update + "shift_inwards) }"), ErrorKind::Illegal, "would run twice");
  expect_error(error_of(update + "round_up) }"), ErrorKind::Illegal, "would reach outside a");
  EXPECT_NO_THROW(Proved(update + "round_up) }", {{"N", 8}}));
}

TEST(Bounds, AFailingIndexComesWithTheRequireThatMendsIt) {
  const std::string head = "kernel f(a: f32[N], b: f32[M]) -> (o: f32[N]) { ";
  const Error error = error_of(head + "o[i] = b[i] }");
  expect_error(error, ErrorKind::Bounds, "b[i] can fall outside b");
  const Witness& witness = error.witness.value();
  EXPECT_GE(witness.cell.at(0), named(witness.sizes, "M"));
  EXPECT_LT(witness.cell.at(0), named(witness.sizes, "N"));
  EXPECT_NO_THROW(Proved(head + error.hint.substr(0, error.hint.find(" would")) + "; o[i] = b[i] }"));
}

TEST(Bounds, AReadIsFollowedThroughLets) {
  const std::string head = "kernel f(a: f32[N]) -> (o: f32[N]) { let p[i] = a[i - 1]; ";
  expect_error(error_of(head + "o[i] = p[i] }"), ErrorKind::Bounds, "reaches a[-1] through p[0]");
  EXPECT_NO_THROW(Proved(head + "o[i] = select(i > 0, p[i], 0) }"));
}

TEST(Bounds, CellsAreWrittenBeforeTheyAreRead) {
  const std::string head = "kernel f(a: f32[N]) -> (o: f32[N]) { ";
  expect_error(error_of(head + "o[i] += a[i] }"), ErrorKind::Bounds, "before");
  expect_error(error_of(head + "var v: f32[N]; for i in 1..N { v[i] = 1 } o[i] = v[i] }"), ErrorKind::Bounds, "v[0]");
  expect_error(error_of(head + "for i in 0..N { if a[i] > 0 { o[i] = 1 } } }"), ErrorKind::Bounds, "o[0]");
  EXPECT_NO_THROW(Proved(head + "for i in 0..N { if a[i] > 0 { o[i] = 1 } else { o[i] = 2 } } }"));
}

TEST(Bounds, WritesThatTakeTurnsAreJudgedOnePhaseAtATime) {
  const auto with_phases = [](int written) {
    std::string text = "kernel f(b: f32[N]) -> (a: f32[40 * N], total: f32) {\n";
    for (int phase = 0; phase < 40; ++phase)
      text += "for i in 0..N { a[40 * i + " + std::to_string(phase < written ? phase : 0) + "] = b[i] }\n";
    return text + "total = sum(a[j] for j in 0..40 * N) }";
  };
  EXPECT_EQ(Proved(with_phases(40)).algorithm.statements.size(), 42);
  const Error error = error_of(with_phases(39));
  EXPECT_EQ(error.kind, ErrorKind::Bounds);
  EXPECT_THAT(explanation_of(error), testing::HasSubstr("reads a[39], which nothing is sure to have written"));
}

TEST(Dependences, NameTheirDistanceAndCarrier) {
  const auto flow = [](const std::string& carrier) {
    return AllOf(Field(&Dependence::kind, "flow"), Field(&Dependence::array, "A"),
                 Field(&Dependence::distance, ElementsAre("1", "-1")),
                 Field(&Dependence::carriers, ElementsAre(carrier)));
  };
  EXPECT_THAT(list_dependences(Proved(kDiagonal).nest()).listed, ElementsAre(flow("i")));
  EXPECT_THAT(list_dependences(Proved(kDiagonal + "schedule s for f { A.reverse(j).reorder(j, i) }").nest()).listed,
              ElementsAre(flow("j")));
  EXPECT_THAT(list_dependences(Proved("kernel f(a: f32[N]) -> (o: f32[N]) { o[i] = a[i] }").nest()).listed,
              ElementsAre());
  EXPECT_THAT(list_dependences(Proved("kernel f" + kDot + "numerics relaxed }").nest()).listed,
              Contains(Field(&Dependence::reorderable, true)));
}

}  // namespace
}  // namespace plait
