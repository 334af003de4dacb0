//! The context in which one JSON-RPC message is handled.

use crate::reference_server::{
    auth::caller::Caller,
    behaviors::Variant,
    request::{Message, Request},
    server::ServerState,
};

/// One JSON-RPC message with its HTTP request, caller and server state.
pub struct CallContext<'a> {
    pub server: &'a ServerState,
    pub request: &'a Request,
    pub caller: &'a Caller,
    pub message: Message<'a>,
}

pub fn is_modern(server: &ServerState, request: &Request) -> bool {
    request.is_modern() && !server.behaviors.has(Variant::LegacyOnly)
}
