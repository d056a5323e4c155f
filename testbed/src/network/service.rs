//! Writes what the kubelet and the endpoint controllers would.

use anyhow::Result;
use serde_json::{Value, json};

use crate::{ControlPlane, Pod};

/// A Service with one port, in a namespace that exists.
#[derive(Debug, Clone)]
pub struct Service {
    /// The Service's namespace, and its pods'.
    pub namespace: String,
    /// The Service's name. The one that [`Self::create`] makes selects `app=NAME`.
    pub name: String,
    /// The name of the port, which must match that of a Service made elsewhere.
    pub port_name: String,
    /// The Service's port.
    pub port: u16,
    /// The pods' port.
    pub target_port: u16,
}

impl Service {
    /// Describes a Service whose port `https`, 443, leads to `target_port`.
    pub fn new(namespace: &str, name: &str, target_port: u16) -> Self {
        let (namespace, name) = (namespace.to_owned(), name.to_owned());
        Self { namespace, name, port_name: "https".to_owned(), port: 443, target_port }
    }

    /// Writes the Service object. Leave this out if a chart has made it.
    pub async fn create(&self, plane: &ControlPlane) -> Result<()> {
        let port =
            json!({"name": self.port_name, "port": self.port, "targetPort": self.target_port});
        let service = json!({
            "apiVersion": "v1", "kind": "Service", "metadata": {"name": self.name},
            "spec": {"selector": {"app": self.name}, "ports": [port]},
        });
        self.apply(plane, "api/v1", "services", &self.name, service).await
    }

    /// Writes the Pods with their status, and makes them the Service's only endpoints.
    pub async fn publish(
        &self,
        plane: &ControlPlane,
        ready: &[&Pod],
        unready: &[&Pod],
    ) -> Result<()> {
        let pods = ready.iter().map(|pod| (pod, true)).chain(unready.iter().map(|p| (p, false)));
        let mut endpoints = Vec::new();
        for (pod, ready) in pods {
            self.write_pod(plane, pod, ready).await?;
            endpoints.push(json!({
                "addresses": [pod.ip()], "conditions": {"ready": ready}, "targetRef": self.target(pod),
            }));
        }
        let ports = json!([{"name": self.port_name, "port": self.target_port}]);
        let slice = json!({
            "apiVersion": "discovery.k8s.io/v1", "kind": "EndpointSlice",
            "metadata": {"name": self.name, "labels": {"kubernetes.io/service-name": self.name}},
            "addressType": "IPv4", "ports": ports, "endpoints": endpoints,
        });
        self.apply(plane, "apis/discovery.k8s.io/v1", "endpointslices", &self.name, slice).await?;

        let addresses = |pods: &[&Pod]| -> Vec<Value> {
            pods.iter().map(|pod| json!({"ip": pod.ip(), "targetRef": self.target(pod)})).collect()
        };
        let subset = (!endpoints.is_empty()).then(|| {
            json!({"addresses": addresses(ready), "notReadyAddresses": addresses(unready), "ports": ports})
        });
        let endpoints = json!({"apiVersion": "v1", "kind": "Endpoints", "metadata": {"name": self.name}, "subsets": subset.as_slice()});
        self.apply(plane, "api/v1", "endpoints", &self.name, endpoints).await
    }

    async fn write_pod(&self, plane: &ControlPlane, pod: &Pod, ready: bool) -> Result<()> {
        let container = json!({
            "name": "webhook", "image": "webhook", "ports": [{"containerPort": self.target_port}],
        });
        let object = json!({
            "apiVersion": "v1", "kind": "Pod",
            "metadata": {"name": pod.name(), "labels": {"app": self.name}},
            "spec": {"containers": [container]},
        });
        self.apply(plane, "api/v1", "pods", pod.name(), object).await?;
        let status = json!({
            "apiVersion": "v1", "kind": "Pod", "metadata": {"name": pod.name()},
            "status": {
                "phase": "Running", "podIP": pod.ip(), "podIPs": [{"ip": pod.ip()}],
                "conditions": [{"type": "Ready", "status": if ready { "True" } else { "False" }}],
            },
        });
        self.apply(plane, "api/v1", "pods", &format!("{}/status", pod.name()), status).await
    }

    fn target(&self, pod: &Pod) -> Value {
        json!({"kind": "Pod", "namespace": self.namespace, "name": pod.name()})
    }

    async fn apply(
        &self,
        plane: &ControlPlane,
        api: &str,
        resource: &str,
        name: &str,
        object: Value,
    ) -> Result<()> {
        let path = format!("/{api}/namespaces/{}/{resource}/{name}", self.namespace);
        let request = http::Request::patch(format!("{path}?fieldManager=testbed&force=true"))
            .header("content-type", "application/apply-patch+yaml")
            .body(object.to_string().into_bytes())?;
        plane.client()?.request_text(request).await?;
        Ok(())
    }
}
