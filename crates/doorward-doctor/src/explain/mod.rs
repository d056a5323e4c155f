//! `--explain`: why a write is refused, slow or changed, or what an error message is about.

mod disclosure;
mod message;
mod observed;
mod path;
mod write;

use doorward_kube::Client;
use doorward_manifest::Manifest;
use doorward_schema::split_api_version;

use crate::facts::Facts;
use crate::report::Explanation;
use crate::{Error, Progress};

/// What a user wants explained.
pub enum Question {
    /// What becomes of each of these, if it is applied.
    Manifests {
        /// The objects.
        manifests: Vec<Manifest>,
        /// The namespace of those that name none.
        namespace: String,
    },
    /// What an error from kubectl, an event or a log is about.
    Message(String),
}

impl Question {
    pub(crate) fn groups(&self) -> Vec<&str> {
        let Self::Manifests { manifests, .. } = self else { return Vec::new() };
        manifests.iter().map(|it| split_api_version(it.text("/apiVersion")).0).collect()
    }

    pub(crate) async fn answer(
        &self,
        client: &Client,
        facts: &Facts,
        progress: Progress<'_>,
    ) -> Result<Explanation, Error> {
        match self {
            Self::Message(text) => {
                let leads = message::leads(facts, text).map_err(Error::Message)?;
                Ok(Explanation { leads, writes: Vec::new() })
            }
            Self::Manifests { manifests, namespace } => {
                let writes =
                    write::explain_all(client, facts, manifests, namespace, progress).await?;
                Ok(Explanation { writes, leads: Vec::new() })
            }
        }
    }
}
