// The organisers' page: keeps it up to date, and sends what its buttons ask for.

import { call, countdown, element, setText } from "./common.js";
import { Table, describe } from "./table.js";

const POLL_SECONDS = 5;
const SLOW_SECONDS = 3;
/** For this long after a lost answer, the same Extend counts as a retry. */
const RETRY_SECONDS = 300;
const MAX_NAMES_IN_QUESTION = 10;

const byId = id => document.getElementById(`kimo-${id}`);
const table = new Table({ extend, stop });
/** Extensions that got no answer, by the instance's uid. A retry sends the same request. */
const unanswered = new Map();
let isBusy = false;
/** Rises with each refresh, so that a slow answer never replaces a newer one. */
let turn = 0;
let timer;
let drawnBroken;

async function refresh() {
  const ownTurn = ++turn;
  clearTimeout(timer);
  timer = setTimeout(() => byId("connection").hidden && showConnection("Still waiting for KIMO…"), SLOW_SECONDS * 1000);
  const overview = await call("admin/overview").catch(error => ({ error }));
  if (ownTurn !== turn) return;
  clearTimeout(timer);
  timer = setTimeout(refreshIfSeen, POLL_SECONDS * 1000);
  showConnection(overview.error?.message ?? "");
  showEvents(overview.events ?? { style: "secondary", label: "unknown", text: "" });
  if (overview.error) {
    setText(byId("count"), "The list is not up to date.");
  } else {
    table.update(overview.instances);
    showBroken(overview.broken);
  }
}

function refreshIfSeen() {
  if (document.hidden) document.addEventListener("visibilitychange", refresh, { once: true });
  else refresh();
}

function showConnection(problem) {
  setText(byId("connection"), problem);
  byId("connection").hidden = !problem;
}

function showEvents({ style, label, text }) {
  const [badge, detail] = byId("events").children;
  badge.className = `badge badge-${style}`;
  setText(badge, label);
  setText(detail, text);
}

function showBroken(challenges) {
  if (JSON.stringify(challenges) === drawnBroken) return;
  drawnBroken = JSON.stringify(challenges);
  const lines = challenges.map(({ id, name, problem }) => {
    const link = element("a", { href: `${window.init.urlRoot}/admin/challenges/${id}`, className: "alert-link" }, name);
    return element("div", {}, "Players cannot start ", link, `. ${problem}`);
  });
  byId("broken").replaceChildren(...lines);
  byId("broken").hidden = !lines.length;
}

/** Shows how an action went, in place of the last one's result. */
function showResult(style, ...lines) {
  const close = element("button", { type: "button", className: "close", ariaLabel: "Close" }, "×");
  close.onclick = () => byId("result").replaceChildren();
  const className = `alert alert-${style} alert-dismissible`;
  byId("result").replaceChildren(element("div", { className }, ...lines.map(it => element("div", {}, it)), close));
}

/** Runs one action at a time. `action` gives the arguments of `showResult`. */
async function perform(action) {
  if (isBusy) return;
  isBusy = true;
  showResult("info", "Waiting for KIMO…");
  const result = await action().catch(error => ["danger", error.message]);
  // The table comes first, or a quick second Extend would count from the old deadline.
  await Promise.race([refresh(), new Promise(resolve => setTimeout(resolve, SLOW_SECONDS * 1000))]);
  showResult(...result);
  isBusy = false;
}

/** Sends `request` for each instance in turn. A refusal skips one, and an outage ends the run. */
async function forEach(instances, verb, request) {
  const lines = [];
  let done = 0;
  for (const [index, instance] of instances.entries()) {
    showResult("info", `Waiting for KIMO: ${index + 1} of ${instances.length}…`);
    try {
      const { warnings } = await request(instance);
      lines.push(...warnings.map(warning => `Warning for ${describe(instance)}: ${warning}`));
      done++;
    } catch (error) {
      const doubt = error.is_outcome_unknown ? "It may or may not have worked, and is safe to repeat. " : "";
      lines.push(`${describe(instance)}: ${doubt}${error.message}`);
      if (!(error.status < 500)) break;
    }
  }
  const isComplete = done === instances.length;
  const what = isComplete && done === 1 ? describe(instances[0]) : `${done} of ${instances.length} instances`;
  if (!isComplete) return ["danger", ...(instances.length > 1 ? [`${verb} ${what}.`] : []), ...lines];
  return [lines.length ? "warning" : "success", `${verb} ${what}.`, ...lines];
}

function extend(instances) {
  const by = byId("by").value.trim();
  if (isBusy || (instances.length > 1 && !confirm(question(`Extend by ${by}`, instances)))) return;
  // In a retry, those that were extended the first time must not gain again either.
  const requestFor = ({ id, name, deadline, ttl }) => {
    const last = unanswered.get(id);
    return last?.request.by === by && last.left() ? last.request : { name, by, deadline, ttl };
  };
  const requests = new Map(instances.map(it => [it.id, requestFor(it)]));
  // Once the organiser has moved on, only an extension whose own answer was lost can still be retried.
  unanswered.forEach(({ isLost }, id) => (requests.has(id) || !isLost) && unanswered.delete(id));
  const lost = new Set();
  const send = ({ id }) =>
    call("admin/extend", requests.get(id)).catch(error => {
      const left = countdown(RETRY_SECONDS);
      if (error.status < 500) throw error;
      lost.add(id);
      requests.forEach((request, id) => unanswered.set(id, { request, left, isLost: lost.has(id) }));
      throw error;
    });
  perform(() => forEach(instances, "Extended", send));
}

function stop(instances) {
  if (isBusy || !confirm(question("Stop", instances))) return;
  perform(() => forEach(instances, "Stopped", ({ name }) => call("admin/stop", { name })));
}

function question(verb, instances) {
  if (instances.length === 1) return `${verb} ${describe(instances[0])}?`;
  const names = instances.slice(0, MAX_NAMES_IN_QUESTION).map(describe);
  if (instances.length > names.length) names.push(`and ${instances.length - names.length} more`);
  return `${verb}: ${instances.length} instances?\n\n${names.join("\n")}`;
}

for (const form of document.querySelectorAll("form[data-kimo]")) {
  form.onsubmit = event => {
    event.preventDefault();
    perform(async () => {
      await call(`admin/${form.dataset.kimo}`, Object.fromEntries(new FormData(form)));
      if (form.elements.key) Object.assign(form.elements.key, { value: "", placeholder: "Set, and never shown" });
      return ["success", form.elements.key ? "Saved." : "KIMO has the URL. Now press Test delivery."];
    });
  };
}

byId("test").onclick = () =>
  perform(async () => {
    await call("admin/events/test", {});
    return ["info", "A test instance was launched and stopped. The badge shows whether its events arrive."];
  });

refresh();
