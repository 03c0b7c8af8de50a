//! The forms that AWS's services give to parameters, results and errors.

use std::collections::BTreeMap;

use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use serde_json::json;

use super::xml::element;

/// The parameters of a call in AWS's query protocol.
pub type Params = BTreeMap<String, String>;

/// Parses a form body or a query string.
pub(super) fn parse_params(encoded: &[u8]) -> Params {
    form_urlencoded::parse(encoded).into_owned().collect()
}

/// Who signed a request and for what, from `Credential=<key>/<date>/<region>/<service>/` in its
/// `Authorization` header. Each part is empty if the request is unsigned.
pub(super) struct CredentialScope<'a> {
    pub access_key: &'a str,
    pub region: &'a str,
    pub service: &'a str,
}

impl<'a> CredentialScope<'a> {
    pub(super) fn of(headers: &'a HeaderMap) -> Self {
        let authorization = header_text(headers, "authorization").unwrap_or_default();
        let part = |index| authorization.split(['=', '/']).nth(index);
        Self {
            access_key: part(1).unwrap_or_default(),
            region: part(3).unwrap_or_default(),
            service: part(4).unwrap_or_default(),
        }
    }
}

/// The operation of a call in the query or the JSON protocol. A REST call does not name its own.
pub(super) fn operation_named_by<'a>(
    headers: &'a HeaderMap,
    params: &'a Params,
) -> Option<&'a str> {
    match params.get("Action") {
        Some(action) => Some(action),
        None => header_text(headers, "x-amz-target")?.rsplit('.').next(),
    }
}

pub(super) fn header_text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

/// A successful response in the query protocol. `result` is XML.
pub(crate) fn query_response(operation: &str, result: &str) -> Response {
    let result = element(&format!("{operation}Result"), result);
    element(&format!("{operation}Response"), result).into_response()
}

/// An error in the form that `service` uses, so that the SDK can read its code.
pub(crate) fn error_response(
    service: &str,
    status: StatusCode,
    code: &str,
    message: &str,
) -> Response {
    let error = format!("<Error><Code>{code}</Code><Message>{message}</Message></Error>");
    let body = match service {
        "lambda" | "sqs" | "ssm" => json!({"__type": code, "message": message}).to_string(),
        "s3" => error,
        "ec2" => format!("<Response><Errors>{error}</Errors></Response>"),
        _ => format!("<ErrorResponse>{error}</ErrorResponse>"),
    };
    (status, body).into_response()
}

/// An error with the status 400.
pub(crate) fn bad_request(service: &str, code: &str, message: &str) -> Response {
    error_response(service, StatusCode::BAD_REQUEST, code, message)
}
