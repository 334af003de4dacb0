//! Finds the button or link that approves or denies consent, and builds the request that clicking it sends.

use scraper::ElementRef;
use url::Url;

use super::navigation::Navigation;
use crate::oauth::client::FormParameters;

const APPROVE_WORDS: &[&str] = &[
    "accept",
    "agree",
    "allow",
    "approve",
    "approved",
    "authorise",
    "authorize",
    "confirm",
    "consent",
    "continue",
    "grant",
    "ok",
    "permit",
    "proceed",
    "true",
    "yes",
];
/// "don" matches "don't", which is split at the apostrophe.
const DENY_WORDS: &[&str] = &[
    "abort", "back", "block", "cancel", "decline", "denied", "deny", "disallow", "don", "false", "no", "not", "refuse",
    "reject",
];
const TEXT_INPUT_TYPES: [&str; 5] = ["", "text", "email", "tel", "number"];
/// Only the first words of a label are classified, because the rest may be a client's name.
const MAX_LABEL_WORDS: usize = 3;
const MAX_LABEL_TEXT_NODES: usize = 8;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum ConsentAction {
    Approve,
    Deny,
}

impl ConsentAction {
    /// Yields the action that each word of `text` indicates, or `None` for a neutral word.
    fn classify_words(text: &str) -> impl Iterator<Item = Option<Self>> {
        text.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty()).map(|word| {
            let is_in = |known: &[&str]| known.iter().any(|known| known.eq_ignore_ascii_case(word));
            if is_in(DENY_WORDS) { Some(Self::Deny) } else { is_in(APPROVE_WORDS).then_some(Self::Approve) }
        })
    }

    fn from_label(label_text: &str, max_words: usize) -> Option<Self> {
        Self::classify_words(label_text).take(max_words).flatten().next()
    }

    /// Classifies by the visible label first, then by attributes such as `id="consent-deny"`.
    pub fn from_button(button: ElementRef) -> Option<Self> {
        let attributes = ["value", "name", "id", "formaction"].into_iter().filter_map(|name| button.attr(name));
        let mut hints = attributes.map(|hint| hint.split('?').next().unwrap_or_default());
        Self::from_label(&get_label(button), MAX_LABEL_WORDS)
            .or_else(|| hints.find_map(|hint| Self::classify_words(hint).flatten().max()))
    }
}

pub struct FormControls<'a> {
    elements: &'a [ElementRef<'a>],
    page_url: &'a Url,
    base_url: &'a Url,
}

pub fn get_label(control: ElementRef) -> String {
    match control.value().name() {
        "input" => control.attr("value").unwrap_or_default().into(),
        _ => control.text().take(MAX_LABEL_TEXT_NODES).collect(),
    }
}

pub fn get_control_type(control: ElementRef) -> String {
    control.attr("type").unwrap_or_default().to_ascii_lowercase()
}

pub fn is_text_input(control: ElementRef) -> bool {
    control.value().name() == "input" && TEXT_INPUT_TYPES.contains(&&*get_control_type(control))
}

/// Whether `form` is a site's search box or newsletter form, which any page may have.
fn is_unrelated_form(form: ElementRef) -> bool {
    let hints = ["role", "id", "action"].into_iter().filter_map(|name| form.attr(name)?.split('?').next());
    let mut words = hints.flat_map(|hint| hint.split(|letter: char| !letter.is_alphabetic()));
    words.any(|word| ["search", "subscribe", "newsletter"].contains(&&*word.to_ascii_lowercase()))
}

pub fn is_button(control: ElementRef) -> bool {
    matches!(
        (control.value().name(), &*get_control_type(control)),
        ("button", "" | "submit") | ("input", "submit" | "image")
    )
}

