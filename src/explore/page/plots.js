// The three plots, as SVG at the size of their boxes.

const PLOT_HEIGHT = 196;

function frameOf(id) {
  const width = byId(id).clientWidth;
  return {width, left: 34, right: width - 6, top: 16, bottom: PLOT_HEIGHT - 30};
}

function draw(id, label, ...shapes) {
  const box = `0 0 ${byId(id).clientWidth} ${PLOT_HEIGHT}`;
  fill(id, svg("svg", {viewBox: box, role: "img", "aria-label": label}, shapes.flat(2)));
}

const scale = (low, high, from, to) => (value) => from + ((value - low) / (high - low)) * (to - from);
const label = (x, y, anchor, text) => svg("text", {x, y, "text-anchor": anchor}, text);
const dot = (cx, cy, r, tone, tip) => svg("circle", {cx, cy, r, class: `dot ${tone}`}, svg("title", {}, tip));
const shortText = (number) => (number >= 1000 ? `${rounded(number / 1000)}k` : rounded(number));

function rule(frame, y, text) {
  const line = svg("line", {class: "grid", x1: frame.left, x2: frame.right, y1: y, y2: y});
  return [line, label(frame.left - 5, y + 3, "end", text)];
}

function titles(frame, across, up) {
  return [label((frame.left + frame.right) / 2, PLOT_HEIGHT - 2, "middle", across), label(0, 7, "start", up)];
}

// Whole powers of ten around `values`, and at most six of them to label.
function logAxis(values, from, to) {
  const low = Math.floor(Math.log10(Math.min(...values)));
  const high = Math.ceil(Math.log10(Math.max(...values)));
  const place = scale(low, high, from, to);
  const ticks = [];
  for (let power = low; power <= high; power += Math.ceil((high - low) / 5)) ticks.push(10 ** power);
  return {at: (value) => place(Math.log10(value)), least: 10 ** low, most: 10 ** high, ticks};
}

const gigaflops = (model, seconds) => model.needed_flops / seconds / 1e9;

// `others` are the models of the sweep, which are drawn faintly.
function drawRoofline(model, seconds, others) {
  if (!model.peak_flops_per_s || !model.intensity || !model.needed_flops) {
    fill("roofline", model.needed_flops ? "This target's roof is not known." : "A roofline needs float arithmetic.");
    return;
  }
  const frame = frameOf("roofline");
  const peak = model.peak_flops_per_s / 1e9;
  const bandwidth = model.bandwidth_bytes_per_s / 1e9;
  const ridge = peak / bandwidth;
  const models = [model, ...others.filter((each) => each.intensity && each.needed_flops)];
  const speeds = models.map((each) => gigaflops(each, each.estimate_s));
  if (seconds) speeds.push(gigaflops(model, seconds));
  const x = logAxis([ridge / 8, ridge * 3, ...models.map((each) => each.intensity)], frame.left, frame.right);
  const y = logAxis([peak * 1.3, bandwidth * x.least, ...speeds], frame.bottom, frame.top);
  const roof = [[x.least, bandwidth * x.least], [ridge, peak], [x.most, peak]].map(([a, b]) => [x.at(a), y.at(b)]);
  const mark = (time, tone, r) => dot(
    x.at(model.intensity), y.at(gigaflops(model, time)), r, tone, `${tone}: ${rounded(gigaflops(model, time))} GFLOP/s`
  );
  draw(
    "roofline",
    "The roofline, with this schedule on it",
    y.ticks.map((tick) => rule(frame, y.at(tick), shortText(tick))),
    x.ticks.map((tick) => label(x.at(tick), frame.bottom + 13, "middle", shortText(tick))),
    titles(frame, "FLOP for each off-chip byte", "GFLOP/s"),
    svg("polygon", {class: "under-roof", points: [...roof, frame.right, frame.bottom, frame.left, frame.bottom]}),
    svg("polyline", {class: "roof", points: roof}),
    models.slice(1).map(
      (each, i) => svg("circle", {class: "trail", cx: x.at(each.intensity), cy: y.at(speeds[i + 1]), r: 2.5})
    ),
    mark(model.estimate_s, "modelled", 5),
    seconds ? mark(seconds, "measured", 3.5) : [],
  );
}

