//! Turns a challenge into manifests, and into the commands that build its images.

mod admission;
mod baked;
mod config_map;
mod container;
mod flag_text;
mod flag_uses;
mod flags;
mod images;
mod keys;
mod layout;
mod mounts;
mod names;
mod ports;
mod security;
mod seeds;
mod text;
mod writable;

use serde_json::{Value, json};

use super::model::Challenge;
use super::notes::{Level, Notes};
use super::settings::Settings;
use container::Context;
use flags::Flags;
use images::Images;
use layout::{Layout, Place};
use names::Names;

const MAX_SIDECARS: usize = 8;
const MAX_SERVICES: usize = 16;

#[derive(Debug, Default)]
pub(crate) struct Imported {
    /// The template comes last, so that what it needs is applied before it.
    pub(crate) manifests: Vec<Value>,
    /// Lines for a shell.
    pub(crate) commands: Vec<String>,
}

/// The result is of no use if `notes` has a refusal.
pub(crate) fn convert(challenge: &Challenge, settings: &Settings, notes: &mut Notes) -> Imported {
    let project = &challenge.project;
    if project.services.is_empty() {
        notes.add(Level::Refusal, "the compose file has no services that run");
        return Imported::default();
    }
    let template = settings.name.clone().unwrap_or_else(|| names::of_folder(&challenge.folder));
    keys::review(project, notes);
    let mut mounts = mounts::of(challenge, notes);
    let ports = ports::of(challenge, &settings.expose, notes);
    let layout = Layout::new(project, &ports, &mounts, notes);
    let names = Names::new(project, &layout, notes);
    let flags = Flags::take(challenge, &mut mounts, &template, settings.per_team_flag, notes);
    let context = Context { project, layout: &layout, names: &names, ports: &ports, flags: &flags };

    let mut images = Images::new(challenge, settings, &template);
    let mut manifests = Vec::from_iter(flags.secret());
    let (mut first, mut sidecars, mut services) = (Value::Null, Vec::new(), Vec::new());
    let mut seeds = Vec::new();
    for (name, place) in &layout.0 {
        let (mut container, mounts) =
            (context.container(name, &mounts[name], notes), &mounts[name]);
        let map_name = format!("{template}-{}", names.container(name));
        let files = config_map::pack(&map_name, name, mounts, &names, notes);
        let image = images.name(name, &files.copies, notes);
        container["image"] = image.name.into();
        container["imagePullPolicy"] = image.pull_policy.into();
        container["files"] = files.entries.into();
        container["volumeMounts"] = mounts::volume_mounts(mounts).into();
        manifests.extend(files.config_map);
        seeds.extend(seeds::sidecars(&container, mounts));
        match place {
            Place::First => first = container,
            Place::Sidecar => sidecars.push(container),
            Place::OwnPod => services.push(container),
        }
    }
    let sidecars = [seeds, sidecars].concat();
    if sidecars.len() > MAX_SIDECARS || services.len() > MAX_SERVICES {
        let most = format!("{MAX_SIDECARS} sidecars and {MAX_SERVICES} further pods");
        notes.add(Level::Refusal, format!("a template takes at most {most}; remove services"));
    }
    explain_egress(settings.internet, !services.is_empty(), notes);

    let mut spec = json!({
        "container": first,
        "sidecars": sidecars,
        "services": services,
        "volumes": mounts::volumes(&mounts),
        "flag": flags.spec(&names),
        "flagSecretRef": flags.secret_ref(),
        "egress": {"internet": settings.internet.then_some(true)},
    });
    prune(&mut spec);
    let template = json!({
        "apiVersion": "kimo.kimo.io/v1alpha1",
        "kind": "ChallengeTemplate",
        "metadata": {"name": template},
        "spec": spec,
    });
    if !notes.has_refusal() {
        admission::check(&template, &layout, &names, notes);
    }
    manifests.push(template);
    Imported { manifests, commands: images.into_commands() }
}

fn explain_egress(internet: bool, has_services: bool, notes: &mut Notes) {
    if internet {
        return;
    }
    let open = if has_services { "only one another and the cluster's DNS" } else { "nothing" };
    let text = format!("Docker gives containers the internet, but these can connect to {open}");
    notes.add(Level::Warning, format!("{text}; add --internet if a bot or an exploit needs it"));
}

/// Removes the fields that are null, or an empty list or object.
fn prune(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(prune),
        Value::Object(fields) => fields.retain(|_, field| {
            prune(field);
            !field.is_null() && *field != json!([]) && *field != json!({})
        }),
        _ => {}
    }
}
