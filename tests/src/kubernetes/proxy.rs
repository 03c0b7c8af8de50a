//! The Kubernetes endpoint that functions are given, in place of the control plane's load balancer.
//! It records each request, injects any fault, and forwards the request to the API server.
//!
//! It terminates TLS with the API server's own certificate. A bearer token is forwarded as it is. A
//! client certificate is checked against the client CA, and its requests are forwarded as the
//! administrator, who holds the only valid one.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use axum::body::{Body, to_bytes};
use axum::http::request::Parts;
use axum::http::{Method, Request, StatusCode, header};
use axum::response::{IntoResponse, Response};
use futures::TryStreamExt;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use kube::Client;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig};
use serde_json::json;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;

use super::control_plane::client;
use super::pki::{Identity, Pki};
use super::tls;
use crate::wire::DEAD_WEBHOOK;
use crate::{Call, World};

const DEAD_WEBHOOK_MESSAGE: &str =
    r#"Internal error occurred: failed calling webhook "validate.example.com": connection refused"#;

#[derive(Clone)]
struct Proxy {
    world: Arc<World>,
    tls: TlsAcceptor,
    /// A client with no credential of its own, for requests that bring a token or nothing.
    anonymous: Client,
}

pub async fn serve(world: Arc<World>, listener: TcpListener) {
    let plane = &world.plane;
    let proxy = Proxy {
        tls: TlsAcceptor::from(Arc::new(tls_config(&plane.pki, &plane.pki.serving))),
        anonymous: client(&plane.pki.kubeconfig_as(&plane.url, "{}")).await,
        world,
    };

    let mut connections = JoinSet::new();
    while let Ok((socket, _)) = listener.accept().await {
        connections.spawn(proxy.clone().serve_until_outage(socket));
    }
}

impl Proxy {
    /// Serves a connection, and closes it as soon as the test says that the API server is down.
    async fn serve_until_outage(self, socket: TcpStream) {
        let mut api_is_up = self.world.api_is_up.subscribe();
        let mut serving = pin!(self.serve_connection(socket));
        tokio::select! {
            biased;
            () = async { drop(api_is_up.wait_for(|is_up| !is_up).await) } => {}
            // The socket stays open, and nothing reads or writes it again.
            () = self.world.wire.silenced() => std::future::pending().await,
            () = &mut serving => {}
        }
    }

    fn acceptor(&self) -> TlsAcceptor {
        match &*self.world.serving_certificate.lock().unwrap() {
            Some(serving) => Arc::new(tls_config(&self.world.plane.pki, serving)).into(),
            None => self.tls.clone(),
        }
    }

    async fn serve_connection(&self, socket: TcpStream) {
        socket.set_nodelay(true).ok();
        let Ok(stream) = self.acceptor().accept(socket).await else {
            return;
        };

        let (_, session) = stream.get_ref();
        let upstream = if session.peer_certificates().is_some() {
            &self.world.admin
        } else {
            &self.anonymous
        };

        let service = service_fn(|request| async {
            Ok::<_, Infallible>(handle(&self.world, upstream, request).await)
        });
        let connection = http1::Builder::new().serve_connection(TokioIo::new(stream), service);
        connection.await.ok();
    }
}

/// Accepts a client that has a certificate from the client CA, or no certificate.
fn tls_config(pki: &Pki, serving: &Identity) -> ServerConfig {
    let provider = Arc::new(tls::provider());

    let mut client_roots = RootCertStore::empty();
    client_roots.add_parsable_certificates(parse_certificates(&pki.client_ca));
    let verifier =
        WebPkiClientVerifier::builder_with_provider(client_roots.into(), provider.clone())
            .allow_unauthenticated()
            .build()
            .unwrap();

    let key = PrivateKeyDer::from_pem_slice(serving.key.as_bytes()).unwrap();
    ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_client_cert_verifier(verifier)
        .with_single_cert(parse_certificates(&serving.chain), key)
        .unwrap()
}

fn parse_certificates(pem: &str) -> Vec<CertificateDer<'static>> {
    CertificateDer::pem_slice_iter(pem.as_bytes())
        .flatten()
        .collect()
}

async fn handle(world: &World, upstream: &Client, request: Request<Incoming>) -> Response {
    let (head, body) = request.into_parts();
    let Ok(body) = to_bytes(Body::new(body), usize::MAX).await else {
        return StatusCode::BAD_REQUEST.into_response();
    };

    let call = Call {
        service: "kubernetes".into(),
        operation: operation(&head),
        path: head.uri.to_string(),
        body: String::from_utf8_lossy(&body).into(),
        token: bearer_token(&head).map(Into::into),
    };
    let serve = async {
        match world.pass_through_election().await {
            Ok(()) => world.skew_response(forward(upstream, head, body.to_vec()).await),
            Err(message) => etcd_error(message),
        }
    };
    let response = world.wire.intercept(&call, serve, injected_error).await;
    response.map(|body| count_bytes(world, body))
}

fn count_bytes(world: &World, body: Body) -> Body {
    let total = world.wire.kubernetes_bytes.clone();
    Body::from_stream(body.into_data_stream().inspect_ok(move |chunk| {
        total.fetch_add(chunk.len(), Ordering::Relaxed);
    }))
}

async fn forward(upstream: &Client, head: Parts, body: Vec<u8>) -> Response {
    match upstream.send(Request::from_parts(head, body.into())).await {
        Ok(response) => response.map(Body::new),
        Err(_) => StatusCode::BAD_GATEWAY.into_response(),
    }
}

fn bearer_token(head: &Parts) -> Option<&str> {
    let authorization = head.headers.get(header::AUTHORIZATION)?.to_str().ok()?;
    authorization.strip_prefix("Bearer ")
}

/// A request's verb and resource, such as `watch pods` or `create pods/eviction`.
fn operation(head: &Parts) -> String {
    let verb = verb(head);

    let segments: Vec<_> = head.uri.path().split('/').skip(1).collect();
    let after_api_version = match segments.as_slice() {
        ["api", _version, rest @ ..] | ["apis", _, _version, rest @ ..] => rest,
        all => all,
    };

    match after_api_version {
        ["namespaces", _, resource, _, subresource] | [resource, _, subresource]
            if *resource != "namespaces" =>
        {
            format!("{verb} {resource}/{subresource}")
        }
        ["namespaces", _, resource, ..] | [resource, ..] => format!("{verb} {resource}"),
        [] => verb,
    }
}

/// The verb as RBAC names it, except that a list is a `get` too.
fn verb(head: &Parts) -> String {
    let is_watch = head.uri.query().unwrap_or_default().contains("watch=true");
    match head.method {
        Method::GET if is_watch => "watch".into(),
        Method::POST => "create".into(),
        Method::PUT => "update".into(),
        _ => head.method.as_str().to_lowercase(),
    }
}

/// An error in the API server's form, a `Status` object.
fn injected_error(status: StatusCode, reason: &str) -> Response {
    let (reason, message) = match reason {
        DEAD_WEBHOOK => ("InternalError", DEAD_WEBHOOK_MESSAGE.into()),
        _ => (reason, format!("injected {reason}")),
    };
    let body = json!({
        "kind": "Status",
        "status": "Failure",
        "code": status.as_u16(),
        "reason": reason,
        "message": message,
    });
    (status, axum::Json(body)).into_response()
}

/// The API server passes an error of etcd's on as a 500 with no reason.
fn etcd_error(message: &str) -> Response {
    let body = json!({"kind": "Status", "status": "Failure", "code": 500, "message": message});
    (StatusCode::INTERNAL_SERVER_ERROR, axum::Json(body)).into_response()
}