// Each point has its value, a model or a refusal, and the seconds that were measured, if they were.
function drawSweep(name, points, chosen, choose) {
  const frame = frameOf("sweep");
  const hasFlops = points.some((point) => point.model?.needed_flops > 0);
  const rate = (point, seconds) => (hasFlops ? gigaflops(point.model, seconds) : 1 / seconds);
  const unit = hasFlops ? "GFLOP/s" : "calls a second";
  const series = {
    modelled: points.map((point) => point.model?.estimate_s && rate(point, point.model.estimate_s)),
    measured: points.map((point) => point.seconds && rate(point, point.seconds)),
  };
  const most = Math.max(0, ...Object.values(series).flat().filter(Boolean)) || 1;
  const step = [1, 2, 5, 10].map((n) => n * 10 ** Math.floor(Math.log10(most / 4))).find((n) => 4 * n >= most);
  const steps = Math.ceil(most / step);
  const y = scale(0, steps * step, frame.bottom, frame.top);
  const width = (frame.right - frame.left) / points.length;
  const x = (i) => frame.left + (i + 0.5) * width;
  const lines = Object.entries(series).map(([tone, rates]) => {
    const known = rates.map((value, i) => [x(i), value]).filter(([, value]) => value);
    return [
      svg("polyline", { class: `series ${tone}`, points: known.map(([at, value]) => [at, y(value)]) }),
      ...known.map(([at, value]) => dot(at, y(value), tone === "modelled" ? 3 : 2.2, tone, "")),
    ];
  });
  const tip = (point, i) => [`${name} = ${point.value}`, point.refusal ?? []]
                              .concat(Object.keys(series).filter(
                                                           (tone) => series[tone][i]
                              ).map((tone) => `${tone}: ${rounded(series[tone][i])} ${unit}`))
                              .flat()
                              .join("\n");
  const every = Math.ceil(19 / width);
  draw(
    "sweep",
    `Speed against ${name}`,
    Array.from({ length: steps + 1 }, (_, n) => rule(frame, y(n * step), shortText(n * step))),
    points.map((point, i) => (i % every ? [] : label(x(i), frame.bottom + 13, "middle", String(point.value)))),
    points.map((point, i) => (point.refusal ? svg("text", { class: "bad", x: x(i) - 5, y: frame.bottom - 4 }, "×") : [])),
    titles(frame, name, unit),
    lines,
    points.map((point, i) => {
      const place = { x: x(i) - width / 2, y: frame.top, width, height: frame.bottom - frame.top, rx: 4 };
      const tone = point.value === chosen ? "column chosen" : "column";
      return svg("rect", { ...place, class: tone, click: () => choose(point.value) }, svg("title", {}, tip(point, i)));
    }),
  );
}

function arrow([x0, y0], [x1, y1], cell, tone) {
  const length = Math.hypot(x1 - x0, y1 - y0);
  const [dx, dy] = [(x1 - x0) / length, (y1 - y0) / length];
  const back = (distance, aside = 0) => [x1 - dx * distance - dy * aside, y1 - dy * distance + dx * aside];
  const [gap, head] = [0.2 * cell, Math.min(0.2 * cell, 5)];
  const d = `M${back(length - gap)}L${back(gap)}M${back(gap)}L${back(gap + head, head / 2.2)}L${
    back(gap + head, -head / 2.2)}Z`;
  return svg("path", {d, class: `arrow ${tone}`, "stroke-width": Math.min(cell / 20, 1.2)});
}

// Cells go from pale to deep in the order of their first visits.
function drawVisits({cells, arrows, down, across}, isRefused) {
  if (cells.length === 0) {
    fill("visits", "At these sizes the schedule stores no point of this stage.");
    return;
  }
  const [[left, right], [top, bottom]] = [0, 1].map(
    (axis) => [Math.min, Math.max].map((extreme) => extreme(...cells.map((cell) => cell[axis]))),
  );
  const margin = 14;
  const size =
    Math.min((byId("visits").clientWidth - margin) / (right - left + 1), (PLOT_HEIGHT - margin) / (bottom - top + 1));
  const centre = ([x, y]) => [margin + (x - left + 0.5) * size, margin + (y - top + 0.5) * size];
  const squares = cells.map((cell, turn) => {
    const [x, y] = centre(cell);
    const late = turn / Math.max(cells.length - 1, 1);
    const side = size * 0.93;
    const colour = `oklch(${0.96 - 0.27 * late} ${0.06 + 0.06 * late} ${105 + 170 * late})`;
    const tip = `${down ? `${down}=${cell[1]}, ` : ""}${across}=${cell[0]}: visit ${turn + 1} of ${cells.length}`;
    const place = { x: x - side / 2, y: y - side / 2, width: side, height: side, rx: size / 8 };
    return svg("rect", { ...place, class: "cell", fill: colour }, svg("title", {}, tip));
  });
  draw(
    "visits",
    "The order of visits, with the dependences",
    label(margin, 9, "start", `${across} →`),
    down ? [label(margin - 4, margin + 10, "end", down), label(margin - 3, margin + 22, "end", "↓")] : [],
    squares,
    svg("polyline", {class: "route", points: cells.map(centre), "stroke-width": Math.min(size / 20, 1)}),
    arrows.map((each) => arrow(centre(each.from), centre(each.to), size, isRefused && each.reversed ? "bad" : "")),
  );
}

function playVisits() {
  const cells = [...byId("visits").querySelectorAll(".cell")];
  const start = performance.now();
  const duration = Math.min(60 * cells.length, 6000);
  const step = () => {
    const reached = (cells.length * (performance.now() - start)) / duration;
    cells.forEach((cell, turn) => cell.classList.toggle("unvisited", turn > reached));
    if (reached < cells.length) requestAnimationFrame(step);
  };
  step();
}
