//! An issuer's published keys, one of which signs its tokens.

use std::sync::{
    OnceLock,
    atomic::{AtomicUsize, Ordering},
};

use serde_json::{Value, json};

use super::signing_key::{PendingKey, SigningKey};
use crate::model::Algorithm;

const MAX_KEYS: usize = 16;

/// Keys are never removed, so references to them and tokens that they signed stay valid.
pub struct KeySet {
    keys: [OnceLock<PendingKey>; MAX_KEYS],
    active_index: AtomicUsize,
}

impl KeySet {
    pub fn new(first_key: PendingKey) -> KeySet {
        let key_set = KeySet { keys: Default::default(), active_index: AtomicUsize::new(0) };
        key_set.publish_key(first_key);
        key_set
    }

    /// Publishes `key` without activating it. Returns its index, or `None` if the set already has `MAX_KEYS` keys.
    fn publish_key(&self, key: PendingKey) -> Option<usize> {
        self.keys.iter().position(|slot| slot.set(key.clone()).is_ok())
    }

    /// Activates a key for `algorithm`, publishing a new one if the set has none.
    pub fn switch_algorithm(&self, algorithm: Algorithm) {
        if self.active_key().algorithm() == algorithm {
            return;
        }
        let existing = self.keys.iter().position(|slot| slot.get().is_some_and(|key| key.algorithm() == algorithm));
        if let Some(index) = existing.or_else(|| self.publish_key(PendingKey::new(algorithm))) {
            self.active_index.store(index, Ordering::SeqCst);
        }
    }

    pub fn active_key(&self) -> &PendingKey {
        self.keys[self.active_index.load(Ordering::SeqCst)].get().expect("only a published key is activated")
    }

    /// The active key is first. Blocks until every key is generated.
    pub fn list_keys(&self) -> Vec<&SigningKey> {
        let mut keys: Vec<_> = self.keys.iter().filter_map(OnceLock::get).map(PendingKey::get).collect();
        keys.sort_by_key(|key| key.key_id() != self.active_key().get().key_id());
        keys
    }

    pub async fn wait_until_ready(&self) {
        for key in self.keys.iter().filter_map(OnceLock::get) {
            key.wait_until_ready().await;
        }
    }

    pub fn jwks(&self) -> Value {
        json!({"keys": self.list_keys().into_iter().map(SigningKey::jwk).collect::<Vec<_>>()})
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn earlier_key_stays_published_after_another_is_activated() {
        let keys = KeySet::new(PendingKey::new(Algorithm::ES256));
        let first_key = keys.active_key().get().jwk();
        keys.switch_algorithm(Algorithm::ES384);
        assert_eq!((&keys.jwks()["keys"][0]["alg"], &keys.jwks()["keys"][1]), (&json!("ES384"), &first_key));
        keys.switch_algorithm(Algorithm::ES256);
        assert_eq!((keys.active_key().get().jwk(), keys.list_keys().len()), (first_key, 2));
    }
}
