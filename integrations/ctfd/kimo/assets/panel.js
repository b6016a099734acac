// <kimo-panel challenge="7">: a player's instance of one challenge, and the buttons for it.

import { call, clock, countdown, element } from "./common.js";

const POLL_SECONDS = { Pending: 2, Creating: 1, Unhealthy: 2, Expiring: 3 };
const CALM_POLL_SECONDS = 10;
const QUESTIONS = {
  restart: "Restart your instance? All that you changed in it is lost, and its deadline stays.",
  stop: "Stop your instance? All that you changed in it is lost.",
};
const STYLES = { start: "success", extend: "primary", restart: "outline-secondary", stop: "outline-danger" };

class Panel extends HTMLElement {
  #state = { text: "Loading…", actions: [] };
  #problem = "";
  #refusal = "";
  /** What is being done, for as long as it takes. */
  #task = "";
  /** Rises with each request, so that a slow answer never replaces a newer one. */
  #turn = 0;
  #nextPoll = 0;
  #left;
  #opensIn;
  #timer;
  #worker;
  #drawn;
  #pollNow = () => this.#pollIn(0);

  connectedCallback() {
    this.#timer = setInterval(() => this.#tick(), 250);
    // The default theme sends this after each flag, and a solve may have stopped the instance.
    addEventListener("load-challenges", this.#pollNow);
    this.#draw();
  }

  disconnectedCallback() {
    clearInterval(this.#timer);
    removeEventListener("load-challenges", this.#pollNow);
    this.#worker?.terminate();
  }

  get #path() {
    return `challenges/${this.getAttribute("challenge")}`;
  }

  #tick() {
    const isShown = this.offsetParent !== null && !document.hidden;
    // A computer that sleeps stops the countdown, so it is set anew as soon as it can be seen.
    if (!isShown) this.#nextPoll = 0;
    else if (!this.#task && performance.now() >= this.#nextPoll) this.#poll();
    this.#draw();
  }

  async #poll() {
    const turn = ++this.#turn;
    this.#nextPoll = Infinity;
    try {
      const state = await call(this.#path);
      if (turn === this.#turn) this.#adopt(state);
    } catch (error) {
      if (turn !== this.#turn) return;
      this.#problem = error.message;
      this.#pollIn(5);
    }
  }

  #pollIn(seconds) {
    this.#nextPoll = performance.now() + seconds * 1000;
  }

  #adopt(state) {
    [this.#state, this.#problem] = [state, ""];
    this.#left = "seconds_left" in state ? countdown(state.seconds_left) : undefined;
    this.#opensIn = countdown(state.extension?.opens_in ?? 0);
    this.#pollIn(POLL_SECONDS[state.phase] ?? CALM_POLL_SECONDS);
  }

  async #act(action) {
    if (QUESTIONS[action] && !confirm(QUESTIONS[action])) return;
    this.#turn++;
    [this.#task, this.#refusal] = ["One moment…", ""];
    this.#draw();
    try {
      const body = action === "start" ? await this.#work() : {};
      this.#adopt(await call(`${this.#path}/${action}`, body));
    } catch (error) {
      this.#refusal = error.message;
    }
    this.#task = "";
    this.#pollIn(1);
  }

  /** The proof of work, if a launch needs one. */
  async #work() {
    const puzzle = await call(`${this.#path}/puzzle`);
    if (!puzzle.challenge) return {};
    this.#task = "Solving a proof of work…";
    const worker = (this.#worker = new Worker(new URL("pow.js", import.meta.url)));
    const powNonce = await new Promise((resolve, reject) => {
      worker.onmessage = event => resolve(event.data);
      worker.onerror = () => reject(new Error("This browser could not solve the proof of work."));
      worker.postMessage(puzzle);
    }).finally(() => worker.terminate());
    return { powChallenge: puzzle.challenge, powNonce };
  }

  /** Makes new elements only on a change, so that a selection and the focus outlast the ticks. */
  #draw() {
    const { text, actions, endpoints = [], names = {}, extension = {} } = this.#state;
    const opensIn = this.#opensIn?.();
    const mayExtend = !extension.why_not && !opensIn;
    const alert = this.#problem || this.#refusal;
    const shape = JSON.stringify([text, actions, endpoints, extension.label, mayExtend, this.#task, alert]);
    if (shape !== this.#drawn) {
      this.#drawn = shape;
      const heading = element(
        "div",
        { className: "d-flex justify-content-between mb-2" },
        element("span", { role: "status" }, this.#task || text),
        element("strong", { className: "kimo-left text-nowrap ps-2", role: "timer" }),
      );
      const buttons = actions.map(action => this.#button(action, action !== "extend" || mayExtend));
      this.replaceChildren(
        heading,
        // One endpoint needs no name to tell it from others.
        ...endpoints.map(endpoint => endpointRow(endpoint, endpoints.length > 1 && names[endpoint])),
        element("div", {}, ...buttons),
        element("small", { className: "kimo-why-not d-block text-muted" }),
        element("div", { className: "alert alert-warning mt-2 mb-0", role: "alert", hidden: !alert }, alert),
      );
    }
    this.querySelector(".kimo-left").textContent = this.#left ? `${clock(this.#left())} left` : "";
    this.querySelector(".kimo-why-not").textContent =
      extension.why_not ?? (opensIn ? `You can extend it in ${clock(opensIn)}.` : (extension.note ?? ""));
  }

  #button(action, isAllowed) {
    const label = action === "extend" ? this.#state.extension.label : action[0].toUpperCase() + action.slice(1);
    const className = `btn btn-sm btn-${STYLES[action]} me-2 mr-2 mb-1`;
    const disabled = Boolean(this.#task) || !isAllowed;
    return element("button", { type: "button", className, disabled, onclick: () => this.#act(action) }, label);
  }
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
