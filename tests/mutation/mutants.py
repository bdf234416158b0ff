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
        ("a check ignores tests on data", "[[contains(e[i], Op::Checked)]] || (!is_true", "false"),
        (
            "a check lets the extent pass",
            "[[le(value, cast(Scalar::I64, hi))]] :",
            "le(value, cast(Scalar::I64, hi + 1))",
        ),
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
        ("storage ends do not follow a shifted loop", "[[end ? substitute(end, shifts) : end]]", "end"),
        ("unrolling leaves out the last copy", "i < [[loop->width]]; ++i", "std::max<int64_t>(loop->width - 1, 1)"),
        ("the parts of an odd vector overlap", "[[part * lanes + loop->var]]", "part * (lanes - 1) + loop->var"),
    ],
    "lower/pad_tiles.cpp": [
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
        ("a tile that reads itself is always steady", "[[facts.simplify(steady.condition)]]", "boolean(true)"),
        ("unfixed: a guarded read of the cell", "[[indices_of(e) == original.indices]]", "e == target"),
        (
            "unfixed: a product extent is no test",
            "[[most ? non_negative(most) : contains(test, Op::Load) ? affine_part(test) : test]]",
            "affine_part(test)",
        ),
    ],
    "lower/flatten_storage.cpp": [
        ("a ring is one short", "cell[stored.dimension] % [[ring]] :", "std::max<int64_t>(ring - 1, 1)"),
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
        ("dense pixels are assumed", "[[eq(stride, channels)]]", "boolean(true)"),
    ],
    "lower/peel_borders.cpp": [
        ("the steady part ends one late", "/ -factor + [[1]])", "2"),
        (
            "the steady part starts one early",
            "[[-((condition[0] - loop.var * factor) / factor)]]",
            "-((condition[0] - loop.var * factor) / factor) - 1",
        ),
        ("a clamp is judged at its highest", "inner_, [[Side::Lowest]])", "Side::Highest"),
        ("a rolled remainder is one short", "[[room + copies->var + 1]]", "room + copies->var"),
        ("a vector is full if its first lane is", "loop->var, [[loop->width - 1]]));", "0"),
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
    "lower/chain_updates.cpp": [
        ("updates under other tests are chained", "[[later->condition == branch->condition]]", "true"),
        ("a chained step may read other cells", "[[reads(step, store->buffer)]]", "false"),
    ],
    "lower/align_stores.cpp": [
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
        (
            "a falling store is not reversed",
            "[[shuffle({store.value}, {ascending.rbegin(), ascending.rend()})]]",
            "store.value",
        ),
        ("a scatter has no mask", "store.offsets = offsets;\n      store.predicate = [[mask]];", "boolean(true)"),
        ("unfixed: lanes of a reduction meet", "[[!are_apart(index)]]", "false"),
    ],
    "lower/lanes.cpp": [
        ("any vector is safe to load whole", "if ([[is_safe_unmasked(e->name, start)]])", "true"),
    ],
    "lower/shadow_registers.cpp": [
        ("a shadow is not stored back", "if ([[is_written]]) copy", "false"),
    ],
    "lower/interleave_stores.cpp": [
        (
            "channels in any order are joined",
            "[[constant_difference(store->indices[0], first.indices[0]) != std::ssize(values)]]",
            "false",
        ),
        ("a transposed tile's rows are one apart", "[[row_step(columns[0], n)]] * row", "Expr(n)"),
        (
            "unfixed: uneven rows are even",
            "[[lanes_of_constant(store->offsets[0]) == rows]]",
            "lanes_of_constant(store->offsets[0]).has_value()",
        ),
    ],
    "lower/transpose.cpp": [
        ("a square's halves are swapped", "side, [[i % 2 != 0]])", "i % 2 == 0"),
    ],
    "lower/share_loads.cpp": [
        (
            "a shared tap is one lane off",
            "[[read.lanes() - (highest - lowest)]]",
            "read.lanes() - (highest - lowest) - 1",
        ),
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
        ("a write copy is never loaded", "fill.skipped_where = [[starts_here]]", "boolean(true)"),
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
    "storage ends do not follow a shifted loop": "they matter only if elements past a guard are in use",
    "unfixed: an empty range is padded": "the scheduler already bounds the outer loops to where the range has a point",
}
