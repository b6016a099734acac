// The forms that create and update a challenge.

import { call } from "./common.js";

/** Fills the list of templates, and warns of the chosen one. It stays even if KIMO lacks it. */
export async function listTemplates() {
  const list = document.getElementById("kimo-template");
  const warning = document.getElementById("kimo-template-problem");
  let templates;
  try {
    templates = await call("admin/templates");
  } catch (error) {
    warning.textContent = error.message;
    return;
  }
  const stored = list.value;
  if (stored && !templates.some(({ name }) => name === stored)) {
    templates.unshift({ name: stored, problem: "does not exist in KIMO's namespace.", isMissing: true });
  }
  if (stored) list.replaceChildren();
  for (const { name, problem, isMissing } of templates) {
    const label = problem ? `${name} (${isMissing ? "missing" : "not ready"})` : name;
    list.add(new Option(label, name, name === stored, name === stored));
  }
  list.onchange = () => {
    const problem = templates.find(({ name }) => name === list.value)?.problem;
    warning.textContent = problem ? `Players cannot start this challenge. Its template ${problem}` : "";
  };
  list.onchange();
  if (!templates.length) warning.textContent = "KIMO's namespace has no ChallengeTemplate yet.";
}

export function followScoring() {
  const decay = document.getElementById("kimo-decay");
  document.getElementById("kimo-function").onchange = ({ target }) => {
    decay.hidden = decay.disabled = target.value === "static";
  };
}
