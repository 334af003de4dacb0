use std::io::Read;

use crate::model::StubResponse;
use flate2::{Compression, read};
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::*;

fn read_all(mut reader: impl Read) -> Vec<u8> {
    let mut bytes = Vec::new();
    reader.read_to_end(&mut bytes).unwrap();
    bytes
}

pub fn parse_stub(response: Value) -> StubResponse {
    serde_json::from_value(response).unwrap()
}

#[tokio::test]
async fn request_is_recorded_verbatim_and_not_echoed() {
    let mock = MockServices::start(build_es256_options()).await.unwrap();
    let mut socket = tokio::net::TcpStream::connect(mock.upstream_url().trim_start_matches("http://")).await.unwrap();
    let request =
        "PUT /leak/../a?t=%6ceak HTTP/1.1\r\nHost: api\r\nX-A: leak\r\nX-A: 2\r\nContent-Length: 4\r\n\r\nleak";
    socket.write_all(request.as_bytes()).await.unwrap();
    socket.shutdown().await.unwrap();
    let mut response = String::new();
    socket.read_to_string(&mut response).await.unwrap();
    assert!(response.starts_with("HTTP/1.1 200") && !response.contains("leak"), "{response}");

    let [recorded] = &mock.upstream().get_requests_since(0)[..] else { panic!("expected one request") };
    assert_eq!([&recorded.host, &recorded.method, &recorded.target], ["api", "PUT", "/leak/../a?t=%6ceak"]);
    assert_eq!(recorded.headers.iter().filter(|(name, _)| name == "x-a").count(), 2);
    assert_eq!(recorded.body, b"leak");
    assert!(mock.upstream().get_requests_since(5).is_empty() && !mock.upstream().has_overflowed());
}

#[tokio::test]
async fn decodes_bodies_and_flags_incomplete_recording() {
    let (text, level) = (b"token".as_slice(), Compression::fast());
    let large = vec![b'x'; 3 << 20];
    for (coding, body, recorded, is_incomplete) in [
        ("GZIP", read_all(read::GzEncoder::new(text, level)), text, false),
        ("deflate", read_all(read::ZlibEncoder::new(text, level)), text, false),
        ("deflate", read_all(read::DeflateEncoder::new(text, level)), text, false),
        ("br", text.to_vec(), text, true),
        ("gzip", read_all(read::GzEncoder::new(large.as_slice(), level)), &large[..1 << 20], true),
        ("identity", large.clone(), &large[..1 << 20], true),
    ] {
        let TestContext { mock, http } = TestContext::start(build_es256_options()).await;
        assert_eq!(
            send_request(http.post(mock.upstream_url()).header("content-encoding", coding).body(body)).await.0,
            200
        );
        assert!(mock.upstream().get_requests_since(0)[0].body == recorded, "{coding}");
        assert_eq!(mock.upstream().has_overflowed(), is_incomplete, "{coding}");
    }
}

#[tokio::test]
async fn responds_after_request_log_is_full() {
    let TestContext { mock, http } = TestContext::start(build_es256_options()).await;
    for _ in 0..20 {
        assert_eq!(send_request(http.post(mock.upstream_url()).body(vec![0; 1 << 20])).await.0, 200);
    }
    assert_eq!((mock.upstream().request_count(), mock.upstream().has_overflowed()), (15, true));
}

#[tokio::test]
async fn stubs_and_rejection_override_default_response() {
    let stubs = vec![
        parse_stub(json!({"path": "/users/me", "method": "post", "status": 201, "body": "1"})),
        parse_stub(json!({"path": "/users/*", "body": "2"})),
    ];
    let context = TestContext::start(MockOptions { stubs, ..build_es256_options() }).await;
    let url = format!("{}/users/me?x", context.mock.upstream_url());
    assert_eq!(send_request(context.http.post(&url)).await, (201, json!(1)));
    assert_eq!(context.send_get(&url).await, (200, json!(2)));
    assert!(context.send_get(context.mock.upstream_url()).await.1.is_object());
    let rejection = context.mock.upstream().reject_requests(http::StatusCode::UNAUTHORIZED);
    assert_eq!((context.send_get(&url).await.0, context.mock.upstream().request_count()), (401, 4));
    drop(rejection);
    assert_eq!(context.send_get(format!("{}/%75sers/a%20b", context.mock.upstream_url())).await, (200, json!(2)));
}

#[tokio::test]
async fn rejects_invalid_stub_response() {
    for response in
        [json!({"path": "users"}), json!({"path": "/", "status": 42}), json!({"path": "/", "content-type": "a\nb"})]
    {
        let error = MockServices::start(MockOptions { stubs: vec![parse_stub(response)], ..build_es256_options() })
            .await
            .err()
            .unwrap();
        assert!(error.to_string().starts_with("upstream-reply"));
    }
}
