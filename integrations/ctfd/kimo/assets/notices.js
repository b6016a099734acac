// On every page: a warning when one of the team's instances is about to end.
(async () => {
  if (!window.init?.userId) return;
  const { call, clock, countdown, element } = await import("./common.js");
  const POLL_SECONDS = 10;

  const tray = element("div", { id: "kimo-notices" });
  Object.assign(tray.style, { position: "fixed", right: "1rem", bottom: "1rem", zIndex: 2000, maxWidth: "24rem" });
  document.body.append(tray);
  /** By the event's id. One that was dismissed stays here, so that it does not come back. */
  const known = new Map();

  function show({ challenge, seconds_left }) {
    const time = element("span", { ariaLive: "off" }, clock(seconds_left));
    const close = element("button", { type: "button", className: "btn-close", ariaLabel: "Close" });
    const words = ["Your instance of ", element("strong", {}, challenge), " ends in ", time, "."];
    const className = "alert alert-warning alert-dismissible shadow";
    const box = element("div", { className, role: "alert" }, ...words, close);
    close.onclick = () => box.remove();
    tray.append(box);
    return { box, time, left: countdown(seconds_left) };
  }

  // It goes on in a hidden tab, as a player is usually at work in another.
  async function poll() {
    const notices = await call("notices").catch(() => null);
    for (const [id, { box }] of known) {
      if (notices?.every(notice => notice.id !== id)) box.remove();
    }
    for (const notice of notices ?? []) {
      if (!known.has(notice.id)) known.set(notice.id, show(notice));
    }
    setTimeout(poll, POLL_SECONDS * 1000);
  }

  setInterval(() => {
    for (const { box, time, left } of known.values()) {
      if (left() > 0) time.textContent = clock(left());
      else box.remove();
    }
  }, 500);
  poll();
})();
