//! Running commands where the viewer can see them.

use std::io::IsTerminal;

use anyhow::{Result, ensure};
use kimo_tests::{Kubectl, Output};

const BOLD: &str = "1";
const YELLOW: &str = "33";
const CYAN: &str = "36";

pub(crate) struct Stage {
    kubectl: Kubectl,
}

impl Stage {
    pub(crate) fn new(kubectl: Kubectl) -> Self {
        Self { kubectl }
    }

    /// Shows and runs a `kubectl` command that must succeed. Its words are split at spaces.
    pub(crate) async fn run(&self, command: &str) -> Result<()> {
        let output = self.show(command, None).await?;
        ensure!(output.code == 0, "`kubectl {command}` failed");
        Ok(())
    }

    pub(crate) async fn apply(&self, manifest: &str) -> Result<()> {
        ensure!(self.show("apply -f -", Some(manifest)).await?.code == 0, "`kubectl apply` failed");
        Ok(())
    }

    /// Shows and runs a command that must be refused with `code`.
    pub(crate) async fn refused(
        &self,
        code: &str,
        command: &str,
        input: Option<&str>,
    ) -> Result<()> {
        let output = self.show(command, input).await?;
        ensure!(output.code == 1 && output.stderr.contains(code), "expected the refusal {code}");
        Ok(())
    }

    async fn show(&self, command: &str, input: Option<&str>) -> Result<Output> {
        let words: Vec<_> = command.split(' ').map(shell_word).collect();
        let document = input.map(|input| format!(" <<EOF\n{input}EOF")).unwrap_or_default();
        prompt(&format!("$ kubectl {}{document}", words.join(" ")));
        let kubectl = self.kubectl.clone().stdin(input.unwrap_or_default());
        let output = kubectl.run(command.split(' ')).await?;
        for text in [&output.stderr, &output.stdout].into_iter().filter(|text| !text.is_empty()) {
            println!("{}", text.trim_end());
        }
        Ok(output)
    }
}

/// Narrates, as a shell comment.
pub(crate) fn say(text: &str) {
    println!("\n{}", styled(CYAN, &format!("# {text}")));
}

/// Shows what is about to be run or sent.
pub(crate) fn prompt(text: &str) {
    println!("{}", styled(BOLD, text));
}

/// Shows what has arrived unasked.
pub(crate) fn hear(text: &str) {
    println!("{}", styled(YELLOW, &format!("< {text}")));
}

/// `word`, quoted if a shell would need that.
pub(crate) fn shell_word(word: &str) -> String {
    if word.chars().all(|c| c.is_ascii_alphanumeric() || "-_./=:,".contains(c)) {
        word.to_owned()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}

fn styled(style: &str, text: &str) -> String {
    let is_plain = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
    if std::io::stdout().is_terminal() && !is_plain {
        format!("\x1b[{style}m{text}\x1b[0m")
    } else {
        text.to_owned()
    }
}
