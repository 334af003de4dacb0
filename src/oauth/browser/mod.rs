//! A user agent without JavaScript. It builds requests and interprets responses; the caller sends the requests.

pub mod callback;
pub mod form;
pub mod login_form;
pub mod navigation;
pub mod page;
pub mod policy;
#[cfg(test)]
mod tests;
pub mod user_agent;
