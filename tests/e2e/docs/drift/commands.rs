//! The plugin's commands, from what `--help` prints.

use std::process::Stdio;

use kimo_tests::workspace;
use tokio::process::Command;

use super::table;

/// Sections that the help of every command repeats. The page shows them once.
const SHARED: [&str; 2] = ["Global options:", "Connection options, as in kubectl:"];

/// A line that is indented this far continues the description of an option or a command.
const DESCRIPTION_INDENT: &str = "          ";

const INTRODUCTION: &str = "\
# Commands

What `kubectl kimo COMMAND --help` prints. [The kubectl plugin](plugin.md) covers installation,
rights, output and behaviour.";

/// A line of the help that is not indented, with the indented lines that follow it.
struct Section {
    head: String,
    body: Vec<String>,
}

pub(super) async fn page() -> Vec<String> {
    let root = help(&[]).await;
    let section = |head: &str| root.iter().find(|section| section.head == head).unwrap();
    let mut commands = entries(section("Commands:"));
    commands.retain(|[name, _]| name != "help");

    let index: Vec<_> = (commands.iter())
        .map(|[name, about]| [format!("[`{name}`](#{name})"), about.clone()])
        .collect();
    let mut blocks = vec![INTRODUCTION.to_owned(), table(["Command", "Purpose"], &index)];
    for [name, _] in &commands {
        blocks.push(format!("## {name}"));
        let mut sections = help(&[name]).await;
        sections.retain(|section| !SHARED.contains(&section.head.as_str()));
        blocks.extend(sections.iter().filter_map(markdown));
    }
    for head in SHARED {
        blocks.push(format!("## {}", head.trim_end_matches(':')));
        blocks.extend(markdown(section(head)));
    }
    blocks
}

async fn help(command: &[&str]) -> Vec<Section> {
    let mut plugin = Command::new(workspace::program("kubectl-kimo").await.unwrap());
    // The help is wrapped to the width of a terminal, if the plugin can find one.
    plugin.args(command).arg("--help").stdin(Stdio::null()).env("COLUMNS", "100");
    let output = plugin.env("NO_COLOR", "1").output().await.unwrap();
    assert!(output.status.success(), "{output:?}");

    let mut sections: Vec<Section> = Vec::new();
    for line in String::from_utf8(output.stdout).unwrap().lines() {
        let goes_on = |it: &&mut Section| it.body.is_empty() && !it.head.ends_with(':');
        if line.starts_with(char::is_alphanumeric)
            && let Some(paragraph) = sections.last_mut().filter(goes_on)
        {
            paragraph.head = format!("{}\n{line}", paragraph.head);
        } else if line.is_empty() || line.starts_with(' ') {
            sections.last_mut().unwrap().body.push(line.to_owned());
        } else {
            sections.push(Section { head: line.to_owned(), body: Vec::new() });
        }
    }
    sections
}

/// The section as a block of Markdown, or `None` if it lists no option but `--help`.
fn markdown(section: &Section) -> Option<String> {
    let Section { head, body } = section;
    let body = body.iter().map(|line| line.trim()).collect::<Vec<_>>().join("\n");
    if let Some(usage) = head.strip_prefix("Usage: ") {
        return Some(format!("```text\n{}\n```", format!("{usage}\n{body}").trim()));
    }
    if head == "Examples:" {
        return Some(format!("```sh\n{}\n```", body.trim()));
    }
    let Some(heading) = head.strip_suffix(':') else {
        return Some(format!("{head}\n{body}").trim().to_owned());
    };
    let rows: Vec<_> = (entries(section).into_iter())
        .filter(|[name, _]| name != "-h, --help")
        .map(|[name, description]| [format!("`{name}`"), description])
        .collect();
    if rows.is_empty() { None } else { Some(table([heading, "Meaning"], &rows)) }
}

/// The name and the description of each option, argument or command in a section.
fn entries(section: &Section) -> Vec<[String; 2]> {
    let mut entries: Vec<[String; 2]> = Vec::new();
    for line in section.body.iter().filter(|line| !line.trim().is_empty()) {
        let text = line.trim();
        if line.starts_with(DESCRIPTION_INDENT) {
            let [_, description] = entries.last_mut().unwrap();
            format!("{description} {text}").trim().clone_into(description);
        } else {
            let (name, description) = text.split_once("  ").unwrap_or((text, ""));
            entries.push([name.to_owned(), description.trim().to_owned()]);
        }
    }
    entries
}
