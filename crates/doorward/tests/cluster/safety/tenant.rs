//! A control plane with a tenant, and a registered Doorward that has some policies in force.

use anyhow::{Result, ensure};
use doorward_testbed::fixtures::{
    binding, forbid, in_namespace, json_patch, labelled, list, policy,
};
use doorward_testbed::{CHART, Client, ControlPlane, POLICIES, Server, eventually, free_port};
use serde_json::{Value, json};

use crate::files::folder;

/// The namespace in which the tenant may do anything.
pub const SHOP: &str = "shop";

pub struct TenantCluster {
    pub plane: ControlPlane,
    pub admin: Client,
    pub tenant: Client,
    pub doorward: Server,
}

impl TenantCluster {
    /// Policies of Kubernetes' own kinds are given as files, and the others as objects.
    pub async fn new(plane: ControlPlane, policies: &[Value]) -> Result<Self> {
        add_tenant(&Client::new(&plane)?, SHOP).await?;
        Self::with_tenant(plane, policies).await
    }

    /// [`Self::new`], on a control plane that has its tenant already.
    pub async fn with_tenant(plane: ControlPlane, policies: &[Value]) -> Result<Self> {
        let admin = Client::new(&plane)?;
        plane
            .apply(&std::fs::read_to_string(format!("{CHART}/crds/admissionpolicies.yaml"))?)
            .await?;
        let (objects, files): (Vec<_>, Vec<_>) =
            policies.iter().cloned().partition(|policy| policy["kind"] == "AdmissionPolicy");
        for object in &objects {
            admin.post(POLICIES, object).await?.admitted()?;
        }
        let (folder, port) = (folder(&plane, "policies")?, free_port()?);
        std::fs::write(folder.join("policies.json"), list(&files))?;
        let doorward = Server::registering(
            crate::DOORWARD,
            &plane,
            &folder,
            [port; 2],
            &["--log-level=debug"],
        )
        .await?;
        let all_enforced = || async {
            for object in admin.get(POLICIES).await?["items"].as_array().unwrap() {
                let mut conditions =
                    object["status"]["conditions"].as_array().into_iter().flatten();
                // A scenario may install the definition of a custom kind later.
                let awaits_kind = |it: &Value| {
                    it["reason"] == "MatchesNothing"
                        && it["message"].to_string().contains("example.com")
                };
                let is_enforced = conditions.any(|it| {
                    it["type"] == "Enforced" && (it["status"] == "True" || awaits_kind(it))
                });
                ensure!(is_enforced, "{}: {:#}", object["metadata"]["name"], object["status"]);
            }
            Ok(())
        };
        doorward.process.wait_until("the policies to be enforced", all_enforced).await?;
        let cluster = Self { tenant: admin.ordinary("tenant"), plane, admin, doorward };
        cluster.until_entries_are_loaded().await?;
        Ok(cluster)
    }

    /// The API server loads a configuration whole. So once it obeys a later entry, it has the others.
    async fn until_entries_are_loaded(&self) -> Result<()> {
        let mut last = forbid("last", "Webhook");
        last["spec"]["matchConstraints"]["objectSelector"] =
            json!({"matchExpressions": [{"key": "last", "operator": "Exists"}]});
        last["spec"]["mutations"] = json!([json_patch(
            "[JSONPatch{op: 'add', path: '/metadata/labels/last', value: 'seen'}]"
        )]);
        last["spec"]["validations"] =
            json!([{"expression": "false", "messageExpression": "object.metadata.labels.last"}]);
        self.admin.post(POLICIES, &last).await?.admitted()?;
        let unmutated = (422, "yes (policy last)");
        self.admin
            .until("last", (422, "seen (policy last)"), &[doorward_testbed::ADMITTED, unmutated])
            .await
    }

    pub async fn placement(&self, policy: &str) -> Result<Value> {
        Ok(self.admin.get(&format!("{POLICIES}/{policy}")).await?["status"]["placement"].take())
    }

    pub async fn metrics(&self) -> Result<String> {
        Ok(self.doorward.get("/metrics").await?.into_body())
    }
}

/// Makes a namespace in which the user `tenant` may do anything.
pub async fn add_tenant(admin: &Client, namespace: &str) -> Result<()> {
    admin.post("/api/v1/namespaces", &labelled(namespace, "any")).await?.admitted()?;
    let path = format!("/apis/rbac.authorization.k8s.io/v1/namespaces/{namespace}/rolebindings");
    admin.post(&path, &binding("tenant", "cluster-admin")).await?.admitted()?;
    let tenant = admin.ordinary("tenant");
    let path = format!("/api/v1/namespaces/{namespace}/configmaps");
    eventually("the tenant to have permissions", || tenant.get(&path)).await.map(drop)
}

/// An `AdmissionPolicy` with these rules, for the tenant's namespace unless `spec` has a selector.
pub fn policy_on(name: &str, rules: &[Value], mut spec: Value) -> Value {
    let constraints = &mut spec["matchConstraints"];
    constraints["resourceRules"] = json!(rules);
    if constraints["namespaceSelector"].is_null() {
        constraints["namespaceSelector"] = in_namespace(SHOP);
    }
    // The tests share two cores with the API server, and are not about speed.
    spec["timeoutSeconds"] = 30.into();
    policy(name, spec)
}

/// Fails with every scenario that failed, so that one does not hide the next.
pub fn all_of<'s>(scenarios: impl IntoIterator<Item = (&'s str, Result<()>)>) -> Result<()> {
    let failed: Vec<String> = scenarios
        .into_iter()
        .filter_map(|(name, result)| Some(format!("{name}: {:#}", result.err()?)))
        .collect();
    ensure!(failed.is_empty(), "{}", failed.join("\n"));
    Ok(())
}
