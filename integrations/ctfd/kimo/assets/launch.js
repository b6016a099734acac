// Starting an instance, with its proof of work. A launch belongs to the page, so it goes on when
// the challenge's window is closed, and then reports in the tray.

import { call, element } from "./common.js";
import { addNotice, challengeLink } from "./tray.js";

const SUCCESS_NOTICE_SECONDS = 20;

/** By the challenge's id. */
const underWay = new Map();
/** The notice of each challenge's last failed launch, which the next launch removes. */
const failures = new Map();

addEventListener("beforeunload", event => {
  if ([...underWay.values()].some(({ progress }) => progress !== undefined)) event.preventDefault();
});

export const launchOf = id => underWay.get(id);

/** Returns `result`, a promise of the panel's state, and `progress`, from 0 to 1 while it solves. */
export function launch(id, name) {
  failures.get(id)?.remove();
  const job = {};
  job.result = start(id, job).finally(() => underWay.delete(id));
  underWay.set(id, job);
  reportWhileClosed(id, name, job);
  return job;
}

async function start(id, job) {
  const puzzle = await call(`challenges/${id}/puzzle`);
  const work = puzzle.challenge ? { powChallenge: puzzle.challenge, powNonce: await solve(puzzle, job) } : {};
  return call(`challenges/${id}/start`, work);
}

function solve(puzzle, job) {
  const worker = new Worker(new URL("pow.js", import.meta.url));
  job.progress = 0;
  return new Promise((resolve, reject) => {
    worker.onmessage = ({ data }) => {
      if ("nonce" in data) resolve(data.nonce);
      // The search has no fixed length. This is the share of searches that have ended by now.
      else job.progress = 1 - Math.exp(-data.tries / 2 ** puzzle.difficulty);
    };
    worker.onerror = () => reject(new Error("This browser could not solve the proof of work."));
    worker.postMessage(puzzle);
  }).finally(() => {
    worker.terminate();
    job.progress = undefined;
  });
}

async function reportWhileClosed(id, name, job) {
  const isClosed = () => !document.querySelector(`kimo-panel[challenge="${id}"]`)?.offsetParent;
  const bar = element("progress", { className: "d-block w-100", ariaLabel: "Proof of work" });
  let notice;
  const timer = setInterval(() => {
    if (isClosed()) notice ??= addNotice("info", "Preparing to start ", challengeLink(id, name), "…", bar);
    if (notice) notice.hidden = !isClosed();
    bar.value = job.progress ?? bar.value;
  }, 250);
  try {
    await job.result;
    if (isClosed()) {
      const done = addNotice("success", "Your instance of ", challengeLink(id, name), " has been launched.");
      setTimeout(() => done.remove(), SUCCESS_NOTICE_SECONDS * 1000);
    }
  } catch (error) {
    if (isClosed()) failures.set(id, addNotice("danger", challengeLink(id, name), ` did not start. ${error.message}`));
  } finally {
    clearInterval(timer);
    notice?.remove();
  }
}
