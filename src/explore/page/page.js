// The page's choices, and the questions that follow from each change.

const TOKEN = new URLSearchParams(location.search).get("token");
const HEARTBEAT_MS = 1000;
const TYPING_PAUSE_MS = 120;

const choices = {
  text: "",
  kernel: "",
  schedule: "",
  target: "",
  sizes: {},
  bindings: {}
};
const shown = {
  file: "",
  original: "",
  view: null,
  viewed: null,
  sweep: null,
  visits: null,
  plane: {}
};
const measurements = new Map();
let measuring = null;

async function request(path, body) {
  try {
    const response = await fetch(path, {method: body ? "POST" : "GET", headers: {"X-Plait-Token": TOKEN}, body});
    // Another explorer on the same port has another token.
    byId("gone").hidden = response.status !== 403;
    if (response.ok) return await response.json();
    return {error: {kind: "io", message: (await response.text()).trim() || `the server answers ${response.status}`}};
  } catch {
    byId("gone").hidden = false;
    showStatus("bad", "Server stopped");
    return {error: {kind: "gone", message: "the explorer's server has stopped", hint: "start it again"}};
  }
}

// Asks one kind of question, one at a time. Of those that come meanwhile, only the last is asked.
class Channel {
  constructor(ask, panels, show) {
    Object.assign(this, {ask, panels, show, wanted: null, asked: null, running: null});
  }

  want(question) {
    this.wanted = JSON.stringify({...question, ask: this.ask});
    if (this.wanted !== this.asked) this.running ??= this.run();
  }

  async run() {
    this.panels.forEach((id) => byId(id).classList.add("waiting"));
    try {
      while (this.wanted !== this.asked) {
        this.asked = this.wanted;
        const start = performance.now();
        const answer = await request("/ask", this.asked);
        this.show(answer, JSON.parse(this.asked), this.wanted === this.asked, performance.now() - start);
      }
    } finally {
      this.running = null;
      this.panels.forEach((id) => byId(id).classList.remove("waiting"));
    }
  }
}

const channels = {
  view: new Channel("view", ["figures", "nest"], showView),
  code: new Channel("code", ["machine", "suggestions"], (answer) => {
    showAssembly(answer);
    showSuggestions(answer.suggestions ?? []);
  }),
  sweep: new Channel("sweep", ["sweep"], (answer, question) => {
    shown.sweep = { ...answer, question };
    showPlots();
  }),
  visits: new Channel("visits", ["visits"], (answer) => showVisits((shown.visits = answer), Boolean(shown.view.error))),
};

const update = () => channels.view.want(choices);
const params = () => shown.view?.catalog?.params ?? [];

function setParam(name, value) {
  choices.bindings[name] = value;
  update();
}

// A measurement belongs to exactly one text and set of choices.
function measurementKey(question, applied) {
  const constants = Object.entries(question.bindings).filter(([name]) => !(name in applied));
  const {text, kernel, schedule, target, sizes} = question;
  return JSON.stringify(
    [text, kernel, schedule, target, Object.entries(sizes).sort(), constants, Object.entries(applied).sort()]
  );
}
const currentKey = () =>
  measurementKey(shown.viewed, Object.fromEntries(params().map((each) => [each.name, each.value])));

function showView(answer, question, isLatest, milliseconds) {
  const catalog = answer.catalog ?? {};
  const {kernel = question.kernel, schedule = question.schedule, sizes = question.sizes} = catalog;
  // Params are kept while the text is too broken to list them.
  shown.view = {...answer, catalog: {params: params(), ...catalog}};
  shown.viewed = {...question, kernel, schedule, sizes};
  showRefusal(answer);
  showSource(isLatest ? answer.error : null, shown.file || "matmul.plait");
  if (answer.error)
    showStatus("bad", {illegal: "Refused", gone: "Server stopped"}[answer.error.kind] ?? "Error");
  else {
    showStatus("good", `Proved · ${Math.round(milliseconds)} ms`);
    fill("nest", paint([...answer.notes.map((note) => `# ${note}`), answer.nest].join("\n")));
    fill("directives", paint(answer.directives));
    showModel(answer.model);
  }
  showPlots();
  if (!isLatest) return;
  showControls(catalog);
  if (!answer.error) channels.code.want(shown.viewed);
  if (!catalog.params) return;
  wantSweep();
  wantVisits();
}

