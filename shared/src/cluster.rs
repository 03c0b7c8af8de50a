//! A Kubernetes client from a kubeconfig in S3, which may be replaced while the function is warm.

use std::error::Error as StdError;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use kube::Client;
use rustls::CertificateError;
use tokio::sync::Mutex;

use crate::aws::{Aws, During};
use crate::kubeconfig::{self, ApiUrl};
use crate::settings::{Env, S3Object};
use crate::{Error, Result};

/// Longer than an etcd election, which stalls every call for about seven seconds.
pub const CALL_TIMEOUT: Duration = Duration::from_secs(8);
/// A load balancer may still send connections to a dead server; the next attempt gets another.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
/// How long a client that may well still work is kept waiting by the look for a newer one.
const RECHECK_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Cluster(Arc<Shared>);

struct Shared {
    aws: Aws,
    location: S3Object,
    api_url: Option<ApiUrl>,
    /// The client, and the ETag of the file that it came from.
    connected: Mutex<Option<(Client, Option<String>)>>,
    in_doubt: AtomicBool,
}

impl Cluster {
    /// The cluster whose kubeconfig the variable `name` locates. Nothing is read until the first call.
    pub fn new(env: &Env, name: &'static str, aws: Aws) -> Result<Self> {
        let (location, api_url) = (env.required(name)?, env.optional("DROVER_API_URL")?);
        Ok(Self(Arc::new(Shared { aws, location, api_url, connected: Mutex::default(), in_doubt: false.into() })))
    }

    /// Has the next call look for a newer kubeconfig first.
    pub fn doubt_credential(&self) {
        self.0.in_doubt.store(true, Ordering::Relaxed);
    }

    /// Makes one call, with a timeout. `operation` completes "could not …".
    pub async fn call<T, F>(&self, operation: impl Into<String>, call: impl FnOnce(Client) -> F) -> Result<T>
    where
        F: Future<Output = kube::Result<T>>,
    {
        let client = self.client().await?;
        timed(call(client)).await.map_err(|error| self.failure(operation, &error))
    }

    /// The client itself, for a watch. Pass its errors through [`Self::failure`].
    pub async fn client(&self) -> Result<Client> {
        let mut connected = self.0.connected.lock().await;
        let in_doubt = self.0.in_doubt.swap(false, Ordering::Relaxed);
        if let Some((client, _)) = connected.as_ref().filter(|_| !in_doubt) {
            return Ok(client.clone());
        }
        let patience = if connected.is_some() { RECHECK_TIMEOUT } else { Duration::MAX };
        let newest = tokio::time::timeout(patience, self.connect(connected.as_ref())).await;
        let newest = newest.unwrap_or_else(|error| Err(Error::unanswered(format!("read {}", self.0.location), &error)));
        match (newest, connected.as_ref()) {
            (Ok(new), _) => Ok(connected.insert(new).0.clone()),
            (Err(error), Some((client, _))) => {
                tracing::warn!(%error, "keeping the credential that is in use");
                Ok(client.clone())
            }
            (Err(error), None) => Err(error),
        }
    }

    /// A client's error in Drover's form. The code is the API server's `reason`, such as `NotFound` or `Conflict`.
    pub fn failure(&self, operation: impl Into<String>, error: &kube::Error) -> Error {
        let error = failure(operation, error);
        // A new kubeconfig may bring another token, CA or endpoint.
        if error.is("Unauthorized") || error.is("Forbidden") || matches!(error, Error::Call { code: None, .. }) {
            self.doubt_credential();
        }
        error
    }

