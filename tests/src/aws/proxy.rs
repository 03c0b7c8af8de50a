//! The AWS endpoint that functions are given.
//!
//! It checks each call against the function's IAM role, records it, injects any fault, and applies
//! the rate limits. Then it answers the calls that moto cannot, and forwards the rest to moto.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use axum::body::{Body, Bytes};
use axum::extract::{ConnectInfo, State};
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::serve::ListenerExt;
use serde_json::Value;
use tokio::net::TcpListener;

use super::protocol::{
    CredentialScope, Params, error_response, header_text, operation_named_by, parse_params,
};
use super::{balancing, instance_copies, scaling, storage, zones};
use crate::stack::Role;
use crate::{Call, World, deployment, notifications, samples};

/// A message that a function returns to the queue is hidden for at most this long, to keep the
/// tests short. The recorded call still shows the timeout that the function asked for.
const MAX_VISIBILITY_TIMEOUT_SECONDS: u64 = 1;

pub async fn serve(world: Arc<World>, listener: TcpListener) {
    let accepting = world.clone();
    let listener = listener.tap_io(move |socket| {
        socket.set_nodelay(true).ok();
        if let Ok(client) = socket.peer_addr() {
            accepting.wire.open_aws_connection(client);
        }
    });
    let router = axum::Router::new().fallback(handle).with_state(world);
    let service = router.into_make_service_with_connect_info::<SocketAddr>();
    axum::serve(listener, service).await.unwrap();
}

async fn handle(
    State(world): State<Arc<World>>,
    ConnectInfo(client): ConnectInfo<SocketAddr>,
    head: Parts,
    body: Bytes,
) -> Response {
    if world.wire.is_silent(client) {
        return std::future::pending().await;
    }
    let params = parse_params(&body);
    let call = describe_call(&head, &params, &body);

    let role = caller_role(&world, &head);
    if let Some(role) = &role {
        for denial in role.check_call(&call, &head) {
            world.record_violation(denial);
        }
    }

    // The work runs as a task of its own, so that a call that has arrived takes effect even if its
    // caller is killed.
    let serve = async {
        let work = respond(world.clone(), call.clone(), params, head.clone(), body);
        tokio::spawn(work).await.unwrap()
    };
    let response = world
        .wire
        .intercept(&call, serve, |status, code| {
            error_response(&call.service, status, code, "injected")
        })
        .await;

    let is_missing_key = call.is("GetObject") && response.status() == StatusCode::NOT_FOUND;
    if is_missing_key && let Some(role) = &role {
        for denial in role.check_missing_key(&head) {
            world.record_violation(denial);
        }
    }
    response
}

fn describe_call(head: &Parts, params: &Params, body: &[u8]) -> Call {
    let mut service = CredentialScope::of(&head.headers).service;

    let operation =
        if let Some((receiver, operation)) = notifications::describe_call(head.uri.path()) {
            service = receiver;
            operation
        } else if let Some(operation) = operation_named_by(&head.headers, params) {
            operation
        } else if service == "lambda" {
            "Invoke"
        } else if service == "route53" {
            zones::operation(head)
        } else {
            storage::operation(head)
        };

    Call {
        service: service.into(),
        operation: operation.into(),
        path: head.uri.to_string(),
        body: String::from_utf8_lossy(body).into(),
        token: header_text(&head.headers, "x-amz-security-token").map(Into::into),
    }
}

/// The role of the function that signed a request. Other callers, such as the AWS CLI, have none.
fn caller_role(world: &World, head: &Parts) -> Option<Arc<Role>> {
    let access_key = CredentialScope::of(&head.headers).access_key;
    world.roles.lock().unwrap().get(access_key).cloned()
}

async fn respond(
    world: Arc<World>,
    call: Call,
    params: Params,
    mut head: Parts,
    mut body: Bytes,
) -> Response {
    if let Some(throttling) = world.rate_limits().admit(&call, &params) {
        return throttling;
    }
    if let Some(response) = notifications::respond(&mut world.inbox(), &call, &params) {
        return response;
    }
    if let Some(response) = deployment::respond(&world, &call, &params).await {
        return response;
    }
    if call.service == "route53" {
        return zones::respond(&world, &call);
    }
    if call.path.starts_with("/bulk") {
        return world.bulk().respond(&call, &head, body);
    }
    let signed_region = CredentialScope::of(&head.headers).region;
    if let Some(redirect) = world.storage().redirect(&call, signed_region) {
        return redirect;
    }
    if let Some(response) = world.storage().intercept(&call, &mut head, &mut body) {
        return response;
    }
    let is_function = caller_role(&world, &head).is_some();
    if let Some(response) = scaling::respond(&world, &call.operation, &params, is_function).await {
        return response;
    }
    if let Some(response) = balancing::respond(&world, &call.operation, &params) {
        return response;
    }
    if let Some(response) = instance_copies::respond(&world, &call, &params).await {
        return response;
    }

    let body = patch_request_body(&world, &call, body);
    forward_to_moto(&world, &call, head, body).await
}

