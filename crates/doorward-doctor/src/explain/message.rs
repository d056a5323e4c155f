//! From an error message to the webhooks and policies that it can be about.

use crate::checks::meaning_of;
use crate::facts::Facts;
use crate::refusal::Refusal;
use crate::report::{Affected, Lead, printable};
use crate::webhook::Webhook;

/// Where the API server's part of a message begins, in a text that may hold several.
const STARTS: [&str; 3] = ["Error from server", "Internal error occurred", "\n\n"];

pub fn leads(facts: &Facts, text: &str) -> Result<Vec<Lead>, String> {
    // A terminal or a ticket may have wrapped a message, so each is tried as one line too.
    let marked = STARTS
        .iter()
        .fold(text.to_owned(), |text, start| text.replace(start, &format!("\0{start}")));
    let unwrapped =
        marked.split('\0').map(|it| it.split_whitespace().collect::<Vec<_>>().join(" "));
    let (mut leads, mut unknown) = (Vec::<Lead>::new(), None);
    for message in unwrapped.chain(text.lines().map(str::to_owned)) {
        match lead(facts, &message) {
            Some((name, lead)) if lead.suspects.is_empty() => unknown = unknown.or(Some(name)),
            Some((_, lead)) if leads.iter().all(|it| it.suspects != lead.suspects) => {
                leads.push(lead)
            }
            _ => {}
        }
    }
    match (leads.is_empty(), unknown) {
        (false, _) => Ok(leads),
        (true, Some(name)) => Err(printable(&format!(
            "the message is about {name}, which this cluster does not have: it is gone, or this is another context"
        ))),
        (true, None) => {
            Err("the input is neither a manifest nor an error that names a webhook or a policy"
                .into())
        }
    }
}

/// What the refusal is about, in words and in this cluster.
fn lead(facts: &Facts, message: &str) -> Option<(String, Lead)> {
    let webhooks = |is_meant: &dyn Fn(&Webhook) -> bool| -> Vec<Affected> {
        facts.webhooks.iter().filter(|it| is_meant(it)).map(Webhook::as_affected).collect()
    };
    let (name, meaning, suspects) = match Refusal::of(message) {
        Refusal::CallFailed { webhook, cause } => (
            format!("the webhook {webhook}"),
            format!("The API server's call to this webhook failed, and the object is not at fault. {}", meaning_of(cause)),
            webhooks(&|it| it.name == webhook),
        ),
        Refusal::Denied { webhook, reason } => (
            format!("the webhook {webhook}"),
            format!("This webhook was reached, and denied the request: {reason}"),
            webhooks(&|it| it.name == webhook),
        ),
        Refusal::Policy { policy, reason } => {
            let named = facts.policies.all.iter().filter(|it| it.name == policy);
            let bound = named.flat_map(|it| it.bindings.iter().map(|own| it.as_affected(Some(own))));
            let meaning = format!("This admission policy refused the request: {reason}");
            (format!("the bound policy {policy}"), meaning, bound.collect())
        }
        Refusal::Condition(text) => (
            "a matchCondition".to_owned(),
            "A matchCondition of this webhook failed, so the API server refused the request.".to_owned(),
            webhooks(&|it| it.conditions.0.iter().any(|own| own.is_quoted_in(text))),
        ),
        Refusal::Conversion { text, cause } => {
            let (group, kind) = (text.split('/').next()?, text.split_once("Kind=")?.1.split(' ').next()?);
            (
                format!("the conversion webhook of {kind}"),
                format!("The conversion webhook of this CRD failed. {}", meaning_of(cause)),
                webhooks(&|it| it.conversion.iter().any(|own| own.group == group && own.kind == kind)),
            )
        }
        Refusal::BadPatch(_) => (
            "a mutating webhook".to_owned(),
            "The patch of one of these does not apply. --probe, or --explain FILE, tells whose it is.".to_owned(),
            webhooks(&|it| it.mutates() && !it.is_never_called()),
        ),
        Refusal::Other if message.contains("request did not complete within") => (
            "a webhook with a long timeout".to_owned(),
            "The whole write ran out of time. These may each take 10 s or more of it.".to_owned(),
            webhooks(&|it| it.conversion.is_none() && it.timeout.as_secs() >= 10),
        ),
        Refusal::NotAuthorized | Refusal::Other => return None,
    };
    Some((name, Lead { meaning: printable(&meaning), suspects }))
}