impl<'a> FormControls<'a> {
    pub fn new(elements: &'a [ElementRef<'a>], page_url: &'a Url, base_url: &'a Url) -> Self {
        Self { elements, page_url, base_url }
    }

    /// Whether the page has a password field or an empty, named text field.
    pub fn requires_user_input(&self) -> bool {
        filter_by_tag(self.elements, "input").any(|input| {
            let is_blank = input.attr("value").is_none_or(str::is_empty) && input.attr("name").is_some();
            get_control_type(input) == "password"
                || (is_blank && is_text_input(input) && !self.find_form_owner(input).is_some_and(is_unrelated_form))
        })
    }

    pub fn list_forms(&self) -> impl Iterator<Item = ElementRef<'a>> {
        filter_by_tag(self.elements, "form").filter(|form| !is_unrelated_form(*form))
    }

    pub fn list_controls(&self, form: ElementRef<'a>) -> Vec<ElementRef<'a>> {
        let is_control =
            |element: &ElementRef| matches!(element.value().name(), "input" | "button" | "select" | "textarea");
        self.elements
            .iter()
            .copied()
            .filter(is_control)
            .filter(|control| self.find_form_owner(*control) == Some(form))
            .collect()
    }

    pub fn find_navigation(&self, consent_action: ConsentAction) -> Option<Navigation> {
        let is_banner = |button: ElementRef| get_label(button).to_lowercase().contains("cookie");
        let buttons = || self.elements.iter().copied().filter(|control| is_button(*control) && !is_banner(*control));
        let submit_button = |button| {
            let form = self.find_form_owner(button).filter(|form| !is_unrelated_form(*form))?;
            self.build_submission(form, Some(button), consent_action, &|_| consent_action == ConsentAction::Approve)
        };
        let find_only_non_deny_button = || {
            let mut non_deny_buttons =
                buttons().filter(|button| ConsentAction::from_button(*button) != Some(ConsentAction::Deny));
            non_deny_buttons.next().filter(|_| non_deny_buttons.next().is_none())
        };
        let has_choice = || filter_by_tag(self.elements, "input").any(|input| is_radio_for(input, consent_action));
        (buttons().filter(|button| ConsentAction::from_button(*button) == Some(consent_action)).find_map(submit_button))
            .or_else(|| self.find_link(consent_action))
            .or_else(|| {
                find_only_non_deny_button()
                    .filter(|_| consent_action == ConsentAction::Approve || has_choice())
                    .and_then(submit_button)
            })
    }

    fn find_link(&self, consent_action: ConsentAction) -> Option<Navigation> {
        let links = filter_by_tag(self.elements, "a")
            .filter(|link| ConsentAction::from_label(&get_label(*link), 1) == Some(consent_action));
        let mut targets = links.filter_map(|link| link.attr("href")).filter(|href| !href.starts_with('#'));
        targets
            .find_map(|href| self.base_url.join(href).ok().filter(|url| url.scheme() != "javascript"))
            .map(|url| Navigation::from_url(url).with_initiator(self.page_url))
    }

    fn find_form_owner(&self, control: ElementRef<'a>) -> Option<ElementRef<'a>> {
        match control.attr("form") {
            Some(id) => filter_by_tag(self.elements, "form").find(|form| form.attr("id") == Some(id)),
            None => control.ancestors().filter_map(ElementRef::wrap).find(|parent| parent.value().name() == "form"),
        }
    }

    /// Submits `form` with `button`, or with the Enter key. `should_check` selects the checkboxes to check first.
    pub fn build_submission(
        &self,
        form: ElementRef<'a>,
        button: Option<ElementRef<'a>>,
        consent_action: ConsentAction,
        should_check: &dyn Fn(ElementRef) -> bool,
    ) -> Option<Navigation> {
        let get_form_attribute = |name: &str| {
            button.and_then(|button| button.attr(&format!("form{name}"))).or(form.attr(name)).unwrap_or_default()
        };
        let action = match get_form_attribute("action") {
            "" => self.page_url.clone(),
            action => self.base_url.join(action).ok()?,
        };
        let mut controls = self.list_controls(form);
        controls.retain(|control| control.attr("name").is_some());
        let chosen = controls.iter().find(|control| is_radio_for(**control, consent_action));
        let get_field = |control: &ElementRef<'a>| {
            let (name, value) = (control.attr("name")?, control.attr("value"));
            let is_checked = control.attr("checked").is_some();
            let value = match (control.value().name(), &*get_control_type(*control)) {
                _ if Some(*control) == button => Some(value.unwrap_or_default().into()),
                _ if control.attr("disabled").is_some() => None,
                ("input", "checkbox") => (is_checked || should_check(*control)).then(|| value.unwrap_or("on").into()),
                ("input", "radio") => {
                    let chosen_in_group = chosen.filter(|chosen| chosen.attr("name") == Some(name));
                    chosen_in_group.map_or(is_checked, |chosen| chosen == control).then(|| value.unwrap_or("on").into())
                }
                ("input", "submit" | "image" | "button" | "reset" | "file") => None,
                ("input", _) => Some(value.unwrap_or_default().into()),
                ("select", _) => get_selected_value(*control),
                ("textarea", _) => Some(control.text().collect()),
                _ => None,
            };
            Some((name, value?))
        };
        let fields: FormParameters = controls.iter().filter_map(get_field).collect();
        let navigation = if get_form_attribute("method").eq_ignore_ascii_case("post") {
            Navigation { form: Some(fields), ..Navigation::from_url(action) }
        } else {
            Navigation::from_url(fields.to_url_with_query(&action))
        };
        Some(Navigation { is_form: true, ..navigation }.with_initiator(self.page_url))
    }
}

fn is_radio_for(control: ElementRef, consent_action: ConsentAction) -> bool {
    get_control_type(control) == "radio"
        && control.attr("value").and_then(|value| ConsentAction::from_label(value, 1)) == Some(consent_action)
}

fn get_selected_value(select: ElementRef) -> Option<String> {
    let options = || select.descendent_elements().filter(|option| option.value().name() == "option");
    let option = options().find(|option| option.attr("selected").is_some()).or_else(|| options().next())?;
    Some(option.attr("value").map_or_else(|| get_label(option), String::from))
}

pub fn filter_by_tag<'a>(elements: &[ElementRef<'a>], name: &str) -> impl Iterator<Item = ElementRef<'a>> {
    elements.iter().copied().filter(move |element| element.value().name() == name)
}
