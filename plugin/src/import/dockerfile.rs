//! The hints that a Dockerfile gives about its image. Lines that it cannot read give none.

use std::collections::BTreeMap;
use std::sync::Arc;

/// One stage, with what it inherits from earlier stages of the same file.
#[derive(Clone, Debug, Default)]
pub(super) struct Dockerfile {
    pub(super) base: String,
    /// The stage's instructions, without comments.
    pub(super) text: String,
    /// Such as `80` and `53/udp`.
    pub(super) exposed: Vec<String>,
    pub(super) env: BTreeMap<String, String>,
    pub(super) entrypoint: Option<Vec<String>>,
    pub(super) command: Option<Vec<String>>,
    /// The paths to which the stage copies files.
    pub(super) filled: Vec<String>,
    pub(super) user: Option<String>,
    /// The build arguments that have a value, of this stage and those that it copies from.
    pub(super) args: BTreeMap<String, String>,
    pub(super) steps: Vec<Step>,
    working_dir: String,
    variables: BTreeMap<String, String>,
}

/// An instruction that changes the image's files.
#[derive(Clone, Debug)]
pub(super) enum Step {
    /// From the stage that has these steps, or else from the build's context.
    Copy {
        transfer: Transfer,
        stage: Option<Arc<[Step]>>,
    },
    Run {
        script: String,
        working_dir: String,
    },
}

/// What a `COPY` or `ADD` takes, and where it puts that.
#[derive(Clone, Debug, Default)]
pub(super) struct Transfer {
    pub(super) sources: Vec<String>,
    pub(super) target: String,
    /// Whether the target is written as a folder.
    pub(super) is_folder: bool,
    pub(super) mode: Option<u32>,
    pub(super) owner: Option<String>,
}

impl Dockerfile {
    /// Reads the stage `target`, or else the last. `args` are the build's arguments.
    pub(super) fn parse(
        text: &str,
        target: Option<&str>,
        args: &BTreeMap<String, Option<String>>,
    ) -> Self {
        let mut stages: BTreeMap<String, Self> = BTreeMap::new();
        let (mut stage, mut name, mut count) = (Self::default(), String::new(), 0_usize);
        for line in instructions(text) {
            let Some((keyword, rest)) = line.split_once(char::is_whitespace) else { continue };
            let keyword = keyword.to_uppercase();
            if keyword == "FROM" {
                if target.is_some_and(|target| target.eq_ignore_ascii_case(&name)) {
                    break;
                }
                let words = stage.words(rest);
                let base = words.first().cloned().unwrap_or_default();
                let variables = stage.variables.clone();
                if let Some(index) = count.checked_sub(1) {
                    stages.insert(index.to_string(), stage.clone());
                }
                count += 1;
                stages.insert(name, stage);
                name = words.get(2).map(|it| it.to_lowercase()).unwrap_or_default();
                let earlier = stages.get(&base.to_lowercase()).cloned();
                stage = earlier.unwrap_or(Self { base, variables, ..Self::default() });
                stage.text.push_str(&stage.base);
                stage.text.push('\n');
            } else {
                stage.apply(&keyword, rest.trim(), args);
                if matches!(keyword.as_str(), "COPY" | "ADD") {
                    stage.copy(rest, &stages);
                }
            }
        }
        stage
    }

