//! The values that the setup stages produce.

use tokio::time::Instant;

use super::target_operation::TargetOperation;
use crate::{
    http::{Era, HttpResponse, Token},
    mcp::{HandshakeResult, ProtocolContext, RpcCall, is_rejection},
    verdict::NoVerdict,
};

#[derive(Default)]
pub struct UnauthenticatedResults {
    /// The handshake of each era, followed by the calls sent after each successful handshake.
    pub attempts: Vec<UnauthenticatedAttempt>,
    pub handshakes: Vec<HandshakeResult>,
}

#[derive(Clone)]
pub struct UnauthenticatedAttempt {
    pub protocol: ProtocolContext,
    pub call: RpcCall,
    pub response: HttpResponse,
}

impl UnauthenticatedResults {
    pub fn rejections(&self) -> impl Iterator<Item = &UnauthenticatedAttempt> {
        self.attempts.iter().filter(|attempt| is_rejection(&attempt.response))
    }

    pub fn get_handshake_attempt(&self, era: Era) -> Option<&UnauthenticatedAttempt> {
        self.attempts.iter().find(|attempt| attempt.protocol.era == era && attempt.call.is_handshake())
    }

    pub fn get_protocol(&self, era: Era) -> Option<&ProtocolContext> {
        self.handshakes.iter().filter_map(|handshake| handshake.protocol.as_ref()).find(|protocol| protocol.era == era)
    }

    /// Returns the scopes of the first challenge that names any.
    pub fn get_challenge_scopes(&self) -> Vec<String> {
        self.rejections()
            .map(|attempt| attempt.response.challenge().scopes())
            .find(|scopes| !scopes.is_empty())
            .unwrap_or_default()
    }
}

pub struct Authentication {
    pub token: Token,
    pub audience: String,
    pub scopes: Vec<String>,
    /// One handshake for each era that the server supports, legacy first.
    pub handshakes: Vec<HandshakeResult>,
    /// The response to a token for the advertised resource, if only the user-provided URL was accepted as audience.
    pub advertised_resource_rejection: Option<HttpResponse>,
    /// A time before the token's first request. Any lock-out began later.
    pub first_sent_at: Instant,
}

impl Authentication {
    pub fn protocols(&self) -> impl Iterator<Item = &ProtocolContext> {
        self.handshakes.iter().filter_map(|handshake| handshake.protocol.as_ref())
    }

    pub fn get_protocol(&self, era: Era) -> Option<&ProtocolContext> {
        self.protocols().find(|protocol| protocol.era == era)
    }

    /// Returns the protocol context that has a session, for checks that test sessions.
    pub fn require_session(&self) -> Result<&ProtocolContext, NoVerdict> {
        self.protocols()
            .find(|protocol| protocol.session.is_some())
            .ok_or_else(|| NoVerdict::not_applicable("The MCP server does not use sessions"))
    }
}

pub struct OperationSet {
    pub handshakes: Vec<HandshakeResult>,
    pub operations: Vec<TargetOperation>,
    /// The responses to the token, handshakes first.
    pub responses: Vec<HttpResponse>,
}

impl OperationSet {
    pub fn has_primary_operation(&self) -> bool {
        self.operations.iter().any(|operation| operation.is_primary)
    }
}
