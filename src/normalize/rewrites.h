// The rewrites that lead to the normal form, in the order in which normalize.cpp runs them. None changes a bit.
// Those that return a bool say whether they changed anything.
#pragma once

#include "normalize/form.h"

namespace plait::normal {

// fortran.cpp: a counter that is only used with one taken away counts from one less.
void count_from_zero(Form& form);
// An independent loop along the rows goes inside one down the columns.
void order_loops(Form& form);
// A temporary's dimensions take the order of the arrays around it.
void order_dimensions(Form& form);

// private_vars.cpp: a var whose values never pass between the iterations of a loop becomes local to that loop.
void privatize_vars(Form& form);

// needless_tests.cpp: a cheap scalar is computed whatever the tests on data around it say.
void drop_tests_of_scalars(Form& form);

// inductions.cpp: an integer var that is set once, and then grows by fixed amounts, is worked out from the counters.
bool close_inductions(Form& form);

// delays.cpp: a scalar that only passes a value on to the next iteration is worked out there again.
bool take_out_delays(Form& form);

// short_loops.cpp: a short loop that takes offsets from a table is written out, so that they become constants.
void write_out_offsets(Form& form);
// So is a loop of a few steps that each may replace a scalar, as the search of a pooling window does.
void write_out_short_searches(Form& form);
// These leave a loop as it is unless it is short. `position` becomes that of the first copy.
bool write_out_loop(Form& form, size_t& position, size_t depth);
Expr with_reductions_written_out(const Expr& whole, const std::function<bool(const Expr&)>& is_chosen);

// small_vars.cpp: the short loops that permute a small var are written out, and its elements become scalars. The
// few planes of a large one become arrays.
void scalarize_small_vars(Form& form);

// distribute.cpp: statements get loops of their own wherever no dependence runs back between them.
bool distribute_loops(Form& form);

// own_loops.cpp: the loops that hold only one statement become its dimensions, and the steps of its reduction.
bool own_loops(Form& form);
bool own_loops_from(Form& form, Statement& assignment, size_t depth);

// interchange.cpp: a recurrence that is written for whole arrays at a time goes inside the loops over their elements.
bool bring_rows_out(Form& form);

// scatters.cpp: a statement that updates an element from several iterations is restated for each element.
bool gather_scatters(Form& form);

// versions.cpp: each value that an array holds for a while becomes a let.
bool name_versions(Form& form);

// lift.cpp: whether it copies a bound argument with another dimension last. That layout costs a call nothing.
bool turns_bound_array(const Form& form, const Statement& let);

// merge_lets.cpp: a temporary that is used once, or is only an index, goes into its readers.
bool merge_temporaries(Form& form);

// indices.cpp: i64 arithmetic on counters becomes affine again, and checks that can be proved are dropped.
bool simplify_indices(Form& form);
// Confines each let to a box around what is read of it.
void bound_lets(Form& form);

// narrow_counters.cpp: indices and tests in narrow integers become affine, if they cannot wrap.
bool widen_counters(Form& form);

// checks.cpp: an index from data loses its check if its range needs none.
bool drop_checks(Form& form);

// chosen_indices.cpp: an index that tests choose becomes a choice between a few reads.
bool choose_between_reads(Form& form);
// A scatter that can reach only a few places tests each of them.
bool spread_near_scatters(Form& form);

// flat_indices.cpp: a loop whose counter is divided becomes two, and an array that is indexed by r * C + c gets two
// dimensions.
bool split_divided_loops(Form& form);
// The same for loops that hold several statements, before any has left them.
void split_shared_loops(Form& form);
// A loop from r * C to r * C + C counts from zero.
bool rebase_loops(Form& form);
bool delinearize_arrays(Form& form);

// searches.cpp: a loop that keeps the best value so far, and perhaps its position, becomes reductions.
bool reduce_searches(Form& form);
void reorder_searches(Form& form);
// A position among narrow values is sought in 32 bits, if it fits.
void narrow_positions(Form& form);

// sums.cpp: a sum that may be reordered takes the terms of its terms one by one. Under relaxed numerics, this alone may
// round differently, as any schedule may.
void regroup_sums(Form& form);

// zero_points.cpp: a product of narrow integers with offsets becomes the product of those without them.
void take_out_zero_points(Form& form);

// rolled_updates.cpp: neighbouring scatters that add to one array become one, in a short loop.
void roll_updates(Form& form);

// triangles.cpp: a factorization or a solve runs in blocks of steps, each of which ends in a matrix product.
constexpr int64_t kBlockSteps = 32;
void block_triangles(Form& form);
// pivots.cpp: the same for an elimination that exchanges rows.
void block_pivoted_steps(Form& form);

// fills.cpp: a fill goes if none of its values is ever read, as is usual after numpy.zeros.
void drop_dead_fills(Form& form);
// A recurrence computes the values that a fill before it would store.
void absorb_fills(Form& form);

// guarded_scatters.cpp: a scatter loses its test on data, and its indices and terms are computed apart from it.
void prepare_scatters(Form& form);
// Whether data chooses the element anew in one of the two innermost loops.
bool is_random_scatter(const Form& form, const Statement& statement);

// guarded_steps.cpp: a light recurrence along the rows of an array has selects in place of its tests on data.
void select_guarded_steps(Form& form);

// old_values.cpp: a sweep in place that reads ahead of itself reads a copy.
void copy_old_values(Form& form);

// time_steps.cpp: a step that computes new values and then copies them back has one array for them in all steps.
void reuse_arrays_of_steps(Form& form);

// symmetry.cpp: a symmetric product is computed below its diagonal only.
void mirror_products(Form& form);

// windows.cpp: a range that slides with a counter gets fixed bounds, and a test where it was clipped.
void fix_windows(Form& form);
// A window whose steps may be reordered is reduced along its rows once, for all the windows that hold a row.
void separate_windows(Form& form);

// long_reductions.cpp: a long tree_sum, any or all with few results is cut into pieces that suit threads.
void split_long_reductions(Form& form);

// long_windows.cpp: a long window whose steps may be reordered is put together from short ones.
void factor_windows(Form& form);

// narrow_lets.cpp: an integer let whose values fit in 16 bits is computed and stored in those.
void narrow_lets(Form& form);

// sliding_terms.cpp: what overlapping windows would each compute of one point becomes a let.
void lift_sliding_terms(Form& form);

// lift.cpp: each reduction inside an expression becomes a let, and so do costly parts that are computed again and
// again.
void lift_reductions(Form& form);
void lift_repeated_work(Form& form);
// So does what depends only on the const arguments of a bound kernel. Those lets are marked as known ahead.
void lift_known_ahead(Form& form);
void lift_scatter_operands(Form& form);
// A small table moves before the larger stages that it does not need, which it would keep apart.
void hoist_tables(Form& form);
// Whether it holds a division or a math function.
bool has_slow_part(const Expr& whole);

// idle_dimensions.cpp: a temporary loses the dimensions that its value does not depend on.
void drop_idle_dimensions(Form& form);

// equal_reductions.cpp: of two equal reductions, one reads the other.
void share_reductions(Form& form);

// batches.cpp: each of many small problems gets tables of what all have in common, and a local array to permute.
void prepare_batches(Form& form);

// private_totals.cpp: a loop whose iterations meet only in totals is cut into parts, which have copies of those.
void privatize_totals(Form& form, int64_t parts);

// running_sums.cpp: a reduction over a growing range goes on from its last result.
bool run_sums(Form& form);

// stages.cpp: from a start and an update to one statement with a Reduce, and back.
void fold_stages(Form& form);
void unfold_stages(Form& form);
// Gives every stage, array and loop a name that a schedule can use.
void name_stages(Form& form);

}  // namespace plait::normal
