//! An API server that sheds requests gets the pause that it asks for, and the cache still fills.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use doorward_testbed::{ControlPlane, Identity, eventually};
use serde_json::json;

use crate::examples::{Examples, control_plane, lookup, policy, seed_slices};

const OBJECTS: &str = "doorward_cache_objects{kind=\"example.com/v1 Slice\"}";

fn needs_slice() -> String {
    let lookup = lookup("example.com/v1", "Slice", json!({"fields": []}));
    policy("probe", lookup, "lookups.l.get('default', object.spec.slice).hasValue()")
}

#[tokio::test(flavor = "multi_thread")]
async fn a_shed_request_is_waited_out() -> Result<()> {
    let plane = control_plane().await?;
    seed_slices(&plane, 5000).await?;
    let examples = a_list_goes_on_from_the_page_that_was_shed(&plane).await?;
    the_background_waits_for_retry_after(&examples).await?;
    reviews_do_not_wait_and_do_not_insist(&examples).await
}

async fn a_list_goes_on_from_the_page_that_was_shed(plane: &ControlPlane) -> Result<Examples> {
    // Until its watch cache has the kind, the API server may shed requests itself.
    plane.kubectl(&["get", "--raw", "/apis/example.com/v1/slices?limit=1"]).await?.ok()?;
    let link = plane.relay()?;
    let mut pages = 0;
    link.throttle(Duration::from_secs(1), move |request| {
        let is_page = request.query.contains("continue=");
        pages += usize::from(is_page);
        is_page && pages % 5 == 2
    });
    let examples =
        Examples::behind((plane, link), &Identity::Admin, Some(&needs_slice()), "3s").await?;
    examples.webhook.until_metric(OBJECTS, 5000.0).await?;
    let lists = examples.link.requests().iter().filter(|it| it.begins_a_list_of("slices")).count();
    assert_eq!(lists, 1);
    let requests = examples.link.requests();
    let pages: Vec<_> = requests.iter().filter(|it| it.query.contains("continue=")).collect();
    assert_eq!(pages[1], pages[2], "the page that was shed is asked for again");
    examples.link.restore()?;
    examples.cache_has("seeded-4999").await.map(|()| examples)
}

async fn the_background_waits_for_retry_after(examples: &Examples) -> Result<()> {
    const PAUSE: Duration = Duration::from_secs(3);
    let watches = Arc::new(Mutex::new(Vec::new()));
    let shed = Arc::clone(&watches);
    examples.link.throttle(PAUSE, move |request| {
        shed.lock().unwrap().extend(request.is_watch().then(Instant::now));
        request.is_watch()
    });
    let gap = eventually("a second watch", || async {
        let watches = watches.lock().unwrap();
        ensure!(watches.len() >= 2);
        Ok(watches[1] - watches[0])
    });
    assert!(gap.await? >= PAUSE);
    Ok(())
}

async fn reviews_do_not_wait_and_do_not_insist(examples: &Examples) -> Result<()> {
    examples.link.throttle(Duration::from_secs(8), |_| true);
    let (before, began) = (examples.link.requests().len(), Instant::now());
    for _ in 0..30 {
        let (code, message) = examples.ask("absent").await?;
        assert!(code == 503 && message.contains("429"), "{code}: {message}");
    }
    // Three reads and then one a second, beside a watch and a heartbeat.
    let sent = examples.link.requests().len() - before;
    assert!(sent as u64 <= 6 + began.elapsed().as_secs(), "{sent}");
    Ok(())
}
