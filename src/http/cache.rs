//! Caches asynchronous results, computing each once even if several checks request it concurrently.

use std::{collections::HashMap, hash::Hash, sync::Arc};

use futures_util::FutureExt;
use parking_lot::Mutex;
use tokio::sync::OnceCell;

pub struct AsyncCache<K, V>(Mutex<HashMap<K, Arc<OnceCell<V>>>>);

impl<K, V> Default for AsyncCache<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Hash + Eq, V: Clone> AsyncCache<K, V> {
    /// Only the first caller for `key` calls `initialize`, whose future is large.
    pub async fn get_or_init<F: Future<Output = V>>(&self, key: K, initialize: impl FnOnce() -> F) -> V {
        let cell = self.0.lock().entry(key).or_default().clone();
        cell.get_or_init(|| Box::pin(initialize())).await.clone()
    }
}

/// One value that several checks read. The first caller computes it, and the others wait for that result.
pub struct SharedResult<T>(OnceCell<Arc<T>>);

impl<T> Default for SharedResult<T> {
    fn default() -> Self {
        Self(OnceCell::new())
    }
}

impl<T> SharedResult<T> {
    pub async fn get_or_compute<F: Future<Output = T>>(&self, compute: impl FnOnce() -> F) -> Arc<T> {
        self.0.get_or_init(|| Box::pin(compute().map(Arc::new))).await.clone()
    }
}
