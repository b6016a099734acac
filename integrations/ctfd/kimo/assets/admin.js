// Sends the forms of the organisers' page as JSON.

import { call } from "./common.js";

const problem = document.getElementById("kimo-problem");

for (const form of document.querySelectorAll("form[data-kimo]")) {
  form.onsubmit = async event => {
    event.preventDefault();
    if (form.dataset.question && !confirm(form.dataset.question)) return;
    const button = form.querySelector("button");
    button.disabled = true;
    try {
      await call(`admin/${form.dataset.kimo}`, Object.fromEntries(new FormData(form)));
      location.reload();
    } catch (error) {
      problem.textContent = error.message;
      problem.hidden = button.disabled = false;
    }
  };
}
