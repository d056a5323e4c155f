//! Policies that share a kind's cache do not disturb each other.

use std::time::Duration;

use anyhow::{Result, ensure};
use doorward_testbed::{ControlPlane, Identity, creation_review, eventually};
use serde_json::json;

use crate::examples::{Examples, control_plane, export, lookup, policy, seed_slices, slice};

#[tokio::test(flavor = "multi_thread")]
async fn one_policys_lookups_leave_anothers_alone() -> Result<()> {
    let plane = control_plane().await?;
    seed_slices(&plane, 600).await?;
    the_old_cache_answers_until_the_new_one_is_warm(&plane).await?;
    objects_without_keys_are_named_to_the_operator_only(&plane).await
}

fn bystander() -> String {
    let more = json!({"fields": [], "indexes": {"name": "[object.metadata.name]"}});
    policy(
        "probe",
        lookup("example.com/v1", "Slice", more),
        "lookups.l.by('name', object.spec.slice) != []",
    )
}

async fn the_old_cache_answers_until_the_new_one_is_warm(plane: &ControlPlane) -> Result<()> {
    let edited = |fields: &[&str], expression: &str| {
        policy("edited", lookup("example.com/v1", "Slice", json!({"fields": fields})), expression)
    };
    let first = [bystander(), edited(&["spec.host"], "true")].join("\n");
    let examples = Examples::start(plane, &Identity::Admin, Some(&first), "60s").await?;
    examples.cache_has("seeded-0").await?;
    let lists =
        || examples.link.requests().iter().filter(|it| it.begins_a_list_of("slices")).count();

    // No new cache can fill.
    examples.link.throttle(Duration::from_secs(1), |request| request.begins_a_list_of("slices"));
    let is_east = "lookups.l.get('default', 'seeded-0').value().spec.clusters == ['east']";
    let widened =
        edited(&["spec.clusters"], &format!("{is_east} && object.spec.slice == 'widened'"));
    let edited_again = edited(&["spec"], &format!("{is_east} && object.spec.slice == 'again'"));
    for (other, proof) in [(widened, "widened"), (edited_again, "again"), (String::new(), "gone")] {
        examples.replace_policies(&[bystander(), other].join("\n"))?;
        eventually("the edit to be in force", || async {
            let [right, wrong] = [export("edited", proof), export("edited", "wrong")];
            let codes = [examples.ask_about(&right).await?.0, examples.ask_about(&wrong).await?.0];
            assert!(!codes.contains(&500), "a lookup read a cache without its field");
            ensure!(codes == [200, if proof == "gone" { 200 } else { 422 }]);
            Ok(())
        })
        .await?;
        let before = examples.live_reads().await?;
        assert_eq!(
            [examples.ask("seeded-0").await?.0, examples.ask("absent").await?.0],
            [200, 422]
        );
        assert_eq!(examples.live_reads().await?, before, "{proof}");
    }

    // Each of these denials waits for a check of the old cache, one of them while it is let go.
    examples.link.restore()?;
    // A pause between them could miss that moment, so `eventually` gives only the time limit.
    eventually("the new cache to fill", || async {
        while examples.webhook.metric("doorward_cache_objects", &["Slice"]).await? < 600.0 {
            assert_eq!(examples.ask("absent").await.unwrap().0, 422);
        }
        Ok(())
    })
    .await?;
    examples.cache_has("seeded-0").await?;
    // Had the first cache been kept, its policies would now find it and list nothing.
    let before = lists();
    examples.replace_policies(&first)?;
    eventually("a new list", || async {
        ensure!(lists() > before);
        Ok(())
    })
    .await
}

async fn objects_without_keys_are_named_to_the_operator_only(plane: &ControlPlane) -> Result<()> {
    plane.apply(&slice("odd").replace("[\"east\"]", "[0.5]")).await?;
    let lookup =
        lookup("example.com/v1", "Slice", json!({"indexes": {"cluster": "object.spec.clusters"}}));
    let policy = policy("probe", lookup, "lookups.l.by('cluster', object.spec.slice) == []");
    for max_staleness in ["60s", "0s"] {
        let examples =
            Examples::start(plane, &Identity::Admin, Some(&policy), max_staleness).await?;
        for (cluster, is_allowed) in [("west", true), ("east", false)] {
            let review = creation_review("exports", &export("probe", cluster));
            let response = examples.webhook.review("/validate", &review).await?;
            assert!(
                response["allowed"] == is_allowed && !response.to_string().contains("odd"),
                "{response}"
            );
        }
        examples.webhook.process.wait_for_log("such as default/odd").await?;
        assert_eq!(examples.webhook.metric("doorward_unindexed_objects", &["cluster"]).await?, 1.0);
    }
    Ok(())
}
