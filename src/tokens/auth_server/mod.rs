//! Runs the authorization code flow in the roles of the client and the user's browser.
pub mod authorization_flow;
pub mod control;
pub mod flow_evidence;
pub mod login;
pub mod registration;
pub mod server;
pub mod state;