fn patch_request_body(world: &World, call: &Call, body: Bytes) -> Bytes {
    match call.operation.as_str() {
        "ChangeMessageVisibility" if !world.keeps_visibility_timeouts.load(Ordering::Relaxed) => {
            let mut request: Value = serde_json::from_slice(&body).unwrap();
            let timeout = request["VisibilityTimeout"].as_u64();
            let timeout = timeout.map(|seconds| seconds.min(MAX_VISIBILITY_TIMEOUT_SECONDS));
            request["VisibilityTimeout"] = timeout.into();
            request.to_string().into()
        }
        "DescribeInstances" => {
            let request = world.with_moto_instance_id(&call.body);
            let records = world.instance_records.lock().unwrap();
            records.patch_request(request).into()
        }
        "DescribeSecurityGroups" => {
            let mut request = call.body.clone();
            for id in world.hidden_security_groups.lock().unwrap().iter() {
                request = request.replace(id, "sg-none");
            }
            request.into()
        }
        _ => body,
    }
}

async fn forward_to_moto(world: &World, call: &Call, head: Parts, body: Bytes) -> Response {
    let mut headers = head.headers;
    // The body may have been patched to another length.
    headers.remove(header::CONTENT_LENGTH);

    let has_condition = headers.contains_key("if-match") || headers.contains_key("if-none-match");
    let _lock = if call.is_write() && has_condition {
        Some(world.conditional_write_lock.lock().await)
    } else {
        None
    };

    let request = world.aws.request(head.method, &call.path);
    let response = world.aws.execute(request.headers(headers).body(body)).await;

    // S3 returns the tags of an object in cold storage, but moto refuses to. No such object in the
    // tests has any tags.
    if call.is("GetObjectTagging") && response.status() == StatusCode::FORBIDDEN {
        return "<Tagging><TagSet/></Tagging>".into_response();
    }
    relay_response(world, call, response).await
}

/// Passes moto's response on, with what the sandbox knows better patched in.
async fn relay_response(world: &World, call: &Call, from_moto: reqwest::Response) -> Response {
    let mut response = Response::new(Body::empty());
    *response.status_mut() = from_moto.status();
    *response.headers_mut() = from_moto.headers().clone();

    let patched = match call.operation.as_str() {
        "DescribeAutoScalingGroups" => {
            let xml = from_moto.text().await.unwrap();
            scaling::patch_group_listing(&world.scaling(), &xml)
        }
        "DescribeLoadBalancers" => {
            let xml = from_moto.text().await.unwrap();
            balancing::patch_load_balancer_listing(&world.balancing(), &xml)
        }
        "DescribeTargetGroupAttributes" => {
            let xml = from_moto.text().await.unwrap();
            balancing::patch_target_group_attributes(&world.balancing(), &xml)
        }
        "DeleteObjects" | "ListObjectVersions" => {
            let xml = from_moto.text().await.unwrap();
            world.storage().patch_response(call, xml)
        }
        "DescribeInstances" if let Some(moto_id) = world.sample_instance_id.get() => {
            let xml = from_moto.text().await.unwrap();
            xml.replace(moto_id, samples::INSTANCE)
        }
        "DescribeInstances" if world.instance_records.lock().unwrap().has_state_reasons() => {
            let xml = from_moto.text().await.unwrap();
            world.instance_records.lock().unwrap().patch_listing(&xml)
        }
        "GetObject" if world.storage().is_slow(call) => {
            *response.body_mut() = storage::trickle(from_moto.bytes().await.unwrap());
            return response;
        }
        _ => {
            *response.body_mut() = Body::from_stream(from_moto.bytes_stream());
            return response;
        }
    };

    response.headers_mut().remove(header::CONTENT_LENGTH);
    *response.body_mut() = patched.into();
    response
}
