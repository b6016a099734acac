// CTFd runs this each time that it shows a challenge, and expects these hooks.
Object.assign(CTFd._internal.challenge, {
  preRender() {},
  postRender() {},
  submit(preview) {
    const body = {
      challenge_id: parseInt(document.getElementById("challenge-id").value, 10),
      submission: document.getElementById("challenge-input").value,
    };
    return CTFd.api.post_challenge_attempt(preview ? { preview: true } : {}, body);
  },
});

import(`${window.init.urlRoot}/plugins/kimo/assets/panel.js`);
