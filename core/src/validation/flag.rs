//! Whether a template's flag could be made, and given to its containers.

use super::check::{Check, is_inside};
use crate::resources::{Flag, InstanceMode, TemplateSpec};
use crate::values::error::FieldError;
use crate::values::keyword::Keyword;

const MAX_FORMAT_BYTES: usize = 256;

pub(super) fn errors(template: &TemplateSpec) -> Vec<FieldError> {
    let Some(flag) = &template.flag else { return Vec::new() };
    let mut check = Check::new("spec");
    if template.flag_secret().is_none() {
        check.error(
            "flag",
            "needs spec.flagSecretRef; name the Secret with the flag, or add perTeam: true",
        );
    }
    if flag.per_team
        && InstanceMode::of(template.instance_mode.as_ref()) == Some(InstanceMode::Shared)
    {
        check.error("flag.perTeam", "cannot be, as all teams share one instance; change one");
    }
    check.data_key("flag.key", flag.key(), "Secret");
    if template.uses_generated_key() && flag.key.is_some() {
        check.error("flag.key", "needs spec.flagSecretRef; name the Secret, or remove it");
    }
    check.file_mode("flag.mode", flag.mode.as_ref());
    if flag.mode.is_some() && flag.file.is_none() {
        check.error("flag.mode", "is only for a flag in a file; add flag.file, or remove it");
    }
    // Never repeated: whoever leaves out the placeholder may have written the flag itself.
    let format = flag.format();
    if flag.format.is_some() && !flag.per_team {
        check.error("flag.format", "is only for a flag per team; add perTeam: true, or remove it");
    } else if format.matches(Flag::PLACEHOLDER).count() != 1 {
        check.error("flag.format", "must have %s exactly once; write it like \"ctf{%s}\"");
    } else if format.len() > MAX_FORMAT_BYTES
        || format.contains(char::is_control)
        || format.trim() != format
    {
        let problem =
            format!("must be one line of up to {MAX_FORMAT_BYTES} bytes, with no space around it");
        check.error("flag.format", problem);
    }
    if let Some(name) = &flag.env {
        check.variable_name("flag.env", name);
    }
    if let Some(path) = &flag.file {
        check.mount_path("flag.file", path);
    }
    for (index, name) in flag.containers.iter().enumerate() {
        let exists = template.members().any(|member| member.name == name);
        let problem = "is no container; write challenge, or the name of a sidecar or a service";
        check.text(&format!("flag.containers[{index}]"), name, exists, problem);
    }
    for member in template.members().filter(|member| flag.is_for(member.name)) {
        let (path, container) = (&member.path, member.container);
        if let Some(name) = flag.variable() {
            let is_free = container.env.iter().all(|variable| variable.name != name);
            check.text(
                "flag.env",
                name,
                is_free,
                &format!("is also in {path}.env; remove it there"),
            );
        }
        if let Some(file) = &flag.file {
            let mounts = container.volume_mounts.iter().map(|mount| mount.mount_path.as_str());
            let files = container.files.iter().map(|files| files.mount_path.as_str());
            let is_free = mounts
                .chain(files)
                .chain(["/tmp"])
                .all(|folder| folder != file && !is_inside(folder, file));
            check.mount_point("flag.file", file, container);
            check.text("flag.file", file, is_free, &format!("is a folder of {path}; name a file"));
        }
    }
    check.errors
}