function wantVisits() {
  channels.visits.want({...shown.viewed, ...shown.plane, extent: Number(byId("extent").value)});
}

function wantSweep() {
  const swept = params().find((each) => each.name === byId("swept").value);
  if (!swept) {
    shown.sweep = channels.sweep.asked = channels.sweep.wanted = null;
    showPlots();
    return;
  }
  const bindings = {...shown.viewed.bindings};
  delete bindings[swept.name];
  channels.sweep.want({...shown.viewed, bindings, param: swept.name, values: swept.choices});
}

function paramControl({name, choices: values}) {
  const isSwitch = values.join() === "0,1";
  const output = html("output");
  const input = html("input", {
    ...(isSwitch ? {type: "checkbox", role: "switch"} : {type: "range", min: 0, max: values.length - 1}),
    name,
    input: () => setParam(name, row.show(values[isSwitch ? Number(input.checked) : input.value])),
  });
  const row = html("label", {class: "param", "data-values": values}, html("span", {title: name}, name), input, output);
  row.show = (value) => {
    if (isSwitch) input.checked = value === 1;
    else input.value = values.indexOf(value);
    input.setAttribute("aria-valuetext", value);
    output.textContent = isSwitch ? ["off", "on"][value] : value;
    return value;
  };
  return row;
}

function sizeControl([name, value]) {
  const changed = (event) => {
    if (!event.target.validity.valid) return;
    choices.sizes[name] = event.target.valueAsNumber;
    update();
  };
  return html(
    "label", {}, name, html("input", {type: "number", min: 0, max: 2 ** 48, required: "", name, value, input: changed})
  );
}

// Controls are made anew only when their set changes, so that a drag or a half-typed number is not interrupted.
function rebuild(id, shape, make) {
  if (byId(id).dataset.shape !== JSON.stringify(shape)) fill(id, make()).dataset.shape = JSON.stringify(shape);
}

function showControls(catalog) {
  for (const id of ["kernel", "schedule", "target"]) {
    if (catalog[id]) offer(id, catalog[`${id}s`], catalog[id]);
  }
  if (catalog.sizes) {
    rebuild(
      "sizes", [catalog.kernel, Object.keys(catalog.sizes)], () => Object.entries(catalog.sizes).map(sizeControl)
    );
  }
  if (!catalog.params) return;
  const none = html("p", {class: "caption"}, "This schedule has no params.");
  const names = catalog.params.map((each) => each.name);
  rebuild("params", names, () => (names.length ? catalog.params.map(paramControl) : none));
  catalog.params.forEach((each, i) => {
    const rows = byId("params").children;
    if (rows[i].dataset.values !== each.choices.join()) rows[i].replaceWith(paramControl(each));
    rows[i].show(each.value);
  });
  byId("reset").disabled = !catalog.params.some((each) => each.name in choices.bindings);
  offer("swept", names, names.includes(byId("swept").value) ? byId("swept").value : names[0]);
}

function showPlots() {
  const {model, catalog} = shown.view;
  const points =
    (shown.sweep?.points ?? []).map((point) => ({
                                      ...point,
                                      seconds: point.model &&
                                        measurements.get(measurementKey(shown.sweep.question, point.params))?.median_s,
                                    }));
  byId("measure").disabled = !model || !catalog.runs || measuring !== null;
  byId("measure-sweep").disabled = !catalog.runs || points.length === 0 || measuring?.isSweep === false;
  fill("measure-sweep", measuring?.isSweep ? "Stop" : "Measure all");
  if (model) {
    const measurement = measurements.get(currentKey());
    const remark = !catalog.runs ? "this target does not run here" : measuring ? "measuring…" : "not measured yet";
    showMeasurement(model, measurement, remark);
    drawRoofline(model, measurement?.median_s, points.flatMap((point) => point.model ?? []));
  }
  fill("sweep-note", points.length ? "Click a value to choose it." : "");
  if (points.length === 0) {
    fill(
      "sweep",
      shown.sweep?.error  ? errorText(shown.sweep.error)
        : params().length ? ""
                          : "Give the schedule a param to sweep it."
    );
    return;
  }
  const name = shown.sweep.question.param;
  drawSweep(name, points, params().find((each) => each.name === name)?.value, (value) => setParam(name, value));
}

