//! One replica's link to the simulated cluster, under the chart's RBAC.

use std::cell::Cell;
use std::rc::Rc;
use std::time::{Duration, Instant};

use doorward_kube::{Error, Mode, RequestError};

use doorward_plan::{CANARY_ANSWER, Instance, TargetCluster};
use doorward_schema::Kind;
use jiff::Timestamp;
use serde_json::Value;

use super::cluster::Cluster;
use super::policies::REFUSED_RESOURCE;
use super::{Sabotage, TICK};
use crate::api::{Api, Result};
use crate::json::{items, text};
use crate::registration::Configuration;

pub(super) struct Link {
    pub(super) cluster: Rc<Cluster>,
    /// Until then, half of the calls get 429, conflict, or lose their reply.
    pub(super) flaky_until: Cell<Duration>,
    /// Set when the sabotage is to end the running reconcile.
    pub(super) has_met_missing: Cell<bool>,
    /// How far the replica's wall clock is ahead.
    pub(super) skew: Duration,
}

fn failure(code: u16, message: &str) -> RequestError {
    let (code, message) = (code.try_into().unwrap(), message.to_owned());
    let cause =
        Error::Status { code, message, name: String::new(), retry_after: None, resume: None };
    RequestError { action: "call".to_owned(), cause }
}

impl Link {
    /// Makes a call. Now and then it takes a tick, in which the replica can be frozen or killed.
    async fn call<T>(&self, is_write: bool, apply: impl FnOnce() -> Result<T>) -> Result<T> {
        let cluster = &self.cluster;
        if cluster.chance(5) {
            cluster.sleep(TICK).await;
        }
        let is_flaky = cluster.elapsed() < self.flaky_until.get() && cluster.chance(50);
        match cluster.pick(&[429, 409, 504]) {
            _ if !cluster.is_up() => Err(failure(503, "the API servers are down")),
            _ if !is_flaky => apply(),
            409 if is_write => Err(failure(409, "the object has been modified")),
            504 => apply().and(Err(failure(504, "the reply was lost"))),
            _ => Err(failure(429, "too many requests")),
        }
    }

    /// Replaces an object that is still at `version`.
    fn replace(&self, path: &str, version: &Value, mode: Mode, object: Value) -> Result<Value> {
        let stored = self.cluster.get(path);
        if self.cluster.throttled_path.get().is_some_and(|it| path.contains(it)) {
            return Err(failure(429, "too many requests"));
        }
        match stored.as_ref().map(|it| &it["metadata"]["resourceVersion"]) {
            Some(_) if version.is_null() => return Err(failure(409, "it already exists")),
            Some(stored) if stored != version => return Err(failure(409, "it has been modified")),
            None if !version.is_null() => return Err(failure(404, "not found")),
            _ if mode == Mode::DryRun => return Ok(object),
            _ => self.cluster.store(path, Some(object)),
        }
        Ok((*self.cluster.get(path).unwrap()).clone())
    }

    fn probe(&self, labels: &Value) -> Result<Value> {
        let [one, other] = self.cluster.api_servers();
        let loaded = if self.cluster.chance(50) { one } else { other };
        let mut entries = loaded.configurations.iter().flat_map(Configuration::webhooks);
        match labels["doorward.dev/canary"].as_str() {
            _ if entries.any(|it| it["objectSelector"]["matchLabels"] == *labels) => {
                Err(failure(400, CANARY_ANSWER))
            }
            // The canary among the placed policies has no message.
            Some("validate") if loaded.placed.contains("") => Err(failure(422, "doorward.canary")),
            _ => Ok(Value::Null),
        }
    }
}

impl Api for Link {
    fn now(&self) -> Instant {
        self.cluster.now()
    }

    /// The wall clock runs fast, so that tokens are replaced within a run.
    fn timestamp(&self) -> Timestamp {
        Timestamp::UNIX_EPOCH + self.skew + self.cluster.elapsed() * 15
    }

    async fn get(&self, path: &str) -> Result<Option<Value>> {
        self.call(false, || Ok(self.cluster.get(path).map(|it| (*it).clone()))).await
    }

    async fn list(&self, collection: &str, labels: &str) -> Result<Vec<Value>> {
        let (key, value) = labels.split_once('=').unwrap();
        let is_hidden =
            self.cluster.sabotage == Sabotage::AwaitsNobody && collection.ends_with("leases");
        let list = || {
            let objects = self.cluster.list(collection).into_values();
            let selected =
                objects.filter(|it| it["metadata"]["labels"][key] == value && !is_hidden);
            Ok(selected.map(|it| (*it).clone()).collect())
        };
        self.call(false, list).await
    }

    async fn write(&self, collection: &str, object: &Value, mode: Mode) -> Result<Value> {
        let metadata = &object["metadata"];
        let (name, version) = (text(metadata, "/name"), &metadata["resourceVersion"]);
        let rules = || items(object, "/webhooks").iter().flat_map(|it| items(it, "/rules"));
        let write = || match name {
            "doorward-canary" => self.probe(&metadata["labels"]),
            _ if collection.ends_with("configurations") && version.is_null() => {
                self.has_met_missing.set(self.cluster.sabotage == Sabotage::StopsAtMissingObject);
                Err(failure(403, "it may not create configurations"))
            }
            _ if rules().any(|rule| rule["resources"][0] == REFUSED_RESOURCE) => {
                Err(failure(403, "the platform refuses that"))
            }
            _ => self.replace(&format!("{collection}/{name}"), version, mode, object.clone()),
        };
        let result = self.call(true, write).await;
        self.cluster.until(|| !self.has_met_missing.get()).await;
        result
    }

    async fn patch(&self, path: &str, operations: &Value) -> Result<Value> {
        let patch = || {
            let (path, status) = (path.trim_end_matches("/status"), &operations[1]["value"]);
            let mut object = (*self.cluster.get(path).ok_or(failure(404, "not found"))?).clone();
            object["status"] = status.clone();
            let written = self.replace(path, &operations[0]["value"], Mode::Store, object)?;
            let (name, reason) = (&written["metadata"]["name"], &status["conditions"][2]["reason"]);
            self.cluster
                .log(format_args!("  {name} at {} is {reason}", status["observedGeneration"]));
            Ok(written)
        };
        self.call(true, patch).await
    }

    async fn delete(&self, path: &str) -> Result<()> {
        let delete = || {
            self.cluster.get(path).inspect(|_| self.cluster.store(path, None));
            Ok(())
        };
        self.call(true, delete).await
    }

    async fn kinds(&self, _: &str) -> Result<Vec<Kind>> {
        Ok(Vec::new())
    }

    async fn capabilities(&self, instance: &Instance, _: bool) -> Result<TargetCluster> {
        let newest = TargetCluster::newest(instance.clone());
        self.call(false, || Ok(TargetCluster { mutating_policies: None, ..newest })).await
    }

    async fn compile<T>(&self, work: impl FnOnce() -> T) -> Option<T> {
        Some(work())
    }
}
