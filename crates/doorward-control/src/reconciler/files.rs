//! Decides which versions of the policy files to register, and keeps the stored copy of those.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::Desired;
use super::configurations::Configurations;
use super::round::{RESYNC, RETRY, Round};
use crate::api::Api;
use crate::registration::Configuration;
use crate::status::{FileStatuses, Statuses};
use crate::stored_files::{StoredFiles, agreed, ids};
use crate::{PolicyVersion, Replicas};

#[derive(Default)]
pub(super) struct FileAgreement {
    /// `None` until it has been read, and after a write has failed.
    stored: Option<StoredFiles>,
}

impl FileAgreement {
    /// Without a stored copy to fall back on, the leader's own files are all that there is.
    pub(super) async fn agreed(
        &mut self,
        round: &mut Round<'_, impl Api>,
        Desired { policies, freshness, .. }: &Desired<'_>,
        others: &Replicas,
    ) -> Vec<Arc<PolicyVersion>> {
        let (own, now) = (&policies.files.policies[..], round.api.now());
        // It may have been deleted, or put back by a restore of etcd.
        let is_in_doubt =
            |it: &StoredFiles| now - it.read >= 6 * RESYNC || Some(it.read) < freshness.interrupted;
        if self.stored.as_ref().is_none_or(is_in_doubt) {
            let known = [own, self.stored.as_ref().map_or(&[], |it| &it.versions)].concat();
            let read = StoredFiles::read(round.api, round.instance, &known).await;
            self.stored = round.check(read).or(self.stored.take());
        }
        let stored = self.stored.as_ref().filter(|it| it.exists()).map_or(own, |it| &it.versions);
        let agreed = agreed(own, stored, others);
        if !(agreed.len() == own.len() && agreed.iter().zip(own).all(|(a, b)| a.key == b.key)) {
            round.requeue_within(RETRY / 2);
        }
        agreed
    }

    /// A policy is in the copy from before its entry is written until that has gone, so that a new
    /// replica can answer for it.
    pub(super) async fn store(
        &mut self,
        round: &mut Round<'_, impl Api>,
        agreed: &[Arc<PolicyVersion>],
        own: &crate::Files,
        configurations: &Configurations,
    ) {
        let Some(files) = &mut self.stored else { return };
        let members = configurations.with_entries().flat_map(Configuration::members);
        let named = BTreeSet::from_iter(members.map(|(member, _)| member.id));
        let agreed_ids = ids(agreed);
        let still_named = files.versions.iter().filter(|it| {
            (configurations.is_any_unknown() || named.contains(it.id()))
                && !agreed_ids.contains(it.id())
        });
        let versions = agreed.iter().chain(still_named).cloned().collect();
        let written = files.write(round.api, round.instance, versions, own).await;
        if round.check(written).is_none() {
            self.stored = None;
        }
    }

    /// The keys of the versions that some leader of this installation has reported as ready.
    pub(super) fn ready(&self, configurations: &Configurations) -> BTreeSet<String> {
        let statuses = self.stored.as_ref().map(StoredFiles::statuses);
        let current =
            statuses.filter(|it| Some(&*it.installation) == configurations.installation());
        current.map(|it| it.ready).unwrap_or_default()
    }

    /// Publishes the statuses of the `agreed` versions, for `doorward wait`.
    pub(super) async fn report(
        &mut self,
        round: &mut Round<'_, impl Api>,
        agreed: &[Arc<PolicyVersion>],
        statuses: &Statuses,
        ready: &BTreeSet<String>,
        configurations: &Configurations,
    ) {
        let (Some(files), Some(installation)) = (&mut self.stored, configurations.installation())
        else {
            return;
        };
        let next = FileStatuses::of(installation, agreed, statuses, ready);
        let written = files.write_statuses(round.api, round.instance, &next).await;
        if round.check(written).is_none() {
            self.stored = None;
        }
    }
}