    fn apply(&mut self, keyword: &str, rest: &str, args: &BTreeMap<String, Option<String>>) {
        self.text = format!("{}{keyword} {}\n", self.text, self.expand(rest));
        let words = self.words(rest);
        match (keyword, words.as_slice()) {
            ("EXPOSE", _) => self.exposed.extend(words),
            ("ENTRYPOINT", _) => self.entrypoint = Some(command(rest)),
            ("CMD", _) => self.command = Some(command(rest)),
            ("WORKDIR", [path]) => self.working_dir = self.absolute(path),
            ("COPY" | "ADD", [.., path]) => self.filled.push(self.absolute(path)),
            ("USER", [user]) => self.user = Some(user.clone()),
            ("RUN", _) => {
                let (script, working_dir) = (self.expand(rest), self.working_dir.clone());
                self.steps.push(Step::Run { script, working_dir });
            }
            ("ARG", _) => {
                for word in &words {
                    let (key, default) = word.split_once('=').unwrap_or((word, ""));
                    if let Some(Some(given)) = args.get(key) {
                        self.variables.insert(key.to_owned(), given.clone());
                    } else if !default.is_empty() {
                        let default = default.trim_matches(['"', '\'']);
                        self.variables.insert(key.to_owned(), default.to_owned());
                    }
                    self.args.extend(self.variables.get(key).map(|it| (key.into(), it.clone())));
                }
            }
            ("ENV", [key, value @ ..]) if !key.contains('=') => self.set(key, &value.join(" ")),
            ("ENV", _) => {
                for (key, value) in words.iter().filter_map(|word| word.split_once('=')) {
                    self.set(key, value);
                }
            }
            _ => {}
        }
    }

    fn copy(&mut self, rest: &str, stages: &BTreeMap<String, Self>) {
        let option = |name: &str| rest.split_whitespace().find_map(|it| it.strip_prefix(name));
        let words = self.words(&rest.replace(',', " "));
        let Some((target, sources)) = words.split_last() else { return };
        let transfer = Transfer {
            sources: sources.to_vec(),
            target: self.absolute(target),
            is_folder: target.ends_with(['/', '.']) || self.absolute(target) == self.working_dir,
            mode: option("--chmod=").and_then(|it| u32::from_str_radix(it, 8).ok()),
            owner: option("--chown=").map(Into::into),
        };
        let stage = match option("--from=").map(|it| stages.get(&it.to_lowercase())) {
            // Another image, whose files are unknown.
            Some(None) => return,
            stage => stage.flatten(),
        };
        self.args.extend(stage.iter().flat_map(|it| it.args.clone()));
        self.steps.push(Step::Copy { transfer, stage: stage.map(|it| it.steps.as_slice().into()) });
    }

    fn set(&mut self, key: &str, value: &str) {
        let value = value.trim_matches(['"', '\'']);
        self.env.insert(key.to_owned(), value.to_owned());
        self.variables.insert(key.to_owned(), value.to_owned());
    }

    fn absolute(&self, path: &str) -> String {
        let folder = if path.starts_with('/') { "" } else { &self.working_dir };
        let parts = folder.split('/').chain(path.split('/'));
        parts.filter(|part| !matches!(*part, "" | ".")).flat_map(|part| ["/", part]).collect()
    }

    /// The words of an instruction, less its options and quotes.
    fn words(&self, rest: &str) -> Vec<String> {
        let expanded = self.expand(rest);
        let words = expanded.split_whitespace().filter(|word| !word.starts_with("--"));
        words.map(|word| word.trim_matches(['"', '\'', '[', ']']).to_owned()).collect()
    }

    fn expand(&self, text: &str) -> String {
        // In reverse order, `$PORT_2` is replaced before `$PORT`.
        self.variables.iter().rev().fold(text.to_owned(), |text, (key, value)| {
            if value.contains('$') {
                return text;
            }
            text.replace(&format!("${{{key}}}"), value).replace(&format!("${key}"), value)
        })
    }
}

/// The lines without comments, each joined with its continuations.
fn instructions(text: &str) -> Vec<String> {
    let lines = text.lines().map(str::trim).filter(|it| !it.is_empty() && !it.starts_with('#'));
    let joined = lines.collect::<Vec<_>>().join("\n").replace("\\\n", " ");
    joined.lines().map(str::to_owned).collect()
}

fn command(rest: &str) -> Vec<String> {
    serde_json::from_str(rest).unwrap_or_else(|_| ["/bin/sh", "-c", rest].map(Into::into).into())
}
