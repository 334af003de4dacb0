//! Parses an HTML page into its visible text and its available navigations.

use scraper::{ElementRef, Html, node::Element};
use url::Url;

use super::{
    form::{ConsentAction, FormControls, filter_by_tag},
    login_form::LoginForm,
    navigation::Navigation,
};
use crate::http::HttpResponse;

/// Parsing time is quadratic in the nesting depth.
const MAX_TAGS: usize = 10_000;
/// A meta refresh with a longer delay is treated as a session timeout, not a redirect.
const MAX_REDIRECT_DELAY_SECONDS: f32 = 10.0;
const INVISIBLE_ELEMENTS: [&str; 4] = ["head", "script", "style", "template"];

/// Why a page cannot be approved.
#[derive(Debug, Clone, Copy, PartialEq, strum::Display)]
pub enum PageObstacle {
    #[strum(to_string = "a page with more than 10,000 tags")]
    TooLarge,
    #[strum(to_string = "a login page")]
    Login,
    #[strum(to_string = "a page whose approve control requires JavaScript or is not labelled in English")]
    NoApproveControl,
}

#[derive(Clone)]
pub struct Page {
    pub url: Url,
    pub response: HttpResponse,
    /// The visible text, with whitespace collapsed.
    pub text: String,
    pub element_ids: Vec<String>,
    /// The navigation that approves consent, or the reason that there is none.
    pub approval: Result<Navigation, PageObstacle>,
    pub denial: Option<Navigation>,
    pub login_form: Option<LoginForm>,
    /// Whether the page takes a click or a keystroke, and so could be a clickjacking target.
    pub is_interactive: bool,
    /// The navigation started by a meta refresh or an auto-submitted form.
    pub auto_navigation: Option<Navigation>,
    pub meta_policies: Vec<String>,
}

impl Page {
    pub fn parse(url: &Url, response: &HttpResponse) -> Self {
        let is_too_large = response.body.matches('<').count() > MAX_TAGS;
        let html = Html::parse_document(if is_too_large { "" } else { &response.body });
        let elements: Vec<_> = html.root_element().descendent_elements().collect();
        let base = filter_by_tag(&elements, "base").find_map(|base| url.join(base.attr("href")?).ok());
        let base = base.as_ref().unwrap_or(url);
        let controls = FormControls::new(&elements, url, base);
        let approval = match controls.find_navigation(ConsentAction::Approve) {
            _ if is_too_large => Err(PageObstacle::TooLarge),
            _ if controls.requires_user_input() => Err(PageObstacle::Login),
            approval => approval.ok_or(PageObstacle::NoApproveControl),
        };
        let login_form = LoginForm::find(&controls);
        let is_consent_page = approval.is_ok() || login_form.as_ref().is_some_and(|form| form.grants_consent);
        let has_auto_submit =
            elements.iter().any(|element| element.attr("onload").is_some_and(|code| code.contains("submit(")));
        let refresh = get_http_equiv_values(&elements, "refresh").find_map(|content| parse_refresh_url(content, base));
        Self {
            auto_navigation: (refresh.map(|target| Navigation::from_url(target).with_initiator(url)))
                .or_else(|| approval.clone().ok().filter(|_| has_auto_submit)),
            denial: controls.find_navigation(ConsentAction::Deny).filter(|_| is_consent_page),
            login_form,
            is_interactive: approval.is_ok() || controls.requires_user_input(),
            approval,
            text: extract_visible_text(html.root_element()),
            element_ids: elements.iter().filter_map(|element| element.attr("id")).map(String::from).collect(),
            meta_policies: get_http_equiv_values(&elements, "content-security-policy").map(String::from).collect(),
            url: url.clone(),
            response: response.clone(),
        }
    }

    /// Whether the page only authenticates the user, and asks for no consent.
    pub fn is_login_only(&self) -> bool {
        self.login_form.as_ref().is_some_and(|form| !form.grants_consent)
    }
}

/// Returns the `content` of each `<meta>` whose `http-equiv` equals `header`.
fn get_http_equiv_values<'a>(elements: &[ElementRef<'a>], header: &str) -> impl Iterator<Item = &'a str> {
    filter_by_tag(elements, "meta")
        .filter(move |element| element.attr("http-equiv").is_some_and(|name| name.eq_ignore_ascii_case(header)))
        .filter_map(|element| element.attr("content"))
}

/// Parses a meta refresh value such as `0; url='/next'`.
fn parse_refresh_url(content: &str, base: &Url) -> Option<Url> {
    let (delay, target) = content.split_once([';', ','])?;
    let target = match target.split_once('=') {
        Some((name, url)) if name.trim().eq_ignore_ascii_case("url") => url,
        _ => target,
    };
    let is_redirect = delay.trim().parse::<f32>().ok()? <= MAX_REDIRECT_DELAY_SECONDS;
    base.join(target.trim().trim_matches(['\'', '"'])).ok().filter(|_| is_redirect)
}

fn extract_visible_text(root: ElementRef) -> String {
    let mut text = String::new();
    let mut pending = vec![*root];
    while let Some(node) = pending.pop() {
        text.extend(node.value().as_text().map(|text_node| &**text_node));
        let element = node.value().as_element();
        let is_field =
            |input: &&Element| input.name() == "input" && matches!(input.attr("type"), None | Some("text" | "url"));
        text.extend(element.filter(is_field).and_then(|input| input.attr("value")));
        if !element
            .is_some_and(|element| INVISIBLE_ELEMENTS.contains(&element.name()) || element.attr("hidden").is_some())
        {
            pending.extend(node.children().rev());
        }
    }
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
