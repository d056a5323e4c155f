//! Reads the API server's error messages, which alone tell who refused a write.

/// The wording is the API server's own, and has not changed since Kubernetes 1.24.
#[derive(Debug, PartialEq, Eq)]
pub enum Refusal<'a> {
    /// A fail-closed webhook gave no usable answer.
    CallFailed {
        webhook: &'a str,
        cause: &'a str,
    },
    Denied {
        webhook: &'a str,
        reason: &'a str,
    },
    /// An admission policy denied it, or could not be configured.
    Policy {
        policy: &'a str,
        reason: &'a str,
    },
    /// A webhook's `matchConditions` failed. The text begins with the expression.
    Condition(&'a str),
    /// The text begins with `GROUP/VERSION, Kind=KIND`, and ends with the cause.
    Conversion {
        text: &'a str,
        cause: &'a str,
    },
    /// The patch of a mutator, which is not named, does not apply.
    BadPatch(&'a str),
    /// RBAC, before any admission.
    NotAuthorized,
    /// Validation or a built-in admission plugin.
    Other,
}

type Reader = for<'a> fn(&'a str) -> Refusal<'a>;

const MARKERS: [(&str, Reader); 8] = [
    ("failed calling webhook ", |rest| {
        let (webhook, cause) = quoted_name(rest);
        Refusal::CallFailed { webhook, cause: cause.trim_start_matches("failed to call webhook: ") }
    }),
    ("admission webhook ", |rest| {
        let (webhook, rest) = quoted_name(rest);
        Refusal::Denied { webhook, reason: rest.trim_start_matches("denied the request: ") }
    }),
    ("AdmissionPolicy ", policy),
    ("policy '", policy),
    ("policy \"", policy),
    ("expression '", |rest| Refusal::Condition(rest)),
    ("conversion webhook for ", |text| Refusal::Conversion {
        text,
        cause: text.split_once(" failed: ").map_or(text, |(_, cause)| cause),
    }),
    (" resource \"", |_| Refusal::NotAuthorized),
];

impl<'a> Refusal<'a> {
    /// Only the first marker counts: what follows it may be a webhook's own text.
    pub fn of(message: &'a str) -> Self {
        let found = MARKERS.iter().filter_map(|(marker, read)| {
            let (before, rest) = message.split_once(marker)?;
            let refusal = read(rest);
            let is_real = match refusal {
                Self::NotAuthorized => before.contains(" cannot ") && before.contains("User "),
                Self::Condition(rest) => rest.contains("' resulted in error"),
                Self::Policy { .. } => rest.contains("denied request"),
                _ => true,
            };
            is_real.then_some((before.len(), refusal))
        });
        let first = found.min_by_key(|(position, _)| *position).map(|(_, refusal)| refusal);
        let internal = message.split_once("Internal error occurred: ").map(|(_, cause)| cause);
        let is_patch_error = |cause: &&str| {
            let words =
                [" operation does not apply", " for path: '", "testing value", "cannot unmarshal"];
            words.iter().any(|words| cause.contains(words))
        };
        first.or(internal.filter(is_patch_error).map(Self::BadPatch)).unwrap_or(Self::Other)
    }
}

fn policy(rest: &str) -> Refusal<'_> {
    let (policy, rest) = quoted_name(rest);
    let reason = rest.split_once("denied request: ").map_or(rest, |(_, reason)| reason);
    Refusal::Policy { policy, reason }
}

/// The name at the start and the text after it. Logs escape the quotes, and chat programs curl them.
fn quoted_name(text: &str) -> (&str, &str) {
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || "-._".contains(c);
    let text = text.trim_start_matches(|c| !is_in_name(c));
    let (name, rest) = text.split_at(text.find(|c| !is_in_name(c)).unwrap_or(text.len()));
    (name, rest.trim_start_matches(|c| !is_in_name(c)))
}

/// Whether a denial is a program's complaint that it could not read the request, and no policy's.
pub fn is_decoding_error(reason: &str) -> bool {
    const WORDS: &str = "decod|unmarshal|deserializ|no content|no kind|is not registered|\
        unexpected end of json|unexpected eof|nil pointer|panic|nonetype|cannot read propert|\
        cannot parse|could not parse|failed to parse|unable to parse|unable to convert|\
        unexpected kind|unexpected type|unexpected resource|unsupported kind|unknown kind|\
        expect resource to be|'kind' is missing|object is nil|no object in|empty object";
    let reason = reason.to_lowercase();
    WORDS.split('|').any(|words| reason.contains(words))
}

/// Whether a denial tells of something that the webhook itself could not reach.
pub fn is_outage(reason: &str) -> bool {
    const WORDS: [&str; 6] = [
        "dial tcp",
        "connection refused",
        "deadline exceeded",
        "i/o timeout",
        "no such host",
        "the server is currently unable",
    ];
    WORDS.iter().any(|words| reason.contains(words))
}

#[test]
fn each_wording_is_read_and_a_webhook_cannot_blame_another() {
    use Refusal::*;
    for (message, expected) in [
        (
            r#"Internal error occurred: failed calling webhook "a.b": failed to call webhook: Post "x""#,
            CallFailed { webhook: "a.b", cause: r#"Post "x""# },
        ),
        (
            r#"{"error":"failed calling webhook \"a.b\": EOF"#,
            CallFailed { webhook: "a.b", cause: "EOF" },
        ),
        (
            r#"admission webhook “a.b” denied the request: failed calling webhook "c.d": no"#,
            Denied { webhook: "a.b", reason: r#"failed calling webhook "c.d": no"# },
        ),
        (
            "pods \"a\" is forbidden: ValidatingAdmissionPolicy 'p' with binding 'b' denied request: \
             expression 'x' resulted in error: y",
            Policy { policy: "p", reason: "expression 'x' resulted in error: y" },
        ),
        ("policy 'p' with binding 'b' denied request: no", Policy { policy: "p", reason: "no" }),
        (
            r#"pods "a" is forbidden: expression 'x' resulted in error: y"#,
            Condition("x' resulted in error: y"),
        ),
        (r#"pods is forbidden: User "u" cannot create resource "pods""#, NotAuthorized),
        (
            "Internal error occurred: add operation does not apply",
            BadPatch("add operation does not apply"),
        ),
        (r#"pods "a" is forbidden: violates PodSecurity "baseline:latest""#, Other),
    ] {
        assert_eq!(Refusal::of(message), expected);
    }
}
