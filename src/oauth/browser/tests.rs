use std::sync::Arc;

use url::Url;

use super::{
    navigation::Navigation,
    page::Page,
    user_agent::{Browser, NavigationResult},
};
use crate::http::{HttpRequest, HttpResponse};

const PAGE_URL: &str = "https://as.test/consent?txn=1";

fn parse_url(text: &str) -> Url {
    text.parse().unwrap()
}

fn build_response(status: u16, headers: &[(&str, &str)], body: &str) -> HttpResponse {
    let headers = [("content-type", "text/html")].iter().chain(headers);
    HttpResponse {
        status: Some(status),
        headers: headers.map(|(name, value)| (name.to_string(), value.to_string())).collect(),
        body: body.into(),
        ..HttpResponse::pending(Arc::new(HttpRequest::get(PAGE_URL)), true)
    }
}

fn parse_page(body: &str) -> Page {
    Page::parse(&parse_url(PAGE_URL), &build_response(200, &[], body))
}

fn format_request(navigation: &Navigation) -> String {
    let request = Browser::default().build_request(navigation);
    format!("{} {} {}", request.method, request.url.trim_start_matches("https://as.test"), request.body).trim().into()
}

fn get_header(request: &HttpRequest, name: &str) -> Option<String> {
    request.headers.iter().find(|(header_name, _)| header_name == name).map(|(_, value)| value.clone())
}

#[test]
fn finds_approval_and_denial_in_varied_markup() {
    let cases = [
        (
            "<form method=post action=''><input type=hidden name=t value='a&amp;b'>
             <button name=do value=d>Deny</button><button name=do value=a>Allow access</button></form>",
            "POST /consent?txn=1 t=a%26b&do=a",
            "POST /consent?txn=1 t=a%26b&do=d",
        ),
        (
            "<form method=POST action=/n><input type=submit value=\"Don't allow\"></form>
             <form method=POST action=/y><input type=submit value='Allow No Limits Ltd'></form>",
            "POST /y",
            "POST /n",
        ),
        (
            "<form action='/go?old=1' id=f><input type=checkbox name=s value=read><select name=u><option>x<option selected value=y>
             </select></form><button form=f name=ok>Ja</button><button form=f formaction=/cancel>Nein</button>",
            "GET /go?s=read&u=y&ok=",
            "GET /cancel?u=y",
        ),
        ("<base href=/b/><a href=terms>Terms you accept</a><a href=n>Cancel</a><a href=y>Approve</a>", "GET /b/y", "GET /b/n"),
        (
            "<form method=post action=/r><input type=radio name=d value=deny checked><input type=radio name=d value=allow>
             <button>Send</button></form>",
            "POST /r d=allow",
            "POST /r d=deny",
        ),
    ];
    for (body, approval, denial) in cases {
        let page = parse_page(body);
        assert_eq!(
            (format_request(&page.approval.unwrap()), format_request(&page.denial.unwrap())),
            (approval.into(), denial.into())
        );
    }
}

#[test]
fn finds_no_navigation_if_page_needs_user_input_or_script() {
    let deeply_nested = format!("<form><button>Allow</button>{}", "<div>".repeat(200_000));
    for body in [
        "<form><input type=PASSWORD name=p value=x><button>Continue</button><button>Deny</button></form>",
        "<body onload='document.forms[0].submit()'><form><input type=email name=e><button>Continue</button></form>",
        "<button type=button onclick='go()'>Allow</button><a href='javascript:go()'>Allow</a>",
        "<form><button>Alice</button><button>Bob</button></form>",
        &deeply_nested,
    ] {
        let page = parse_page(body);
        assert!(page.approval.is_err() && page.denial.is_none() && page.auto_navigation.is_none(), "{body:.80}");
    }
}

#[test]
fn treats_meta_refresh_and_auto_submit_as_redirects() {
    let get_auto_navigation = |body| parse_page(body).auto_navigation.as_ref().map(format_request);
    assert_eq!(get_auto_navigation("<meta http-equiv=Refresh content=\"0; URL='/n?a=1'\">").unwrap(), "GET /n?a=1");
    assert_eq!(
        get_auto_navigation("<body onload='f.submit()'><form action=/n><button>Go</button>").unwrap(),
        "GET /n?"
    );
    assert_eq!(get_auto_navigation("<meta http-equiv=refresh content='600;url=/expired'>"), None);
}

#[test]
fn extracts_only_visible_text() {
    let body =
        "<title>t</title><p>An <b>app</b>\n &lt;1&gt;<script>s</script><input type=hidden value=v><i hidden>h</i>";
    assert_eq!(parse_page(body).text, "An app <1>");
}

