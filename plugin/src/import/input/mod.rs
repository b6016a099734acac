//! Reads a challenge from the disk.

mod compose;
mod disk;
mod locate;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{env, fs};

use super::dockerfile::Dockerfile;
use super::model::{Build, Challenge, Project, Service};
use super::notes::{Level, Notes};
use super::settings::Settings;
use compose::Compose;

/// Folders that hold only a challenge's deployment files, so that its own folder is one above.
const DEPLOYMENT_FOLDERS: [&str; 5] = ["deploy", "deployment", "docker", ".docker", "compose"];

/// An error says what is wrong, and what to do.
pub(crate) fn read(
    path: &Path,
    settings: &Settings,
    notes: &mut Notes,
) -> Result<Challenge, String> {
    let given = resolve(path)?;
    let files = locate::files(&given, notes)?;
    let folder = files[0].parent().unwrap_or(&given).to_owned();
    let root = match &settings.root {
        Some(root) => resolve(root)?,
        None if given.is_dir() && given != folder => given,
        None if DEPLOYMENT_FOLDERS.iter().any(|name| folder.ends_with(name)) => {
            folder.parent().unwrap_or(&folder).to_owned()
        }
        None => folder.clone(),
    };
    let mut project = if locate::is_compose(&files[0]) {
        Compose::find(&files, &folder, &settings.env)?.project(&root, notes)?
    } else {
        lone_service(&files[0], &folder)
    };
    for (name, service) in &mut project.services {
        match service.build.as_ref().map(dockerfile) {
            Some(Ok(dockerfile)) => service.dockerfile = dockerfile,
            Some(Err(problem)) => notes.on(Level::Refusal, name, problem),
            None => {}
        }
    }
    let volumes = project.services.values().flat_map(|service| &service.volumes);
    let binds = volumes.filter(|it| it.r#type == "bind").map(|it| PathBuf::from(&it.source));
    let stored = project.configs.values().chain(project.secrets.values());
    let paths = binds.chain(stored.filter_map(|it| it.file.clone()));
    let contents: BTreeMap<_, _> =
        paths.map(|path| (path.clone(), disk::read(&path, &root))).collect();
    let builds = project.services.values().filter_map(|it| it.build.as_ref());
    let searched = builds.filter(|it| !it.is_remote()).map(|it| &it.context).chain(contents.keys());
    let searched = searched.filter(|_| settings.per_team_flag);
    let texts = searched.flat_map(|path| disk::texts(path, &root)).collect();
    let working_dir = env::current_dir().unwrap_or_default();
    Ok(Challenge { folder, working_dir, project, contents, texts })
}

fn resolve(path: &Path) -> Result<PathBuf, String> {
    path.canonicalize().map_err(|error| format!("cannot read {}: {error}", path.display()))
}

fn lone_service(dockerfile: &Path, folder: &Path) -> Project {
    let (context, dockerfile) = (folder.to_owned(), Some(dockerfile.to_owned()));
    let build = Some(Build { context, dockerfile, ..Build::default() });
    let services =
        [(kimo_core::defaults::CONTAINER_NAME.into(), Service { build, ..Service::default() })];
    Project { services: services.into(), ..Project::default() }
}

fn dockerfile(build: &Build) -> Result<Dockerfile, String> {
    if build.is_remote() {
        return Ok(Dockerfile::default());
    }
    let path = build.dockerfile_path();
    let bytes = match &build.dockerfile_inline {
        Some(text) => text.clone().into_bytes(),
        // Docker also takes `dockerfile` for `Dockerfile`.
        None => fs::read(&path)
            .or_else(|error| {
                if path.ends_with("Dockerfile") {
                    fs::read(path.with_file_name("dockerfile"))
                } else {
                    Err(error)
                }
            })
            .map_err(|error| format!("cannot read {}: {error}; mend build", path.display()))?,
    };
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    let dockerfile = Dockerfile::parse(&text, build.target.as_deref(), &build.args);
    if dockerfile.base.is_empty() {
        let rule = "a Dockerfile needs one, and a compose file's name ends in .yaml or .yml";
        return Err(format!("{} has no FROM line; {rule}", path.display()));
    }
    Ok(dockerfile)
}
