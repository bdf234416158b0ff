// Showing the server's answers.

function showStatus(tone, text) {
  fill("status", text).className = tone;
}

function showSource(error, file) {
  const line = error && error.file === file ? error.line - 1 : -1;
  fill("painted", paintMarked(byId("text").value.split("\n"), line, line + 1, "bad"));
}

const fact = (name, ...value) => html("div", {}, html("dt", {}, name), html("dd", {}, ...value));

function showRefusal({error, rendered}) {
  document.body.classList.toggle("refused", Boolean(error));
  byId("refusal").hidden = !error || error.kind === "gone";
  if (!error) return;
  const facts = [];
  const witness = error.witness;
  if (witness) {
    facts.push(fact("Witness, at sizes", pairsText(witness.sizes)));
    witness.iterations.forEach(
      (each, i) => facts.push(fact(i ? "and then" : "iteration", `${each.stage}(${pairsText(each.at)})`))
    );
    if (witness.array) facts.push(fact("cell", `${witness.array}[${witness.cell.join(", ")}]`));
    if (witness.dependence) facts.push(fact(`${witness.dependence} dependence`, `(${witness.distance.join(", ")})`));
  }
  const title =
    error.kind === "illegal" ? "The proof refuses this schedule" : `This does not compile: ${error.kind} error`;
  fill(
    "refusal", html("div", {class: "heading"}, html("h2", {}, title)), html("pre", {}, rendered ?? errorText(error)),
    html("dl", {}, facts)
  );
}

const errorText = (error) => error.message + (error.hint ? `; ${error.hint}` : "");

function showSpeed(tone, model, seconds, remark) {
  const tag = html("span", {class: `tag ${tone}`}, tone);
  if (!seconds) {
    fill(tone, tag, html("strong", {}, "–"), remark);
    return;
  }
  const flops = model.needed_flops / seconds;
  const share = flops > 0 && model.peak_flops_per_s ? `${percentText(flops / model.peak_flops_per_s)} of peak, ` : "";
  const headline = withUnit(flops > 0 ? rateParts(flops) : durationText(seconds).split(" "));
  fill(
    tone, tag, html("strong", {}, headline), html("div", {}, flops > 0 ? share + durationText(seconds) : ""), remark
  );
}

function showMeasurement(model, measurement, remark) {
  if (measurement?.error) remark = errorText(measurement.error);
  if (measurement?.emulated) remark = `Emulated, so not timed: ${pairsText(measurement.emulated)}`;
  if (measurement?.median_s) remark = `spread ${percentText(measurement.spread)}, n = ${measurement.samples}`;
  showSpeed("measured", model, measurement?.median_s, remark);
}

function showModel(model) {
  showSpeed(
    "modelled", model, model.estimate_s, model.limit ? `limit: ${model.limit}` : "this target's speeds are not known"
  );
  const known = (value, parts) => (value === undefined ? "–" : withUnit(parts(value)));
  fill(
    "data",
    fact("Reuse of a loaded byte", known(model.reuse, (value) => [rounded(value), "times"])),
    fact("Arithmetic intensity", known(model.intensity, (value) => [rounded(value), "FLOP/B"])),
    fact("On-chip traffic", known(model.on_chip_bytes, trafficParts)),
    fact("Off-chip traffic", known(model.off_chip_bytes, trafficParts)),
  );
  const bytes = model.working_set_bytes;
  fill("working-set", bytes === undefined ? "–" : capacityText(bytes));
  const levels = (bytes === undefined ? [] : model.levels).map(({level, capacity_bytes: capacity}) => {
    const spills = bytes > capacity;
    const bar = html("div");
    bar.style.width = `${Math.min(100, (100 * bytes) / capacity)}%`;
    const verdict = `${spills ? "spills over" : `${bytes < capacity / 100 ? "<1%" : percentText(bytes / capacity)} of`} ${capacityText(capacity)}`;
    return html("div", { class: spills ? "level bad" : "level good" }, html("b", {}, level), html("div", { class: "bar" }, bar), html("span", {}, verdict));
  });
  const overflow = model.levels.length === 1 && bytes > model.levels[0].capacity_bytes;
  const notes = [
    overflow ? "The tiles do not fit, so every read of them goes off the chip." : "",
    model.assumed_indices ? "Some indices depend on data, so the traffic is a guess." : "",
  ];
  fill("levels", levels, html("p", {class: "caption"}, notes.join(" ")));
  const roof = `${rateParts(model.peak_flops_per_s).join(" ")} and ${rounded(model.bandwidth_bytes_per_s / 1e9)} GB/s`;
  fill("roofline-note", model.peak_flops_per_s ? `Modelled roof: ${roof}.` : "");
}

// The comments that only say which loops a block is in would hide the code.
const LOOP_COMMENT = /^\s*(#|\/\/)\s+(in Loop|Parent Loop|Child Loop|=>)/;

function showAssembly({assembly, static: counts, backend, error}) {
  const hot = counts?.hot_loops[0];
  const lines = (assembly ?? "").split("\n").filter((line) => !LOOP_COMMENT.test(line));
  const first = hot ? lines.findIndex((line) => line.startsWith(`.L${hot.label}:`)) : -1;
  const last = lines.findIndex((line, i) => i > first && (line.endsWith(`.L${hot?.label}`) || /^\.L/.test(line)));
  const listing = fill("assembly", paintMarked(lines, first, last + 1, "good", ASSEMBLY_WORDS));
  listing.scrollTop = (listing.querySelector("mark")?.offsetTop ?? 0) - 24;
  const summary = (of) =>
    `${of.code_bytes} B, ${of.instructions} instructions, ${of.vector_registers} vector registers, ${of.spills} spills`;
  const parts = [
    hot ? `Hot loop ${hot.loop}: ${summary(hot)}.` : "",
    counts ? `All the code: ${summary(counts)}.` : pairsText(backend ?? {}),
  ].join(" ").trim();
  const absence = error ? errorText(error)
    : assembly          ? ""
                        : "This target is a description for the model, and has no code.";
  fill("counts", parts ? `Static counts. ${parts}` : absence);
}

function showSuggestions(suggestions) {
  fill("suggestion-count", suggestions.length ? html("span", {class: "tag bad"}, String(suggestions.length)) : "");
  const cards = suggestions.map(
    (each) => html(
      "article",
      {},
      html(
        "div", {class: "heading"}, html("h2", {}, each.kind.replace("_", " ")),
        html("span", {class: "tag"}, `${each.confidence} confidence`)
      ),
      html("p", {}, each.finding),
      html("p", {class: "caption"}, `Try: ${each.experiment}`),
    ),
  );
  fill("suggestions", cards.length ? cards : html("p", {class: "caption"}, "Nothing here calls for an experiment."));
}

function showVisits(answer, isRefused) {
  if (answer.error) {
    fill("visits", errorText(answer.error));
    fill("visits-note");
    return;
  }
  offer("stage", answer.stages, answer.stage);
  offer("down", answer.down ? answer.axes : [], answer.down);
  offer("across", answer.axes, answer.across);
  drawVisits(answer, isRefused);
  const arrows = isRefused && answer.arrows.some((each) => each.reversed) ? "Red dependences would run backwards."
    : answer.arrows.length                                                ? "Arrows are dependences."
    : answer.out_of_plane                                                 ? "Its dependences run along other loops."
                                                                          : "No point depends on another.";
  fill("visits-note", `Pale comes first. ${arrows}`);
}
