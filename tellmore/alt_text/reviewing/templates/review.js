"use strict";
// Whatever comes from the site or the model enters the page as a text node, and never as markup.

const STATUS = { open: "undecided", accepted: "accepted", edited: "edited", declined: "turned down", decorative: "decorative" };
const LISTED = 15, MOST_CHANGES = 500, POLL_MS = 1000;
const UNREACHABLE = "The review has stopped, so nothing new is saved. All earlier decisions are. " +
  "Copy any text that you have typed, run the command again, and open its new address.";

const images = new Map();  // summaries, by key
const typed = new Map();  // texts that are not saved yet, by image and place
const made = [];  // this tab's decisions, each with the one before it
let version = 0, current = null, turn = 0, busy = false, plan = null, checked = false;

const $ = id => document.getElementById(id);
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const sentence = text => text && `${text[0].toUpperCase()}${text.slice(1)}${text.endsWith(".") ? "" : "."}`;
const scope = () => $("scope").value;
const slot = () => `${current.key} ${scope()}`;
const decisionAt = place => current.decisions[place] ?? { action: "open", text: "" };

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function say(id, text) {  // a live region speaks whenever it is written to
  if ($(id).textContent !== text) $(id).textContent = text;
}

async function ask(path, body) {
  const isFile = body instanceof File;
  const headers = { "Content-Type": isFile ? "text/csv" : "application/json" };
  const options = body === undefined ? {} : { method: "POST", headers, body: isFile ? body : JSON.stringify(body) };
  const response = await fetch(path, options).catch(() => null);
  const answer = await response?.json().catch(() => null);
  if (!answer) throw new Error(response?.status === 500 ? "The review has failed here. Its terminal says why." : UNREACHABLE);
  if (!response.ok) throw Object.assign(new Error(sentence(answer.error)), { status: response.status });
  return answer;
}

// The list

function matches(image) {
  const status = $("status").value, kind = $("kind").value, words = $("search").value.toLowerCase().trim();
  const kinds = { "": true, doubted: image.doubted, noted: image.note, shared: image.pages.length > 1 };
  return (!status || image.status === status) && (kinds[kind] || image.problems.includes(kind)) &&
    (!words || [image.name, image.text, ...image.pages].some(text => text.toLowerCase().includes(words)));
}

const chosen = () => [...images.values()].filter(matches);

function drawList() {
  const all = [...images.values()], rows = chosen(), open = all.filter(image => image.status === "open");
  const waiting = open.filter(image => image.waiting).length;
  Object.assign($("bar"), { max: all.length, value: all.length - open.length });
  say("tally", `${(all.length - open.length).toLocaleString("en")} of ${counted(all.length, "image")} decided` +
    (waiting ? `; ${waiting.toLocaleString("en")} waiting for drafts` : ""));
  const at = current ? rows.filter(image => image.number < current.number).length : 0;
  const first = Math.max(0, Math.min(at - 4, rows.length - LISTED)), focused = document.activeElement.dataset?.key;
  say("count", counted(rows.length, "image") + (rows.length > LISTED ? `, of which ${LISTED} are listed` : ""));
  $("list").replaceChildren(...rows.slice(first, first + LISTED).map(image => {
    const state = image.status === "open" && image.waiting ? "no draft yet" : STATUS[image.status];
    const button = element("button", { type: "button", onclick: () => show(image.key) },
      element("span", {}, image.name), " ", element("span", { className: "soft" }, state));
    button.dataset.key = image.key;
    if (image.key === current?.key) button.setAttribute("aria-current", "true");
    return element("li", {}, button);
  }));
  if (focused) $("list").querySelector(`[data-key="${focused}"]`)?.focus();
}

async function refresh() {
  const state = await ask(`images?since=${version}`), isFirst = !images.size;
  version = Math.max(version, state.version);
  checked = state.checked;
  for (const image of state.images) if (image.revision >= (images.get(image.key)?.revision ?? 0)) images.set(image.key, image);
  say("trouble", state.failure ? `Drafting has stopped. ${sentence(state.failure)} “Another draft” tries again.` : "");
  if (isFirst) {
    const problems = new Set(state.images.flatMap(image => image.problems));
    $("kind").append(...[...problems].sort().map(name => new Option(`Finding: ${name.replaceAll("_", " ")}`, name)));
    await show(images.has(location.hash.slice(1)) ? location.hash.slice(1) : chosen()[0]?.key, false);
  } else if (state.images.length) {
    drawList();
    if (state.images.some(image => image.key === current?.key)) await takeNewDrafts();
  }
}

