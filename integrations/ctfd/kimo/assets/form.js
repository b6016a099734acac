// The forms that create and update a challenge.

import { call } from "./common.js";

/** Fills the list of templates. The present choice stays, even if KIMO does not have it. */
export async function listTemplates() {
  const list = document.getElementById("kimo-template");
  const problem = document.getElementById("kimo-template-problem");
  try {
    const templates = await call("admin/templates");
    for (const { name, is_ready } of templates.filter(({ name }) => name !== list.value)) {
      list.add(new Option(is_ready ? name : `${name} (not ready)`, name));
    }
    if (!templates.length) problem.textContent = "KIMO's namespace has no ChallengeTemplate yet.";
  } catch (error) {
    problem.textContent = error.message;
  }
}

export function followScoring() {
  const decay = document.getElementById("kimo-decay");
  document.getElementById("kimo-function").onchange = ({ target }) => {
    decay.hidden = decay.disabled = target.value === "static";
  };
}
