//! Fields that hold one word out of a fixed set.

/// An enum whose variants each have one spelling.
pub(crate) trait Keyword: Copy + 'static {
    const SPELLINGS: &[(&str, Self)];

    /// The variant in an optional field, if it holds one.
    fn of(field: Option<&String>) -> Option<Self> {
        let text = field?;
        Self::SPELLINGS.iter().find(|(spelling, _)| spelling == text).map(|(_, word)| *word)
    }
}

/// Declares a [`Keyword`] enum, so that each spelling is written once.
macro_rules! keywords {
    (
        $(#[$meta:meta])*
        $vis:vis enum $name:ident { $($(#[$doc:meta])* $variant:ident = $spelling:literal,)+ }
    ) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize)]
        #[non_exhaustive]
        $vis enum $name {
            $($(#[$doc])* #[serde(rename = $spelling)] $variant,)+
        }

        impl $name {
            /// The spelling in manifests and messages.
            $vis const fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $spelling,)+
                }
            }

            /// The variant with exactly this spelling.
            #[allow(dead_code, reason = "not every keyword is read from plain text")]
            $vis fn parse(text: &str) -> Option<Self> {
                match text {
                    $($spelling => Some(Self::$variant),)+
                    _ => None,
                }
            }
        }

        impl $crate::values::keyword::Keyword for $name {
            const SPELLINGS: &[(&str, Self)] = &[$(($spelling, Self::$variant),)+];
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }
    };
}

pub(crate) use keywords;
