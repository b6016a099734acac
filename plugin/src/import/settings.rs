//! What the user may decide about an import.

use std::path::PathBuf;

use clap::Args;
use kimo_core::names;

pub(super) const MAX_NAME: usize = 50;

#[derive(Debug, Default, Args)]
pub(crate) struct Settings {
    /// Where the images that must be built go, such as registry.example.org/ctf. localhost means
    /// that they are loaded onto the node
    #[arg(long, value_name = "PREFIX", value_parser = registry)]
    pub(super) registry: Option<String>,
    /// The tag of those images
    #[arg(long, default_value = "latest", value_parser = tag)]
    pub(super) tag: String,
    /// The template's name, instead of the folder's
    #[arg(long, value_name = "TEMPLATE", value_parser = name)]
    pub(super) name: Option<String>,
    /// Give each team a flag of its own, in place of the flag that the challenge has
    #[arg(long)]
    pub(super) per_team_flag: bool,
    /// A container's port for players, instead of those guessed. VIA is http, tls, nodePort or
    /// cluster. May be repeated
    #[arg(long, value_name = "[SERVICE:]PORT[=VIA]", value_parser = exposure)]
    pub(super) expose: Vec<Exposure>,
    /// Let the pods reach the internet, as Compose does
    #[arg(long)]
    pub(super) internet: bool,
    /// A variable for the compose file, which sees none of your shell's. May be repeated
    #[arg(short, long, value_name = "KEY=VALUE", value_parser = variable)]
    pub(super) env: Vec<(String, String)>,
    /// The folder whose files may be copied, instead of the challenge's own
    #[arg(long, value_name = "PATH")]
    pub(super) root: Option<PathBuf>,
}

/// A port that the user wants players to reach.
#[derive(Clone, Debug)]
pub(super) struct Exposure {
    pub(super) service: Option<String>,
    pub(super) port: u16,
    pub(super) via: Option<&'static str>,
}

fn exposure(text: &str) -> Result<Exposure, &'static str> {
    let (place, via) = match text.split_once('=') {
        Some((place, via)) => {
            let mut known = ["http", "tls", "nodePort", "cluster"].into_iter();
            let via = known.find(|it| it.eq_ignore_ascii_case(via));
            (place, Some(via.ok_or("after =, write http, tls, nodePort or cluster")?))
        }
        None => (text, None),
    };
    let (service, port) = place.split_once(':').map_or((None, place), |(s, p)| (Some(s), p));
    let port = port.parse().ok().filter(|port| *port > 0);
    let port = port.ok_or("write it like 1337, web:80 or web:80=http")?;
    Ok(Exposure { service: service.map(str::to_owned), port, via })
}

fn registry(text: &str) -> Result<String, &'static str> {
    let text = text.trim_end_matches('/');
    let (host, path) = text.split_once('/').unwrap_or((text, ""));
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "-_./".contains(c);
    let is_host = !host.is_empty() && host.chars().all(|c| is_plain(c) || c == ':');
    if is_host && path.chars().all(is_plain) && !text.contains("//") {
        return Ok(text.to_owned());
    }
    Err("write it like registry.example.org/ctf, in lower case and with no https://")
}

fn tag(text: &str) -> Result<String, &'static str> {
    let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let is_tag = text.starts_with(is_word) && text.chars().all(|c| is_word(c) || ".-".contains(c));
    if is_tag && text.len() <= 100 {
        return Ok(text.to_owned());
    }
    Err("write up to 100 letters, digits, dots, hyphens and underscores")
}

fn name(text: &str) -> Result<String, &'static str> {
    if names::is_dns_label(text) && text.len() <= MAX_NAME {
        return Ok(text.to_owned());
    }
    Err("write up to 50 lower-case letters, digits and hyphens")
}

fn variable(text: &str) -> Result<(String, String), &'static str> {
    match text.split_once('=') {
        Some((key, value)) if !key.is_empty() => Ok((key.to_owned(), value.to_owned())),
        _ => Err("write KEY=VALUE"),
    }
}