#[test]
fn cross_site_request_sets_origin_headers_and_omits_same_site_cookies() {
    let mut browser = Browser::default();
    let cookies = ["lax=\"1\"; SameSite=Lax", "strict=2; SameSite=Strict", "plain=3"].map(|line| ("set-cookie", line));
    browser.handle_response(&Navigation::from_url(parse_url(PAGE_URL)), &build_response(200, &cookies, ""));
    let cookies = |navigation: &Navigation| {
        let mut cookies = browser.select_cookies(navigation);
        cookies.sort();
        cookies.join(" ")
    };
    let same_origin = parse_page("<form method=post><button>Allow</button>").approval.unwrap();
    let cross_site = same_origin.clone().with_initiator(&parse_url("https://other.invalid/x"));
    assert_eq!(cookies(&same_origin), "lax=\"1\" plain=3 strict=2");
    assert_eq!(cookies(&cross_site), "plain=3");
    assert_eq!(cookies(&Navigation { form: None, ..cross_site.clone() }), "lax=\"1\" plain=3");
    let get_origin_headers = |navigation| {
        ["Origin", "Sec-Fetch-Site"].map(|name| get_header(&browser.build_request(navigation), name).unwrap())
    };
    assert_eq!(get_origin_headers(&same_origin), ["https://as.test", "same-origin"]);
    assert_eq!(get_origin_headers(&cross_site), ["https://other.invalid", "cross-site"]);
}

#[test]
fn only_307_and_308_preserve_form_post() {
    let posted = parse_page("<form method=post><button name=a>Allow</button>").approval.unwrap();
    for (status, expected) in [(302, "GET /n"), (303, "GET /n"), (307, "POST /n a=")] {
        let NavigationResult::Redirect(next) =
            Browser::default().handle_response(&posted, &build_response(status, &[("location", "/n")], ""))
        else {
            panic!("{status} was not followed")
        };
        assert_eq!(format_request(&next), expected);
    }
}

#[test]
fn frame_ancestors_overrides_x_frame_options_and_meta_is_ignored() {
    let (csp, options) = ("content-security-policy", "x-frame-options");
    let meta = "<meta http-equiv=Content-Security-Policy content=\"frame-ancestors 'none'\">";
    let may_be_framed = |headers: &[(&str, &str)]| {
        Page::parse(&parse_url(PAGE_URL), &build_response(200, headers, meta))
            .may_be_framed_by(&parse_url("https://other.invalid"))
    };
    assert!(may_be_framed(&[]));
    assert!(may_be_framed(&[(csp, "default-src 'none'"), (options, "ALLOW-FROM https://as.test")]));
    assert!(may_be_framed(&[(csp, "frame-ancestors https:"), (options, "DENY")]));
    assert!(!may_be_framed(&[(options, "sameorigin")]));
    assert!(!may_be_framed(&[(csp, "img-src *; Frame-Ancestors 'self' *.as.test")]));
}

#[test]
fn form_action_is_matched_by_scheme_host_and_port() {
    let allows = |sources: &str, target: &str| {
        let page = parse_page(&format!("<meta http-equiv=content-security-policy content=\"form-action {sources}\">"));
        page.find_blocking_form_action(&parse_url(target)).is_none()
    };
    assert!(allows("'self'", "https://as.test/x") && !allows("'self'", "https://idp.test/"));
    assert!(allows("*.idp.test/path", "https://a.idp.test/") && !allows("*.idp.test", "https://idp.test/"));
    assert!(allows("http://127.0.0.1:*", "http://127.0.0.1:9/") && !allows("http://127.0.0.1", "http://127.0.0.1:9/"));
    assert!(allows("http:", "https://idp.test/") && !allows("https:", "http://127.0.0.1:9/"));
    assert!(!allows("'none'", "https://as.test/"));
}

#[test]
fn fills_in_login_form_among_other_forms_and_buttons() {
    let cases = [
        (
            "<form role=search><input name=q><button>Go</button></form>
             <form method=post action=/new><input name=email><input type=password name=p><button>Sign up</button></form>
             <form method=post action=/in><input type=hidden name=csrf value=c><input name=login><input type=password name=p>
             <input type=checkbox name=stay><button name=idp value=g>Continue with Example</button>
             <button name=cancel>Cancel</button><button name=go value=1>Log in</button></form>",
            "POST /in csrf=c&go=1&login=ann&p=secret",
            false,
        ),
        (
            "<form method=post action=/id><input name=identifier><input type=password name=p aria-hidden=true></form>",
            "POST /id p=&identifier=ann",
            false,
        ),
        ("<form action=/id><input type=email name=e><button>Next</button></form>", "GET /id?e=ann", false),
        (
            "<form method=post action=/ok><input name=u><input type=password name=p><input type=checkbox name=scope value=read>
             <input type=checkbox name=remember_me><button name=d value=n>Deny</button><button name=d value=y>Allow</button></form>",
            "POST /ok scope=read&d=y&u=ann&p=secret",
            true,
        ),
    ];
    for (body, expected_request, grants_consent) in cases {
        let page = parse_page(body);
        let form = page.login_form.unwrap();
        assert_eq!(format_request(&form.build_navigation("ann").with_password("secret")), expected_request);
        assert_eq!((form.grants_consent, page.denial.is_some()), (grants_consent, grants_consent));
    }
}

#[test]
fn finds_no_login_form_in_other_forms() {
    for body in [
        "<form method=post><input name=email><input type=password name=a><input type=password name=b><button>Go</button>",
        "<form method=post action=/users/sign_up><input name=email><input type=password name=p><button>Continue</button>",
        "<form method=post><input name=otp><button>Continue</button>",
        "<form method=post action=/newsletter><input type=email name=email><button>OK</button>",
    ] {
        assert!(parse_page(body).login_form.is_none(), "{body}");
    }
}
