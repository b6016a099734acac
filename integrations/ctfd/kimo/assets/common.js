// What all of the plugin's pages use.

/**
 * Calls one of the plugin's routes: a POST if there is a body.
 * An error has a message for people, the other fields of the answer, and its `status` if one came.
 */
export async function call(path, body) {
  let response;
  try {
    response = await fetch(`${window.init.urlRoot}/plugins/kimo/${path}`, {
      method: body ? "POST" : "GET",
      headers: { "Content-Type": "application/json", "CSRF-Token": window.init.csrfNonce },
      body: body && JSON.stringify(body),
    });
  } catch {
    throw Object.assign(new Error("This site cannot be reached."), { is_outcome_unknown: true });
  }
  const answer = await response.json().catch(() => null);
  if (!response.ok || answer === null) {
    const error = new Error("That did not work. Please reload the page.");
    // An answer that is not JSON may be a proxy's, which gave up while CTFd carried on.
    throw Object.assign(error, answer ?? { is_outcome_unknown: true }, { status: response.status });
  }
  return answer;
}

/** A new element. Strings become text, and never markup. */
export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** Sets the text only if it differs, so that a selection stays and a screen reader keeps quiet. */
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

/** Disables a button in a way that lets it keep the focus. Its handler must ask `isEnabled`. */
export function setEnabled(button, isOn) {
  button.ariaDisabled = String(!isOn);
  button.classList.toggle("disabled", !isOn);
}

export const isEnabled = button => button.ariaDisabled !== "true";

/**
 * Counts down from a number of seconds that the server gave, whatever the browser's clock says.
 * Returns a function that tells what is left.
 */
export function countdown(seconds) {
  const end = performance.now() + seconds * 1000;
  return () => Math.max(0, Math.ceil((end - performance.now()) / 1000));
}

/** Such as 4:05 or 1:04:05. */
export function clock(seconds) {
  const two = number => String(number).padStart(2, "0");
  const [hours, minutes] = [Math.floor(seconds / 3600), Math.floor(seconds / 60) % 60];
  return `${hours ? `${hours}:${two(minutes)}` : minutes}:${two(seconds % 60)}`;
}
