// A directive takes effect or is an error. These are the errors.
#include <gmock/gmock.h>

#include "testing/kernels.h"

namespace plait {
namespace {

const std::string kKernel = R"(
kernel f(a: i32[H, W], b: i32[W], inout state: i32[H, W]) -> (o: i32[H, W], total: i32[H]) {
  let p[y, x] = a[y, x] * 2
  o[y, x] = p[y, x] + b[x]
  total[y] = sum(p[y, k] for k in 0..W)
  for y in 0..H { first: state[y, x] = 1; for x in 0..W { second: state[y, x] += 2 } }
}
)";

// The error must point at the last directive.
void expect_error(const std::string& schedule, const std::string& cause, ErrorKind kind = ErrorKind::Schedule) {
  SCOPED_TRACE(schedule);
  const Error error = error_of(kKernel + "schedule s for f { " + schedule + " }");
  EXPECT_EQ(error.kind, kind) << error.render();
  EXPECT_THAT(explanation_of(error), testing::HasSubstr(cause));
  EXPECT_EQ(error.where.text(), schedule.substr(schedule.rfind('.') + 1));
}

TEST(DirectiveErrors, NamesAndArguments) {
  expect_error("totl.parallel(y)", "total");
  expect_error("o.vectorise(x, 8)", "vectorize");
  expect_error("o.parallel(z)", "its loops, outermost first, are y, x");
  expect_error("o.split(x, 8)", "split cannot take 2 arguments");
  expect_error("o.split(x, xo, xi, T)", "no param called T");
  expect_error("o.parallel(3)", "must be a name");
  expect_error("o.split(x, xo, xi, 8, end = guard)", "is tail, not end");
}

TEST(DirectiveErrors, Loops) {
  expect_error("o.split(x, xo, xi, 0)", "at least 1");
  expect_error("o.split(x, y, xi, 4)", "already has a loop called y");
  expect_error("o.split(x, xo, xi, 4, tail = drop)", "no tail called drop");
  expect_error("o.tile(x, x, a, b, c, d, 2, 2)", "two different loops");
  expect_error("o.fuse(x, y, both)", "not directly inside");
  expect_error("o.parallel(y).fuse(y, x, both)", "y is already parallel");
  expect_error("o.reorder(x, x)", "named twice");
  expect_error("second.reorder(x, y)", "fission(y)");
  expect_error("o.skew(x, x, 1)", "skewed by itself");
  expect_error("o.reverse(k)", "no loop called k");
  expect_error("o.vectorize(x)", "no constant bound");
  expect_error("o.unroll(y)", "unroll(y, 8)");
  expect_error("o.parallel(x).vectorize(x)", "already parallel");
  expect_error("o.vectorize(y, 4).parallel(x)", "inside a vectorized one");
  expect_error("o.vectorize(x, 1000)", "1000 lanes", ErrorKind::Limit);
  expect_error("o.unroll(x, 100000)", "more than 4096 copies", ErrorKind::Limit);
}

TEST(DirectiveErrors, Statements) {
  expect_error("first.fission(k)", "no loop called k");
  expect_error("o.compute_with(total, y)", "total does not come before o");
  expect_error("o.shift(k, 1)", "no loop called k");
  expect_error("o.pipeline(x, 0)", "at least 1");
  expect_error("o.pipeline(x, 2).pipeline(y, 2)", "already has a pipeline");
  expect_error("o.pipeline(x, 5000)", "at most 1024 deep", ErrorKind::Limit);
  expect_error("o.prefetch(state, y, 1)", "touches no region of state");
}

TEST(DirectiveErrors, Placement) {
  expect_error("o.inline()", "o is not one");
  expect_error("o.compute_root()", "o is not one");
  expect_error("p.compute_at(o, y)", "clone_in");
  expect_error("p.compute_at(p, y)", "depends on itself");
  expect_error("total.compute_at(o, y)", "o does not feed it");
  expect_error("p.inline().vectorize(x, 4)", "so it has no loops");
  expect_error("p.inline().store_root()", "so it has no storage");
  expect_error("p.clone_in(o, q); q.compute_at(o, y).store_at(o, x)", "stored inside the loop that computes it");
  expect_error("p.clone_in(o, q); q.compute_at(o, y).hoist_storage(o, x)", "stored inside the loop that computes it");
  expect_error("p.clone_in(first, q)", "first does not read p");
  expect_error("p.clone_in(o, total)", "the name total is taken");
  expect_error("o.cache_read(p, copy, y); p.clone_in(copy, q)", "copy is a copy, and cannot read a clone");
}

TEST(DirectiveErrors, Storage) {
  expect_error("o.store_root()", "the caller's array");
  expect_error("p.fold_storage(z, 2)", "its dimensions are y, x");
  expect_error("p.store_in(register)", "no constant bound on its size");
  expect_error("p.store_in(global)", "GPU");
  expect_error("p.split_storage(x, y, xi, 4)", "two dimensions would be called y");
  expect_error("p.split_storage(x, xo, xi, 4).fold_storage(xi, 2)", "fold the whole dimension");
  expect_error("p.split_storage(x, xo, xi, 1).fold_storage(xo, 2)", "fold the whole dimension");
  expect_error("p.split_storage(x, xo, xi, 1 << 32).split_storage(xo, a, b, 1 << 32)", "larger than any size",
               ErrorKind::Limit);
  expect_error("p.reorder_storage(x, x)", "named twice");
  expect_error("p.align_storage(x, 0)", "at least 1");
  expect_error("p.align_storage(x, 1 << 40)", "more than 2^32 cells", ErrorKind::Limit);
  expect_error("p.fold_storage(x, 1 << 20).fold_storage(y, 1 << 20)", "more than 2^32 cells", ErrorKind::Limit);
}

TEST(DirectiveErrors, CopiesAndReductions) {
  expect_error("o.cache_read(a, copy, y)", "o does not read a");
  expect_error("o.cache_read(c, copy, y)", "no array called c");
  expect_error("o.cache_write(p, y)", "the name p is taken");
  expect_error("o.cache_write(tile, y); tile.store_root()", "lasts for one iteration");
  expect_error("total.rfactor(y, part)", "y is not a loop that the reduction runs over");
  expect_error("o.rfactor(x, part)", "can be regrouped", ErrorKind::Illegal);
  expect_error("total.parallel(k)", "atomic()", ErrorKind::Illegal);
}

TEST(DirectiveErrors, ALetIsClonedBeforeItIsFactored) {
  const std::string kernel = "kernel f(a: i32[N]) -> (o: i32) { let p = sum(a[k] for k in 0..N); o = p }";
  for (const char* clone : {"p.clone_in(o, q)", "part.clone_in(p, q)"}) {
    const Error error = error_of(kernel + "schedule s for f { p.rfactor(k, part); " + clone + " }");
    EXPECT_EQ(error.kind, ErrorKind::Schedule);
    EXPECT_EQ(error.message, "clone_in must come before rfactor");
  }
}

TEST(DirectiveErrors, ParamsAndRequirements) {
  const std::string text = kKernel + "schedule s for f { param T in {2, 4} = 4; require T < 8; o.unroll(x, T) }";
  EXPECT_NO_THROW(Proved(text, {}, {{"T", "7"}}));
  const Error error = error_of(text, {}, {{"T", "8"}});
  EXPECT_EQ(error.kind, ErrorKind::Schedule);
  EXPECT_THAT(error.render(), testing::HasSubstr("T < 8"));
}

}  // namespace
}  // namespace plait
