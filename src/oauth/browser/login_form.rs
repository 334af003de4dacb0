//! Finds the login form of a page, and the fields that take the user name and the password.

use scraper::ElementRef;

use super::{
    form::{ConsentAction, FormControls, get_control_type, get_label, is_button, is_text_input},
    navigation::Navigation,
};

const USERNAME_KEYWORDS: &[&str] = &["user", "mail", "login", "identifier", "account"];
const SIGN_UP_KEYWORDS: &[&str] = &["signup", "register", "registration", "create", "forgot", "reset"];
const LOGIN_KEYWORDS: &[&str] = &["login", "logon", "signin", "continue", "next", "submit"];
const CONSENT_KEYWORDS: &[&str] = &["allow", "approve", "authorise", "authorize", "grant"];
const OTHER_METHOD_KEYWORDS: &[&str] = &["passkey", "magic", "withsso", "google", "github", "microsoft", "apple"];

/// A form that takes a user name, a password or both.
#[derive(Clone)]
pub struct LoginForm {
    submission: Navigation,
    username_field: Option<String>,
    /// Whether submitting the form also approves the client, which makes its page a consent page.
    pub grants_consent: bool,
}

/// Compares only letters, so that `signin` matches "Sign in" and `/sign_in`.
fn contains_keyword(text: &str, keywords: &[&str]) -> bool {
    let letters: String = text.to_lowercase().chars().filter(|letter| letter.is_alphabetic()).collect();
    keywords.iter().any(|keyword| letters.contains(keyword))
}

fn is_username_input(input: &ElementRef) -> bool {
    let mut hints = ["name", "id", "autocomplete", "type"].into_iter().filter_map(|name| input.attr(name));
    hints.any(|hint| contains_keyword(hint, USERNAME_KEYWORDS))
}

/// Pages have hidden inputs for password managers and for bot detection.
fn is_fillable(input: &ElementRef) -> bool {
    input.attr("name").is_some()
        && ["hidden", "disabled", "readonly"].iter().all(|name| input.attr(name).is_none())
        && input.attr("aria-hidden") != Some("true")
}

/// Whether `button` starts another action than a login with this form's fields.
fn is_other_action(button: &ElementRef) -> bool {
    let label = get_label(*button).to_lowercase();
    let names_provider =
        label.split_once(" with ").is_some_and(|(_, method)| !contains_keyword(method, &["password", "mail", "user"]));
    names_provider
        || contains_keyword(&label, SIGN_UP_KEYWORDS)
        || contains_keyword(&label, OTHER_METHOD_KEYWORDS)
        || ConsentAction::from_button(*button) == Some(ConsentAction::Deny)
}

impl LoginForm {
    /// Prefers a form with a password field to one that takes only the user name.
    pub fn find(controls: &FormControls) -> Option<Self> {
        const MAX_FORMS: usize = 20;
        let forms = controls.list_forms().take(MAX_FORMS).filter_map(|form| Self::from_form(controls, form));
        forms.min_by_key(|form| !form.takes_password())
    }

    fn from_form<'a>(controls: &FormControls<'a>, form: ElementRef<'a>) -> Option<Self> {
        let elements = controls.list_controls(form);
        let inputs = || elements.iter().copied().filter(is_fillable);
        let password_input = match inputs().filter(|input| get_control_type(*input) == "password").collect::<Vec<_>>()[..]
        {
            [] => None,
            [input] => Some(input),
            _ => return None,
        };
        let text_inputs: Vec<_> = inputs().filter(|input| is_text_input(*input)).collect();
        let username_input = match (&text_inputs[..], password_input) {
            ([input], Some(_)) => Some(*input),
            (_, Some(_)) => text_inputs.iter().copied().find(is_username_input),
            ([input], None) if is_username_input(input) && input.attr("value").is_none_or(str::is_empty) => {
                Some(*input)
            }
            (_, None) => return None,
        };

        let buttons: Vec<_> = elements.iter().copied().filter(|control| is_button(*control)).collect();
        let has_label = |button: &ElementRef, keywords| contains_keyword(&get_label(*button), keywords);
        let button = (buttons.iter().copied().filter(|button| !is_other_action(button)))
            .min_by_key(|button| (!has_label(button, CONSENT_KEYWORDS), !has_label(button, LOGIN_KEYWORDS)));
        let action_path = form.attr("action").and_then(|action| action.split('?').next()).unwrap_or_default();
        if (button.is_none() && !buttons.is_empty()) || contains_keyword(action_path, SIGN_UP_KEYWORDS) {
            return None;
        }
        let grants_consent =
            password_input.is_some() && button.is_some_and(|button| has_label(&button, CONSENT_KEYWORDS));
        let should_check = |checkbox: ElementRef| {
            let is_remember_me = contains_keyword(checkbox.attr("name").unwrap_or_default(), &["remember"]);
            checkbox.attr("required").is_some() || (grants_consent && !is_remember_me)
        };
        let get_name = |input: ElementRef| input.attr("name").map(String::from);
        let submission = controls.build_submission(form, button, ConsentAction::Approve, &should_check)?;
        Some(Self {
            submission: Navigation { password_field: password_input.and_then(get_name), ..submission },
            username_field: username_input.and_then(get_name),
            grants_consent,
        })
    }

    pub fn takes_password(&self) -> bool {
        self.submission.password_field.is_some()
    }

    /// Returns the submission with `username`. The password is added only when the request is built.
    pub fn build_navigation(&self, username: &str) -> Navigation {
        let submission = self.submission.clone();
        match &self.username_field {
            Some(name) => submission.with_field(name, username),
            None => submission,
        }
    }
}
