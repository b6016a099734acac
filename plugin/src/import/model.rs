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
    /// The small text files in build contexts and mounts. Only `--per-team-flag` has them read.
    pub(super) texts: BTreeMap<PathBuf, File>,
}

#[derive(Clone, Debug)]
pub(super) enum Content {
    File(File),
    /// The files in a folder, by their relative paths.
    Folder(BTreeMap<String, File>),
    /// A file that is too large for a ConfigMap.
    Large,
    /// A folder that is too large for a ConfigMap, or has links or empty folders in it.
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
    /// Whether only its owner may read it. A umask can cause that, so it counts only for a flag.
    pub(super) is_private: bool,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Project {
    pub(super) services: BTreeMap<String, Service>,
    pub(super) configs: BTreeMap<String, Stored>,
    pub(super) secrets: BTreeMap<String, Stored>,
    /// The services with no replicas, which are not among `services`.
    #[serde(skip)]
    pub(super) idle: Vec<String>,
}

impl Project {
    pub(super) fn from_json(mut json: Value) -> serde_json::Result<Self> {
        unescape(&mut json);
        let idle = json["services"].as_object_mut().map(remove_idle).unwrap_or_default();
        Ok(Self { idle, ..serde_json::from_value(json)? })
    }
}

/// Takes out the services with no replicas, and returns their names.
fn remove_idle(services: &mut serde_json::Map<String, Value>) -> Vec<String> {
    let is_idle = |it: &Value| {
        [&it["deploy"]["replicas"], &it["scale"]].into_iter().any(|n| number(n) == Some(0))
    };
    let idle = services.iter().filter(|(_, it)| is_idle(it));
    let idle: Vec<_> = idle.map(|(name, it)| (name.clone(), it.clone())).collect();
    for (name, service) in &idle {
        services.remove(name);
        // It may be there only to build the image of another.
        let heir = services.values_mut().find(|it| it["image"] == service["image"]);
        if let Some(heir) = heir.filter(|it| it["build"].is_null()) {
            heir["build"] = service["build"].clone();
        }
    }
    idle.into_iter().map(|(name, _)| name).collect()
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
    pub(super) read_only: bool,
    pub(super) cap_add: Vec<String>,
    pub(super) cap_drop: Vec<String>,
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
    /// The image that it runs, or that its Dockerfile starts from.
    pub(super) fn base_image(&self) -> &str {
        self.image.as_ref().filter(|_| self.build.is_none()).unwrap_or(&self.dockerfile.base)
    }

    /// The name of its base image, without registry, owner or tag.
    pub(super) fn base(&self) -> &str {
        let name = self.base_image().rsplit('/').next().unwrap_or_default();
        name.split([':', '@']).next().unwrap_or_default()
    }

    /// The user that the compose file or the Dockerfile gives it.
    pub(super) fn effective_user(&self) -> Option<&str> {
        self.user.as_deref().filter(|it| !it.is_empty()).or(self.dockerfile.user.as_deref())
    }

    /// Its image, command and Dockerfile, in lower case.
    fn texts(&self) -> impl Iterator<Item = String> {
        let command = self.entrypoint.iter().chain(&self.command).flatten();
        command.chain(&self.image).chain([&self.dockerfile.text]).map(|it| it.to_lowercase())
    }

    /// Whether its image, command or Dockerfile has one of these lower-case texts.
    pub(super) fn mentions(&self, words: &[&str]) -> bool {
        self.texts().any(|text| words.iter().any(|word| text.contains(word)))
    }

    /// Whether it has one of these as a whole token: not inside a longer word, nor inside a flag.
    fn has_token(&self, tokens: &[&str]) -> bool {
        let is_whole = |text: &str, token: &str| {
            text.match_indices(token).any(|(start, _)| {
                !text[..start].ends_with(char::is_alphanumeric)
                    && !text[start + token.len()..].starts_with(char::is_alphanumeric)
            })
        };
        self.texts().any(|text| {
            let mut words =
                text.split_whitespace().filter(|it| !it.contains('{') || it.contains("${"));
            words.any(|word| tokens.iter().any(|token| is_whole(word, token)))
        })
    }

    pub(super) fn is_kctf(&self) -> bool {
        self.has_token(&["kctf-docker", "kctf_setup", "kctf_drop_privs"])
    }

    pub(super) fn is_redpwn_jail(&self) -> bool {
        self.has_token(&["pwn.red/jail", "redpwn/jail"])
    }

    pub(super) fn is_jail(&self) -> bool {
        self.is_kctf() || self.is_redpwn_jail() || self.has_token(&["nsjail"])
    }

    /// Whether its image is one that passes requests on to another service.
    pub(super) fn is_proxy(&self) -> bool {
        let proxies =
            ["nginx", "openresty", "httpd", "caddy", "haproxy", "traefik", "envoy", "varnish"];
        self.base().split('-').any(|it| proxies.contains(&it))
    }

    /// False for the images that are known to have none.
    pub(super) fn has_shell(&self) -> bool {
        self.base() != "scratch" && !self.base_image().contains("distroless")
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
    /// The options of a named volume, such as `nocopy`.
    #[serde(rename = "volume")]
    pub(super) options: Value,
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