// Each job is a key and a question. They wait until nothing else of the page's is running.
async function measure(jobs, isSweep) {
  measuring = {isSweep, isStopped: false};
  showPlots();
  for (const [key, question] of jobs) {
    while (Object.values(channels).some((channel) => channel.running)) {
      await Promise.all(Object.values(channels).map((channel) => channel.running));
    }
    if (measuring.isStopped) break;
    measurements.set(key, await request("/ask", JSON.stringify({...question, ask: "measure"})));
    showPlots();
  }
  measuring = null;
  showPlots();
}

// The quickest first, so that stopping early loses least.
function measureSweep() {
  if (measuring) {
    measuring.isStopped = true;
    return;
  }
  const {question, points} = shown.sweep;
  const proved = points.filter((point) => point.model).sort((a, b) => a.model.estimate_s - b.model.estimate_s);
  const job = (point) =>
    [measurementKey(question, point.params),
     {...question, bindings: {...question.bindings, [question.param]: point.value}},
  ];
  measure(proved.map(job), true);
}

function forgetParams() {
  for (const {name} of params()) delete choices.bindings[name];
}

let typing = 0;
function edit(text) {
  if (byId("text").value !== text) byId("text").value = text;
  byId("revert").hidden = text === shown.original;
  if (text === shown.original)
    sessionStorage.removeItem(TOKEN);
  else if (text.length < LONGEST_PAINTED)
    sessionStorage.setItem(TOKEN, text);
  showSource();
  choices.text = text;
  clearTimeout(typing);
  const paused = () => {
    typing = 0;
    update();
  };
  typing = setTimeout(paused, shown.view ? TYPING_PAUSE_MS : 0);
}

function listen() {
  const on = (id, event, action) => byId(id).addEventListener(event, action);
  on("text", "input", () => edit(byId("text").value));
  on("revert", "click", () => confirm("Discard your edits?") && edit(shown.original));
  on("copy", "click", () => navigator.clipboard.writeText(choices.text));
  on("reset", "click", () => {
    forgetParams();
    update();
  });
  for (const id of ["kernel", "schedule", "target"]) {
    on(id, "change", () => {
      if (id !== "target") forgetParams();
      choices[id] = byId(id).value;
      update();
    });
  }
  on("swept", "change", wantSweep);
  on("extent", "change", wantVisits);
  for (const [id, other] of [["stage"], ["down", "across"], ["across", "down"]]) {
    on(id, "change", () => {
      if (other && byId(other).value === byId(id).value) byId(other).value = shown.visits[id];
      const plane = other ? { down: byId("down").value, across: byId("across").value } : {};
      shown.plane = { stage: byId("stage").value, ...plane };
      wantVisits();
    });
  }
  on("play", "click", playVisits);
  on("measure", "click", () => measure([[currentKey(), shown.viewed]], false));
  on("measure-sweep", "click", measureSweep);
  for (const tab of document.querySelectorAll("[role=tab]")) {
    tab.addEventListener("click", () => {
      for (const each of tab.parentElement.children) {
        each.setAttribute("aria-selected", each === tab);
        byId(each.dataset.shows).hidden = each !== tab;
      }
    });
  }
  addEventListener("resize", () => {
    if (shown.view) showPlots();
    if (shown.visits) showVisits(shown.visits, Boolean(shown.view.error));
  });
}

async function start() {
  const opening = await request("/opening");
  if (opening.error) {
    showRefusal(opening);
    showStatus("bad", "Error");
    return;
  }
  Object.assign(choices, opening.choices);
  Object.assign(shown, {file: opening.file, original: opening.text});
  fill("file", opening.file || "explorer");
  listen();
  setInterval(() => request("/alive"), HEARTBEAT_MS);
  edit(sessionStorage.getItem(TOKEN) ?? opening.text);
}

start();
