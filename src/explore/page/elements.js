"use strict";
// Making elements and wording numbers. Text only ever becomes text nodes, so nothing in a kernel is read as markup.

const byId = (id) => document.getElementById(id);

function furnish(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function")
      element.addEventListener(name, value);
    else
      element.setAttribute(name, value);
  }
  for (const child of children.flat()) element.append(child);
  return element;
}
const html = (tag, attributes = {}, ...children) => furnish(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  furnish(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function fill(id, ...children) {
  byId(id).replaceChildren();
  return furnish(byId(id), {}, children);
}

// Options that stay the same are kept, so that an open menu stays open.
function offer(id, names, chosen) {
  const select = byId(id);
  if ([...select.options].map((option) => option.value).join("\n") !== names.join("\n")) {
    fill(id, names.map((name) => html("option", {}, name)));
  }
  select.value = chosen;
  select.disabled = names.length === 0;
}

const rounded = (number) => (number >= 1000 ? Math.round(number).toLocaleString("en") : String(+number.toPrecision(3)));

function inUnits(number, step, units) {
  let place = 0;
  while (place + 1 < units.length && number >= step ** (place + 1)) place += 1;
  return [rounded(number / step ** place), units[place]];
}
const trafficParts = (bytes) => inUnits(bytes, 1000, ["B", "kB", "MB", "GB", "TB"]);
const capacityText = (bytes) => inUnits(bytes, 1024, ["B", "KiB", "MiB", "GiB"]).join(" ");
const durationText = (seconds) => inUnits(seconds * 1e9, 1000, ["ns", "µs", "ms", "s"]).join(" ");
const rateParts = (flops) => inUnits(flops / 1e9, 1000, ["GFLOP/s", "TFLOP/s"]);
const percentText = (share) => `${+ (100 * share).toPrecision(share < 1 ? 2 : 3)}%`;
const withUnit = ([number, unit]) => [number, " ", html("small", {}, unit)];
const pairsText = (values) => Object.entries(values).map(([name, value]) => `${name}=${value}`).join(", ");

const PLAIT_WORDS = new RegExp(
  "(?<comment>#.*)|\\b(?:(?<keyword>kernel|schedule|param|require|for|in|if|else|let|var|const|fn|import|inout|numerics)|" +
    "(?<kind>parallel|vectorized|unrolled)(?!\\()|(?<number>\\d[\\d.]*)|(?<call>\\w+(?=\\()))\\b",
  "g",
);
const ASSEMBLY_WORDS = /(?<comment>(?:#[ \t]|\/\/).*)|(?<keyword>^[.\w]\S*:)|(?<call>(?<=^\s+)[a-z][\w.]*)/gm;
const LONGEST_PAINTED = 200000;

function paint(text, words = PLAIT_WORDS) {
  if (text.length > LONGEST_PAINTED) return [text];
  const pieces = [];
  let done = 0;
  for (const match of text.matchAll(words)) {
    const kind = Object.keys(match.groups).find((name) => match.groups[name] !== undefined);
    pieces.push(text.slice(done, match.index), html("span", {class: kind}, match[0]));
    done = match.index + match[0].length;
  }
  return [...pieces, text.slice(done)];
}

// With the lines from `first` up to `last` marked.
function paintMarked(lines, first, last, tone, words) {
  const part = (from, to) => paint(lines.slice(from, to).map((line) => line + "\n").join(""), words);
  return first < 0 ? part(0) : [...part(0, first), html("mark", {class: tone}, part(first, last)), ...part(last)];
}
