//! The flags that choose many instances at once.

use clap::Args;
use kimo_client::Filter;

use crate::usage;

#[derive(Debug, Args)]
#[command(next_help_heading = "Filters")]
pub(crate) struct Selection {
    /// Only the instances of this team
    #[arg(long, value_parser = not_blank)]
    team: Vec<String>,
    /// Only the instances of this template
    #[arg(long, value_name = "TEMPLATE", value_parser = not_blank)]
    challenge: Vec<String>,
    /// Only the instances with these labels, such as round=finals
    #[arg(short = 'l', long, value_name = "LABELS", value_parser = not_blank)]
    selector: Vec<String>,
}

impl Selection {
    pub(crate) fn filter(&self) -> Filter {
        let mut filter = Filter::default();
        filter.team = self.team.last().cloned();
        filter.challenge = self.challenge.last().cloned();
        filter.labels = Some(self.selector.join(",")).filter(|labels| !labels.is_empty());
        filter
    }

    /// For a command that changes instances, where letting the last flag win would hit the wrong ones.
    pub(crate) fn refuse_repeats(&self) -> Result<(), clap::Error> {
        if self.team.len() > 1 || self.challenge.len() > 1 {
            return Err(usage::misuse(
                "give --team and --challenge once; run the command for each",
            ));
        }
        Ok(())
    }
}

/// A shell variable that is not set must never select everything.
pub(crate) fn not_blank(text: &str) -> Result<String, &'static str> {
    if text.trim().is_empty() {
        return Err("it is empty; is a shell variable not set?");
    }
    Ok(text.to_owned())
}
