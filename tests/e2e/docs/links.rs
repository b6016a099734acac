//! Every relative link in the Markdown leads to a file, and to a heading if it names one.

use std::fs;
use std::path::{Path, PathBuf};

use kimo_tests::workspace;
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

#[test]
fn every_relative_link_resolves() {
    let root = workspace::root();
    let mut pages = files_in(root);
    pages.extend(files_under(&root.join("docs")));
    pages.retain(|path| path.extension().is_some_and(|extension| extension == "md"));
    assert!(pages.contains(&root.join("docs/tasks/install.md")), "{pages:?}");

    let mut broken = Vec::new();
    for page in &pages {
        for link in links(&fs::read_to_string(page).unwrap()) {
            if !link.contains("://") && !resolves(page, &link) {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert!(broken.is_empty(), "broken links:\n{}", broken.join("\n"));
}

#[test]
fn a_missing_file_or_heading_does_not_resolve() {
    let folder = tempfile::tempdir().unwrap();
    let page = folder.path().join("page.md");
    fs::write(&page, "# The `set-expiry` command, again\n\n```sh\n# comment\n```\n").unwrap();

    for link in ["page.md", "#the-set-expiry-command-again"] {
        assert!(resolves(&page, link), "{link}");
    }
    for link in ["other.md", "other.md#comment", "page.md#comment", "#the"] {
        assert!(!resolves(&page, link), "{link}");
    }
}

fn resolves(page: &Path, link: &str) -> bool {
    let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
    let target = if file.is_empty() { page.to_owned() } else { page.with_file_name(file) };
    if anchor.is_empty() {
        return target.exists();
    }
    fs::read_to_string(target).is_ok_and(|text| anchors(&text).iter().any(|it| it == anchor))
}

fn links(markdown: &str) -> Vec<String> {
    let events = Parser::new_ext(markdown, Options::ENABLE_TABLES);
    let destinations = events.filter_map(|event| match event {
        Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => Some(dest_url),
        _ => None,
    });
    destinations.map(|url| url.to_string()).collect()
}

/// The anchor of each heading, as GitHub derives it.
fn anchors(markdown: &str) -> Vec<String> {
    let (mut anchors, mut heading) = (Vec::new(), String::new());
    for event in Parser::new_ext(markdown, Options::ENABLE_TABLES) {
        match event {
            Event::Start(Tag::Heading { .. }) => heading.clear(),
            Event::Text(text) | Event::Code(text) => heading.push_str(&text),
            Event::End(TagEnd::Heading(_)) => {
                heading.retain(|c| c.is_alphanumeric() || " -_".contains(c));
                anchors.push(heading.to_lowercase().replace(' ', "-"));
            }
            _ => {}
        }
    }
    anchors
}

fn files_in(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}

fn files_under(path: &Path) -> Vec<PathBuf> {
    if path.is_dir() {
        files_in(path).iter().flat_map(|entry| files_under(entry)).collect()
    } else {
        vec![path.to_owned()]
    }
}
