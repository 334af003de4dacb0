//! The behaviors that are enabled in one server.

use std::collections::HashSet;

use super::{
    behavior::Behavior,
    requirements::{get_proxy_requirements, get_required_behavior},
};

/// The selected behaviors and the variants that they require.
pub struct BehaviorSet(HashSet<Behavior>);

impl BehaviorSet {
    pub fn new(selected: &[Behavior]) -> Self {
        let expand_requirements = |behavior: &Behavior| {
            std::iter::successors(Some(*behavior), |behavior| get_required_behavior(*behavior).map(Behavior::from))
        };
        let proxy_requirements: Vec<_> = selected.iter().copied().flat_map(get_proxy_requirements).collect();
        Self(selected.iter().chain(&proxy_requirements).flat_map(expand_requirements).collect())
    }

    pub fn has(&self, behavior: impl Into<Behavior>) -> bool {
        self.0.contains(&behavior.into())
    }

    pub fn has_any<S: Into<Behavior>>(&self, behaviors: impl IntoIterator<Item = S>) -> bool {
        behaviors.into_iter().any(|behavior| self.has(behavior))
    }

    /// Returns the value paired with the first enabled behavior in `choices`.
    pub fn select_value<S: Into<Behavior>, T>(&self, choices: impl IntoIterator<Item = (S, T)>) -> Option<T> {
        choices.into_iter().find_map(|(behavior, value)| self.has(behavior).then_some(value))
    }

    /// Whether any behavior in `conditions` is enabled and paired with `true`.
    pub fn is_any_triggered<S: Into<Behavior>>(&self, conditions: impl IntoIterator<Item = (S, bool)>) -> bool {
        conditions.into_iter().any(|(behavior, is_met)| is_met && self.has(behavior))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::reference_server::behaviors::{access::TransportFault, variant::Variant};

    #[test]
    fn enables_required_variants_transitively() {
        let behaviors = BehaviorSet::new(&[TransportFault::GuardTrustsMcpName.into()]);
        assert!(behaviors.has(Variant::PublicTools) && behaviors.has(Variant::OpenListings));
    }
}
