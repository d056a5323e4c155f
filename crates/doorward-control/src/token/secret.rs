//! Keeps the key of the tokens in a Secret. Any replica makes or repairs it.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use doorward_kube::{Client, Mode};
use doorward_plan::Instance;
use doorward_telemetry::ThrottledLogger;
use ring::rand::{SecureRandom, SystemRandom};
use serde_json::json;
use tokio::sync::watch;
use tokio::time::sleep;

use super::TokenKey;
use crate::api::{Api, Live, Result, is_refusal};
use crate::json::{set, text};

const POLL: Duration = Duration::from_secs(10);
const RETRY: Duration = Duration::from_millis(500);

type Secret = [u8; 32];

/// Publishes the shared key until it is dropped.
///
/// A replica that may not use the Secret has a key of its own. Calls are as well guarded then, but it
/// accepts a new token only once it has seen that in the configuration.
pub async fn keep_token_key(
    client: &Client,
    instance: &Instance,
    key: &watch::Sender<Option<TokenKey>>,
) {
    let (api, log, mut known) = (Live::new(client), ThrottledLogger::default(), Secret::default());
    if SystemRandom::new().fill(&mut known).is_err() {
        return tracing::error!("the system gives no random numbers, so there are no tokens");
    }
    let failed = format!("cannot keep the key in the Secret {}", instance.token_secret());
    loop {
        let (before, result) = (known, sync(&api, instance, &mut known).await);
        // After a conflict, the next read brings what another replica wrote.
        let failure = result.as_ref().err().filter(|error| !error.cause.is(&[409]));
        failure.inspect(|&error| log.warn(&failed, error));
        let is_settled = result.is_ok() || failure.is_some_and(|error| is_refusal(&error.cause));
        if is_settled && (known != before || key.borrow().is_none()) {
            key.send_replace(Some(TokenKey::new(&known)));
        }
        sleep(if key.borrow().is_some() { POLL } else { RETRY }).await;
    }
}

async fn sync(api: &Live, instance: &Instance, known: &mut Secret) -> Result<()> {
    let (namespace, name) = (&instance.namespace, instance.token_secret());
    let secrets = format!("/api/v1/namespaces/{namespace}/secrets");
    let metadata = json!({"name": name, "labels": instance.labels()});
    let stored = api.get(&format!("{secrets}/{name}")).await?;
    let mut object = stored
        .unwrap_or_else(|| json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata}));
    let found = BASE64_STANDARD.decode(text(&object, "/data/key")).unwrap_or_default();
    if let Ok(found) = found.try_into() {
        *known = found;
        return Ok(());
    }
    set(&mut object, &["data", "key"], BASE64_STANDARD.encode(known).into());
    api.write(&secrets, &object, Mode::Store).await.map(drop)
}
