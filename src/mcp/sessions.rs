//! Tracks the sessions that a run has opened, and the replacements for those that ended.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
};

use parking_lot::{Mutex, MutexGuard};
use tokio::sync::RwLock;

use super::protocol::ProtocolContext;
use crate::http::{HttpResponse, Token};

/// Further sessions are not deleted, and are left to expire.
const MAX_TRACKED_SESSIONS: usize = 200;

/// A session that checks refer to by its original id, even after it is renewed.
pub struct RenewableSession {
    pub token: Option<Token>,
    pub current: Mutex<ProtocolContext>,
    /// The `Sessions::opened_count` at which `current` was last known to exist. Any later session may have evicted it.
    pub verified_at_count: AtomicUsize,
}

/// A session that the run has not deleted.
#[derive(Clone)]
pub struct LiveSession {
    pub protocol: ProtocolContext,
    pub handshake_response: HttpResponse,
    pub is_deletable: bool,
}

#[derive(Default)]
pub struct Sessions {
    state: Mutex<State>,
    is_limited: AtomicBool,
    is_exclusive: AtomicBool,
    /// Read-locked by requests that need their session to stay alive, and write-locked by those that may end another.
    pub(super) turn: RwLock<()>,
}

#[derive(Default)]
struct State {
    handshake_responses: Vec<HttpResponse>,
    /// Least recently used first.
    live: Vec<LiveSession>,
    renewable: HashMap<String, Arc<RenewableSession>>,
    opened_count: usize,
}

impl Sessions {
    pub fn record_handshake(&self, protocol: ProtocolContext, response: &HttpResponse) {
        let mut state = self.state();
        state.opened_count += 1;
        if state.handshake_responses.len() < MAX_TRACKED_SESSIONS {
            state.handshake_responses.push(response.clone());
        }
        if state.live.len() == MAX_TRACKED_SESSIONS {
            state.live.remove(0);
        }
        state.live.push(LiveSession { protocol, handshake_response: response.clone(), is_deletable: true });
    }

    /// The response that opened each session.
    pub fn handshake_responses(&self) -> Vec<HttpResponse> {
        self.state().handshake_responses.clone()
    }

    pub fn opened_count(&self) -> usize {
        self.state().opened_count
    }

    pub fn list_live_sessions(&self) -> Vec<LiveSession> {
        self.state().live.clone()
    }

    pub fn has_live_session(&self, predicate: impl Fn(&LiveSession) -> bool) -> bool {
        self.state().live.iter().any(predicate)
    }

    pub fn record_use(&self, protocol: &ProtocolContext) {
        self.state().live.sort_by_key(|session| session.protocol == *protocol);
    }

    pub fn record_end(&self, protocol: &ProtocolContext) {
        self.state().live.retain(|session| session.protocol != *protocol);
    }

    pub fn record_failed_deletion(&self, protocol: &ProtocolContext) {
        let mut state = self.state();
        state
            .live
            .iter_mut()
            .filter(|session| session.protocol == *protocol)
            .for_each(|session| session.is_deletable = false);
    }

    pub fn register_renewable(&self, protocol: &ProtocolContext, token: Option<&Token>) {
        if let Some(id) = &protocol.session {
            let renewable = RenewableSession {
                token: token.cloned(),
                current: protocol.clone().into(),
                verified_at_count: 0.into(),
            };
            self.state().renewable.entry(id.clone()).or_insert(renewable.into());
        }
    }

    pub fn get_renewable(&self, id: &str) -> Option<Arc<RenewableSession>> {
        self.state().renewable.get(id).cloned()
    }

    pub fn record_limit(&self) {
        self.is_limited.store(true, Ordering::Relaxed);
    }

    /// Whether the server has rejected a new session, or dropped an existing one.
    pub fn is_limited(&self) -> bool {
        self.is_limited.load(Ordering::Relaxed)
    }

    /// Whether only one check is running, so that no other can end its sessions.
    pub fn is_exclusive(&self) -> bool {
        self.is_exclusive.load(Ordering::Relaxed)
    }

    pub fn set_exclusive(&self, is_exclusive: bool) {
        self.is_exclusive.store(is_exclusive, Ordering::Relaxed);
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }
}
