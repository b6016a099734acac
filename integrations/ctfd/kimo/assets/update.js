import(`${window.init.urlRoot}/plugins/kimo/assets/form.js`).then(form => form.listTemplates());
