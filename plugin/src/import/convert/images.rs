//! Names the images that must be built, and writes the commands that build and push them.

use std::path::{Path, PathBuf};

use serde_json::json;

use super::security::named_user;
use super::text::{shell_word, slug, unique};
use crate::import::model::{Build, Challenge, Service};
use crate::import::notes::{Level, Notes};
use crate::import::settings::{MAX_NAME, Settings};

pub(super) struct Image {
    pub(super) name: String,
    pub(super) pull_policy: Option<&'static str>,
}

/// A file or a folder that a derived image must have.
pub(super) struct Addition {
    pub(super) path: PathBuf,
    pub(super) target: String,
    pub(super) is_writable: bool,
}

pub(super) struct Images<'a> {
    challenge: &'a Challenge,
    settings: &'a Settings,
    template: &'a str,
    /// The image of each service that has been built so far.
    built: Vec<(&'a str, String)>,
    named: Vec<String>,
    builds: Vec<String>,
    pushes: Vec<String>,
}

impl<'a> Images<'a> {
    pub(super) fn new(challenge: &'a Challenge, settings: &'a Settings, template: &'a str) -> Self {
        Self {
            challenge,
            settings,
            template,
            built: vec![],
            named: vec![],
            builds: vec![],
            pushes: vec![],
        }
    }

    /// The image of a service, with `copies` added to it.
    pub(super) fn name(&mut self, name: &str, copies: &[Addition], notes: &mut Notes) -> Image {
        let service = &self.challenge.project.services[name];
        let built = self.build(name);
        let mut image = built.clone().or_else(|| service.image.clone()).unwrap_or_default();
        if let Some(user) = named_user(service) {
            notes.on(
                Level::Change,
                name,
                format!("an image sets the user {user}, as a pod takes only numbers"),
            );
        }
        for copy in copies.iter().filter(|it| it.is_writable && service.effective_user().is_none())
        {
            let text = format!(
                "root owns the copy of {}; if another user writes to it, add --chown to its COPY",
                copy.target
            );
            notes.on(Level::Guess, name, text);
        }
        if !copies.is_empty() || named_user(service).is_some() {
            image = self.derive(name, service, &image, copies);
        } else if built.is_none() {
            return Image { name: image, pull_policy: None };
        }
        let Some(registry) = &self.settings.registry else {
            let text = "its image must be built; say where it goes with --registry PREFIX";
            notes.on(Level::Refusal, name, text);
            return Image { name: image, pull_policy: None };
        };
        if registry.split('/').next() == Some("localhost") {
            notes.add(
                Level::Warning,
                "images under localhost are not pulled; load them onto each node",
            );
            return Image { name: image, pull_policy: Some("IfNotPresent") };
        }
        let push = format!("docker push {image}");
        if !self.pushes.contains(&push) {
            self.pushes.push(push);
        }
        Image { name: image, pull_policy: Some("Always") }
    }

    pub(super) fn into_commands(self) -> Vec<String> {
        [self.builds, self.pushes].concat()
    }

    /// A service with no `build` may run the image that another one builds.
    fn build(&mut self, name: &str) -> Option<String> {
        let services = &self.challenge.project.services;
        let (name, service) = services.get_key_value(name)?;
        let same_image =
            services.iter().filter(|(_, it)| it.image.is_some() && it.image == service.image);
        let (name, service, build) = [(name, service)]
            .into_iter()
            .chain(same_image)
            .find_map(|(name, it)| Some((name, it, it.build.as_ref()?)))?;
        if let Some((_, image)) = self.built.iter().find(|(it, _)| it == name) {
            return Some(image.clone());
        }
        let image = self.new_name(name, "");
        let mut words = self.build_options(build);
        words.push(self.shown(&build.context));
        let lines: Vec<_> =
            build.dockerfile_inline.iter().flat_map(|it| it.lines()).map(Into::into).collect();
        self.builds.push(command(service, &image, &lines, &words));
        self.built.push((name, image.clone()));
        Some(image)
    }

    fn build_options(&self, build: &Build) -> Vec<String> {
        let mut options = Vec::new();
        let file = build.dockerfile_path();
        if build.dockerfile_inline.is_none() && file != build.context.join("Dockerfile") {
            let file =
                if build.is_remote() { build.dockerfile.clone().unwrap_or_default() } else { file };
            options.push(["-f".into(), self.shown(&file)]);
        }
        options.extend(build.target.iter().map(|target| ["--target".into(), target.clone()]));
        for (key, value) in &build.args {
            options
                .extend(value.iter().map(|value| ["--build-arg".into(), format!("{key}={value}")]));
        }
        for (key, value) in &build.additional_contexts {
            options.push(["--build-context".into(), format!("{key}={value}")]);
        }
        options.concat()
    }

    fn derive(&mut self, name: &str, service: &Service, base: &str, copies: &[Addition]) -> String {
        let mut above =
            copies.first().and_then(|it| it.path.parent()).into_iter().flat_map(Path::ancestors);
        let context = above.find(|it| copies.iter().all(|copy| copy.path.starts_with(it)));
        let context = context.unwrap_or(&self.challenge.folder);
        let mut lines = vec![format!("FROM {base}")];
        for Addition { path, target, is_writable } in copies {
            let path = path.strip_prefix(context).unwrap_or(path).to_string_lossy();
            let owner = service.effective_user().filter(|_| *is_writable);
            let owner = owner.map(|user| format!("--chown={user} ")).unwrap_or_default();
            lines.push(format!("COPY {owner}{}", json!([path, target])));
        }
        lines.extend(named_user(service).map(|user| format!("USER {user}")));
        let image = self.new_name(name, "-derived");
        self.builds.push(command(service, &image, &lines, &[self.shown(context)]));
        image
    }

    fn new_name(&mut self, service: &str, suffix: &str) -> String {
        let wanted = match self.challenge.project.services.len() {
            1 => format!("{}{suffix}", self.template),
            _ => format!("{}-{}{suffix}", self.template, slug(service, MAX_NAME)),
        };
        let name = unique(&wanted, |it| self.named.iter().any(|taken| taken == it));
        self.named.push(name.clone());
        format!(
            "{}/{name}:{}",
            self.settings.registry.as_deref().unwrap_or_default(),
            self.settings.tag
        )
    }

    /// A path as the user would type it.
    fn shown(&self, path: &Path) -> String {
        match path.strip_prefix(&self.challenge.working_dir) {
            Ok(below) if below.as_os_str().is_empty() => ".".into(),
            Ok(below) if below.is_relative() => format!("./{}", below.display()),
            _ => path.display().to_string(),
        }
    }
}

/// With any `dockerfile` lines, they are piped in.
fn command(service: &Service, image: &str, dockerfile: &[String], words: &[String]) -> String {
    let quoted =
        |words: &[String]| words.iter().map(|it| shell_word(it)).collect::<Vec<_>>().join(" ");
    let platform = service.platform.as_ref().map(|it| format!(" --platform {}", shell_word(it)));
    let build = format!("docker build -t {image}{}", platform.unwrap_or_default());
    if dockerfile.is_empty() {
        return format!("{build} {}", quoted(words));
    }
    format!(r"printf '%s\n' {} | {build} -f - {}", quoted(dockerfile), quoted(words))
}