async function poll() {
  await refresh().catch(error => say("trouble", error.message));
  setTimeout(poll, POLL_MS);
}

// One image

async function show(key, focus = true) {
  const own = ++turn;
  const image = key ? await ask(`images/${key}`).catch(error => say("trouble", error.message)) : null;
  if (own !== turn || image === undefined) return;
  current = image;
  history.replaceState(null, "", key ? `#${key}` : location.pathname);
  $("image").hidden = !image;
  $("finished").hidden = Boolean(image);
  say("refusal", "");
  if (image) {
    $("picture").hidden = $("no-picture").hidden = true;
    $("picture").src = `images/${key}/picture`;
    $("scope").replaceChildren();
    drawImage();
  } else {
    const isDone = [...images.values()].every(other => other.status !== "open");
    $("finished-title").textContent = isDone ? "Every image is decided" : "No image fits these filters";
  }
  drawList();
  if (focus) $(image ? "name" : "finished-title").focus();
}

async function takeNewDrafts() {  // and not another tab's decision, which must not pass for seen
  const { key, candidates, waiting, note } = await ask(`images/${current.key}`);
  if (key !== current?.key || (waiting === current.waiting && candidates.length === current.candidates.length)) return;
  const [before, hadFocus] = [current.candidates.length, $("drafts").contains(document.activeElement)];
  Object.assign(current, { candidates, waiting, note });
  if (before && candidates.length > before) say("news", `Draft ${candidates.length} is new.`);
  else if (!before && !$("text").value) fill();
  drawDrafts();
  if (hadFocus) $("drafts").querySelector(":checked, input").focus();
}

function drawImage() {
  const place = scope(), isException = other => decisionAt(other.id).action !== "open";
  $("name").textContent = current.name;
  $("scope").replaceChildren(new Option(`All ${counted(current.places.length, "place")}` +
    (current.places.some(isException) ? " but the exceptions" : ""), ""),
  ...current.places.map(other => new Option(`Only ${other.page}, line ${other.line}` +
    (isException(other) ? ` (exception: ${STATUS[decisionAt(other.id).action]})` : ""), other.id)));
  $("scope").value = place;
  $("scope-line").hidden = current.places.length < 2 && !current.places.some(isException);
  drawPlace();
}

function drawPlace() {
  const place = current.places.find(other => other.id === Number(scope() || current.main)), { action } = decisionAt(scope());
  const others = scope() || current.places.length < 2 ? "" : ` and ${counted(current.places.length - 1, "other place")}`;
  $("standing").textContent = `${place.page}, line ${place.line}${others}: ${place.message}.` +
    (action === "open" ? "" : ` Decision: ${STATUS[action]}.`);
  const old = place.old?.trim() ? place.old : element("i", {}, place.old === null ? "none" : "empty");
  const rows = { "Old alt text": old, Caption: place.caption, Paragraph: place.paragraph?.replace(/^(.{600}).+/su, "$1…"), Address: place.src };
  $("context").replaceChildren(...Object.entries(rows).filter(([, text]) => text).map(([name, text]) =>
    element("div", {}, element("dt", {}, name), element("dd", { dir: "auto" }, text))));
  current.obstacle = place.obstacle && `This has to be changed in the page itself: ${place.obstacle}.`;
  $("reopen").hidden = action === "open";
  $("reopen").textContent = scope() ? "End the exception" : "Leave undecided";
  fill();
  drawDrafts();
}

function fill() {
  const isOpen = decisionAt(scope()).action === "open";
  const offered = isOpen ? decisionAt("").text || current.candidates[0]?.text : decisionAt(scope()).text;
  $("text").value = typed.get(slot()) ?? offered ?? "";
  followText();
}

function followText() {
  const text = $("text").value, limit = Number($("length").dataset.limit);
  for (const input of $("drafts").querySelectorAll("input")) input.checked = input.value === text;
  $("length").textContent = counted([...text].length, "character") + (text.length > limit ? `, and the limit is ${limit}` : "") +
    (typed.has(slot()) ? "; not saved yet" : "");
}

