//! One enum over all faults and variants.

use std::{fmt, str::FromStr};

use strum::{EnumMessage, IntoEnumIterator};

use super::{
    access::{LeakFault, ScopeFault, TransportFault},
    discovery::{ChallengeFault, MetadataFault},
    proxy::{ConfusedDeputyFault, IssuerFault, ProxyVariant},
    token::{ClaimFault, TokenFault},
    variant::Variant,
};

/// Combines the group enums into one `Behavior` enum, with a single namespace of names.
macro_rules! define_behavior_groups {
    ($($name:ident($group:ty)),+ $(,)?) => {
        /// A fault or a conformant variant.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        pub enum Behavior {
            $($name($group)),+
        }

        impl Behavior {
            pub fn iter() -> impl Iterator<Item = Self> {
                std::iter::empty()$(.chain(<$group>::iter().map(Self::$name)))+
            }

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$name(behavior) => behavior.into()),+
                }
            }

            /// The one-line help text, which is the variant's doc comment.
            pub fn description(self) -> &'static str {
                match self {
                    $(Self::$name(behavior) => behavior.get_documentation().unwrap_or_default()),+
                }
            }
        }

        $(impl From<$group> for Behavior {
            fn from(behavior: $group) -> Self {
                Self::$name(behavior)
            }
        })+
    };
}

define_behavior_groups! {
    Challenge(ChallengeFault),
    Metadata(MetadataFault),
    Token(TokenFault),
    Claim(ClaimFault),
    Scope(ScopeFault),
    Transport(TransportFault),
    Leak(LeakFault),
    Issuer(IssuerFault),
    Deputy(ConfusedDeputyFault),
    Variant(Variant),
    Proxy(ProxyVariant),
}

impl Behavior {
    pub fn is_fault(self) -> bool {
        !matches!(self, Self::Variant(_) | Self::Proxy(_))
    }
}

impl fmt::Display for Behavior {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(self.name())
    }
}

impl FromStr for Behavior {
    type Err = strum::ParseError;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        Self::iter().find(|behavior| behavior.name() == name).ok_or(strum::ParseError::VariantNotFound)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parses_every_behavior_name() {
        for behavior in Behavior::iter() {
            assert_eq!(behavior.to_string().parse(), Ok(behavior));
        }
    }

    #[test]
    fn describes_every_behavior_in_one_line() {
        for behavior in Behavior::iter() {
            assert_eq!(behavior.description().lines().count(), 1, "{behavior}");
        }
    }
}
