//! A client's write on its way through an API server.

use std::sync::mpsc::{Receiver, TryRecvError};
use std::time::Duration;

use serde_json::json;

use super::World;
use super::objects::{Change, KINDS};
use super::replica::Replica;

/// The API server sends no write to etcd after this.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(34);
const WEBHOOK_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) enum Writer {
    Idle,
    Admitting { change: Change, began: Duration, until: Duration, is_allowed: Receiver<bool> },
    Storing { change: Change, began: Duration, at: Duration },
}

impl Writer {
    /// There are few names and values, so that writes often clash.
    pub(super) fn begin(&mut self, world: &World, replicas: &mut [Replica]) {
        if !matches!(self, Self::Idle) {
            return;
        }
        let kind = KINDS[world.number(..3).min(1)];
        let name = world.number(..if kind == "Slice" { 3 } else { 8 }).to_string();
        let spec = json!({
            "slice": world.number(..4).to_string(),
            "host": world.number(..5).to_string(),
            "team": world.number(..3).to_string(),
            "size": world.number(1..=3),
        });
        let metadata =
            json!({"name": name, "namespace": "shop", "uid": world.number(..).to_string()});
        let new = json!({"apiVersion": "example.com/v1", "kind": kind, "metadata": metadata, "spec": spec});
        let key = (kind, name);
        let old = world.etcd.borrow().state().objects.get(&key).cloned();
        let new = (old.is_none() || world.one_in(2)).then_some(new);
        *self = Self::admit(world, replicas, Change { key, old, new }, world.elapsed());
    }

    fn admit(world: &World, replicas: &mut [Replica], mut change: Change, began: Duration) -> Self {
        if let (Some(old), Some(new)) = (&change.old, &mut change.new) {
            new["metadata"] = json!(old.root().get("metadata"));
        }
        let is_allowed = replicas[world.number(..replicas.len())].receive(world, change.review());
        Self::Admitting { change, began, until: world.elapsed() + WEBHOOK_TIMEOUT, is_allowed }
    }

    pub(super) fn step(&mut self, world: &World, replicas: &mut [Replica]) {
        let now = world.elapsed();
        *self = match std::mem::replace(self, Self::Idle) {
            Self::Admitting { change, began, until, is_allowed } => match is_allowed.try_recv() {
                Err(TryRecvError::Empty) if now < until => {
                    Self::Admitting { change, began, until, is_allowed }
                }
                Ok(true) if world.has_fault() => {
                    world.log(format_args!("another webhook refuses {:?}", change.key));
                    Self::Idle
                }
                Ok(true) => {
                    let at = world.within(if world.has_fault() { 0..36_000 } else { 0..200 });
                    Self::Storing { change, began, at }
                }
                _ => Self::Idle,
            },
            Self::Storing { began, .. } if now > began + REQUEST_TIMEOUT => Self::Idle,
            Self::Storing { change, began, at } if now >= at => {
                if world.etcd.borrow_mut().store(&change, began, world.elapsed()) {
                    let spec = change.new.as_ref().map(|it| it["spec"].to_string());
                    world.log(format_args!("{:?} is stored as {spec:?}", change.key));
                    return;
                }
                // After a conflict, an update or a deletion is admitted again.
                let old = world.etcd.borrow().state().objects.get(&change.key).cloned();
                if change.old.is_none() || old.is_none() {
                    return;
                }
                Self::admit(world, replicas, Change { old, ..change }, began)
            }
            unchanged => unchanged,
        };
    }
}
