// The corner of the page in which notices appear.

import { element } from "./common.js";

const tray = element("div", { id: "kimo-notices" });
Object.assign(tray.style, {
  position: "fixed",
  right: "1rem",
  bottom: "1rem",
  zIndex: 2000,
  maxWidth: "min(24rem, 100vw - 2rem)",
});
document.body.append(tray);

/** Adds a notice that the player can close, and returns its element. */
export function addNotice(style, ...children) {
  const close = element("button", { type: "button", className: "btn-close", ariaLabel: "Close" });
  const className = `alert alert-${style} alert-dismissible shadow text-break`;
  const box = element("div", { className, role: "alert" }, ...children, close);
  close.onclick = () => box.remove();
  return tray.appendChild(box);
}

/** A link that opens a challenge's window. */
export function challengeLink(id, name) {
  const href = `${window.init.urlRoot}/challenges#${encodeURIComponent(name)}-${id}`;
  const link = element("a", { href, className: "alert-link text-decoration-underline" }, name);
  link.onclick = event => {
    // The board reads the fragment only as it loads. Later, the default theme takes this event.
    if (link.pathname !== location.pathname) return;
    event.preventDefault();
    dispatchEvent(new CustomEvent("load-challenge", { detail: Number(id) }));
  };
  return link;
}
