// <kimo-panel challenge="7">: a player's instance of one challenge, and the buttons for it.

import { call, clock, countdown, element, isEnabled, setEnabled, setText } from "./common.js";
import { launch, launchOf } from "./launch.js";

const POLL_SECONDS = { Pending: 2, Creating: 1, Unhealthy: 2, Expiring: 3 };
const CALM_POLL_SECONDS = 10;
const RETRY_SECONDS = 5;
/** How long the answer to a press stays, if nothing shows sooner that it is out of date. */
const REMARK_SECONDS = 20;
const QUESTIONS = {
  restart: "Restart your instance? All that you changed in it is lost, and its deadline stays.",
  stop: "Stop your instance? All that you changed in it is lost.",
};
const STYLES = { start: "success", extend: "primary", restart: "outline-secondary", stop: "outline-danger" };

class Panel extends HTMLElement {
  #state = { text: "Loading…", actions: [] };
  /** Why the last poll failed. */
  #problem = "";
  /** What the last press was answered with, such as a refusal: `{ text, left }`. */
  #remark;
  /** The team's instances, after a launch was refused for the team's limit. */
  #holders = [];
  #isBusy = false;
  /** Whether the countdown ran out before the instance went. It tells so where no events arrive. */
  #hasExpired = false;
  /** Rises with each request, so that a slow answer never replaces a newer one. */
  #turn = 0;
  #nextPoll = 0;
  #left;
  #roundOpensIn;
  #extendOpensIn;
  #timer;
  #drawn;
  #pollNow = () => this.#pollIn(0);

