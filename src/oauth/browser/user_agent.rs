//! Builds the requests of navigations, stores cookies and interprets responses.

use std::sync::Arc;

use cookie_store::CookieStore;
use url::Url;

use super::{
    navigation::{FetchSite, Navigation},
    page::Page,
};
use crate::http::{HttpRequest, HttpResponse};

pub use cookie_store::RawCookie as Cookie;

/// One browser's cookies.
#[derive(Clone, Default)]
pub struct Browser {
    jar: CookieStore,
    rejects_cookie: Option<fn(&Cookie, &Url) -> bool>,
}

/// What the browser does after a response.
pub enum NavigationResult {
    Redirect(Box<Navigation>),
    ShowPage(Arc<Page>),
    /// The response is an error or is not HTML.
    Stop,
}

/// Returns the cookies that `response` sets or deletes.
pub fn parse_set_cookies(response: &HttpResponse) -> impl Iterator<Item = Cookie<'static>> {
    response.header_values("set-cookie").filter_map(|line| Cookie::parse(line.to_owned()).ok())
}

/// Whether `cookie` has a value, is valid for `url` and has not already expired.
pub fn is_storable(cookie: &Cookie, url: &Url) -> bool {
    !cookie.value_trimmed().is_empty()
        && cookie_store::Cookie::try_from_raw_cookie(cookie, url).is_ok_and(|stored| !stored.is_expired())
}

impl Browser {
    /// Returns a browser that stores no further cookies for which `rejects_cookie` returns true.
    pub fn with_cookie_filter(self, rejects_cookie: fn(&Cookie, &Url) -> bool) -> Self {
        Self { rejects_cookie: Some(rejects_cookie), ..self }
    }

    pub fn has_cookie_filter(&self) -> bool {
        self.rejects_cookie.is_some()
    }

    pub fn build_request(&self, navigation: &Navigation) -> HttpRequest {
        let Navigation { url, form, initiator, redirect_fetch_site, .. } = navigation;
        let mut request = match form {
            Some(fields) => HttpRequest::post_form(url.as_str(), fields),
            None => HttpRequest::get(url.as_str()),
        }
        .header("Accept", "text/html,*/*;q=0.8")
        .header("Sec-Fetch-Site", navigation.get_fetch_site().max(*redirect_fetch_site).to_string())
        .header("Sec-Fetch-Mode", "navigate")
        .header("Sec-Fetch-Dest", "document");
        if let Some(page) = initiator {
            let origin = page.origin().ascii_serialization();
            let is_same_origin = navigation.get_fetch_site() == FetchSite::SameOrigin;
            request = request.header("Referer", if is_same_origin { page.to_string() } else { format!("{origin}/") });
            if form.is_some() {
                request = request.header("Origin", origin);
            }
        }
        let cookies = self.select_cookies(navigation);
        if cookies.is_empty() { request } else { request.header("Cookie", cookies.join("; ")) }
    }

    /// A cookie without `SameSite` is also sent cross-site, as in Firefox and Safari.
    pub(super) fn select_cookies(&self, navigation: &Navigation) -> Vec<String> {
        let is_blocked = |cookie: &Cookie| {
            let is_restricted =
                cookie.same_site().is_some_and(|rule| rule.is_strict() || (rule.is_lax() && navigation.form.is_some()));
            is_restricted && navigation.get_fetch_site() == FetchSite::CrossSite
        };
        let sent = self.jar.matches(&navigation.url).into_iter().filter(|cookie| !is_blocked(cookie));
        sent.map(|cookie| format!("{}={}", cookie.name(), cookie.value())).collect()
    }

    pub fn store_cookies(&mut self, url: &Url, response: &HttpResponse) {
        let rejects_cookie = self.rejects_cookie;
        let accepted = parse_set_cookies(response)
            .filter(|cookie| !rejects_cookie.is_some_and(|rejects_cookie| rejects_cookie(cookie, url)));
        self.jar.store_response_cookies(accepted, url);
    }

    pub fn handle_response(&mut self, navigation: &Navigation, response: &HttpResponse) -> NavigationResult {
        let url = &navigation.url;
        self.store_cookies(url, response);
        if response.is_redirect() {
            let location = response.header("location").and_then(|location| url.join(location).ok());
            let keeps_form = matches!(response.status, Some(307 | 308));
            return location.map_or(NavigationResult::Stop, |location| {
                NavigationResult::Redirect(Box::new(navigation.follow_redirect(location, keeps_form)))
            });
        }
        let may_be_login_page = response.has_status(401) || navigation.password_field.is_some();
        if !(response.is_success() || may_be_login_page)
            || response.is_inconclusive()
            || !response.media_type().contains("html")
        {
            return NavigationResult::Stop;
        }
        let mut page = Page::parse(url, response);
        if !response.is_success() && page.login_form.is_none() {
            return NavigationResult::Stop;
        }
        page.response.omit_page_after_password(navigation);
        page.auto_navigation
            .clone()
            .map(Box::new)
            .map_or_else(|| NavigationResult::ShowPage(Arc::new(page)), NavigationResult::Redirect)
    }
}

impl HttpResponse {
    /// Keeps the page that a password submission returned out of reports, since it may repeat the password.
    pub fn omit_page_after_password(&mut self, navigation: &Navigation) {
        if navigation.password_field.is_some() && self.json().is_null() {
            self.body = Default::default();
        }
    }
}