function drawDrafts() {
  const verdicts = new Set(current.candidates.flatMap(draft => draft.parts.map(part => part.verdict)));
  $("note").textContent = [sentence(current.note), current.obstacle].filter(Boolean).join(" ");
  $("writing").textContent = current.waiting ? "A draft is on its way. You need not wait for it." : "";
  $("key").replaceChildren(checked ? "by a model, the best supported first." : "by a model, and not checked.",
    ...Object.entries({ unsupported: "Not borne out", unsure: "Unsure" }).filter(([verdict]) => verdicts.has(verdict))
      .flatMap(([className, name]) => [" ", element("span", { className }, name)]));
  $("drafts").replaceChildren(...current.candidates.map((draft, index) => {
    const input = element("input", { type: "radio", name: "draft", value: draft.text, onchange: () => choose(index) });
    const words = element("span", { id: `draft-${index}` }, ...draft.parts.map(marked), draft.cutOff ? " (cut off)" : "");
    input.setAttribute("aria-labelledby", words.id);
    return element("div", { className: "draft", onclick: event => event.target.dataset.claim || choose(index) }, input, words);
  }));
  point(null);
  followText();
}

function marked(part) {
  if (!part.verdict) return part.text;
  const doubt = part.verdict === "unsure" ? "The checker is unsure of this" : "The image does not bear this out";
  const claim = `${doubt}: “${part.statement}”${part.boxes.length ? "" : " It found no place for it."}`;
  const node = element("span", { className: part.verdict, tabIndex: 0, role: "button", title: claim }, part.text);
  node.dataset.claim = claim;
  node.onmouseenter = node.onfocus = node.onclick = () => point(claim, part.boxes);
  node.onmouseleave = node.onblur = () => node === document.activeElement || point(null);
  return node;
}

function point(claim, boxes = []) {
  say("claim", claim ?? "");
  $("boxes").replaceChildren(...boxes.map(([left, top, right, bottom]) => {
    const box = element("div", {}), sides = { left, top, width: right - left, height: bottom - top };
    for (const [name, share] of Object.entries(sides)) box.style[name] = `${100 * share}%`;
    return box;
  }));
}

function choose(index) {
  const draft = current.candidates[index];
  if (!draft || draft.text === $("text").value) return;
  if (typed.has(slot()) && !confirm("Replace the text that you typed with this draft?")) return followText();
  typed.delete(slot());
  $("text").value = draft.text;
  followText();
}

// Decisions

function step(direction, isAfterDecision = false) {
  const rows = direction > 0 ? chosen() : chosen().reverse();
  const ahead = current && rows.find(image => (image.number - current.number) * direction > 0);
  const unseen = isAfterDecision ? rows.find(image => image.status === "open") : rows[0];
  return show((ahead ?? unseen ?? (rows.length && current ? current : null))?.key);
}

async function record(key, place, { action, text }, seen) {
  const image = await ask(`images/${key}/decision`, { place: place ? Number(place) : null, action, text, seen });
  images.set(key, image);
  return image;
}

async function decide(action) {
  if (!current || busy) return;
  busy = true;
  const [{ key, name, revision }, place, own, before] = [current, scope(), slot(), decisionAt(scope())];
  try {
    const image = await record(key, place, { action, text: $("text").value }, revision);
    typed.delete(own);
    for (const earlier of made) if (earlier.key === key && earlier.seen === revision) earlier.seen = image.revision;
    made.push({ key, name, place, before, seen: image.revision });
    $("take-back").disabled = false;
    say("news", `${name}${place ? ", in one place" : ""}: ${STATUS[image.decisions[place].action]}.`);
    say("refusal", "");
    if (key !== current?.key) return;
    current = image;
    if (!place && action !== "open") return await step(1, true);
    drawImage();
    drawList();
    $("name").focus();
  } catch (error) {
    await explain(error, key);
  } finally {
    busy = false;
  }
}

async function explain(error, key) {
  let advice = "";
  if (error.status === 409 && key === current?.key) {
    const text = $("text").value;
    current = await ask(`images/${key}`);
    typed.set(slot(), text);
    drawImage();
    const theirs = decisionAt(scope());
    advice = ` It is now ${STATUS[theirs.action]}${theirs.text && `: “${theirs.text}”`}. Decide again to replace that.`;
  }
  say(current ? "refusal" : "news", `Not saved. ${error.message}${advice}`);
}

async function takeBack() {
  if (busy || !made.length) return;
  busy = true;
  const { key, name, place, before, seen } = made.at(-1);
  try {
    const image = await record(key, place, before, seen);
    for (const earlier of made) if (earlier.key === key) earlier.seen = image.revision;
    made.pop();
    say("news", `${name}: the decision is taken back.`);
    await show(key);
  } catch (error) {
    if (error.status) made.pop();
    say("news", `Not taken back. ${error.message}`);
  }
  $("take-back").disabled = !made.length;
  busy = false;
}