    /// A client for the file as it is now, proved against the API server unless it is the `current` one.
    async fn connect(&self, current: Option<&(Client, Option<String>)>) -> Result<(Client, Option<String>)> {
        let (file, etag) = self.download().await?;
        if let Some(current) = current.filter(|(_, known)| etag.is_some() && *known == etag) {
            return Ok(current.clone());
        }
        let mut config = kubeconfig::read(&file, self.0.api_url.as_ref()).map_err(|problem| self.refuse(problem))?;
        // A disruption budget refuses with 429, which kube would retry silently for minutes.
        config.default_retry = false;
        config.connect_timeout = Some(CONNECT_TIMEOUT);
        loop {
            let client = Client::try_from(config.clone())
                .map_err(|_| self.refuse("holds a certificate or key that cannot be loaded".into()))?;
            match timed(client.apiserver_version()).await {
                Ok(_) => return Ok((client, etag)),
                // Every API server's certificate has this name, whatever alias or tunnel leads to it.
                Err(error) if config.tls_server_name.is_none() && is_wrong_name(&error) => {
                    config.tls_server_name = Some("kubernetes".into());
                }
                Err(error) => return Err(failure(self.reaching(&config.cluster_url), &error)),
            }
        }
    }

    async fn download(&self) -> Result<(Vec<u8>, Option<String>)> {
        let Shared { aws, location, .. } = &*self.0;
        let operation = format!("read {location}");
        let request = aws.s3().get_object().bucket(&location.bucket).key(&location.key);
        let object = match request.send().await.during(&operation) {
            Err(error) if error.is("NoSuchKey") => return Err(Error::NoCredential { location: location.to_string() }),
            object => object?,
        };
        if object.content_length.is_none_or(|length| length > kubeconfig::LARGEST as i64) {
            return Err(self.refuse(format!("is larger than {} KiB", kubeconfig::LARGEST / 1024)));
        }
        let body = tokio::time::timeout(CALL_TIMEOUT, object.body.collect()).await;
        let body = body.map_err(|error| Error::unanswered(&operation, &error))?;
        Ok((body.map_err(|error| Error::unanswered(&operation, &error))?.to_vec(), object.e_tag))
    }

    fn refuse(&self, problem: String) -> Error {
        Error::Kubeconfig { location: self.0.location.to_string(), problem }
    }

    fn reaching(&self, url: &http::Uri) -> String {
        let local = self.0.api_url.is_none() && matches!(url.host(), Some("127.0.0.1" | "localhost" | "[::1]"));
        let advice = if local { " (set DROVER_API_URL to the control plane's load balancer)" } else { "" };
        format!("use the API server at {url}{advice}")
    }
}

async fn timed<T>(call: impl Future<Output = kube::Result<T>>) -> kube::Result<T> {
    let silence = || kube::Error::Service(format!("no answer in {}s", CALL_TIMEOUT.as_secs()).into());
    tokio::time::timeout(CALL_TIMEOUT, call).await.unwrap_or_else(|_| Err(silence()))
}

fn failure(operation: impl Into<String>, error: &kube::Error) -> Error {
    let kube::Error::Api(status) = error else {
        return Error::unanswered(operation, error.source().unwrap_or(error));
    };
    let causes = status.details.iter().flat_map(|details| &details.causes).map(|cause| cause.message.as_str());
    let said: Vec<_> = std::iter::once(status.message.as_str()).chain(causes).collect();
    let cause = format!("{} (HTTP {})", said.join(" ").trim(), status.code);
    // An API server that is shedding load answers in plain text, with no reason.
    let code = if status.code == 429 { "TooManyRequests" } else { &status.reason };
    Error::Call { operation: operation.into(), code: Some(code.into()), cause }
}

/// Whether the server's certificate was trusted but does not carry the name that was dialled.
fn is_wrong_name(error: &(dyn StdError + 'static)) -> bool {
    if let Some(rustls::Error::InvalidCertificate(problem)) = error.downcast_ref() {
        return matches!(problem, CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. });
    }
    // The `source` of an I/O error skips the error that it wraps.
    match error.downcast_ref::<std::io::Error>().and_then(|error| error.get_ref()) {
        Some(wrapped) => is_wrong_name(wrapped),
        None => error.source().is_some_and(is_wrong_name),
    }
}
