// On every page: a warning when one of the team's instances is about to end.
(async () => {
  if (!window.init?.userId) return;
  const { call, clock, countdown, element, isEnabled, setEnabled, setText } = await import("./common.js");
  const { addNotice, challengeLink } = await import("./tray.js");
  const POLL_SECONDS = 10;
  /** While a warning shows, so that it soon follows a teammate's extension. */
  const WARNING_POLL_SECONDS = 3;

  /** By the event's id. One that was dismissed stays here, so that it does not come back. */
  const warnings = new Map();
  /** Rises with each poll, so that a slow answer never replaces a newer one. */
  let turn = 0;
  let timer;

  class Warning {
    #time = element("span", { ariaLive: "off" });
    #extend = element("button", { type: "button", className: "btn btn-sm btn-primary mt-2" });
    #note = element("small", { className: "d-block" });
    #box;
    #left;
    #notice;
    #refusal = "";

    constructor({ challenge, challenge_id }) {
      const link = challengeLink(challenge_id, challenge);
      const words = element("div", {}, "Your instance of ", link, " ends in ", this.#time, ".");
      this.#box = addNotice("warning", words, this.#extend, this.#note);
      this.#extend.onclick = () => isEnabled(this.#extend) && this.#requestExtension();
    }

    update(notice) {
      if (notice.extension?.deadline !== this.#notice?.extension?.deadline) this.#refusal = "";
      [this.#notice, this.#left] = [notice, countdown(notice.seconds_left)];
      const { label = "", why_not, opens_in, note = "" } = notice.extension ?? {};
      this.#extend.hidden = Boolean(!label || why_not || opens_in);
      setText(this.#extend, label);
      setText(this.#note, why_not ?? (this.#refusal || note));
      this.tick();
    }

    tick() {
      setText(this.#time, clock(this.#left()));
      this.#box.hidden = this.#left() === 0;
    }

    remove() {
      this.#box.remove();
    }

    async #requestExtension() {
      const { challenge_id, extension } = this.#notice;
      setEnabled(this.#extend, false);
      try {
        await call(`challenges/${challenge_id}/extend`, { deadline: extension.deadline });
        this.#refusal = "";
        dispatchEvent(new Event("kimo-extended"));
      } catch (error) {
        this.#refusal = error.message;
        setText(this.#note, error.message);
      }
      await poll();
      setEnabled(this.#extend, true);
    }
  }

  // It goes on in a hidden tab, as a player is usually at work in another.
  async function poll() {
    const ownTurn = ++turn;
    clearTimeout(timer);
    const notices = await call("notices").catch(() => null);
    if (ownTurn !== turn) return;
    for (const [id, warning] of warnings) {
      if (notices?.every(notice => notice.id !== id)) {
        warning.remove();
        warnings.delete(id);
      }
    }
    for (const notice of notices ?? []) {
      if (!warnings.has(notice.id)) warnings.set(notice.id, new Warning(notice));
      warnings.get(notice.id).update(notice);
    }
    timer = setTimeout(poll, (notices?.length ? WARNING_POLL_SECONDS : POLL_SECONDS) * 1000);
  }

  setInterval(() => warnings.forEach(warning => warning.tick()), 500);
  poll();
})();
