//! A thread-safe map with string keys.

use std::collections::HashMap;

use parking_lot::{Mutex, MutexGuard};

pub struct SharedMap<T>(Mutex<HashMap<String, T>>);

impl<T> Default for SharedMap<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T: Clone> SharedMap<T> {
    pub fn lock(&self) -> MutexGuard<'_, HashMap<String, T>> {
        self.0.lock()
    }

    pub fn get(&self, key: &str) -> Option<T> {
        self.lock().get(key).cloned()
    }

    pub fn insert(&self, key: impl Into<String>, value: T) {
        self.lock().insert(key.into(), value);
    }
}
