"""The image examples in Halide, with the same math and several hand-written schedules for each."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import halide as hl

x, y, z, c, xo, yo, xi, yi = (hl.Var(name) for name in ("x", "y", "z", "c", "xo", "yo", "xi", "yi"))
V = hl.get_host_target().natural_vector_size(hl.Float(32))


@dataclass
class Pipeline:
    output: Any
    schedules: dict[str, Callable[[], object]]  # exactly one may be applied


def define(name: str, at: Any, value: Any) -> Any:
    stage = hl.Func(name)
    stage[at] = value
    return stage


def slide(output: Any, stages: list[Any], strip: int, lanes: int) -> None:
    output.split(y, yo, yi, strip).vectorize(x, lanes).parallel(yo)
    for stage in stages:
        stage.store_at(output, yo).compute_at(output, yi).vectorize(x, lanes)


def slide_in_tiles(output: Any, stages: list[Any], wide: int, tall: int, lanes: int) -> None:
    output.tile(x, y, xo, yo, xi, yi, wide, tall).fuse(xo, yo, yo).vectorize(xi, lanes).parallel(yo)
    for stage in stages:
        stage.store_at(output, yo).compute_at(output, yi).vectorize(x, lanes)


def blur(image: Any) -> Pipeline:
    across = define("across", (x, y), (image[x, y] + image[x + 1, y] + image[x + 2, y]) * hl.f32(1 / 3))
    out = define("out", (x, y), (across[x, y] + across[x, y + 1] + across[x, y + 2]) * hl.f32(1 / 3))
    return Pipeline(
        out,
        {
            "strips": lambda: slide(out, [across], 64, 2 * V),
            "tiles": lambda: slide_in_tiles(out, [across], 1024, 64, 2 * V),
            "inlined": lambda: slide(out, [], 32, 2 * V),
        },
    )


def harris(rgb: Any) -> Pipeline:
    # The clamp changes no value, and lets Adams2019 round its tiles past the image.
    red, green, blue = (rgb[x, hl.clamp(y, 0, rgb.height() - 1), channel] for channel in range(3))
    g = define("gray", (x, y), hl.f32(0.299) * red + hl.f32(0.587) * green + hl.f32(0.114) * blue)
    dx = [g[x + 2, y + i] - g[x, y + i] for i in range(3)]
    dy = [g[x + i, y + 2] - g[x + i, y] for i in range(3)]
    gx = define("gx", (x, y), (dx[0] + 2 * dx[1] + dx[2]) * hl.f32(1 / 12))
    gy = define("gy", (x, y), (dy[0] + 2 * dy[1] + dy[2]) * hl.f32(1 / 12))
    columns = [
        define(name, (x, y), a[x, y] * b[x, y] + a[x, y + 1] * b[x, y + 1] + a[x, y + 2] * b[x, y + 2])
        for name, a, b in (("cxx", gx, gx), ("cyy", gy, gy), ("cxy", gx, gy))
    ]
    sxx, syy, sxy = (column[x, y] + column[x + 1, y] + column[x + 2, y] for column in columns)
    out = define("out", (x, y), sxx * syy - sxy * sxy - hl.f32(0.04) * (sxx + syy) * (sxx + syy))

    def schedule(wide: int, keeps_columns: bool) -> None:
        if wide:
            slide_in_tiles(out, [g, gx, gy], wide, 64, V)
        else:
            slide(out, [g, gx, gy], 64, V)
        gy.compute_with(gx, x)
        for column in columns if keeps_columns else []:
            column.compute_at(out, yi).vectorize(x, V)
        for column in columns[1:] if keeps_columns else []:
            column.compute_with(columns[0], x)

    return Pipeline(
        out,
        {
            "strips": lambda: schedule(0, True),
            "tiles": lambda: schedule(512, True),
            "strips_inlined": lambda: schedule(0, False),
            "tiles_inlined": lambda: schedule(512, False),
        },
    )


def binomial(taps: list[Any]) -> Any:
    return taps[0] + taps[4] + 4 * (taps[1] + taps[3]) + 6 * taps[2]


def unsharp(image: Any, amount: Any) -> Pipeline:
    edge = hl.BoundaryConditions.repeat_edge(image)
    down = define("down", (c, x, y), binomial([hl.u16(edge[c, x, y + i]) for i in range(-2, 3)]))
    blurred = binomial([down[c, x + i, y] for i in range(-2, 3)])
    pixel = hl.f32(image[c, x, y])
    sharp = pixel + amount * (pixel - hl.f32(blurred) * hl.f32(1 / 256)) + 0.5
    out = define("out", (c, x, y), hl.u8(hl.clamp(sharp, 0, 255)))

    def schedule(lanes: int, is_planar: bool) -> None:
        out.split(y, yo, yi, 16).vectorize(x, lanes).parallel(yo)
        down.compute_at(out, yi).vectorize(x, lanes)
        if is_planar:
            out.unroll(c)
            down.reorder_storage(x, c, y).unroll(c)
        else:
            out.vectorize(c)
            down.bound(c, 0, 3).vectorize(c)

    return Pipeline(
        out,
        {
            "planar": lambda: schedule(2 * V, True),
            "wide": lambda: schedule(4 * V, True),
            "interleaved": lambda: schedule(2 * V, False),
        },
    )


def stencil_chain(image: Any) -> Pipeline:
    stages: list[Any] = []
    for n in range(16):
        source = stages[-1] if stages else image
        nw, north, ne, west, centre, east, sw, south, se = (source[x + j, y + i] for i in range(3) for j in range(3))
        value = 0.25 * centre + 0.125 * ((north + south) + (west + east)) + 0.0625 * ((nw + ne) + (sw + se))
        stages.append(define(f"s{n + 1}", (x, y), value))

    def in_groups() -> None:
        for last in range(3, 16, 4):
            slide(stages[last].compute_root(), stages[last - 3 : last], 64, 2 * V)

    def in_row_pairs() -> None:
        out, lane = stages[-1], hl.Var("lane")
        out.tile(x, y, xo, yo, xi, yi, 512, 376).tile(xi, yi, lane, z, V, 2).vectorize(lane).unroll(z).parallel(yo)
        for stage in stages[:-1]:
            stage.store_at(out, xo).compute_at(out, yi)
            stage.tile(x, y, lane, z, V, 2, hl.TailStrategy.GuardWithIf)
            stage.vectorize(lane).unroll(z)

    return Pipeline(
        stages[-1],
        {
            "groups": in_groups,
            "tiles": lambda: slide_in_tiles(stages[-1], stages[:-1], 512, 376, 2 * V),
            "wide_tiles": lambda: slide_in_tiles(stages[-1], stages[:-1], 1264, 376, 2 * V),
            "row_pairs": in_row_pairs,
        },
    )


def laplacian_pyramid(image: Any, gain: Any) -> Pipeline:
    def shrink(taps: list[Any]) -> Any:
        return (taps[0] + taps[3] + 3 * (taps[1] + taps[2])) * 0.125

    def widened(name: str, level: Any) -> Any:
        return define(name, (x, y), 0.75 * level[x // 2, y] + 0.25 * level[x // 2 + 2 * (x % 2) - 1, y])

    def taller(wide: Any) -> Any:
        return 0.75 * wide[x, y // 2] + 0.25 * wide[x, y // 2 + 2 * (y % 2) - 1]

    levels = [hl.BoundaryConditions.repeat_edge(image)]
    columns = []
    for n in range(1, 5):
        columns.append(define(f"d{n}", (x, y), shrink([levels[-1][x, 2 * y + i] for i in range(-1, 3)])))
        levels.append(define(f"g{n}", (x, y), shrink([columns[-1][2 * x + i, y] for i in range(-1, 3)])))
    rebuilt: list[tuple[Any, list[Any]]] = []
    for n in range(4, 0, -1):
        wide = [widened(f"wg{n}", levels[n]), *([widened(f"wr{n}", rebuilt[-1][0])] if rebuilt else [])]
        detail = levels[n - 1][x, y] - taller(wide[0])
        value = taller(wide[-1]) + (detail + gain * hl.clamp(detail, hl.f32(-0.05), hl.f32(0.05)))
        rebuilt.append((define(f"r{n - 1}", (x, y), value), wide))
    out = rebuilt[-1][0]

    def schedule(rows: int, fuses_level_one: bool) -> None:
        for level, column in zip(levels[1:], columns, strict=True):
            level.compute_root().split(y, yo, y, 8).vectorize(x, V).parallel(yo)
            column.compute_at(level, y).vectorize(x, V)
        for stage, wide in rebuilt:
            host = out if fuses_level_one and stage is rebuilt[-2][0] else stage
            if host is stage:
                slide(stage.compute_root(), [], 64, 2 * V)
                stage.split(yi, yi, z, rows)
            else:
                stage.store_at(out, yo).compute_at(out, yi).vectorize(x, 2 * V)
            for each in wide:
                each.store_at(host, yo).compute_at(host, yi).align_bounds(x, 2).vectorize(x, 2 * V)

    return Pipeline(
        out,
        {
            "levels": lambda: schedule(1, False),
            "fused": lambda: schedule(1, True),
            "fused_pairs": lambda: schedule(2, True),
        },
    )


def bilateral_grid(image: Any) -> Pipeline:
    cell, steps = 8, 10
    edge = hl.BoundaryConditions.repeat_edge(image)
    r = hl.RDom([(0, cell), (0, cell)])
    pixel = hl.clamp(edge[cell * (x - 2) + r.x - cell // 2, cell * (y - 2) + r.y - cell // 2], 0, 1)
    grid = define("grid", (c, z, x, y), hl.f32(0))
    grid[c, hl.clamp(hl.i32(pixel * steps + 0.5), 0, steps) + 2, x, y] += hl.select(c == 0, pixel, hl.f32(1))
    bz = define("bz", (c, z, x, y), binomial([grid[c, z + i, x, y] for i in range(5)]))
    bx = define("bx", (c, z, x, y), binomial([bz[c, z, x + i, y] for i in range(5)]))
    by = define("by", (c, z, x, y), binomial([bx[c, z, x, y + i] for i in range(5)]))

    def lerp(a: Any, b: Any, t: Any) -> Any:
        return a + (b - a) * t

    row = define(
        "row", (c, z, x, y), lerp(by[c, z, x, y // cell], by[c, z, x, y // cell + 1], hl.f32(y % cell) * (1 / cell))
    )
    level = hl.clamp(image[x, y], 0, 1) * steps
    below = hl.clamp(hl.i32(level), 0, steps - 1)

    def read_back(channel: int) -> Any:
        left, right = (
            lerp(row[channel, below, x // cell + s, y], row[channel, below + 1, x // cell + s, y], level - below)
            for s in range(2)
        )
        return lerp(left, right, hl.f32(x % cell) * (1 / cell))

    out = define("out", (x, y), read_back(0) / read_back(1))

    def schedule(lanes: Any, keeps_rows: bool) -> None:
        out.split(y, yo, yi, 32).vectorize(x, V).parallel(yo)
        grid.compute_at(bz, y).update().reorder(c, r.x, r.y, x, y).unroll(c)
        for stage in (bz, bx, by):
            stage.compute_root().parallel(y)
        for stage in (bz, bx, by, row) if keeps_rows else (bz, bx, by):
            order = (z, c, x) if lanes is z else (x, z, c)
            stage.reorder_storage(*order, y).reorder(*order, y).vectorize(lanes, V)
        if keeps_rows:
            row.compute_at(out, yi)

    return Pipeline(
        out,
        {
            "levels_in_lanes": lambda: schedule(z, True),
            "cells_in_lanes": lambda: schedule(x, True),
            "rows_inlined": lambda: schedule(x, False),
        },
    )


def histogram_equalise(image: Any) -> Pipeline:
    r = hl.RDom([(0, image.width()), (0, image.height())])
    bins = define("bins", x, hl.u32(0))
    bins[hl.i32(image[r.x, r.y])] += hl.u32(1)
    b = hl.RDom([(1, 255)])
    total = define("total", x, bins[x])
    total[b.x] += total[b.x - 1]
    pixels = hl.i64(image.width()) * hl.i64(image.height())
    table = define("table", x, hl.u8((hl.i64(total[x]) * 255 + pixels // 2) // pixels))
    out = define("out", (x, y), table[hl.i32(image[x, y])])

    def schedule(gathers: bool) -> None:
        strip, within = hl.RVar("strip"), hl.RVar("within")
        partial = bins.compute_root().update().split(r.y, strip, within, 64).rfactor(strip, yo)
        partial.compute_root().vectorize(x, V).update().unroll(r.x, 8).parallel(yo)
        bins.update().vectorize(x, V)
        total.compute_root()
        table.compute_root()
        (out.vectorize(x, 2 * V) if gathers else out.unroll(x, 8)).parallel(y, 32)

    return Pipeline(out, {"unrolled": lambda: schedule(False), "gathers": lambda: schedule(True)})


def iir_blur(image: Any, alpha: Any) -> Pipeline:
    def columns(name: str, source: Any, height: Any) -> tuple[Any, Any, Any]:
        r = hl.RDom([(1, height - 1)])
        b = define(f"{name}_filtered", (x, y), hl.undef(hl.Float(32)))
        b[x, 0] = source[x, 0]
        b[x, r.x] = (1 - alpha) * b[x, r.x - 1] + alpha * source[x, r.x]
        up = height - 1 - r.x
        b[x, up] = (1 - alpha) * b[x, up + 1] + alpha * b[x, up]
        return b, r, define(name, (x, y), b[y, x])

    vertical = columns("turned", image, image.height())
    horizontal = columns("out", vertical[2], image.width())

    def schedule(band: int, turns_in_registers: bool) -> None:
        for b, r, turned in (vertical, horizontal):
            turned.compute_root().split(y, yo, y, band).parallel(yo)
            turned.tile(x, y, xi, yi, V, V).vectorize(xi).unroll(yi)
            b.compute_at(turned, yo).update(0).vectorize(x, band)
            for scan in (1, 2):
                b.update(scan).reorder(x, r.x).vectorize(x, band)
            if turns_in_registers:
                b.in_(turned).compute_at(turned, x).reorder_storage(y, x).vectorize(x).unroll(y)

    return Pipeline(
        horizontal[2],
        {
            "narrow": lambda: schedule(2 * V, True),
            "bands": lambda: schedule(4 * V, True),
            "wide": lambda: schedule(8 * V, True),
            "direct": lambda: schedule(4 * V, False),
        },
    )
