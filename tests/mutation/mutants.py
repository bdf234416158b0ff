"""Faults to plant. Each replaces one expression of a source file, which must stand there exactly once.

A mutant is its name, the expression with [[ ]] around it and enough text beside it to be unique, and what replaces it.
Those whose names start with "unfixed" take out the fix of a fault that release 0.1 had.
"""

MUTANTS: dict[str, list[tuple[str, str, str]]] = {
    "lower/instrument.cpp": [
        (
            "a counted store loses its test",
            "result.push_back([[std::move(stmt)]]);\n    return result;",
            "stmt.as<Store>() ? (stmt.as<Store>()->predicate = boolean(true), stmt) : stmt",
        ),
    ],
    "lower/expand_expressions.cpp": [
        ("indices do not count from the corner", "[[cell[d] - storage->second.corner[d]]];", "cell[d]"),
        ("a select's branches are read always", "[[must_wait ? taken : affine_part(taken)]]", "boolean(true)"),
        ("a check ignores tests on data", "[[has_new_check(e[i], branch)]] || may_run", "false"),
        (
            "a check lets the extent pass",
            "[[le(value, cast(Scalar::I64, hi))]] :",
            "le(value, cast(Scalar::I64, hi + 1))",
        ),
        (
            "a read is never outside its array",
            "[[is_always_inside(e)]]) return",
            "lowering_.nest.buffers.at(e->name).kind == BufferKind::Input",
        ),
        ("an array that no one uses may have a negative size", "push_back([[max(extent, 0)]])", "extent"),
        ("a reversed reduction runs forwards", "[[e->value != 0]] ?", "false"),
        ("unfixed: checks count at unused points", "[[has_check(stmt)]] ?", "false"),
    ],
    "lower/copy_conversions.cpp": [
        (
            "a copy is not converted",
            "[[converted(store->buffer, store->value)]];",
            "cast(shared.at(store->buffer).scalar(), store->value)",
        ),
    ],
    "lower/loop_shapes.cpp": [
        ("a fused triangle runs as a rectangle", "[[within(loop.var, loop.lo, loop.hi)]]);", "boolean(true)"),
        ("a split fused loop has no tail", "[[pieces.size() > 1]])", "false"),
        ("a fused counter ignores its start", "[[member.lo]] + (&member", "Expr(0)"),
        ("lanes run one past the end", "loop->var, loop->lo, [[loop->hi]])), std", "loop->hi + 1"),
        ("storage ends do not follow a shifted loop", "? [[substitute(end, shifts)]] :", "end"),
        ("hoisted storage keeps its ends", "[[any_statement(allocate->body, moves_it)]]", "false"),
        ("unrolling leaves out the last copy", "i < [[loop->width]]; ++i", "std::max<int64_t>(loop->width - 1, 1)"),
        ("the parts of an odd vector overlap", "[[part * lanes + loop->var]]", "part * (lanes - 1) + loop->var"),
    ],
    "lower/pad_tiles.cpp": [
        ("unfixed: extra lanes pass a test", "if ([[!mentions(e->args.back(), tile.loop.var)]] &&", "true"),
        ("a tile is padded over cells in use", "[[!is_unused]] || !fits", "false"),
        ("padded storage is one short", "[[*most + 1]])", "*most"),
        ("padded lanes read past an argument", "[[both(e->args.back(), tile.guard)]]", "e->args.back()"),
        ("unfixed: an empty range is padded", "[[std::ranges::all_of(guards, spares_first)]]", "true"),
    ],
    "lower/promote_accumulators.cpp": [
        ("cells that meet get accumulators", "[[is_one_to_one(store.indices, roles.cell)]]", "true"),
        ("a partial result is left out", "int64_t i = [[1]]; i < loop->width", "2"),
        ("partial results start from +0", "[[neutral_of(combine, scalar)]]", "constant(scalar, 0)"),
        ("the total forgets the cell's value", "if ([[from_identity]]) finish.value", "false"),
        ("the tiles of two lanes never overlap", "[[lanes_around_ > 0]]", "false"),
        ("a cell is read before its check", "[[both(guard, passes)]]", "guard"),
        ("a tile that reads itself is always steady", "[[facts.simplify(steady.condition)]]", "boolean(true)"),
        ("unfixed: a guarded read of the cell", "[[indices_of(e) == original.indices]]", "e == target"),
        (
            "unfixed: a product extent is no test",
            "[[most ? non_negative(most) : contains(test, Op::Load) ? affine_part(test) : test]]",
            "affine_part(test)",
        ),
    ],
    "lower/flatten_storage.cpp": [
        ("a ring is one short", "divided(Op::Mod, whole, [[ring]])", "std::max<int64_t>(ring - 1, 1)"),
        (
            "rows are taken to be dense",
            "[[stride_of(name, d)]])",
            "d + 2 == cell.size() ? buffer.extents.back() : stride_of(name, d)",
        ),
        (
            "split storage rounds down",
            "[[divide_up(layout.extents[stored.dimension], stored.divisor)]]",
            "layout.extents[stored.dimension] / stored.divisor",
        ),
    ],
    "lower/specialize_strides.cpp": [
        ("dense pixels are assumed", "[[eq(stride, elements)]]", "boolean(true)"),
    ],
    "lower/peel_borders.cpp": [
        ("an inner select is taken for a guard", "return [[is_guarded(*store)]] && std", "store->value.is(Op::Select)"),
        ("the steady part ends one late", "/ -factor + [[1]])", "2"),
        (
            "the steady part starts one early",
            "[[-((condition[0] - loop.var * factor) / factor)]]",
            "-((condition[0] - loop.var * factor) / factor) - 1",
        ),
        ("a clamp is judged at its highest", "inner_, [[Side::Lowest]])", "Side::Highest"),
        ("a rolled remainder is one short", "[[room + copies->var + 1]]", "room + copies->var"),
        ("a guard ends its loop one early", "min(loop.hi, [[rest / -*factor + 1]])", "rest / -*factor"),
    ],
    "lower/plan_memory.cpp": [
        ("arrays that are both in use share a place", "[[slot.last < array.first]] &&", "slot.last < array.last"),
        ("a loop carries nothing to its start", "if ([[is_in_loop]]) carried_", "false"),
    ],
    "lower/simplify.cpp": [
        ("a loop of two iterations has one", "le(loop.hi, [[loop.lo + 1]])", "loop.lo + 2"),
        ("a loop of at most one iteration always runs", "guarded([[runs]], std", "boolean(true)"),
        ("a revealed index is cut to a byte", "cast(Scalar::Index, [[e[0]]])", "cast(Scalar::I8, e[0])"),
    ],
    "lower/merge_lanes.cpp": [
        ("merged lanes lose their tail", "[[is_masked]] ? guarded", "false"),
        (
            "merged channels are reversed in part",
            "[[cell - pixel * channels->width]]",
            "(cell + first / pixels.width) % channels->width",
        ),
    ],
    "lower/dot_products.cpp": [
        ("groups are taken to be dense", "[[factor_of(first[0], loop.var) == group]]", "true"),
        ("a group's lanes are not interleaved", "[[(i % group * width) + (i / group)]]", "i"),
    ],
    "lower/mix_signs.cpp": [
        ("the flip is not taken off again", "guarded([[runs]], std", "boolean(false)"),
        ("the correction skips its last groups", "if ([[rest.lo != rest.hi]])", "false"),
        ("unfixed: a gather misses the flip", "[[e.is(Op::Gather)]]", "false"),
    ],
    "lower/forward_stores.cpp": [
        ("updates under other tests are chained", "[[later->condition == branch->condition]]", "true"),
        ("a chained step may read other cells", "[[reads(step, store->buffer)]]", "false"),
    ],
    "lower/align_stores.cpp": [
        ("a steady index is checked a vector early", "is_first ? 0 : [[lanes->width - 1]]", "int64_t{0}"),
        ("an update in place may slide", "[[written.contains(read->name)]]", "false"),
        ("the last vector is not repeated", "1 - ends, [[2 + ends]]", "Expr(2)"),
    ],
    "lower/expand_arithmetic.cpp": [
        ("bf16 rounds ties up", "[[apply(Op::BitAnd, {high, u32(1)})]]", "u32(1)"),
        ("bf16 is cut and not rounded", "[[u32(0x7fff)]]", "u32(0)"),
        ("unfixed: a table's group is its first cell", "[[e.lanes() > 1]]", "false"),
    ],
    "lower/vectorize_loops.cpp": [
        (
            "idle lanes may fail a check",
            "[[either(negate(mask), lanes_.vector(check.condition))]]",
            "lanes_.vector(check.condition)",
        ),
        ("an else branch runs on all lanes", "[[both(mask, negate(test))]]", "mask"),
        ("lanes share their storage", "[[allocate.elements * count_]]", "allocate.elements"),
        ("idle lanes join a reduction", "[[select(mask, all_lanes(term), neutral)]]", "all_lanes(term)"),
        ("a wide tail loses its last lanes", "[[lt(whole, loop.width / lanes)]]", "boolean(false)"),
        ("a tail checks its idle lanes", "[[min(branch.condition[0] + lane_, count_ - 1)]]", "Expr(count_ - 1)"),
        ("a scatter has no mask", "store.offsets = offsets;\n      store.predicate = [[mask]];", "boolean(true)"),
        ("unfixed: lanes of a reduction meet", "[[!are_apart(index)]]", "false"),
    ],
    "lower/lanes.cpp": [
        ("a narrow remainder wraps as a wide one", "[[!is_index && remainder.scalar() != Scalar::I64]]", "false"),
        ("a range that needs its check drops a mask", "[[!contains(start, Op::Opaque)]]", "true"),
        ("a checked array is a whole table", "[[loosely_checked.contains(e->name)]]", "false"),
        ("a choice of indices is the first", "side([[choice[2]]], negate", "choice[1]"),
        ("any vector is safe to load whole", "if ([[is_safe_unmasked(e->name, start)]])", "true"),
    ],
    "lower/shadow_registers.cpp": [
        ("each thread shadows a shared tile", "[[!has_threads]]", "true"),
        ("a shadow is not stored back", "if ([[is_written]]) copy", "false"),
    ],
    "lower/coalesce_accesses.cpp": [
        (
            "shared temporaries have the least size",
            "[[max(shared.elements, stmt.as<Allocate>()->elements)]]",
            "min(shared.elements, stmt.as<Allocate>()->elements)",
        ),
        ("columns that overlap are moved together", "[[are_apart(matrix, width)]] ||", "true"),
        ("a falling store is not reversed", "[[matrix.step() > 0]] ? element", "true"),
        ("the gaps between columns are written", "[[is_gap ? lanes : lane]]", "lane"),
        ("a transposed tile's rows are one apart", "{start + [[matrix.stride * row]]}", "Expr(n * row)"),
        ("a column that was written is read from memory", "if ([[matrix.writes.contains(at)]])", "false"),
    ],
    "lower/shuffled_loads.cpp": [
        ("unfixed: uneven rows are even", "[[even_offsets(stride, offsets.lanes()) == offsets]]", "true"),
        (
            "a masked stride loads its gaps too",
            "[[predicate.lanes() == 1 ? predicate : needed_elements(offsets, predicate, first, width)]]",
            "boolean(true)",
        ),
    ],
    "lower/transpose.cpp": [
        ("a square's halves are swapped", "side, [[i % 2 != 0]])", "i % 2 == 0"),
    ],
    "lower/share_taps.cpp": [
        (
            "a shared tap is one lane off",
            "[[read.lanes() - (highest - lowest)]]",
            "read.lanes() - (highest - lowest) - 1",
        ),
    ],
    "normalize/distribute.cpp": [
        ("a recurrence is split", "[[runs_back(early, a, late, b, depth)]]", "false"),
    ],
    "normalize/private_totals.cpp": [
        ("the parts skip every other block", "(round.var * [[parts]] + part_.var)", "(parts + 1)"),
        ("a total that the loop reads gets copies", ": [[!reads(other, array.name)]];", "true"),
    ],
    "normalize/zero_points.cpp": [
        ("the product of two zero points is lost", "summed([[b->offset]] ?", "false"),
    ],
    "poly/ragged_rows.cpp": [
        ("rows may overlap", "[[le(hi, substitute(lo, row, row + 1))]]", "boolean(true)"),
    ],
    "normalize/own_loops.cpp": [
        ("a loop that reads its other elements is reordered", "[[!is_left_alone(read)]]", "false"),
        ("a test on a step is dropped", "select([[all_of(guards)]],", "boolean(true)"),
    ],
    "normalize/private_vars.cpp": [
        ("a var that carries a value is made local", "[[is_closed(form, var.name, web)]]", "true"),
    ],
    "normalize/short_loops.cpp": [
        ("a written-out loop runs backwards", "if ([[loop.reversed]])", "true"),
    ],
    "normalize/versions.cpp": [
        ("a partial write covers its array", "select([[is_new]], write.value", "boolean(true)"),
    ],
    "normalize/merge_lets.cpp": [
        ("a temporary moves past a write", "return [[sees_same_arrays(readers[0], value)]];", "true"),
    ],
    "normalize/indices.cpp": [
        ("a check is dropped unproved", "[[form.implies(seen, fits)]]", "true"),
        (
            "a digit may be too large",
            "[[form.implies(given, within(digits->second.index(), 0, Polynomial(inner[1]).index()))]]",
            "true",
        ),
        ("a range between lets ends early", "cast(Scalar::I64, max(lo, [[lo + steps]]))", "lo + steps - 1"),
        ("a remainder wraps one late", "select([[lt(x, period)]], x, x - period)", "le(x, period)"),
    ],
    "normalize/needless_tests.cpp": [
        (
            "a var loses the tests of each write",
            "tests_on_data([[firsts.at(writer.buffer)]])",
            "writer",
        ),
    ],
    "normalize/chosen_indices.cpp": [
        ("chosen reads trade places", "[[select(test, first, second)]]", "select(test, second, first)"),
    ],
    "normalize/flat_indices.cpp": [
        ("a divided loop overruns", "[[is_even_]] ? boolean", "true"),
        ("a rebased loop loses its start", "[[row->first + Polynomial(loop.var)]]", "Polynomial(loop.var)"),
    ],
    "normalize/interchange.cpp": [
        ("rows that meet are brought out", "[[!keeps_to_its_row(i)]]", "false"),
        ("loops of other lengths are joined", "[[!runs_over_rows(i)]]", "names_[i].empty()"),
    ],
    "normalize/fills.cpp": [
        ("a sweep that reads ahead loses its fill", "[[std::ranges::any_of(reads_in(sweep), is_hazard)]]", "false"),
    ],
    "normalize/fortran.cpp": [
        ("a counter from one keeps its end", "loop.lo - 1, [[loop.hi - 1]]", "loop.hi"),
        ("loops that carry values trade places", "[[!is_independent(form, body, accesses, outer.var)]]", "false"),
    ],
    "normalize/guarded_scatters.cpp": [
        ("an idle update subtracts -0", "or_else(update[1], [[zero]]);", "neutral_of(Op::Add, target.scalar())"),
    ],
    "normalize/scatters.cpp": [
        ("a gather adds in the other order", "[[along.reversed != (sign > 0)]]", "along.reversed == (sign > 0)"),
    ],
    "normalize/searches.cpp": [
        (
            "a search by position compares any element",
            "[[with_plain_indices(at_counter) != with_plain_indices(comparison->offer)]]",
            "false",
        ),
        (
            "the last of equal values wins",
            "[[loop.reversed == takes_ties]]",
            "loop.reversed != takes_ties",
        ),
        ("a block starts one late", "[[block * kBlock]]), nowhere", "block * kBlock + 1"),
    ],
    "normalize/sums.cpp": [
        ("an exact sum is regrouped", "[[Reduction(e).is_reorderable()]]", "true"),
    ],
    "normalize/windows.cpp": [
        ("a clipped window loses its tests", "select([[all_of(tests)]],", "boolean(true)"),
    ],
    "normalize/lift.cpp": [
        (
            "a sum of an array that has changed is used again",
            "[[form_.reads_mutable(entry.first)]]",
            "form_.reads_mutable(let.value)",
        ),
    ],
    "normalize/old_values.cpp": [
        ("a sweep reads old values behind itself", "free.condition = both([[is_ahead]],", "boolean(true)"),
    ],
    "normalize/rolled_updates.cpp": [
        ("a scatter that subtracts adds", "? [[-value[1]]]", "value[1]"),
    ],
    "normalize/triangles.cpp": [
        (
            "a partial total is hidden from its readers",
            "[[form_.shared_depth(position) < statement.loops.size()]]",
            "true",
        ),
        ("a term that reads its array may be reordered", "[[reads(step, statement.buffer)]]", "false"),
        (
            "a product waits inside its own block",
            "is_above ? le([[block_start(step) + kBlockSteps]], loop.var)",
            "step + 2",
        ),
    ],
    "normalize/pivots.cpp": [
        (
            "a finished row may be exchanged",
            "[[LowerBound(form_).holds(row, steps_.var, inside({&steps_, 1}))]]",
            "true",
        ),
        ("multipliers stay behind in an exchange", "[[std::ranges::count(copies_, &statement) > 0]]) made", "false"),
    ],
    "normalize/long_windows.cpp": [
        ("a long window loses its last terms", "[[done + spans_[level] <= length]]", "done + spans_[level] < length"),
    ],
    "normalize/narrow_lets.cpp": [
        ("a let is narrowed whatever its values", "[[!bounds.fit(narrow)]]", "false"),
    ],
    "lower/steady_data.cpp": [
        ("a test on a shift lets one more lane pass", "? [[lt(a, b)]] :", "le(a, b)"),
    ],
    "normalize/running_sums.cpp": [
        ("a running sum skips its start", "before, [[start]]);", "before"),
    ],
    "lang/emit_statements.cpp": [
        ("unfixed: 64-bit bounds wrap", "[[opaque(select(lt(lo, hi), lo + length, lo), loop.lo[1], {})]]", "loop.hi"),
    ],
    "poly/used_checks.cpp": [
        ("unfixed: a read under a test makes no check", "[[uncertain_reads_.contains(e)]]", "false"),
    ],
    "schedule/loops.cpp": [
        ("a split drops its last tile", "[[divide_up(old.hi - origin, n)]]", "(old.hi - origin) / n"),
        ("a tile is one too wide", "[[lt(inner.var, inner.hi)]]", "le(inner.var, inner.hi)"),
        ("an overlapping tail starts too early", "[[max(old.hi - inner.hi, old.lo)]]", "old.hi - inner.hi"),
        (
            "isolate leaves out the pivot",
            "axis.hi, [[at.var + side.var]])",
            "at.var + side.var * 2 - side.var / 1 * select(eq(side.var, 1), 2, 1)",
        ),
    ],
    "schedule/loop_bounds.cpp": [
        (
            "a loop ends one early",
            "range.hi = [[range.hi ? min(range.hi, rest / factor + 1) : rest / factor + 1]]",
            "range.hi ? min(range.hi, rest / factor) : rest / factor + 1",
        ),
        ("a test on data is dropped", ".predicate = [[all_of(tests)]]", "boolean(true)"),
        (
            "fused counters are swapped",
            "[[fusion.inner.lo + fusion.counter % n]]",
            "fusion.inner.lo + fusion.counter / n % n",
        ),
    ],
    "schedule/build_nest.cpp": [
        ("a shared loop is not narrowed for each statement", "[[range.hi == result.hi]]", "true"),
    ],
    "schedule/boundaries.cpp": [
        ("a cut makes unused checks count", "[[both(all_of(buffer.defined_where), let.used_where)]]", "boolean(true)"),
    ],
    "schedule/groups.cpp": [
        ("a shared let is read from 0", "cell[d] = [[cell[d] - box[d].lo]]", "cell[d]"),
    ],
    "schedule/link.cpp": [
        ("an equal group gets the first one's arguments", ".name, [[group.arguments[i]]]);", "source.arguments[i]"),
    ],
    "schedule/redirect.cpp": [
        (
            "an inlined reduction loses its start",
            "[[let.start ? &let.start->statement : nullptr]]",
            "let.start ? &let.body.statement : nullptr",
        ),
        (
            "an inlined let is read at its first cell",
            "return inline_read([[node]],",
            "load(node->name, node.scalar(), Exprs(node->args.size() - 1, 0))",
        ),
        (
            "a copy is read transposed",
            "load(copy.name, node.scalar(), [[indices_of(node)]])",
            "Exprs(node->args.rbegin() + 1, node->args.rend())",
        ),
        ("a write copy is never loaded", "boolean(false) : [[starts_here]];", "boolean(true)"),
    ],
    "schedule/copies.cpp": [
        (
            "a copy is filled from the wrong cell",
            "copy.scalar, [[part.statement.indices]]);",
            "Exprs(part.statement.indices.rbegin(), part.statement.indices.rend())",
        ),
    ],
    "schedule/reductions.cpp": [
        ("partial results start from 0", "[[neutral_of(combine, scalar)]]", "constant(scalar, 0)"),
        ("the last partial result is not added", "return {{}, lo, [[hi + 1]]}", "hi"),
        ("a float sum may be factored", "[[!old.reorderable]]", "false"),
    ],
    "schedule/read_ahead.cpp": [
        ("a queue ignores its guard", "[[select(guard, read, constant(read.scalar(), 0))]]", "read"),
        ("a queue is one slot short", "{outermost, [[stage.depth]]}", "stage.depth - 1"),
    ],
    "schedule/slide.cpp": [
        ("a slide skips a row", "[[max(left_behind, first_cell)]]", "max(left_behind + 1, first_cell)"),
        ("a slide does not warm up", "[[outside.simplify(start)]]", "loop.lo"),
    ],
}

# Those for which no program is known to go wrong, and why.
HARMLESS = {
    "unfixed: a guarded read of the cell": "expand already reads the written element without a predicate",
    "a product waits inside its own block": "the rewrite then finds a broken dependence, and gives up",
    "storage ends do not follow a shifted loop": "they matter only if elements past a guard are in use",
    "unfixed: an empty range is padded": "the scheduler already bounds the outer loops to where the range has a point",
}
