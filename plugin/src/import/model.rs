//! A challenge as it was read: the JSON of `docker compose config`, and the files that it names.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Deserialize;
use serde_json::Value;

use super::dockerfile::Dockerfile;

#[derive(Debug, Default)]
pub(crate) struct Challenge {
    /// The folder of the compose file or Dockerfile.
    pub(super) folder: PathBuf,
    /// The folder in which the user will run the build commands.
    pub(super) working_dir: PathBuf,
    pub(super) project: Project,
    /// What is at each path that a service mounts.
    pub(super) contents: BTreeMap<PathBuf, Content>,
}

#[derive(Clone, Debug)]
pub(super) enum Content {
    File(File),
    /// The files in a folder, by their relative paths.
    Folder(BTreeMap<String, File>),
    /// Too large for a ConfigMap, or with links or empty folders, which a ConfigMap cannot hold.
    Unfit,
    Empty,
    Missing,
    /// Not in the challenge's folder, and so not read.
    Outside,
    Unreadable(String),
}

#[derive(Clone, Debug)]
pub(super) struct File {
    pub(super) bytes: Vec<u8>,
    pub(super) mode: u32,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Project {
    pub(super) services: BTreeMap<String, Service>,
    pub(super) configs: BTreeMap<String, Stored>,
    pub(super) secrets: BTreeMap<String, Stored>,
}

impl Project {
    pub(super) fn from_json(mut json: Value) -> serde_json::Result<Self> {
        unescape(&mut json);
        serde_json::from_value(json)
    }
}

/// Compose doubles each `$` in its output, so that it can read that output again.
fn unescape(json: &mut Value) {
    match json {
        Value::String(text) => *text = text.replace("$$", "$"),
        Value::Array(items) => items.iter_mut().for_each(unescape),
        Value::Object(fields) => fields.values_mut().for_each(unescape),
        _ => {}
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Service {
    pub(super) image: Option<String>,
    pub(super) build: Option<Build>,
    pub(super) platform: Option<String>,
    pub(super) entrypoint: Option<Vec<String>>,
    pub(super) command: Option<Vec<String>>,
    pub(super) working_dir: Option<String>,
    pub(super) environment: BTreeMap<String, Option<String>>,
    pub(super) ports: Vec<PortMapping>,
    pub(super) expose: Vec<Value>,
    pub(super) volumes: Vec<Volume>,
    pub(super) tmpfs: Vec<String>,
    pub(super) configs: Vec<Grant>,
    pub(super) secrets: Vec<Grant>,
    pub(super) container_name: Option<String>,
    pub(super) hostname: Option<String>,
    pub(super) links: Vec<String>,
    pub(super) networks: BTreeMap<String, Value>,
    pub(super) network_mode: Option<String>,
    pub(super) depends_on: BTreeMap<String, Value>,
    pub(super) healthcheck: Value,
    pub(super) restart: Option<String>,
    pub(super) user: Option<String>,
    pub(super) privileged: bool,
    pub(super) cap_add: Vec<String>,
    pub(super) security_opt: Vec<String>,
    pub(super) mem_limit: Value,
    pub(super) cpus: Value,
    pub(super) deploy: Value,
    /// Every key that has no field here.
    #[serde(flatten)]
    pub(super) other: BTreeMap<String, Value>,
    #[serde(skip)]
    pub(super) dockerfile: Dockerfile,
}

impl Service {
    /// The image that it runs, or that its Dockerfile starts from, without registry, owner or tag.
    pub(super) fn base(&self) -> &str {
        let image = self.image.as_ref().filter(|_| self.build.is_none());
        let image = image.unwrap_or(&self.dockerfile.base);
        let name = image.rsplit('/').next().unwrap_or_default();
        name.split([':', '@']).next().unwrap_or_default()
    }

    /// Whether its image, command or Dockerfile has one of these lower-case texts.
    pub(super) fn mentions(&self, words: &[&str]) -> bool {
        let command = self.entrypoint.iter().chain(&self.command).flatten();
        let mut texts = command.chain(&self.image).chain([&self.dockerfile.text]);
        texts.any(|text| {
            let text = text.to_lowercase();
            words.iter().any(|word| text.contains(word))
        })
    }

    pub(super) fn is_jail(&self) -> bool {
        self.mentions(&["pwn.red/jail", "redpwn/jail", "nsjail", "kctf"])
    }

    pub(super) fn has_browser(&self) -> bool {
        self.mentions(&["chrom", "puppeteer", "playwright", "firefox", "selenium"])
    }

    /// The port of a database's image.
    pub(super) fn database_port(&self) -> Option<u16> {
        Some(match self.base() {
            "mysql" | "mysql-server" | "mariadb" | "percona" => 3306,
            "postgres" | "postgresql" | "postgis" => 5432,
            "redis" | "valkey" => 6379,
            "mongo" | "mongodb" => 27017,
            "memcached" => 11211,
            "elasticsearch" | "opensearch" => 9200,
            "rabbitmq" => 5672,
            "couchdb" => 5984,
            _ => return None,
        })
    }

    /// Whether it waits for `other` to meet one of Compose's conditions.
    pub(super) fn awaits(&self, other: &str, condition: &str) -> bool {
        self.depends_on.get(other).is_some_and(|it| it["condition"] == condition)
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Build {
    pub(super) context: PathBuf,
    pub(super) dockerfile: Option<PathBuf>,
    pub(super) dockerfile_inline: Option<String>,
    pub(super) target: Option<String>,
    pub(super) args: BTreeMap<String, Option<String>>,
    pub(super) additional_contexts: BTreeMap<String, String>,
    #[serde(flatten)]
    pub(super) other: BTreeMap<String, Value>,
}

impl Build {
    pub(super) fn is_remote(&self) -> bool {
        let context = self.context.to_string_lossy();
        context.contains("://") || context.starts_with("git@")
    }

    pub(super) fn dockerfile_path(&self) -> PathBuf {
        self.context.join(self.dockerfile.as_deref().unwrap_or("Dockerfile".as_ref()))
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct PortMapping {
    pub(super) target: u16,
    pub(super) published: Value,
    pub(super) protocol: String,
    pub(super) host_ip: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Volume {
    pub(super) r#type: String,
    pub(super) source: String,
    pub(super) target: String,
    pub(super) read_only: bool,
}

/// A service's use of a config or a secret.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Grant {
    pub(super) source: String,
    pub(super) target: Option<String>,
    pub(super) mode: Value,
}

/// A config or a secret.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Stored {
    pub(super) file: Option<PathBuf>,
    pub(super) content: Option<String>,
}

/// A number, which some versions of Compose print as text.
pub(super) fn number<T: std::str::FromStr>(value: &Value) -> Option<T> {
    match value {
        Value::String(text) => text.parse().ok(),
        other => other.to_string().parse().ok(),
    }
}
