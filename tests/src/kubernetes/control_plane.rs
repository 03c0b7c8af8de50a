//! Runs a real control plane: etcd, the API server, the controller manager and the scheduler.

use std::sync::Mutex;

use axum::http::Request;
use k8s_openapi::api::core::v1::Namespace;
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Api, Client, Config};

use super::pki::Pki;
use super::tls;
use crate::etcd::EtcdServer;
use crate::process::{Server, free_port};

/// The node lifecycle controller is left out, so that Nodes stay as a test wrote them.
const CONTROLLERS: &str =
    "deployment,replicaset,daemonset,statefulset,disruption,serviceaccount,clusterrole-aggregation";

/// The arguments that the controller manager and the scheduler share.
const COMPONENT_ARGUMENTS: &str = "--kubeconfig=config --leader-elect=false --secure-port=0";

/// Each resource's watch cache has timers, which are half of what an idle API server spends. The
/// resources below have no watch cache, since Drover reads none of them.
const UNCACHED_RESOURCES: &str = "apiservices.apiregistration.k8s.io \
    certificatesigningrequests.certificates.k8s.io cronjobs.batch csidrivers.storage.k8s.io \
    csinodes.storage.k8s.io csistoragecapacities.storage.k8s.io \
    customresourcedefinitions.apiextensions.k8s.io deviceclasses.resource.k8s.io endpoints \
    endpointslices.discovery.k8s.io flowschemas.flowcontrol.apiserver.k8s.io \
    horizontalpodautoscalers.autoscaling ingressclasses.networking.k8s.io \
    ingresses.networking.k8s.io ipaddresses.networking.k8s.io jobs.batch limitranges \
    networkpolicies.networking.k8s.io podtemplates priorityclasses.scheduling.k8s.io \
    prioritylevelconfigurations.flowcontrol.apiserver.k8s.io replicationcontrollers \
    resourceclaims.resource.k8s.io resourceclaimtemplates.resource.k8s.io resourcequotas \
    resourceslices.resource.k8s.io runtimeclasses.node.k8s.io servicecidrs.networking.k8s.io \
    services storageclasses.storage.k8s.io \
    validatingadmissionpolicies.admissionregistration.k8s.io \
    validatingadmissionpolicybindings.admissionregistration.k8s.io \
    volumeattributesclasses.storage.k8s.io";

pub struct ControlPlane {
    pub pki: Pki,
    /// The API server's own URL, which bypasses the proxy.
    pub url: String,
    pub etcd_url: String,
    /// A cached `system/lifecycle.yaml`, once `drover-kubeconfig` has run against this cluster.
    pub(crate) lifecycle_kubeconfig: Mutex<Option<String>>,
    /// These stop in order when they are dropped, so each comes before the one that it depends on.
    /// There are none if it runs [elsewhere](Self::elsewhere).
    servers: Vec<Server>,
}

impl ControlPlane {
    /// The certificates and the address of a control plane that this process does not run.
    pub(crate) fn elsewhere(url: &str) -> Self {
        Self {
            pki: Pki::generate(),
            url: url.into(),
            etcd_url: String::new(),
            lifecycle_kubeconfig: Mutex::default(),
            servers: Vec::new(),
        }
    }

    pub(crate) fn runs_here(&self) -> bool {
        !self.servers.is_empty()
    }

    /// Runs the garbage collector, which deletes objects whose owner is gone, until the result is
    /// dropped. It is off otherwise, because tests give pods owners that do not exist.
    pub fn collect_garbage(&self) -> Server {
        start_controller_manager("garbagecollector", &self.admin_kubeconfig())
    }

    /// The administrator's kubeconfig, pointing straight at the API server.
    pub(crate) fn admin_kubeconfig(&self) -> String {
        self.pki.kubeconfig(&self.url)
    }

    pub(super) async fn start() -> Self {
        let pki = Pki::generate();
        let etcd = EtcdServer::start("data");

        let port = free_port();
        let url = format!("https://127.0.0.1:{port}");
        let kubeconfig = pki.kubeconfig(&url);
        let api_server = start_api_server(&pki, &etcd.url, port);
        wait_for_api_server(&api_server, &kubeconfig).await;

        let controller_manager = start_controller_manager(CONTROLLERS, &kubeconfig);
        let scheduler = start_scheduler(&kubeconfig);

        Self {
            pki,
            url,
            etcd_url: etcd.url,
            lifecycle_kubeconfig: Mutex::default(),
            servers: vec![scheduler, controller_manager, api_server, etcd.server],
        }
    }
}

/// A client for the text of a kubeconfig. It does not retry, and it ignores any HTTP proxy in the
/// environment.
pub(crate) async fn client(kubeconfig: &str) -> Client {
    // Only the first call in a process installs it.
    tls::provider().install_default().ok();

    let kubeconfig = Kubeconfig::from_yaml(kubeconfig).unwrap();
    let options = KubeConfigOptions::default();

    let mut config = Config::from_custom_kubeconfig(kubeconfig, &options)
        .await
        .unwrap();
    config.default_retry = false;
    config.proxy_url = None;
    config.try_into().unwrap()
}

fn start_api_server(pki: &Pki, etcd_url: &str, port: u16) -> Server {
    // The form is `<resource>#<size>,…`, and a size of zero means no cache.
    let uncached = UNCACHED_RESOURCES.replace(' ', "#0,") + "#0";
    let arguments = format!(
        "--etcd-servers={etcd_url} --watch-cache-sizes={uncached} \
         --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --secure-port={port} \
         --endpoint-reconciler-type=none \
         --anonymous-auth=false --authorization-mode=Node,RBAC \
         --enable-admission-plugins=NodeRestriction \
         --disable-admission-plugins=ServiceAccount,TaintNodesByCondition \
         --service-cluster-ip-range=10.43.0.0/16 \
         --tls-cert-file=chain --tls-private-key-file=key --client-ca-file=clients \
         --service-account-key-file=key --service-account-signing-key-file=key \
         --service-account-issuer=https://kubernetes.default.svc.cluster.local"
    );
    let files = [
        ("chain", pki.serving.chain.as_str()),
        ("key", &pki.serving.key),
        ("clients", &pki.client_ca),
    ];
    Server::start("conda/bin/kube-apiserver", &arguments, &files)
}

/// Waits until the API server is ready and has created the default namespace.
async fn wait_for_api_server(api_server: &Server, kubeconfig: &str) {
    let admin = client(kubeconfig).await;
    api_server.ready(async || is_ready(&admin).await).await;

    let namespaces = Api::<Namespace>::all(admin);
    api_server
        .ready(async || namespaces.get("default").await.is_ok())
        .await;
}

async fn is_ready(client: &Client) -> bool {
    let request = Request::get("/readyz").body(Vec::new()).unwrap();
    client.request_text(request).await.is_ok()
}

fn start_controller_manager(controllers: &str, kubeconfig: &str) -> Server {
    let arguments = format!("{COMPONENT_ARGUMENTS} --controllers={controllers}");
    let files = [("config", kubeconfig)];
    Server::start("conda/bin/kube-controller-manager", &arguments, &files)
}

fn start_scheduler(kubeconfig: &str) -> Server {
    let files = [("config", kubeconfig)];
    Server::start("conda/bin/kube-scheduler", COMPONENT_ARGUMENTS, &files)
}
