//! The oracle: a real API server, asked by dry runs.

use anyhow::{Context, Result, bail, ensure};
use doorward_schema::Catalog;
use doorward_testbed::{AuditLog, ControlPlane, Webhook, eventually};
use futures::{StreamExt, TryStreamExt, stream};
use http::{Request, Response};
use http_body_util::BodyExt;
use serde_json::{Value, json};

use crate::answer::{Answer, without_bookkeeping};
use crate::scenario::{self, Call, collection_of, policy_and_bindings};

pub struct Server {
    pub plane: ControlPlane,
    log: AuditLog,
    client: kube::Client,
    catalog: Catalog,
}

impl Server {
    pub async fn start() -> Result<Self> {
        let (log, builder) = AuditLog::attach(ControlPlane::builder())?;
        // These would change pods between two rounds of mutation.
        let plane = builder
            .flag("--disable-admission-plugins=DefaultTolerationSeconds,Priority")
            .start()
            .await?;
        Ok(Self { client: plane.client()?, plane, log, catalog: scenario::catalog() })
    }

    fn path(&self, call: &Call) -> String {
        let (collection, name) = (
            collection_of(&self.catalog, &call.owner),
            call.owner["metadata"]["name"].as_str().unwrap(),
        );
        match &call.subresource {
            Some(subresource) => format!("{collection}/{name}/{subresource}"),
            None if call.operation == "CREATE" => collection,
            None => format!("{collection}/{name}"),
        }
    }

    async fn send(
        &self,
        request: http::request::Builder,
        body: Option<&Value>,
    ) -> Result<Response<Value>> {
        let body = body.map(Value::to_string).unwrap_or_default().into_bytes();
        let request = request.header("content-type", "application/json").body(body.into())?;
        let (head, body) = self.client.send(request).await?.into_parts();
        Ok(Response::from_parts(head, serde_json::from_slice(&body.collect().await?.to_bytes())?))
    }

    pub async fn post(&self, object: &Value, query: &str) -> Result<Response<Value>> {
        self.send(
            Request::post(format!(
                "{}?fieldValidation=Strict&{query}",
                collection_of(&self.catalog, object)
            )),
            Some(object),
        )
        .await
    }

    pub async fn create(&self, objects: &[Value]) -> Result<()> {
        let mut refused = Vec::new();
        for object in objects {
            if object["kind"] == "CustomResourceDefinition" {
                self.plane.apply(&object.to_string()).await?;
                continue;
            }
            let reply = self.post(object, "").await?;
            refused.extend(
                (!reply.status().is_success()).then(|| reply.body()["message"].to_string()),
            );
        }
        ensure!(refused.is_empty(), "{}", refused.join("\n"));
        Ok(())
    }

    /// Stores what the call needs, and gives it its objects as admission sees them: defaulted.
    pub async fn complete(&self, call: &mut Call) -> Result<()> {
        if call.operation != "CREATE" || call.subresource.is_some() {
            let reply = self.post(&call.owner, "").await?;
            ensure!(
                matches!(reply.status().as_u16(), 201 | 409),
                "{}: {}",
                call.label,
                reply.body()
            );
        }
        if matches!(&*call.operation, "UPDATE" | "DELETE") {
            let stored = self.send(Request::get(self.path(call)), None).await?.into_body();
            if let Some(object) = &mut call.object {
                object["metadata"]["resourceVersion"] =
                    stored["metadata"]["resourceVersion"].clone();
            }
            call.old_object = Some(without_bookkeeping(stored));
        }
        let reply = self.ask(call, "").await?;
        ensure!(
            reply.status().is_success() || call.operation == "CONNECT",
            "{}: {}",
            call.label,
            reply.body()
        );
        if call.object.is_some() && reply.body()["kind"] != "Status" {
            call.object = Some(without_bookkeeping(reply.into_body()));
        }
        Ok(())
    }

    async fn ask(&self, call: &Call, id: &str) -> Result<Response<Value>> {
        let (method, query, body) = match &*call.operation {
            "CREATE" => ("POST", "dryRun=All", call.object.as_ref()),
            "UPDATE" => ("PUT", "dryRun=All", call.object.as_ref()),
            "DELETE" => ("DELETE", "dryRun=All", None),
            _ => ("POST", "command=ls&stdout=true&container=app", None),
        };
        let request = Request::builder().method(method).uri(format!("{}?{query}", self.path(call)));
        let request =
            request.header(AuditLog::ID_HEADER, id).header("Impersonate-User", &call.user.username);
        let groups = call.user.groups.iter().filter(|group| !group.starts_with("system:"));
        self.send(
            groups.fold(request, |request, group| request.header("Impersonate-Group", group)),
            body,
        )
        .await
    }

    pub async fn answers(&self, round: &str, calls: &[Call]) -> Result<Vec<Answer>> {
        let ids: Vec<_> = (0..calls.len()).map(|index| format!("{round}-{index}")).collect();
        let replies = stream::iter(calls.iter().zip(&ids)).map(|(call, id)| {
            // The API server learns of a CRD's schema some seconds late.
            eventually(&call.label, async || match self.ask(call, id).await {
                Ok(reply) if reply.status() == 503 => bail!("{}", reply.body()),
                reply => Ok(reply.context(call.label.clone())),
            })
        });
        let replies: Vec<_> = replies.buffered(4).map(Result::flatten).try_collect().await?;
        let events = self.log.events(&ids).await?;
        Ok(replies
            .iter()
            .zip(&events)
            .map(|(reply, event)| Answer::of_server(reply, event))
            .collect())
    }

    /// Creates the policies, and waits until the last of each kind is in force.
    pub async fn enforce(&self, policies: &[Value]) -> Result<()> {
        self.create(policies).await?;
        for (name, spec) in [
            ("last-rule", json!({"rule": "false"})),
            ("last-patch", json!({"patch": "[JSONPatch{op: 'remove', path: '/none'}]"})),
        ] {
            self.create(&policy_and_bindings(name, name, spec)).await?;
        }
        for name in ["last-rule", "last-patch"] {
            let object = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "namespace": "shop"}});
            eventually("the policies to be in force", async || {
                let reply = self.post(&object, "dryRun=All").await?;
                ensure!(
                    reply.body()["message"].to_string().contains("denied request"),
                    "{}",
                    reply.body()
                );
                Ok(())
            })
            .await?;
        }
        Ok(())
    }

    /// Stops the webhook, and waits until `call` no longer fails for want of it.
    pub async fn unregister(&self, name: &str, call: &Call, webhook: Webhook) -> Result<()> {
        drop(webhook);
        for kind in ["mutating", "validating"] {
            let path =
                format!("/apis/admissionregistration.k8s.io/v1/{kind}webhookconfigurations/{name}");
            self.send(Request::delete(path), None).await?;
        }
        eventually("the webhooks to be gone", async || {
            let reply = self.ask(call, "").await?;
            ensure!(reply.status().is_success(), "{}", reply.body());
            Ok(())
        })
        .await
    }
}
