//! Choosing instances by their labels.

use kimo_core::keys::{CHALLENGE_LABEL, TEAM_LABEL};
use kimo_core::names;
use kube::api::ListParams;

/// Which instances to list. The default takes all.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Filter {
    /// The team, as any text.
    pub team: Option<String>,
    /// The name of the template.
    pub challenge: Option<String>,
    /// A Kubernetes label selector.
    pub labels: Option<String>,
}

impl Filter {
    pub(crate) fn params(&self) -> ListParams {
        ListParams { label_selector: self.selector(), ..ListParams::default() }
    }

    /// The whole filter as one label selector. A team's name cannot add a term to it.
    pub(crate) fn selector(&self) -> Option<String> {
        let own =
            [(TEAM_LABEL, &self.team), (CHALLENGE_LABEL, &self.challenge)].into_iter().filter_map(
                |(key, text)| Some(format!("{key}={}", names::label_value(text.as_ref()?))),
            );
        let terms: Vec<_> = own.chain(self.labels.clone().filter(|l| !l.is_empty())).collect();
        (!terms.is_empty()).then(|| terms.join(","))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_team_is_one_term_whatever_its_name() {
        assert_eq!(Filter::default().selector(), None);
        let filter = Filter {
            team: Some("a,b!=c".into()),
            challenge: Some("web".into()),
            labels: Some("round".into()),
        };
        let team = names::label_value("a,b!=c");
        assert_eq!(
            filter.selector().unwrap().split(',').collect::<Vec<_>>(),
            [&format!("kimo.io/team={team}"), "kimo.io/challenge=web", "round"]
        );
    }
}
