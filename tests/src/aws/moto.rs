//! Runs one moto server for the whole process, and gives each sandbox its own account in it.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock};

use reqwest::{Method, RequestBuilder, Response};
use serde_json::Value;
use tokio::net::TcpStream;

use super::read_cache::ReadCache;
use crate::process::{Server, free_port};

pub const REGION: &str = "eu-west-1";

static MOTO: LazyLock<Moto> = LazyLock::new(Moto::start);

struct Moto {
    server: Server,
    port: u16,
}

impl Moto {
    fn start() -> Self {
        let port = free_port();
        let arguments = format!("serve.py {port}");
        let script = ("serve.py", include_str!("../../../tools/serve_moto.py"));
        let variables = [
            ("MOTO_DISABLE_GLOBAL_CORS", "true"),
            ("MOTO_EC2_LOAD_DEFAULT_AMIS", "false"),
        ];
        let server = Server::start_with("sandbox/bin/python", &arguments, &[script], &variables);
        Self { server, port }
    }

    async fn is_listening(&self) -> bool {
        TcpStream::connect(("127.0.0.1", self.port)).await.is_ok()
    }
}

/// A client of one account in moto. It bypasses the proxy, so its calls are neither recorded nor
/// made to fail.
#[derive(Clone)]
pub struct Account {
    /// The twelve-digit account id.
    pub id: String,
    http: reqwest::Client,
    cache: Arc<ReadCache>,
}

impl Account {
    /// Waits for moto to start, and picks an account that no other sandbox has used.
    pub(crate) async fn open() -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(111_122_223_333);

        MOTO.server.ready(async || MOTO.is_listening().await).await;

        Self {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed).to_string(),
            http: reqwest::Client::builder().no_proxy().build().unwrap(),
            cache: Arc::default(),
        }
    }

    /// The body of an S3 `GET` of `/bucket/key`, or `None` if S3 answers with an error.
    pub async fn text(&self, path: &str) -> Option<String> {
        let response = self.send("s3", self.request(Method::GET, path)).await;
        response.error_for_status().ok()?.text().await.ok()
    }

    /// Makes a call in AWS's query protocol, and returns the XML response. It must succeed.
    pub async fn query(&self, service: &str, action: &str, params: &[(&str, &str)]) -> String {
        let form = [&[("Action", action)], params].concat();
        let request = self.request(Method::POST, "/").form(&form);

        let response = self.send_expecting_success(service, request).await;
        response.text().await.unwrap()
    }

    /// Calls SQS, and returns the JSON response or null if there is none. It must succeed.
    pub async fn sqs(&self, action: &str, body: Value) -> Value {
        let response = self
            .send_expecting_success("sqs", self.sqs_request(action, body))
            .await;
        response.json().await.unwrap_or_default()
    }

    /// Calls SQS about a received message, which a later delivery may have deleted since.
    pub(crate) async fn sqs_unless_deleted(&self, action: &str, body: Value) {
        let response = self.send("sqs", self.sqs_request(action, body)).await;
        let is_success = response.status().is_success();
        let text = response.text().await.unwrap();
        assert!(
            is_success || text.contains("ReceiptHandleIsInvalid"),
            "{text}"
        );
    }

    /// Calls S3 with a path of the form `/bucket/key?query`. It must succeed.
    pub async fn s3(
        &self,
        method: Method,
        path: &str,
        headers: &[(&str, &str)],
        body: impl Into<reqwest::Body>,
    ) -> Response {
        let mut request = self
            .request(method, path)
            .header("content-type", "application/octet-stream");
        for (name, value) in headers {
            request = request.header(*name, *value);
        }
        self.send_expecting_success("s3", request.body(body)).await
    }

    fn sqs_request(&self, action: &str, body: Value) -> RequestBuilder {
        self.request(Method::POST, "/")
            .header("x-amz-target", format!("AmazonSQS.{action}"))
            .header("content-type", "application/x-amz-json-1.0")
            .body(body.to_string())
    }

    /// Starts an unsigned request to this account.
    pub(super) fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http
            .request(method, format!("http://127.0.0.1:{}{path}", MOTO.port))
            .header("x-moto-account-id", &self.id)
    }

    /// Sends a request that has been signed.
    pub(super) async fn execute(&self, request: RequestBuilder) -> Response {
        let request = request.build().unwrap();
        self.cache.execute(&self.http, request).await
    }

    async fn send(&self, service: &str, request: RequestBuilder) -> Response {
        // moto does not check the signature, but it reads the service and the region from it.
        let credential = format!("sandbox/20260101/{REGION}/{service}/aws4_request");
        let authorization = format!("AWS4-HMAC-SHA256 Credential={credential}, Signature=0");

        self.execute(request.header("authorization", authorization))
            .await
    }

    async fn send_expecting_success(&self, service: &str, request: RequestBuilder) -> Response {
        let response = self.send(service, request).await;
        let status = response.status();
        assert!(
            status.is_success(),
            "moto's {service} answered {status}: {}",
            response.text().await.unwrap()
        );
        response
    }
}
