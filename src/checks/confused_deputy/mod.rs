//! Checks of an OAuth proxy, which uses one `client_id` at an upstream authorization server for all of its clients.

pub mod callback;
pub mod consent;
pub mod cookies;
pub mod page;
pub mod proxy;
pub mod upstream_pkce;
pub mod upstream_token;

list_checks! {
    "confused-deputy.consent" => consent::check_consent;
    "confused-deputy.consent-per-client" => consent::check_consent_per_client;
    "confused-deputy.denial" => consent::check_denial;
    "confused-deputy.page-content" => page::check_page_content;
    "confused-deputy.page-escaping" => page::check_page_escaping;
    "confused-deputy.form-forgery" => consent::check_form_forgery;
    "confused-deputy.framing" => page::check_framing;
    "confused-deputy.form-action" => page::check_form_action;
    "confused-deputy.cookies" => cookies::check_cookies;
    "confused-deputy.callback-browser" => callback::check_callback_browser;
    "confused-deputy.callback-early" => callback::check_callback_early;
    "confused-deputy.callback-state" => callback::check_callback_state;
    "confused-deputy.state-contents" => callback::check_state_contents;
    "confused-deputy.upstream-pkce" => upstream_pkce::check_upstream_pkce;
    "confused-deputy.upstream-token" => upstream_token::check_upstream_token;
}
