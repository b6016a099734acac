//! `kubectl kimo extend`

use clap::Args;
use kimo_core::duration;
use kimo_core::extension::Change;

use crate::failure::Failure;
use crate::options::Options;
use crate::targets::Targets;
use crate::usage;

const USAGE: &str = "\
kubectl kimo extend NAME... DURATION
       kubectl kimo extend NAME... --ttl DURATION | --by DURATION | --in DURATION | --until TIME";

const EXAMPLES: &str = "\
A DURATION is like 45s, 1h30m or 7d. A TIME is like 2027-03-01T18:00:00Z, or has an offset.
A last DURATION is the same as --ttl, and a last +DURATION the same as --by.
A NAME is an instance, or KIND/NAME for an object of a kind in the chart's expiry.kinds.
In place of names, give filters or --all, which select instances.

Examples:
  # Thirty minutes more than it has now
  kubectl kimo extend web-alpha --by 30m
  kubectl kimo extend web-alpha +30m

  # Two hours in all, counted from its start
  kubectl kimo extend web-alpha 2h

  # Until thirty minutes from now
  kubectl kimo extend web-alpha --in 30m

  # Until a fixed time
  kubectl kimo extend web-alpha --until 2027-03-01T18:00:00+01:00

  # Two more days for a namespace that has a kimo.io/ttl
  kubectl kimo extend namespace/pr-123 --by 2d

  # Thirty more minutes for everyone
  kubectl kimo extend --all --by 30m

  # What would ten more minutes for one team do?
  kubectl kimo extend --team alpha --by 10m --dry-run";

const INCOMPLETE: &str = "give a name and a time, as in `kubectl kimo extend NAME --by 30m`";
const TWO_TIMES: &str = "give the time once: either last, or with a flag";

/// Give instances or marked objects more time; this never shortens a life
#[derive(Debug, Args)]
#[command(override_usage = USAGE, after_help = EXAMPLES)]
pub(crate) struct Extend {
    /// End this long after its start: the whole life, unless it starts with +
    #[arg(long, group = "deadline", value_name = "DURATION", allow_hyphen_values = true)]
    ttl: Option<String>,
    /// End this long after its present deadline
    #[arg(long, group = "deadline", value_name = "DURATION", allow_hyphen_values = true)]
    by: Option<String>,
    /// End this long from now
    #[arg(long, group = "deadline", value_name = "DURATION", allow_hyphen_values = true)]
    r#in: Option<String>,
    /// End at this time
    #[arg(long, group = "deadline", value_name = "TIME")]
    until: Option<String>,
    #[command(flatten)]
    targets: Targets,
}

impl Extend {
    pub(super) async fn run(mut self, options: &Options) -> Result<(), Failure> {
        let change = self.take_change()?.normalized();
        super::change::apply(&self.targets, change, options).await
    }

    /// The change that a flag asks for, or else the last word, which is then no name.
    fn take_change(&mut self) -> Result<Change, clap::Error> {
        let flagged = (self.ttl.take().map(Change::Ttl))
            .or(self.by.take().map(Change::By))
            .or(self.r#in.take().map(Change::In))
            .or(self.until.take().map(Change::Until));
        let needed = usize::from(!self.targets.is_selection());
        let words = &mut self.targets.names;
        let spare = words.len().checked_sub(1).filter(|last| *last >= needed);
        match (flagged, spare) {
            (Some(_), Some(last)) if duration::parse(&words[last]).is_ok() => {
                Err(usage::misuse(TWO_TIMES))
            }
            (Some(change), _) => Ok(change),
            (None, Some(last)) => {
                // Flags that follow a negative duration have been taken for words too.
                let negative = words.iter().position(|word| word.starts_with('-'));
                Ok(Change::Ttl(words.remove(negative.unwrap_or(last))))
            }
            (None, None) => Err(usage::misuse(INCOMPLETE)),
        }
    }
}
