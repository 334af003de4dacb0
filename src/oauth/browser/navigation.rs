//! A top-level navigation, and the site relation that decides its cookies and `Sec-Fetch-Site`.

use url::Url;

use crate::oauth::client::FormParameters;

/// A top-level navigation request.
#[derive(Debug, Clone, PartialEq)]
pub struct Navigation {
    pub url: Url,
    /// Present for a POST.
    pub form: Option<FormParameters>,
    /// The form field that takes the password. A navigation never holds the password itself.
    pub password_field: Option<String>,
    /// Whether a form started it, rather than a link.
    pub is_form: bool,
    /// The page that started the navigation; `None` if the user did.
    pub initiator: Option<Url>,
    /// The least trusted `Sec-Fetch-Site` value among the earlier URLs of the redirect chain.
    pub redirect_fetch_site: FetchSite,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum FetchSite {
    None,
    SameOrigin,
    SameSite,
    CrossSite,
}

impl Navigation {
    pub fn from_url(url: Url) -> Self {
        Self {
            url,
            form: None,
            password_field: None,
            is_form: false,
            initiator: None,
            redirect_fetch_site: FetchSite::None,
        }
    }

    /// Sets a form field: in the body of a POST, or in the query of a GET.
    pub fn with_field(self, name: &str, value: &str) -> Self {
        match self.form {
            Some(fields) => Self { form: Some(fields.with(name, value)), ..self },
            None => Self {
                url: FormParameters::from_query(&self.url).with(name, value).to_url_with_query(&self.url),
                ..self
            },
        }
    }

    /// Sets the password field, if there is one. A GET is returned unchanged, so a password never appears in a URL.
    pub fn with_password(&self, password: &str) -> Self {
        match (&self.password_field, &self.form) {
            (Some(name), Some(_)) => self.clone().with_field(name, password),
            _ => self.clone(),
        }
    }

    pub fn with_initiator(self, page: &Url) -> Self {
        Self { initiator: Some(page.clone()), ..self }
    }

    pub fn get_fetch_site(&self) -> FetchSite {
        match &self.initiator {
            None => FetchSite::None,
            Some(page) if page.origin() == self.url.origin() => FetchSite::SameOrigin,
            Some(page) if get_site(page) == get_site(&self.url) => FetchSite::SameSite,
            Some(_) => FetchSite::CrossSite,
        }
    }

    pub fn follow_redirect(&self, url: Url, keeps_form: bool) -> Self {
        let form = self.form.clone().filter(|_| keeps_form);
        let password_field = self.password_field.clone().filter(|_| keeps_form);
        Self {
            url,
            form,
            password_field,
            redirect_fetch_site: self.redirect_fetch_site.max(self.get_fetch_site()),
            ..self.clone()
        }
    }
}

/// Returns the scheme and the registrable domain, or the whole host if it has none.
fn get_site(url: &Url) -> (&str, Option<&str>) {
    (url.scheme(), url.domain().and_then(psl::domain_str).or(url.host_str()))
}