async function askForAnother() {
  if (!current) return;
  try {
    const { key } = await ask(`images/${current.key}/draft`, {});
    if (key === current?.key) current.waiting = true;
    drawDrafts();
  } catch (error) {
    say("refusal", error.message);
  }
}

// Applying

async function drawChanges(news = "") {
  plan = await ask("changes").catch(error => ({ changes: [], left: [], error }));
  const where = row => element("strong", {}, `${row.page}, line ${row.line}`);
  const alt = text => text ? `“${text}”` : text === null ? "none" : "empty, for a decorative image";
  const listed = (rows, draw) => [...rows.slice(0, MOST_CHANGES).map(row => element("li", {}, ...draw(row))),
    ...rows.length > MOST_CHANGES ? [element("li", {}, `And ${counted(rows.length - MOST_CHANGES, "other")}.`)] : []];
  $("changes-title").textContent = plan.error ? "The changes cannot be listed" : !plan.changes.length ? "There is nothing to change" :
    `${counted(plan.changes.length, "alt text")} will change, on ${counted(plan.pages, "page")}`;
  $("planned").replaceChildren(...listed(plan.changes, row => [where(row), element("span", { className: "soft" }, `Before: ${alt(row.old)}`),
    element("span", {}, `After: ${alt(row.new)}`), element("span", { className: "warning" }, row.note ?? "")]));
  $("left").replaceChildren(...listed(plan.left, row => [where(row), `: ${row.note}.`]));
  $("left-title").hidden = !plan.left.length;
  $("apply").hidden = !plan.changes.length;
  if (!$("changes").open) $("changes").showModal();
  $("changes-title").focus();
  say("applied", plan.error?.message ?? news);
}

async function changePages(path, body, verb) {
  if (busy) return;
  busy = true;
  const done = answer => [`${counted(answer.pages, "page")} ${verb}.`, ...answer.left ?? []].join(" ");
  await drawChanges(await ask(path, body).then(done, error => error.message));
  busy = false;
}

// Controls

// The second half of a double click would decide about the next image, which nobody has seen.
const once = action => event => event.detail > 1 || action();
const CLICKS = {
  accept: () => decide("accepted"), decline: () => decide("declined"), decorative: () => decide("decorative"),
  reopen: () => decide("open"), another: askForAnother, "take-back": takeBack, "show-changes": drawChanges,
  apply: () => changePages("apply", { plan: plan.plan }, "changed"), undo: () => changePages("undo", {}, "restored"),
  close: () => $("changes").close(),
};
for (const [id, action] of Object.entries(CLICKS)) $(id).onclick = once(action);
$("next").onclick = () => step(1);
$("previous").onclick = () => step(-1);
const KEYS = {
  a: CLICKS.accept, t: CLICKS.decline, d: CLICKS.decorative, m: askForAnother, u: takeBack,
  n: $("next").onclick, p: $("previous").onclick, e: () => $("text").focus(),
};

document.onkeydown = event => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || $("changes").open) return;
  if (event.repeat && event.key === "Enter") return event.preventDefault();
  if (event.target === $("text")) {
    if (event.key === "Escape") $("name").focus();
    if (event.key === "Enter") { event.preventDefault(); decide("accepted"); }
  } else if ($("shortcuts").checked && !event.target.matches("select, [type=search]")) {
    const key = event.key.toLowerCase(), action = /^[1-9]$/.test(key) && current ? () => choose(key - 1) : KEYS[key];
    if (action) event.preventDefault();
    if (action && (!event.repeat || "np".includes(key))) action();
  }
};
$("text").oninput = () => { typed.set(slot(), $("text").value); followText(); };
$("scope").onchange = drawPlace;
$("picture").onload = () => { $("picture").hidden = false; };
$("picture").onerror = () => { $("no-picture").hidden = !current; };
for (const id of ["status", "kind", "search"]) {
  $(id).oninput = () => current && matches(images.get(current.key)) ? drawList() : show(chosen()[0]?.key, false);
}
$("upload").onchange = async () => {
  const done = answer => `${counted(answer.decisions, "decision")} taken from the file.`;
  say("uploaded", await ask("decisions.csv", $("upload").files[0]).then(done, error => error.message));
  $("upload").value = "";
  await refresh();
  await show(current?.key, false);
};
window.onbeforeunload = event => { if (typed.size) event.preventDefault(); };
poll();