  connectedCallback() {
    this.#timer = setInterval(() => this.#tick(), 250);
    // The default theme sends this after each flag, and a solve may have stopped the instance.
    addEventListener("load-challenges", this.#pollNow);
    addEventListener("kimo-extended", this.#pollNow);
    // A launch goes on when its window is closed, and this may be that window, opened again.
    const underWay = launchOf(this.#id);
    if (underWay) this.#perform(() => underWay.result);
    this.#draw();
  }

  disconnectedCallback() {
    clearInterval(this.#timer);
    removeEventListener("load-challenges", this.#pollNow);
    removeEventListener("kimo-extended", this.#pollNow);
  }

  get #id() {
    return this.getAttribute("challenge");
  }

  #tick() {
    const isShown = this.offsetParent !== null && !document.hidden;
    // A computer that sleeps stops the countdown, so it is set anew as soon as it can be seen.
    if (!isShown) this.#nextPoll = 0;
    else if (!this.#isBusy && performance.now() >= this.#nextPoll) this.#poll();
    this.#draw();
  }

  async #poll() {
    const turn = ++this.#turn;
    this.#nextPoll = Infinity;
    try {
      const state = await call(`challenges/${this.#id}`);
      const holders = this.#holders.length ? await slotHolders() : [];
      if (turn !== this.#turn) return;
      const hasFreedSlot = holders.length < this.#holders.length;
      this.#holders = holders;
      if (this.#problem || hasFreedSlot || situation(state) !== situation(this.#state)) this.#clearRemark();
      this.#adopt(state);
    } catch (error) {
      if (turn !== this.#turn) return;
      // In an outage the last state is still the best guess. After a refusal it is not.
      if (error.status < 500 || !this.#state.actions.length) this.#adopt({ text: "", actions: [] });
      this.#clearRemark();
      this.#problem = error.message;
      this.#pollIn(RETRY_SECONDS);
    }
  }

  #pollIn(seconds) {
    this.#nextPoll = performance.now() + seconds * 1000;
  }

  #adopt(state) {
    this.#hasExpired = Boolean(state.is_idle) && (this.#hasExpired || this.#left?.() === 0);
    [this.#state, this.#problem] = [state, ""];
    this.#left = "seconds_left" in state ? countdown(state.seconds_left) : undefined;
    this.#roundOpensIn = countdown(state.opens_in ?? 0);
    this.#extendOpensIn = countdown(state.extension?.opens_in ?? 0);
    if (state.remark) this.#remark = { text: state.remark, left: countdown(REMARK_SECONDS) };
    this.#pollIn(POLL_SECONDS[state.phase] ?? CALM_POLL_SECONDS);
  }

  #clearRemark() {
    [this.#remark, this.#holders] = [undefined, []];
  }

  #act(action) {
    if (QUESTIONS[action] && !confirm(QUESTIONS[action])) return;
    const body = action === "extend" ? { deadline: this.#state.extension.deadline } : {};
    if (action === "start") this.#perform(() => launch(this.#id, this.getAttribute("name")).result);
    else this.#perform(() => call(`challenges/${this.#id}/${action}`, body));
  }

  #freeSlot({ id, challenge }) {
    if (!confirm(`Stop this instance? All that you changed in it is lost.\n\n${challenge}`)) return;
    this.#perform(() => call("slots/stop", { id }).then(() => call(`challenges/${this.#id}`)));
  }

  /** Runs `request`, which gives the panel's next state. */
  async #perform(request) {
    this.#turn++;
    [this.#isBusy, this.#problem] = [true, ""];
    this.#clearRemark();
    this.#draw();
    try {
      this.#adopt(await request());
    } catch (error) {
      if (error.is_at_limit) this.#holders = await slotHolders().catch(() => []);
      // With a list of holders, each poll shows whether the refusal is still true.
      this.#remark = { text: error.message, left: countdown(this.#holders.length ? Infinity : REMARK_SECONDS) };
    }
    this.#isBusy = false;
    this.#pollIn(1);
  }

  #draw() {
    const { text, actions, endpoints, names, extension = {} } = this.#state;
    const shape = JSON.stringify([actions, endpoints, names, this.#holders.map(({ id }) => id)]);
    if (shape !== this.#drawn) {
      this.#drawn = shape;
      this.#rebuild();
    }
    const part = name => this.querySelector(`.kimo-${name}`);
    const progress = this.#isBusy ? launchOf(this.#id)?.progress : undefined;
    part("progress").hidden = progress === undefined;
    part("progress").value = progress ?? 0;
    const task = progress === undefined ? "One moment…" : "Solving a proof of work… It goes on if you close this challenge.";
    setText(part("status"), this.#isBusy ? task : this.#hasExpired ? "Your instance has expired." : text);

    const roundOpensIn = this.#roundOpensIn?.();
    const left = this.#left ? `${clock(this.#left())} left` : "";
    setText(part("left"), roundOpensIn ? `opens in ${clock(roundOpensIn)}` : left);

    const extendOpensIn = this.#extendOpensIn?.();
    const notYet = extendOpensIn ? `You can extend it in ${clock(extendOpensIn)}. ` : "";
    setText(part("why-not"), extension.why_not ?? notYet + (extension.note ?? ""));
    for (const button of this.querySelectorAll("[data-action]")) {
      const isExtend = button.dataset.action === "extend";
      if (isExtend) setText(button, extension.label);
      setEnabled(button, !this.#isBusy && !(isExtend && (extension.why_not || extendOpensIn)));
    }

    const alert = this.#problem || (this.#remark?.left() ? this.#remark.text : "");
    setText(part("alert"), alert);
    part("alert").hidden = !alert;
    this.querySelectorAll(".kimo-holder-left").forEach((node, index) => {
      const left = this.#holders[index].left;
      setText(node, left ? ` ${clock(left())} left` : "");
    });
  }

  /** Makes new elements. The focus goes to the same button, or to the panel if that has gone. */
  #rebuild() {
    const { actions, endpoints = [], names = {} } = this.#state;
    const focused = this.contains(document.activeElement) ? document.activeElement : null;
    // The status line is kept, as a screen reader announces changes only in a lasting element.
    const heading =
      this.firstElementChild ??
      this.appendChild(
        element(
          "div",
          { className: "d-flex justify-content-between mb-2" },
          element("span", { className: "kimo-status", role: "status" }),
          element("strong", { className: "kimo-left text-nowrap ps-2", role: "timer" }),
        ),
      );
    while (heading.nextSibling) heading.nextSibling.remove();
    this.append(
      element("progress", { className: "kimo-progress w-100 mb-2", ariaLabel: "Proof of work" }),
      // One endpoint needs no name to tell it from others.
      ...endpoints.map(endpoint => endpointRow(endpoint, endpoints.length > 1 && names[endpoint])),
      element("div", {}, ...actions.map(action => button(action, STYLES[action], () => this.#act(action)))),
      element("small", { className: "kimo-why-not d-block text-muted" }),
      element("div", { className: "kimo-alert alert alert-warning mt-2 mb-0", role: "alert" }),
      ...this.#holders.map(holder => this.#holderRow(holder)),
    );
    if (!focused) return;
    const same = [...this.querySelectorAll("[data-action]")].find(it => it.dataset.action === focused.dataset.action);
    (same ?? this).focus({ preventScroll: true });
  }

  #holderRow(holder) {
    const name = holder.player ? `${holder.challenge} (${holder.player})` : holder.challenge;
    const left = element("small", { className: "kimo-holder-left text-muted" });
    const className = "kimo-holder d-flex justify-content-between align-items-center mt-2";
    const row = element("div", { className }, element("span", { className: "text-break" }, name, left));
    if (holder.may_stop) {
      const stop = button("stop", STYLES.stop, () => this.#freeSlot(holder));
      stop.ariaLabel = `Stop ${name}`;
      stop.dataset.action = holder.id;
      row.append(stop);
    }
    return row;
  }
}

/** All of a state that can be the cause of a refusal. Countdowns are left out. */
function situation({ text, actions, extension = {} }) {
  return JSON.stringify([text, actions, extension.deadline, extension.why_not, Boolean(extension.opens_in)]);
}

async function slotHolders() {
  const { holders } = await call("slots");
  return holders.map(it => ({ ...it, left: "seconds_left" in it ? countdown(it.seconds_left) : undefined }));
}

function button(action, style, onPress) {
  const className = `btn btn-sm btn-${style} me-2 mr-2 mb-1 flex-shrink-0`;
  const made = element("button", { type: "button", className }, action[0].toUpperCase() + action.slice(1));
  made.dataset.action = action;
  made.onclick = () => isEnabled(made) && onPress();
  return made;
}

function endpointRow(endpoint, name) {
  const code = element("code", { className: "text-break" }, endpoint);
  const link = { href: endpoint, target: "_blank", rel: "noopener noreferrer" };
  const className = "btn btn-sm btn-outline-secondary ms-2 flex-shrink-0";
  const button = element("button", { type: "button", className }, "Copy");
  button.onclick = async () => {
    // Browsers offer the clipboard only over HTTPS, and many events run on a LAN without it.
    getSelection().selectAllChildren(code);
    await (navigator.clipboard?.writeText(endpoint) ?? document.execCommand("copy"));
    button.textContent = "Copied";
    setTimeout(() => (button.textContent = "Copy"), 1500);
  };
  const shown = /^https?:\/\//.test(endpoint) ? element("a", link, code) : code;
  const labelled = element("span", {}, name ? `${name}: ` : "", shown);
  return element("div", { className: "d-flex justify-content-between align-items-center mb-2" }, labelled, button);
}

customElements.define("kimo-panel", Panel);
