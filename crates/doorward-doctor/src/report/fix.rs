//! Shell commands to paste, with advice as comments.

use std::fmt;

use serde::{Serialize, Serializer};

/// How a strategic merge patch of some webhooks begins and ends.
const PATCH: (&str, &str) = (r#" -p '{"webhooks":["#, "]}'");

/// Displayed, each line is a command or a comment. What mends comes before what only shows more.
#[derive(Debug, Clone, Default)]
pub struct Fix {
    steps: Vec<Step>,
    /// The step that was last advised.
    current: usize,
    inspections: Vec<String>,
}

#[derive(Debug, Clone, Default)]
struct Step {
    advice: String,
    commands: Vec<String>,
}

impl Fix {
    /// The commands that change something.
    pub fn commands(&self) -> impl Iterator<Item = &str> {
        self.steps.iter().flat_map(|step| &step.commands).map(String::as_str)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.steps.is_empty()
    }

    pub(super) fn advise(&mut self, advice: String) {
        self.current = self.steps.iter().position(|it| it.advice == advice).unwrap_or_else(|| {
            self.steps.push(Step { advice, commands: Vec::new() });
            self.steps.len() - 1
        });
    }

    pub(super) fn run(&mut self, command: String) {
        if let Some(Step { commands, .. }) = self.steps.get_mut(self.current)
            && !commands.contains(&command)
        {
            commands.push(command);
        }
    }

    pub(super) fn inspect(&mut self, command: String) {
        if !self.inspections.contains(&command) {
            self.inspections.push(command);
        }
    }

    pub(super) fn extend(&mut self, other: Self) {
        for Step { advice, commands } in other.steps {
            self.advise(advice);
            commands.into_iter().for_each(|command| self.run(command));
        }
        other.inspections.into_iter().for_each(|command| self.inspect(command));
    }

    /// Each comment with its commands, as lines of text.
    pub(super) fn paragraphs(&self) -> impl Iterator<Item = String> {
        let steps = self.steps.iter().map(|step| (&*step.advice, &step.commands));
        let more = (!self.inspections.is_empty()).then_some(("To see more:", &self.inspections));
        steps.chain(more).map(|(advice, commands)| {
            let mut lines = vec![format!("# {advice}")];
            for command in commands {
                match lines.iter_mut().find_map(|it| Some((joined(it, command)?, it))) {
                    Some((both, line)) => *line = both,
                    None => lines.push(command.clone()),
                }
            }
            lines.join("\n")
        })
    }
}

/// One command for two that delete configurations of one kind, or patch webhooks of one configuration.
fn joined(first: &str, second: &str) -> Option<String> {
    if let Some((target, entry)) = second.split_once(PATCH.0) {
        let open = first.strip_suffix(PATCH.1)?;
        // A patch may name each webhook once. The last name in an entry is the webhook's.
        let name = entry.rsplit(r#""name":"#).next()?.split([',', '}']).next()?;
        let is_joinable = open.split_once(PATCH.0)?.0 == target && !open.contains(name);
        return is_joinable.then(|| format!("{open},{entry}"));
    }
    let (verb, name) = second.rsplit_once(' ')?;
    let deletes = verb.contains(" delete ") && verb.ends_with("webhookconfiguration");
    (deletes && first.starts_with(verb)).then(|| format!("{first} {name}"))
}

impl fmt::Display for Fix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.paragraphs().collect::<Vec<_>>().join("\n"))
    }
}

impl Serialize for Fix {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
