// The organisers' table of instances: its rows, its filter and its selection.

import { clock, countdown, element, setText } from "./common.js";

const byId = id => document.getElementById(`kimo-${id}`);

/** Such as "web of Red (alice)". */
export function describe({ template, team, player }) {
  return `${template} of ${team}${player ? ` (${player})` : ""}`;
}

/** One instance. Its elements are kept across updates, and with them the focus and the selection. */
class Row {
  checkbox = element("input", { type: "checkbox" });
  #cells = [cell("Team"), cell("Template"), cell("Phase"), cell("Time left")];
  #left;

  constructor(actions) {
    const button = (label, style, act) => {
      const onclick = () => act([this.instance]);
      return element("button", { className: `btn btn-sm btn-outline-${style} ml-1`, onclick }, label);
    };
    const buttons = [button("Extend", "primary", actions.extend), button("Stop", "danger", actions.stop)];
    this.node = element(
      "tr",
      {},
      element("td", { className: "kimo-select" }, this.checkbox),
      ...this.#cells,
      element("td", { className: "text-right text-nowrap" }, ...buttons),
    );
  }

  update(instance) {
    this.instance = instance;
    const { team, player, is_banned, template, name, phase, message, deadline, seconds_left } = instance;
    const [teamCell, templateCell, phaseCell, timeCell] = this.#cells;
    this.checkbox.ariaLabel = `Select ${describe(instance)}`;
    fill(teamCell, team, [player, is_banned && "banned"].filter(Boolean).join(", "));
    fill(templateCell, template, name);
    fill(phaseCell, phase, message ?? "");
    timeCell.title = deadline ? `Ends at ${new Date(deadline * 1000).toLocaleString()}` : "";
    this.#left = seconds_left === null ? undefined : countdown(seconds_left);
    this.tick();
  }

  tick() {
    fill(this.#cells[3], this.#left ? clock(this.#left()) : "–", "");
  }

  matches(words) {
    const { team, player, is_banned, template, name, phase } = this.instance;
    const text = [team, player, is_banned ? "banned" : "", template, name, phase].join(" ").toLowerCase();
    return words.every(word => text.includes(word));
  }
}

export class Table {
  /** By the instance's uid. */
  #rows = new Map();
  #actions;
  #isLoaded = false;

  /** `actions.extend` and `actions.stop` each take a list of instances. */
  constructor(actions) {
    this.#actions = actions;
    byId("filter").oninput = byId("instances").onchange = () => this.#applyFilter();
    byId("select-all").onchange = ({ target }) => {
      for (const row of this.#shown()) row.checkbox.checked = target.checked;
      this.#applyFilter();
    };
    byId("extend-selected").onclick = () => actions.extend(this.#selected());
    byId("stop-selected").onclick = () => actions.stop(this.#selected());
    setInterval(() => this.#shown().forEach(row => row.tick()), 1000);
  }

  update(instances) {
    const present = new Set(instances.map(({ id }) => id));
    for (const [id, row] of this.#rows) {
      if (present.has(id)) continue;
      if (row.node.contains(document.activeElement)) byId("select-all").focus({ preventScroll: true });
      row.node.remove();
      this.#rows.delete(id);
    }
    for (const instance of instances) {
      // A new row goes last, so that no button moves under the pointer.
      if (!this.#rows.has(instance.id)) {
        const row = new Row(this.#actions);
        this.#rows.set(instance.id, row);
        byId("instances").tBodies[0].append(row.node);
      }
      this.#rows.get(instance.id).update(instance);
    }
    this.#isLoaded = true;
    this.#applyFilter();
  }

  #shown() {
    return [...this.#rows.values()].filter(row => !row.node.hidden);
  }

  /** Only what the filter shows, so that no action reaches an instance that is out of sight. */
  #selected() {
    return this.#shown().flatMap(row => (row.checkbox.checked ? [row.instance] : []));
  }

  #applyFilter() {
    const words = byId("filter").value.toLowerCase().split(/\s+/);
    for (const row of this.#rows.values()) row.node.hidden = !row.matches(words);
    const [shown, selected] = [this.#shown().length, this.#selected().length];
    byId("select-all").checked = selected > 0 && selected === shown;
    byId("extend-selected").disabled = byId("stop-selected").disabled = selected === 0;
    if (this.#isLoaded) setText(byId("count"), `${shown} of ${this.#rows.size} shown, ${selected} selected`);
  }
}

function cell(label) {
  const made = element("td", {}, element("span"), element("small"));
  made.dataset.label = label;
  return made;
}

function fill(cell, text, detail) {
  setText(cell.firstChild, text);
  setText(cell.lastChild, detail);
}
